//! Shape inference, as `inspect` shows it.

use tench::{Code, DType, LoadOptions, Model, Tensor};
use tench_graph::{Graph, PartialShape};
use tench_runtime::infer_shapes;

use crate::support::{assert_fails, fetch, function, node_list};

/// The type that `inspect` gives to the output `y` of a text graph.
fn type_of_y(text: &str) -> tench::TensorSpec {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let outputs = LoadOptions::new().inspect(&file).unwrap().suggested_outputs;
    outputs.into_iter().find(|output| output.name() == "y:0").unwrap()
}

/// `x:2,?` is a float placeholder, and `;` ends a line.
fn graph(lines: &str) -> String {
    let line = |line: &str| match line.trim().split_once(':').filter(|_| !line.contains('=')) {
        Some((name, "...")) => format!("{name} = feed f32"),
        Some((name, shape)) => format!("{name} = Placeholder dtype=DT_FLOAT shape=[{shape}]"),
        None => line.to_owned(),
    };
    node_list(&Vec::from_iter(lines.split(';').map(line)).join("\n"))
}

const CASES: &[(&str, &str)] = &[
    ("a:2,3; b:3; y = AddV2 a b", "float32[2, 3]"),
    ("a:2,3; b:3; c:...; s = AddV2 a b; y = AddV2 s c", "unknown[...]"),
    ("a:?,3; b:?,?; y = AddV2 a b", "float32[?, 3]"),
    ("a:?; b:1; y = Less a b", "bool[?]"),
    ("a:?,?; b:3,4; y = MatMul a b", "float32[?, 4]"),
    ("a:?,2; b:3,?; n = i32[] 0; y = ConcatV2 a b n N=2", "float32[?, 2]"),
    ("a:?,2; b:3,?; n = i32[] 1; y = ConcatV2 a b n N=2", "float32[3, ?]"),
    ("a:?,6; s = i32[2] -1 7; y = Reshape a s", "float32[?, 7]"),
    ("a:?; s = i32[2] 5 7; y = Reshape a s", "float32[5, 7]"),
    ("a:4,5,6; i = Placeholder dtype=DT_INT32 shape=[7,?]; y = GatherNd a i", "unknown[...]"),
    ("a:?,1; y = Squeeze a", "unknown[...]"),
    ("a:?,4; y = Shape a", "int32[2]"),
    ("a:?,4; s = Shape a; one = f32[] 1; y = Fill s one", "float32[?, 4]"),
    ("a:?; b = i32[1] 0; e = i32[1] 2; s = i32[1] 1; y = StridedSlice a b e s", "float32[?]"),
    // Only because both sizes are the same unknown.
    (
        "a:?,2,3; s = Shape a; at = i32[] 0; n = GatherV2 s at at; rest = i32[] -1;
         t = Pack n rest N=2; y = Reshape a t",
        "float32[?, 6]",
    ),
    ("a:2,2; n = Placeholder dtype=DT_INT32 shape=[]; y = Sum a n", "unknown[...]"),
    ("a:5; u = Unique a; y = Neg u", "unknown[...]"),
    (
        "a = Placeholder dtype=DT_STRING shape=[?,2]; n = i32[] 0; y = ExpandDims a n",
        "string[1, ?, 2]",
    ),
    (
        "a:?; v = VarHandleOp dtype=DT_FLOAT shape=[2,1]; r = ReadVariableOp v; y = Mul a r",
        "float32[2, ?]",
    ),
    ("a:?; v = VariableV2 dtype=DT_FLOAT shape=[2,1]; y = Mul a v", "float32[2, ?]"),
];

#[test]
fn h4_shapes_follow_from_the_lowerings() {
    for (lines, expected) in CASES {
        assert_eq!(type_of_y(&graph(lines)).to_string(), *expected, "{lines}");
    }
}

#[test]
fn h4_a_caller_may_supply_the_shapes_of_arguments() {
    let graph = Graph::from_text(&graph("a:?,3; b:?,3; y = AddV2 a b")).unwrap();
    let body = graph.prune(&["a", "b"], &["y"], &[]).unwrap();
    let ty = Some((DType::F32, PartialShape::known(&[2, 3])));
    assert_eq!(infer_shapes(graph.library(), &body, &[ty.clone(), ty.clone()]), [ty]);
}

#[test]
fn rule_h_shapes_and_handles_pass_through_calls_branches_and_loops() {
    let library = [
        function("same", "x v", "", "x v"),
        function("longer", "x v", "n = i32[] 0\nc = ConcatV2 x x n:output:0 N=2", "c:output:0 v"),
        function("flat", "x v", "s = i32[1] -1\nr = Reshape x s:output:0", "r:output:0 v"),
        function("again", "x v", "go = bool[] true", "go:output:0"),
    ];
    let start = "x:2,3; v = VarHandleOp dtype=DT_FLOAT shape=[7]; p = feed bool";
    for (lines, expected) in [
        ("c = PartitionedCall x v f=@longer; y = Neg c", "float32[4, 3]"),
        ("c = If p x v then_branch=@same else_branch=@same; y = Neg c", "float32[2, 3]"),
        ("c = If p x v then_branch=@same else_branch=@longer; y = Neg c", "float32[?, 3]"),
        ("c = If p x v then_branch=@same else_branch=@flat; y = Neg c", "unknown[...]"),
        ("c = While x v cond=@again body=@same; y = Neg c", "float32[2, 3]"),
        ("c = While x v cond=@again body=@longer; y = Neg c", "float32[?, 3]"),
        ("c = While x v cond=@again body=@flat; y = Neg c", "unknown[...]"),
        ("c = While x v cond=@again body=@flat; y = ReadVariableOp c:1", "float32[7]"),
    ] {
        let text =
            format!("{} library {{ {} }}", graph(&format!("{start};{lines}")), library.concat());
        assert_eq!(type_of_y(&text).to_string(), expected, "{lines}");
    }
}

#[test]
fn a_list_keeps_its_shape_through_a_loop() {
    let body = "i = i32[] 0\nset = TensorListSetItem list i:output:0 x element_dtype=DT_FLOAT";
    let library = function("write", "list x", body, "set:output_handle:0 x")
        + &function("again", "list x", "go = bool[] true", "go:output:0");
    let lines = "x:?,3; any = i32[] -1; n = i32[] 5;
        list = TensorListReserve any n element_dtype=DT_FLOAT;
        c = While list x cond=@again body=@write;
        y = TensorListStack c any element_dtype=DT_FLOAT";
    let found = type_of_y(&format!("{} library {{ {library} }}", graph(lines)));
    assert_eq!(found.to_string(), "float32[5, ?, 3]");
}

#[test]
fn h5_an_annotation_that_contradicts_the_real_shape_fails_only_on_request() {
    let annotation = "attr { key: '_output_shapes' value { list { shape { dim { size: 1 } } } } }";
    let text = node_list("c = i32[2,3,4,5] 1\ny = Neg c")
        .replace("op: 'Const'", &format!("op: 'Const' {annotation}"));
    assert_eq!(type_of_y(&text).to_string(), "int32[2, 3, 4, 5]");
    let model = Model::from_bytes(text.as_bytes()).unwrap();
    assert_eq!(fetch(&model, "y", &[]).unwrap().shape(), [2, 3, 4, 5]);

    let checked = |text: &str| {
        fetch(&LoadOptions::new().check_annotations(true).load_bytes(text.as_bytes())?, "y", &[])
    };
    let parts = ["'c'", "tensor<2x3x4x5xi32>", "cast incompatible", "tensor<1xi32>"];
    assert_fails(checked(&text), Code::InvalidArgument, &parts);
    checked(&text.replace("dim { size: 1 }", &"dim { size: -1 }".repeat(4))).unwrap();
}

#[test]
fn no_call_that_succeeds_contradicts_an_inferred_shape() {
    let mut rng = fastrand::Rng::with_seed(7);
    let ops = ["AddV2 @ b", "MatMul @ b", "Squeeze @", "Reshape @ pairs", "ConcatV2 @ b zero N=2"];
    let mut checked = 0;
    for _ in 0..150 {
        let shapes = [(); 2].map(|()| [rng.usize(0..3), rng.usize(0..3)]);
        let [a, b] = shapes.map(|shape| {
            shape.map(|size| if rng.bool() { "?".into() } else { size.to_string() }).join(",")
        });
        let [first, second] = ["a", "t"].map(|x| ops[rng.usize(..ops.len())].replace('@', x));
        let constants = "pairs = i32[2] -1 2; zero = i32[] 0";
        let text = graph(&format!("a:{a}; b:{b}; {constants}; t = {first}; y = {second}"));
        let zeros = |shape: [usize; 2]| Tensor::new(&shape, &vec![0.0f32; shape[0] * shape[1]]);
        let feeds = [("a", zeros(shapes[0]).unwrap()), ("b", zeros(shapes[1]).unwrap())];
        let model = LoadOptions::new().threads(1).load_bytes(text.as_bytes()).unwrap();
        if let Ok(y) = fetch(&model, "y", &feeds) {
            assert_eq!(type_of_y(&text).shape_warning(y.shape()), None, "{text}");
            checked += 1;
        }
    }
    assert!(checked > 30, "{checked}");
}
