use std::fmt::Write;

use tench::{Code, Tensor};

use crate::support::{assert_fails, fetch, floats, graphs, int, vector, words};

const CHAIN: &str = "
    x = feed f32
    z = feed f32
    two = f32[] 2
    w = PlaceholderWithDefault two dtype=DT_FLOAT
    a = AddV2 x w T=DT_FLOAT
    b = AddV2 a z T=DT_FLOAT";

#[test]
fn any_tensor_can_be_fed_or_fetched() {
    for model in graphs(CHAIN) {
        let (x, z) = (|| ("x", vector(&[1.0])), || ("z:0", vector(&[10.0])));
        let outputs = model.run(&["b:0", "a", "x", "two"], [z(), x()]).unwrap();
        let names = Vec::from_iter(outputs.iter().map(|(name, _)| name));
        assert_eq!(names, ["b:0", "a", "x", "two"]);
        let values = outputs.into_iter().map(|tensor| floats(Ok(tensor))[0]);
        assert_eq!(Vec::from_iter(values), [13.0, 3.0, 1.0, 2.0]);
        assert_eq!(floats(fetch(&model, "b", &[("a", vector(&[5.0])), z()])), [15.0]);
        assert_eq!(floats(fetch(&model, "a", &[x(), ("w", vector(&[5.0]))])), [6.0]);

        let before = model.compilations();
        model.run(&["b:0", "a", "x", "two"], [x(), z()]).unwrap();
        assert_eq!(model.compilations(), before);
    }
}

#[test]
fn mistakes_with_a_bare_graph_are_named() {
    let model = graphs(CHAIN).next().unwrap();
    assert!(model.is_bare_graph());
    let x = [("x", vector(&[1.0, 2.0]))];
    assert_fails(fetch(&model, "b", &x), Code::InvalidArgument, &["'z'", "must be fed"]);
    assert_fails(fetch(&model, "c", &x), Code::NotFound, &["'c'"]);
    assert!(fetch(&model, "a:1", &x).is_err());
    assert_fails(model.signature("serving_default"), Code::NotFound, &["bare graph"]);
    let unequal = fetch(&model, "b", &[x[0].clone(), ("z", vector(&[1.0; 3]))]);
    assert_fails(unequal, Code::InvalidArgument, &["node 'b' (AddV2)", "[2]", "[3]"]);
}

#[test]
fn what_is_only_handed_on_is_not_compiled() {
    for model in graphs("x = feed f32\n c = f32[2] 1 2\n d = AddV2 c c T=DT_FLOAT\n y = Identity x")
    {
        let outputs = model.run(&["y", "d"], [("x", vector(&[7.0]))]).unwrap();
        assert_eq!(Vec::from_iter(outputs), [vector(&[7.0]), vector(&[2.0, 4.0])]);
        assert_eq!(model.compilations(), 0);
    }
}

#[test]
fn a_long_chain_from_a_constant_needs_no_deep_stack() {
    let mut graph = "one = f32[] 1\n n0 = f32[] 0\n".to_owned();
    (1..=5000).for_each(|n| writeln!(graph, "n{n} = AddV2 n{} one T=DT_FLOAT", n - 1).unwrap());
    let model = graphs(&graph).next().unwrap();
    assert_eq!(floats(fetch(&model, "n5000", &[])), [5000.0]);
}

#[test]
fn an_assertion_shows_its_data() {
    let graph = "
        ok = feed bool
        x = feed f32
        note = string[] 'bad'
        limits = i32[4] 1 2 3 4
        assert = Assert ok note limits x
        y = AddV2 x x ^assert T=DT_FLOAT";
    for model in graphs(graph) {
        let run = |ok| fetch(&model, "y", &[("ok", Tensor::scalar(ok)), ("x", vector(&[1.0]))]);
        assert_eq!(floats(run(true)), [2.0]);
        assert_fails(run(false), Code::InvalidArgument, &["assertion failed: [bad] [1 2 3...]"]);
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn a_table_is_filled_once() {
    let graph = "
        keys = feed i32
        values = feed string
        key = feed i32
        none = string[] '?'
        table = HashTableV2 key_dtype=DT_INT32 value_dtype=DT_STRING
        fill = LookupTableImportV2 table keys values
        size = LookupTableSizeV2 table ^fill
        find = LookupTableFindV2 table key none
        export = LookupTableExportV2 table";
    let model = graphs(graph).next().unwrap();
    let ints = |keys: &[i32]| Tensor::new(&[keys.len()], keys).unwrap();
    let fill =
        |keys, values| fetch(&model, "size", &[("keys", ints(keys)), ("values", words(values))]);
    let find = |key| fetch(&model, "find", &[("key", key)]);
    assert_fails(find(int(1)), Code::FailedPrecondition, &["table 'table'"]);
    assert_fails(fill(&[1, 1], &["a", "b"]), Code::FailedPrecondition, &["different values"]);
    assert_fails(fill(&[1, 2], &["a"]), Code::InvalidArgument, &["[2]", "[1]"]);
    assert_eq!(fill(&[5, 3], &["a", "b"]), Ok(Tensor::scalar(2i64)));
    assert_eq!(fill(&[5, 3], &["c", "d"]), Ok(Tensor::scalar(2i64)));
    assert_fails(fill(&[5], &["a"]), Code::FailedPrecondition, &["already filled"]);
    assert_eq!(find(ints(&[3, 4, 5])), Ok(words(&["b", "?", "a"])));
    assert_eq!(fetch(&model, "export:1", &[]), Ok(words(&["a", "b"])));
}
