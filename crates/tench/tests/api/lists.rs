//! Each TensorList op. The expected values are TensorFlow's.

use tench::{Code, Tensor};

use crate::support::{assert_fails, fetch, function, graphs, graphs_with, int, words};

/// `dense` and `rows` can live in a segment. `hosted` and `unstacked` are their twins on the host.
const LISTS: &str = "
    any = i32[] -1
    zero = i32[] 0
    one = i32[] 1
    two = i32[] 2
    three = i32[] 3
    open = i32[1] -1
    wide = i32[1] 3
    pair = f32[2] 1 2
    single = f32[1] 9
    matrix = f32[3,1] 1 2 3
    order = i32[3] 2 0 1
    sparse = i32[3] 4 0 1
    lengths = i64[2] 1 2
    no_lengths = i64[0]
    unset = TensorListReserve open two F
    dense = TensorListSetItem unset zero pair F
    hosted = TensorListResize dense two
    rows = TensorListFromTensor matrix any F
    unstacked = TensorListResize rows three
    empty = EmptyTensorList any one F";

/// Fetches `y` after adding `nodes`, which are separated by `;`.
fn results(nodes: &str) -> impl Iterator<Item = tench::Result<Tensor>> + use<> {
    let graph = format!("{LISTS}\n{}", nodes.replace(';', "\n"));
    graphs(&graph.replace(" F", " element_dtype=DT_FLOAT")).map(|model| fetch(&model, "y", &[]))
}

fn in_both_forms(nodes: &str) -> impl Iterator<Item = tench::Result<Tensor>> + use<> {
    results(nodes).chain(results(&nodes.replace("dense", "hosted").replace("rows", "unstacked")))
}

fn tensor(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::new(shape, values).unwrap()
}

#[test]
fn list_ops_give_tensorflows_values() {
    let cases = [
        ("y = TensorListGetItem dense one any F", tensor(&[2], &[0., 0.])),
        ("y = TensorListGetItem dense zero wide F", tensor(&[2], &[1., 2.])),
        ("y = TensorListGetItem unset one wide F", tensor(&[3], &[0., 0., 0.])),
        ("y = TensorListStack dense any F", tensor(&[2, 2], &[1., 2., 0., 0.])),
        ("y = TensorListGather rows order any F", tensor(&[3, 1], &[3., 1., 2.])),
        ("y = TensorListLength rows", int(3)),
        ("y = TensorListElementShape rows shape_type=DT_INT32", int(-1)),
        (
            "y = TensorListElementShape dense shape_type=DT_INT64",
            Tensor::new(&[1], &[-1i64]).unwrap(),
        ),
        ("y = TensorListConcatV2 dense any no_lengths F", tensor(&[4], &[1., 2., 0., 0.])),
        ("y = TensorListConcatV2 unset any lengths F", tensor(&[3], &[0., 0., 0.])),
        (
            "l = TensorListSetItem dense one single F; y = TensorListConcat l F",
            tensor(&[3], &[1., 2., 9.]),
        ),
        ("l = TensorListPopBack rows any F; y = Identity l:1", tensor(&[1], &[3.])),
        (
            "l = TensorListPushBack empty pair F; y = TensorListStack l any F",
            tensor(&[1, 2], &[1., 2.]),
        ),
        ("l = TensorListConcatLists rows rows F; y = TensorListLength l", int(6)),
        (
            "l = TensorListScatterV2 matrix sparse any any F; y = TensorListStack l any F",
            tensor(&[5, 1], &[2., 3., 0., 0., 1.]),
        ),
        (
            "l = TensorListScatterIntoExistingList rows matrix order F; y = TensorListStack l any F",
            tensor(&[3, 1], &[2., 3., 1.]),
        ),
        (
            "l = TensorListSplit matrix any lengths F; y = TensorListGetItem l one any F",
            tensor(&[2, 1], &[2., 3.]),
        ),
        (
            "l = TensorListSetItem rows zero single F; y = TensorListStack rows any ^l F",
            tensor(&[3, 1], &[1., 2., 3.]),
        ),
        (
            "s = string[2] 'a' 'b'; l = TensorListFromTensor s any element_dtype=DT_STRING;
             m = TensorListResize l three; y = TensorListStack m any element_dtype=DT_STRING",
            words(&["a", "b", ""]),
        ),
    ];
    for (nodes, expected) in cases {
        in_both_forms(nodes).for_each(|result| assert_eq!(result, Ok(expected.clone()), "{nodes}"));
    }
}

#[test]
fn list_ops_refuse_what_tensorflow_refuses() {
    let cases = [
        ("y = TensorListGetItem dense two any F", "[0, 2)"),
        ("y = TensorListGetItem dense any any F", "-1"),
        ("y = TensorListGetItem dense zero any element_dtype=DT_INT32", "float32, not int32"),
        ("y = TensorListStack unset any F", "[?] is not known"),
        ("y = TensorListStack dense wide F", "[3]"),
        ("y = TensorListStack dense any num_elements=3 F", "expected 3 elements, got 2"),
        ("y = TensorListGather rows sparse any F", "[0, 3)"),
        ("l = TensorListSetItem dense one matrix F; y = TensorListLength l", "[3, 1]"),
        ("l = TensorListSetItem dense one single F; y = TensorListStack l any F", "[2] and [1]"),
        ("l = TensorListReserve any any F; y = TensorListLength l", "-1 elements"),
        ("l = TensorListFromTensor matrix wide F; y = TensorListLength l", "[3] and [1]"),
        ("l = TensorListPopBack empty any F; y = Identity l:1", "empty"),
        ("l = TensorListScatterV2 matrix sparse any two F; y = TensorListLength l", "[0, 2)"),
        ("l = TensorListSplit pair any lengths F; y = TensorListLength l", "rows left"),
        (
            "l = TensorListPushBack empty pair F; m = TensorListPushBack l pair F;
             y = TensorListLength m",
            "full",
        ),
    ];
    for (nodes, part) in cases {
        in_both_forms(nodes)
            .for_each(|result| assert_fails(result, Code::InvalidArgument, &[part]));
    }
}

#[test]
fn containers_nested_by_a_long_loop_are_freed_without_a_deep_stack() {
    for (wrap, output) in [
        ("y = OptionalFromValue x", "y:optional:0"),
        ("m = EmptyTensorMap\n y = TensorMapInsert m:handle:0 n x", "y:output_handle:0"),
        (
            "any = i32[] -1
             l = EmptyTensorList any:output:0 any:output:0 element_dtype=DT_VARIANT
             y = TensorListPushBack l:handle:0 x element_dtype=DT_VARIANT",
            "y:output_handle:0",
        ),
    ] {
        let step = format!("{wrap}\n one = i32[] 1\n left = Sub n one:output:0");
        let library = [
            function("step", "n x", &step, &format!("left:z:0 {output}")),
            function("more", "n x", "", "n"),
        ];
        let lines = "n = feed i32\n none = OptionalNone\n w = While n none cond=@more body=@step
            zeros = ZerosLike w:1 T=DT_VARIANT";
        let model = graphs_with(lines, &library).next().unwrap();
        let nested = fetch(&model, "w:1", &[("n", int(20_000))]).unwrap();
        assert_eq!(nested.dtype(), tench::DType::Variant);
        if !wrap.contains("Map") {
            let zeros = fetch(&model, "zeros", &[("w:1", nested.clone())]);
            assert_fails(zeros, Code::InvalidArgument, &["limit nesting"]);
        }
        let small_stack = std::thread::Builder::new().stack_size(256 << 10);
        small_stack.spawn(move || drop(nested)).unwrap().join().unwrap();
    }
}
