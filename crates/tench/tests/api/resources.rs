//! The resource manager. A test named `a3_…` is scenario 3 of the rules for resources, and one
//! named `rule_a_…` is one of the rules themselves; so too for `h`, `i` and `k`.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tench::{Code, DType, Tensor};
use tench_graph::PartialShape;
use tench_ops::{Resource, Resources, Variable};

use crate::support::{assert_fails, fetch, floats, graphs, vector};

const RESOURCES: &str = "
    one = f32[] 1
    seven = i32[] 7
    v = VarHandleOp dtype=DT_FLOAT shared_name='v'
    same = VarHandleOp dtype=DT_FLOAT shared_name='v' container='localhost'
    other = VarHandleOp dtype=DT_FLOAT shared_name='v' container='c2'
    table = HashTableV2 key_dtype=DT_INT64 value_dtype=DT_INT64 shared_name='v'
    assign = AssignVariableOp v one dtype=DT_FLOAT
    assigned = Identity one ^assign
    read_same = ReadVariableOp same dtype=DT_FLOAT
    read_other = ReadVariableOp other dtype=DT_FLOAT
    read_int = ReadVariableOp v dtype=DT_INT32
    read_table = ReadVariableOp table dtype=DT_FLOAT
    exists = VarIsInitializedOp v
    add = AssignAddVariableOp other one dtype=DT_FLOAT
    added = Identity one ^add
    assign_int = AssignVariableOp v seven dtype=DT_INT32
    assigned_int = Identity one ^assign_int
    assign_table = AssignVariableOp table one dtype=DT_FLOAT
    assigned_table = Identity one ^assign_table
    destroy = DestroyResourceOp v
    destroyed = Identity one ^destroy
    destroy_strictly = DestroyResourceOp v ignore_lookup_error=false
    destroyed_strictly = Identity one ^destroy_strictly
    given = Placeholder dtype=DT_RESOURCE
    read_given = ReadVariableOp given dtype=DT_FLOAT";

#[test]
fn a1_a_variable_is_keyed_by_container_and_name_within_one_model() {
    for model in graphs(RESOURCES) {
        let run = |name| fetch(&model, name, &[]);
        assert_fails(run("read_same"), Code::FailedPrecondition, &["variable 'v'"]);
        assert_eq!(run("exists"), Ok(Tensor::scalar(false)));
        run("assigned").unwrap();
        assert_eq!(floats(run("read_same")), [1.0]);
        assert_eq!(run("exists"), Ok(Tensor::scalar(true)));
        assert_fails(run("read_other"), Code::FailedPrecondition, &["'read_other'"]);
        let second = graphs(RESOURCES).next().unwrap();
        assert_fails(fetch(&second, "read_same", &[]), Code::FailedPrecondition, &["variable 'v'"]);
    }
}

#[test]
fn a3_destroying_twice_fails_only_if_asked_to() {
    for model in graphs(RESOURCES) {
        let run = |name| fetch(&model, name, &[]);
        run("assigned").unwrap();
        run("destroyed_strictly").unwrap();
        assert_fails(run("read_same"), Code::FailedPrecondition, &["variable 'v'"]);
        run("destroyed").unwrap();
        assert_fails(run("destroyed_strictly"), Code::NotFound, &["variable 'v'"]);
        run("assigned").unwrap();
        assert_eq!(floats(run("read_same")), [1.0]);
    }
}

#[test]
fn a4_a_table_is_no_variable() {
    for model in graphs(RESOURCES) {
        let run = |name| fetch(&model, name, &[]);
        assert_fails(run("assigned_table"), Code::InvalidArgument, &["lookup table"]);
        assert_fails(run("read_table"), Code::FailedPrecondition, &["lookup table"]);
    }
}

struct Note(usize);

impl Resource for Note {
    const KIND: &str = "note";
}

/// How many of sixteen threads, which start together, succeed.
fn winners(work: impl Fn() -> bool + Sync) -> usize {
    let (start, won) = (Barrier::new(16), AtomicUsize::new(0));
    let race = || {
        start.wait();
        won.fetch_add(work().into(), Relaxed);
    };
    std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(race))));
    won.into_inner()
}

#[test]
fn a5_sixteen_racing_callers_run_the_creator_once() {
    let (resources, runs) = (Resources::default(), AtomicUsize::new(0));
    let make = || {
        std::thread::yield_now();
        Note(runs.fetch_add(1, Relaxed))
    };
    assert_eq!(winners(|| Note::of(&resources.handle("", "n", make)).unwrap().0 == 0), 16);
    assert_eq!(runs.load(Relaxed), 1);
    assert_eq!(winners(|| resources.create("", "other", make, |_| {}).is_ok()), 1);
}

#[test]
fn rule_a_dtypes_must_match_and_an_update_needs_a_value() {
    for model in graphs(RESOURCES) {
        let run = |name| fetch(&model, name, &[]);
        run("assigned").unwrap();
        assert_fails(run("added"), Code::NotFound, &["'add'"]);
        assert_fails(run("read_int"), Code::InvalidArgument, &["float32", "int32"]);
        assert_fails(run("assigned_int"), Code::InvalidArgument, &["float32", "int32"]);
    }
}

fn create_variable(resources: &Resources, container: &str) -> tench::Result<tench_tensor::Tensor> {
    let blank = || Variable::new(resources, "n", DType::F32, PartialShape::UNKNOWN);
    let fill = |variable: &Variable| _ = variable.lock().replace(Some(Tensor::scalar(1f32).into()));
    resources.create(container, "n", blank, fill)
}

#[test]
fn rule_a_a_key_is_taken_once_for_each_type_until_it_is_deleted() {
    let resources = Resources::default();
    let note = resources.create("", "n", || Note(7), |_| {}).unwrap();
    let again = resources.create("localhost", "n", || Note(8), |_| {});
    assert_fails(again, Code::AlreadyExists, &["note 'n' in container 'localhost'"]);
    assert_fails(resources.lookup::<Variable>("", "n"), Code::NotFound, &["variable 'n'"]);
    let variable = create_variable(&resources, "").unwrap();
    assert_fails(create_variable(&resources, ""), Code::AlreadyExists, &["variable 'n'"]);
    assert_fails(resources.lookup::<Note>("c2", "n"), Code::NotFound, &["'c2'"]);

    for handle in [&note, &variable] {
        resources.delete(handle).unwrap();
        assert_fails(resources.delete(handle), Code::NotFound, &["'n'"]);
    }
    assert_eq!(Note::of(&note).unwrap().0, 7, "a holder keeps a live object");
    assert_eq!(create_variable(&resources, ""), Ok(variable), "old handles name the new variable");
}

#[test]
fn rule_a_cleanup_drops_one_whole_container() {
    let resources = Resources::default();
    let [held, _] = ["c", ""].map(|container| resources.handle(container, "n", || Note(1)));
    let variable = create_variable(&resources, "c").unwrap();
    let value = Variable::of(&variable).unwrap().read().unwrap();
    ["unknown", "c"].iter().for_each(|container| resources.clean_up(container));
    assert_fails(resources.lookup::<Note>("c", "n"), Code::NotFound, &["note 'n'"]);
    assert_fails(resources.lookup::<Variable>("c", "n"), Code::NotFound, &["variable 'n'"]);
    resources.lookup::<Note>("", "n").unwrap();
    assert_eq!((Note::of(&held).unwrap().0, floats(Ok(value.into()))), (1, vec![1.0]));
}

#[test]
fn rule_a_a_handle_from_another_device_is_refused() {
    let [first, second] = [(); 2].map(|()| graphs(RESOURCES).next().unwrap());
    fetch(&first, "assigned", &[]).unwrap();
    let given = [("given", fetch(&first, "v", &[]).unwrap())];
    assert_eq!(floats(fetch(&first, "read_given", &given)), [1.0]);
    let parts = ["variable 'v'", "another model or device"];
    assert_fails(fetch(&second, "read_given", &given), Code::InvalidArgument, &parts);
}

#[test]
fn rule_a_a_destroyed_table_starts_empty_again() {
    let dense = "MutableDenseHashTableV2 empty deleted initial_num_buckets=4";
    for kind in ["HashTableV2", "MutableHashTableV2", dense] {
        let fill = if kind == "HashTableV2" { "Import" } else { "Insert" };
        let graph = format!(
            "keys = i64[2] 1 2\n empty = i64[] -1\n deleted = i64[] -2
             table = {kind} key_dtype=DT_INT64 value_dtype=DT_INT64
             fill = LookupTable{fill}V2 table keys keys
             filled = LookupTableSizeV2 table ^fill
             destroy = DestroyResourceOp table ignore_lookup_error=false
             destroyed = Identity keys ^destroy
             size = LookupTableSizeV2 table"
        );
        let model = graphs(&graph).next().unwrap();
        for _ in 0..2 {
            assert_eq!(fetch(&model, "filled", &[]), Ok(Tensor::scalar(2i64)));
            fetch(&model, "destroyed", &[]).unwrap();
            assert_eq!(fetch(&model, "size", &[]), Ok(Tensor::scalar(0i64)));
        }
    }
}

#[test]
fn rule_a_an_assignment_may_change_the_shape_unless_it_validates() {
    let graph = "
        x = feed f32
        v = VarHandleOp dtype=DT_FLOAT
        set = AssignVariableOp v x
        freely = ReadVariableOp v ^set
        keep = AssignVariableOp v x validate_shape=true
        strictly = ReadVariableOp v ^keep";
    for model in graphs(graph) {
        let run = |name, x: &[f32]| fetch(&model, name, &[("x", vector(x))]);
        assert_eq!(floats(run("strictly", &[1.0])), [1.0]);
        assert_eq!(floats(run("freely", &[2.0, 3.0])), [2.0, 3.0]);
        assert_fails(run("strictly", &[4.0]), Code::InvalidArgument, &["[2]", "[1]"]);
    }
}
