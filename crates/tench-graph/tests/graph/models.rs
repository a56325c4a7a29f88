use std::collections::BTreeMap;

use tench_graph::{Bytes, Encoding, Model, TensorInfo};
use tench_tensor::{Code, Result, Tensor};

use crate::{assert_fails, fixture, listing, nodes};

const INDEX: &str = "variables/variables.index";
const DATA: &str = "variables/variables.data-00000-of-00001";

fn files(folder: &str, names: &[&str]) -> BTreeMap<String, Bytes> {
    let read = |name| std::fs::read(fixture(folder).join(name)).unwrap().into();
    names.iter().map(|&name| (name.to_owned(), read(name))).collect()
}

/// A model in text form, with the checkpoint of the `tf2` fixture.
fn from_text(meta_graphs: &[&str], tags: &[&str]) -> Result<Model> {
    let text: String = meta_graphs.iter().map(|meta| format!("meta_graphs {{ {meta} }}")).collect();
    let mut files = files("tf2", &[INDEX, DATA]);
    files.insert("saved_model.pbtxt".into(), text.into());
    Model::from_files(files, tags)
}

/// Each variable as `name shape flags values`.
fn describe(model: &Model) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for variable in &model.variables {
        let value = model.read_variable(variable)?;
        let values = value.as_ref().map_or(Ok(&[][..]), Tensor::as_slice::<i32>)?;
        let trainable = if variable.trainable { " trainable" } else { "" };
        let used = if variable.used { " used" } else { "" };
        lines.push(format!("{} {}{trainable}{used} {values:?}", variable.name, variable.shape));
    }
    lines.sort();
    Ok(lines)
}

#[test]
fn a_tf2_model_from_disk_and_from_memory() {
    let in_memory = Model::from_files(files("tf2", &["./saved_model.pb", INDEX, DATA]), &["serve"]);
    let by_file = Model::load(&fixture("tf2/saved_model.pb"), &["serve"]);
    for model in [Model::load(&fixture("tf2"), &["serve"]), by_file, in_memory] {
        let model = model.unwrap();
        let expected =
            ["spare [] trainable [99]", "v [2] trainable used [1, 2]", "v_1 [] used [10]"];
        assert_eq!(describe(&model).unwrap(), expected);
        assert_eq!(model.signatures.keys().collect::<Vec<_>>(), ["serving_default"]);
        let inputs = &model.signatures["serving_default"].inputs;
        let shapes =
            ["x", "word"].map(|name| format!("{}{}", inputs[name].dtype, inputs[name].shape));
        assert_eq!(shapes, ["int32[?, 2]", "string[...]"]);
        assert_eq!(model.notice, None);

        let restore = model.restore.as_ref().unwrap();
        let ops: Vec<_> = restore.body.nodes.iter().map(|node| node.op.as_str()).collect();
        assert_eq!(ops, ["_Arg", "_Arg", "MutableHashTableV2", "LookupTableImportV2"]);
        let keys = Tensor::from_strings(&[1], ["seven"].iter().collect()).unwrap();
        let values = Tensor::from_slice(&[1], &[7]).unwrap();
        assert_eq!(model.read_restore_args(restore).unwrap(), [keys, values]);
    }
}

#[test]
fn rule_k_a_tf1_model_in_text_form() {
    let model = Model::load(&fixture("tf1"), &["serve"]).unwrap();
    let expected =
        ["step [] [5]", "w/part_0 [2] trainable used [4, 5]", "w/part_1 [1] trainable used [6]"];
    assert_eq!(describe(&model).unwrap(), expected);
    assert!(model.restore.is_none());
    let [asset] = &model.assets[..] else { panic!("expected one asset") };
    assert_eq!(model.files.read(&asset.path).unwrap(), "a\nb\n");
    let init = model.graph.prune(&[&asset.tensor], &[], &[&model.init_op.unwrap()]).unwrap();
    assert_eq!(listing(&init), "asset() ReadFile(asset)");
}

#[test]
fn without_a_checkpoint_variables_stay_uninitialised() {
    let model = Model::from_files(files("tf2", &["saved_model.pb", DATA]), &["serve"]).unwrap();
    assert!(describe(&model).unwrap().iter().all(|line| line.ends_with(" []")));
    assert!(model.restore.is_none());
    assert!(model.notice.unwrap().contains("variables.index is missing"));
}

#[test]
fn another_models_checkpoint_lacks_the_keys() {
    let mut mixed = files("tf1", &[INDEX, DATA]);
    mixed.extend(files("tf2", &["saved_model.pb"]));
    let model = Model::from_files(mixed, &["serve"]).unwrap();
    assert_fails(describe(&model), Code::NotFound, "/.ATTRIBUTES/VARIABLE_VALUE': not found");
}

/// One signature that passes handle `read` for the object `scale`, and no saver that would fill it.
fn bound_to_scale(variable: &str) -> String {
    let nodes =
        nodes("node", "read VarHandleOp; y StatefulPartitionedCall read | f=func{name:'f'}");
    format!(
        "graph_def {{ {nodes} }}
         signature_def {{ key: 's' value {{ outputs {{ key: 'y' value {{ name: 'y:0' }} }} }} }}
         object_graph_def {{
             nodes {{ children {{ node_id: 2 local_name: 'scale' }} }}
             nodes {{}}
             nodes {{ variable {{ name: 'kernel' {variable} }} }}
             concrete_functions {{ key: 'f' value {{ bound_inputs: 2 }} }}
         }}"
    )
}

#[test]
fn rule_k_the_object_graph_fills_handles_that_the_saver_misses() {
    let load = |variable| from_text(&[&bound_to_scale(variable)], &[]).unwrap();
    let model = load("dtype: DT_INT32 shape { dim { size: 2 } }");
    assert_eq!(describe(&model).unwrap(), ["kernel [2] used [1, 2]"]);
    let node = model.graph.node(model.variables[0].node.unwrap());
    assert_eq!(node.resource_name(), Ok(("localhost", "read")));

    assert_fails(describe(&load("dtype: DT_FLOAT")), Code::InvalidArgument, "holds int32");
    let longer = load("dtype: DT_INT32 shape { dim { size: 3 } }");
    assert_fails(describe(&longer), Code::InvalidArgument, "variable 'kernel': expected shape [3]");
}

#[test]
fn rule_k_an_object_that_the_checkpoint_lacks_only_warns() {
    let meta = bound_to_scale("dtype: DT_INT32 shape {}").replace("'scale'", "'newer'");
    let model = from_text(&[&meta], &[]).unwrap();
    assert_eq!(model.read_variable(&model.variables[0]), Ok(None));
    assert_eq!(model.notice.unwrap(), "the checkpoint lacks variable 'kernel'");
}

#[test]
fn rule_k_tags_must_match_exactly() {
    let metas = ["['serve', 'gpu']", "'serve'", "'train'"]
        .map(|t| format!("meta_info_def {{ tags: {t} }}"));
    let load = |tags| from_text(&metas.each_ref().map(String::as_str), tags);
    assert_eq!(load(&["serve"]).unwrap().tags, ["serve"]);
    assert_eq!(load(&["gpu", "serve"]).unwrap().tags, ["serve", "gpu"]);
    assert_fails(load(&["gpu"]), Code::NotFound, "{serve, gpu}, {serve}, {train}");
    assert_fails(from_text(&[], &["serve"]), Code::NotFound, "no meta graph");
}

#[test]
fn rule_k_the_init_op_comes_from_the_first_place_that_names_one() {
    let collection = |key, ops| {
        format!("collection_def {{ key: '{key}' value {{ node_list {{ value: {ops} }} }} }}")
    };
    let legacy = collection("legacy_init_op", "'old'");
    let main = legacy.clone() + &collection("saved_model_main_op", "'main'");
    let key = "key: '__saved_model_init_op'";
    let all = format!(
        "{main} signature_def {{ {key} value {{ outputs {{ {key} value {{ name: 'new' }} }} }} }}"
    );
    for (meta, expected) in
        [("", None), (&legacy, Some("old")), (&main, Some("main")), (&all, Some("new"))]
    {
        let model = from_text(&[meta], &[]).unwrap();
        assert_eq!((model.init_op.as_deref(), model.signatures.len()), (expected, 0));
    }
    let two = collection("legacy_init_op", "['a', 'b']");
    assert_fails(from_text(&[&two], &[]), Code::FailedPrecondition, "got 2");
}

#[test]
fn an_asset_cannot_lie_outside_the_model() {
    for name in ["../secret", "/secret"] {
        let meta = format!("asset_file_def {{ filename: '{name}' }}");
        assert_fails(from_text(&[&meta], &[]), Code::InvalidArgument, "outside");
    }
}

#[test]
fn signatures_keep_defaults_and_sparse_tensors() {
    let meta = "signature_def { key: 's' value {
        inputs { key: 'k' value { name: 'k:0' dtype: DT_INT32 } }
        inputs { key: 'q' value { name: 'q:0' dtype: DT_QINT8 } }
        outputs { key: 'y' value { coo_sparse {
            values_tensor_name: 'v' indices_tensor_name: 'i' dense_shape_tensor_name: 'd' } } }
        defaults { key: 'k' value { dtype: DT_INT32 int_val: 3 } } } }";
    let signature = &from_text(&[meta], &[]).unwrap().signatures["s"];
    assert_eq!(signature.inputs["k"].default.as_ref().unwrap().tensor(), Ok(&Tensor::scalar(3)));
    assert!(signature.inputs["q"].default.is_none());
    let sparse = &signature.outputs["y"];
    assert!(matches!(sparse.encoding, Encoding::Sparse { .. }));
    assert_eq!(sparse.tensor_names(), ["i", "v", "d"]);
    assert_fails(sparse.tensor_name(), Code::Unimplemented, "sparse");
}

fn exercise(files: BTreeMap<String, Bytes>) -> Result<()> {
    let model = Model::from_files(files, &["serve"])?;
    for signature in model.signatures.values() {
        let feeds: Vec<_> = signature.inputs.values().flat_map(TensorInfo::tensor_names).collect();
        let fetches: Vec<_> =
            signature.outputs.values().flat_map(TensorInfo::tensor_names).collect();
        model.graph.library().walk(&model.graph.prune(&feeds, &fetches, &[])?, &mut |_| ())?;
    }
    model.restore.as_ref().map(|restore| model.read_restore_args(restore)).transpose()?;
    describe(&model).map(drop)
}

#[test]
fn mutated_models_load_or_fail_cleanly() {
    let mut random = fastrand::Rng::with_seed(5);
    let original = files("tf2", &["saved_model.pb", INDEX, DATA]);
    let mut failures = 0;
    for round in 0..600 {
        let mut bytes = original["saved_model.pb"].to_vec();
        let is_cut = round % 20 == 0;
        if is_cut {
            bytes.truncate(random.usize(3..bytes.len()));
        }
        for _ in 0..if is_cut { 0 } else { random.usize(1..6) } {
            let at = random.usize(..bytes.len());
            bytes[at] ^= 1 << random.u8(..8);
        }
        let mut files = original.clone();
        files.insert("saved_model.pb".into(), bytes.into());
        let result = exercise(files);
        failures += usize::from(result.is_err());
        if is_cut {
            assert_fails(result, Code::OutOfRange, "saved_model.pb: truncated");
        }
    }
    assert!((31..600).contains(&failures));
}
