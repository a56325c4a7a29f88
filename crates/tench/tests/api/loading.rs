use std::fs;
use std::path::Path;

use tempfile::TempDir;
use tench::{Code, LoadOptions, Model, Result, Tensor};

use crate::support::{
    assert_fails, call, fetch, fixture, floats, models, node_list, vector, words,
};

const SHARD: &str = "variables/variables.data-00000-of-00001";
const INDEX: &str = "variables/variables.index";
const ASSET: &str = "assets/words.txt";
const FILES: [&str; 4] = ["saved_model.pb", SHARD, INDEX, ASSET];

fn original(file: &str) -> Vec<u8> {
    fs::read(fixture("stateful").join(file)).unwrap()
}

/// A copy of the fixture, in which `file` has other contents or none.
fn copy_with(file: &str, contents: Option<&[u8]>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_copy(folder.path());
    match contents {
        Some(contents) => fs::write(folder.path().join(file), contents).unwrap(),
        None => fs::remove_file(folder.path().join(file)).unwrap(),
    }
    folder
}

fn write_copy(folder: &Path) {
    for file in FILES {
        fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        fs::write(folder.join(file), original(file)).unwrap();
    }
}

fn load_with(file: &str, contents: Option<&[u8]>) -> Result<Model> {
    Model::load(copy_with(file, contents))
}

fn lookup(model: &Model, given: &[&str]) -> Vec<i64> {
    let ids: Tensor = call(model, "lookup", &[("words", words(given))]).unwrap();
    ids.as_slice().unwrap().to_vec()
}

#[test]
fn k1_variables_are_restored_and_tables_filled_from_assets() {
    let from_memory = LoadOptions::new().load_files(FILES.map(|file| (file, original(file))));
    for model in models("stateful").chain([from_memory.unwrap()]) {
        assert_eq!(lookup(&model, &["c", "z"]), [2, -1]);
        assert_eq!(floats(call(&model, "read", &[])), [1.0, 2.0]);
        assert_eq!(model.notices(), [""; 0]);
    }
}

#[test]
fn k1_a_loaded_model_no_longer_needs_its_folder() {
    let model = load_with(ASSET, Some(b"x\r\ny y\r\nz")).unwrap();
    assert_eq!(lookup(&model, &["z", "y y", "x", "a"]), [2, 1, 0, -1]);
    assert_eq!(floats(call(&model, "read", &[])), [1.0, 2.0]);
}

#[test]
fn k2_damaged_files_are_named_with_tensorflows_codes() {
    let mut flipped = original(SHARD);
    flipped[0] ^= 1;
    let cases: [(_, Option<&[u8]>, _); 7] = [
        (SHARD, Some(&flipped), Code::DataLoss),
        (SHARD, Some(&flipped[..2]), Code::OutOfRange),
        (SHARD, None, Code::NotFound),
        (ASSET, None, Code::NotFound),
        (ASSET, Some(b""), Code::OutOfRange),
        (ASSET, Some(b"a\n\nb\n"), Code::InvalidArgument),
        (ASSET, Some(b"a\na\n"), Code::FailedPrecondition),
    ];
    for (file, contents, code) in cases {
        assert_fails(load_with(file, contents), code, &[file]);
    }
    assert_fails(load_with(FILES[0], None), Code::NotFound, &[FILES[0]]);
    assert_fails(load_with(FILES[0], Some(b"\xff\xfe\xfd")), Code::OutOfRange, &[FILES[0]]);
    let mut index = original(INDEX);
    *index.last_mut().unwrap() ^= 1;
    assert_fails(load_with(INDEX, Some(&index)), Code::DataLoss, &[INDEX]);
}

#[test]
fn k2_wrong_tags_and_options_are_refused() {
    let load = |options: LoadOptions| options.load(fixture("stateful"));
    assert_fails(load(LoadOptions::new().tags(["train"])), Code::NotFound, &["train", "serve"]);
    assert_fails(load(LoadOptions::new().threads(0)), Code::InvalidArgument, &["threads"]);
    assert_fails(load(LoadOptions::new().threads(1025)), Code::InvalidArgument, &["to 1024"]);
    assert_eq!(load(LoadOptions::new().threads(3)).unwrap().threads(), 3);
}

#[test]
fn rule_k_without_tags_the_only_meta_graph_is_loaded_or_else_serve() {
    let load = |tags: &[&str]| {
        let meta = |tag| format!("meta_graphs {{ meta_info_def {{ tags: '{tag}' }} }}");
        let text = String::from_iter(tags.iter().map(meta));
        LoadOptions::new().load_files([("saved_model.pbtxt", text)])
    };
    load(&["train"]).unwrap();
    load(&["train", "serve"]).unwrap();
    assert_fails(load(&["train", "eval"]), Code::NotFound, &["{serve}", "{train}, {eval}"]);
}

#[test]
fn k3_without_a_checkpoint_variables_stay_uninitialised() {
    let model = load_with(INDEX, None).unwrap();
    assert!(model.notices()[0].contains(INDEX));
    assert_eq!(lookup(&model, &["b"]), [1]);
    assert_fails(call(&model, "read", &[]), Code::FailedPrecondition, &["variable 'v'"]);
    call(&model, "assign", &[("x", vector(&[4.0]))]).unwrap();
    assert_eq!(floats(call(&model, "read", &[])), [4.0]);
}

#[test]
fn k4_clones_share_state_and_loads_do_not() {
    let [first, second] = [(); 2].map(|()| Model::load(fixture("stateful")).unwrap());
    call(&first.clone(), "assign", &[("x", vector(&[4.0]))]).unwrap();
    assert_eq!(floats(call(&first, "read", &[])), [4.0]);
    assert_eq!(floats(call(&second, "read", &[])), [1.0, 2.0]);
}

#[test]
fn the_newest_version_is_loaded_with_a_notice() {
    let folder = tempfile::tempdir().unwrap();
    ["9", "10"].iter().for_each(|version| write_copy(&folder.path().join(version)));
    fs::write(folder.path().join("10").join(ASSET), "new\n").unwrap();
    let model = Model::load(&folder).unwrap();
    assert!(model.notices()[0].contains("10"));
    assert_eq!(lookup(&model, &["new"]), [0]);
}

#[test]
fn inspecting_needs_no_weights_and_finds_every_missing_op() {
    let mut damaged = original(SHARD);
    damaged[0] ^= 1;
    let found = LoadOptions::new().inspect(copy_with(SHARD, Some(&damaged))).unwrap();
    assert_eq!(found.tags, ["serve"]);
    let variables = found.variables.iter().map(|v| format!("{} {v}", v.name()));
    assert!(Vec::from_iter(variables).contains(&"v float32[?]".into()));
    let ops = Vec::from_iter(found.unsupported_ops.iter().map(|missing| &missing.op));
    assert_eq!(ops, ["CollectivePermute", "CrossReplicaSum"]);
    let broken = found.signatures.iter().filter(|signature| signature.error.is_some());
    assert_eq!(Vec::from_iter(broken.map(|signature| &signature.name)), ["unsupported"]);
}

#[test]
fn inspecting_a_bare_graph_suggests_inputs_and_outputs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.pbtxt");
    let graph =
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
                 node { name: 'y' op: 'Custom' input: 'x' }";
    fs::write(&path, graph).unwrap();
    let found = LoadOptions::new().inspect(path).unwrap();
    assert_eq!(found.suggested_inputs[0].to_string(), "float32[...]");
    assert!(found.suggested_outputs[0].name().starts_with('y'));
    assert_eq!(found.unsupported_ops[0].example_node, "y");
}

/// A model whose init op sets `good` to a constant, and hands a `Custom` op's output to `bad`.
fn load_with_custom_init(bad: &str) -> Result<Model> {
    let nodes = node_list(&format!(
        "one = i64[1] 1
         custom = Custom
         v = VarHandleOp dtype=DT_INT64
         table = HashTableV2 key_dtype=DT_INT64 value_dtype=DT_INT64
         good = AssignVariableOp v one
         bad = {bad}
         init = NoOp ^bad ^good
         read = ReadVariableOp v
         find = LookupTableFindV2 table one one"
    ));
    let text = format!(
        "meta_graphs {{ meta_info_def {{ tags: 'serve' }} graph_def {{ {nodes} }}
           collection_def {{ key: 'legacy_init_op' value {{ node_list {{ value: 'init' }} }} }} }}"
    );
    LoadOptions::new().load_files([("saved_model.pbtxt", text)])
}

#[test]
fn a_missing_op_in_the_init_op_spoils_only_what_it_sets_up() {
    let model = load_with_custom_init("LookupTableImportV2 table one custom").unwrap();
    assert!(model.notices().iter().any(|notice| notice.contains("cannot run Custom")));
    assert_eq!(fetch(&model, "read", &[]), Tensor::new(&[1], &[1i64]));
    assert_fails(fetch(&model, "find", &[]), Code::FailedPrecondition, &["table 'table'"]);

    let with_variable = load_with_custom_init("AssignVariableOp v custom");
    assert_fails(with_variable, Code::Unimplemented, &["the init op", "Custom"]);
}

#[test]
fn rule_k_a_constant_without_a_value_fails_the_load() {
    assert_fails(load_with_custom_init("Const"), Code::FailedPrecondition, &["'bad'", "no value"]);
}

#[test]
fn sparse_and_ragged_tensors_are_called_by_their_components() {
    let nodes = node_list("v = feed f32\n i = feed i64\n d = feed i64\n n = Neg v");
    let text = format!(
        "meta_graphs {{ meta_info_def {{ tags: 'serve' }} graph_def {{ {nodes} }}
        signature_def {{ key: 's' value {{
            inputs {{ key: 'x' value {{ dtype: DT_FLOAT coo_sparse {{ values_tensor_name: 'v:0'
                indices_tensor_name: 'i:0' dense_shape_tensor_name: 'd:0' }} }} }}
            outputs {{ key: 'y' value {{ composite_tensor {{
                type_spec {{ type_spec_class_name: 'RaggedTensorSpec' }}
                components {{ name: 'n:0' dtype: DT_FLOAT }}
                components {{ name: 'd:0' dtype: DT_INT64 }} }} }} }} }} }} }}"
    );
    let model = LoadOptions::new().load_files([("saved_model.pbtxt", text)]).unwrap();
    let (shape, indices) = (Tensor::new(&[2], &[0i64, 1]), Tensor::new(&[1, 2], &[0i64, 0]));
    let inputs = [
        ("x.values", vector(&[2.0])),
        ("x.indices", indices.unwrap()),
        ("x.dense_shape", shape.clone().unwrap()),
    ];
    let outputs = model.signature("s").unwrap().call(inputs).unwrap();
    assert_eq!(floats(outputs.get("y.values").cloned()), [-2.0]);
    assert_eq!(outputs.get("y.row_splits_0").cloned(), shape);
}
