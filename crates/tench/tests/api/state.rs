use std::fs;
use std::path::PathBuf;

use tench::{Code, Model, Tensor};

use crate::support::{assert_fails, call, fixture, floats, int, vector, words};

fn exported(name: &str) -> PathBuf {
    fixture("../../../tench-graph/tests/fixtures").join(name)
}

fn ints(model: &Model, name: &str) -> Vec<i32> {
    model.variable(name).unwrap().as_slice().unwrap().to_vec()
}

#[test]
fn calls_and_users_share_variables() {
    let model = Model::load(fixture("stateful")).unwrap();
    assert_eq!(model.variables()[0].name(), "v");
    call(&model, "add", &[("x", vector(&[1.0, 1.0]))]).unwrap();
    assert_eq!(floats(model.variable("v")), [2.0, 3.0]);
    model.assign("v", vector(&[5.0])).unwrap();
    assert_eq!(floats(call(&model, "read", &[])), [5.0]);
    assert_fails(model.assign("v", int(1)), Code::InvalidArgument, &["'v'", "float32[?]"]);
    assert_fails(model.variable("w"), Code::NotFound, &["'w'", "'v'"]);
}

#[test]
fn a_saved_model_has_the_new_values_and_its_assets() {
    let (model, scratch) =
        (Model::load(fixture("stateful")).unwrap(), tempfile::tempdir().unwrap());
    let path = scratch.path().join("new/folder");
    model.save(&path).unwrap();
    fs::write(path.join("notes.txt"), "mine").unwrap();
    model.assign("v", vector(&[5.0, 6.0, 7.0])).unwrap();
    model.save(&path).unwrap();

    let saved = Model::load(&path).unwrap();
    assert_eq!(floats(call(&saved, "read", &[])), [5.0, 6.0, 7.0]);
    let ids = call(&saved, "lookup", &[("words", words(&["c"]))]).unwrap();
    assert_eq!(ids.as_slice::<i64>().unwrap(), [2]);
    assert_eq!(fs::read(path.join("notes.txt")).unwrap(), b"mine");
    assert_eq!(scratch.path().join("new").read_dir().unwrap().count(), 1);
    assert_fails(model.save(scratch.path()), Code::AlreadyExists, &["neither a SavedModel"]);
}

#[test]
fn parts_and_unloaded_variables_survive_saves_over_the_own_folder() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("model");
    Model::load(exported("tf1")).unwrap().save(&path).unwrap();
    let (model, stale) = (Model::load(&path).unwrap(), Model::load(&path).unwrap());
    for value in [7, 8] {
        model.assign("w/part_1", Tensor::new(&[1], &[value]).unwrap()).unwrap();
        model.save(&path).unwrap();
        let saved = Model::load(&path).unwrap();
        let values = ["w/part_0", "w/part_1", "step"].map(|name| ints(&saved, name));
        assert_eq!(values, [vec![4, 5], vec![value], vec![5]]);
    }

    model.assign("step", int(6)).unwrap();
    model.save(&path).unwrap();
    assert_eq!(ints(&Model::load(&path).unwrap(), "step"), [6]);
    assert_fails(stale.variable("step"), Code::FailedPrecondition, &["has changed"]);
    assert_fails(stale.save(&path), Code::FailedPrecondition, &["'step' has changed"]);
    assert_eq!(path.read_dir().unwrap().count(), 3, "a failed save leaves nothing behind");
}

#[test]
fn mutable_tables_and_unused_variables_are_saved() {
    let (model, scratch) = (Model::load(exported("tf2")).unwrap(), tempfile::tempdir().unwrap());
    assert_eq!((ints(&model, "spare"), ints(&model, "shifts/0")), (vec![99], vec![10]));
    model.assign("spare", int(3)).unwrap();
    model.save(scratch.path()).unwrap();

    let saved = Model::load(scratch.path()).unwrap();
    assert_eq!(ints(&saved, "spare"), [3]);
    let inputs = [("x", Tensor::new(&[1, 2], &[1, 1]).unwrap()), ("word", words(&["seven"]))];
    let outputs = saved.signature("serving_default").unwrap().call(inputs).unwrap();
    assert_eq!(outputs.get("id").unwrap().as_slice::<i32>().unwrap(), [7]);
}
