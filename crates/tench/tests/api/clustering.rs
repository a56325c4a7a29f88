//! What is clustered, what a function that must compile may hold, and its IR.

use tench::{Code, IrStage, LoadOptions, Model, NodeFilter, Result, Tensor};
use tench_graph::{Classification, Graph};

use crate::support::{assert_fails, fetch, floats, function, graphs_with, node_list, vector};

const JIT: &str = "_XlaMustCompile=true";

fn text(lines: &str, library: &[String]) -> String {
    format!("{} library {{ {} }}", node_list(lines), library.concat())
}

fn load(options: LoadOptions, lines: &str, library: &[String]) -> Model {
    options.load_bytes(text(lines, library).as_bytes()).unwrap()
}

fn on_two(model: &Model, name: &str) -> Result<Tensor> {
    fetch(model, name, &[("x", vector(&[2.0]))])
}

#[test]
fn h3_a_chain_of_three_is_not_clustered_and_one_of_four_is() {
    let chain = "x = feed f32\n a = Neg x\n b = Square a\n three = Abs b\n four = Sqrt three";
    let marked = chain.replace("Neg x", "Neg x _xla_compile_id='c'");
    for (lines, name, value, programs) in
        [(chain, "three", 4.0, 3), (chain, "four", 2.0, 1), (&marked, "three", 4.0, 1)]
    {
        let model = load(LoadOptions::new().min_cluster_size(4), lines, &[]);
        assert_eq!(floats(on_two(&model, name)), [value]);
        assert_eq!(model.compilations(), programs, "{name}");
    }
}

#[test]
fn h3_a_launch_takes_constants_then_arguments_then_resources() {
    let body = "r = ReadVariableOp v\n m = Mul x two\n y = AddV2 m:z:0 r:value:0";
    for op in ["XlaLaunch", "XlaLaunchV2"] {
        let lines = format!(
            "x = feed f32\n two = f32[] 2\n one = f32[] 1\n v = VarHandleOp dtype=DT_FLOAT
             set = AssignVariableOp v one
             y = {op} two x v ^set function=@f Tresults=DT_FLOAT
             bad = {op} x function=@g Tresults=DT_STRING"
        );
        let library = [
            function("f", "two x v", body, "y:z:0"),
            function("g", "x", "s = AsString x", "s:output:0"),
        ];
        for model in graphs_with(&lines, &library) {
            assert_eq!(floats(fetch(&model, "y", &[("x", vector(&[3.0]))])), [7.0]);
            assert_eq!(model.compilations(), 1);
            assert_fails(on_two(&model, "bad"), Code::InvalidArgument, &["AsString", "'g'"]);
        }
    }
}

#[test]
fn rule_h_no_policy_changes_an_answer() {
    let feeds = [("tokens", Tensor::new(&[2, 3], &[1, 2, 3, 9, 0, 4]).unwrap())];
    let run = |options: LoadOptions| {
        let model = options.load(crate::support::fixture("control_flow")).unwrap();
        let outputs = model.signature("recurrent").unwrap().call(feeds.clone()).unwrap();
        (Vec::from_iter(outputs.into_iter().flat_map(|y| floats(Ok(y)))), model.compilations())
    };
    let (expected, programs) = run(LoadOptions::new());
    for options in [
        LoadOptions::new().min_cluster_size(1000),
        LoadOptions::new().keep_unclustered(NodeFilter::Variants),
    ] {
        let (values, more) = run(options);
        assert!(more > programs && values.len() == expected.len());
        assert!(values.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{values:?}");
    }
}

#[test]
fn rule_h_a_filter_spares_what_must_compile() {
    let body = "a = Neg x\n c = CheckNumerics a:y:0 message='m'\n y = Square c:output:0";
    let lines = format!("x = feed f32\n plain = f x\n jit = f x {JIT}");
    for (name, programs) in [("plain", 3), ("jit", 1)] {
        let options = LoadOptions::new().keep_unclustered(NodeFilter::Asserts);
        let model = load(options, &lines, &[function("f", "x", body, "y:y:0")]);
        assert_eq!(floats(on_two(&model, name)), [4.0]);
        assert_eq!(model.compilations(), programs, "{name}");
    }
}

/// `f`, which ends in `y`, run on `[[1, 2], [3, 4]]` as it is and as a function that must compile.
fn both_ways(body: &str, helpers: &[String]) -> [Result<Tensor>; 2] {
    let body = body.replace(';', "\n");
    let library = [helpers, &[function("f", "x", &body, "y:output:0")]].concat();
    let lines = format!("x = feed f32\n plain = f x\n jit = f x {JIT}");
    let (model, x) = (load(LoadOptions::new(), &lines, &library), [1f32, 2.0, 3.0, 4.0]);
    ["plain", "jit"].map(|name| fetch(&model, name, &[("x", Tensor::new(&[2, 2], &x).unwrap())]))
}

/// A loop of two trips, whose body makes `z` from `x` and the counter `i`.
fn looping(step: &str) -> [Result<Tensor>; 2] {
    let step = format!(
        "{step}; all = Rank z:output:0; flat = i32[1] -1; r = Reshape z:output:0 flat:output:0;
         zero = i32[] 0; sum = Sum r:output:0 zero:output:0; one = i32[] 1; j = AddV2 i one:output:0"
    );
    let helpers = [
        function("step", "i x total", &step.replace(';', "\n"), "j:z:0 x sum:output:0"),
        function("more", "i x total", "two = i32[] 2\n y = Less i two:output:0", "y:z:0"),
    ];
    let start = "i = i32[] 0; t = f32[] 0; w = While i:output:0 x t:output:0 cond=@more body=@step";
    both_ways(&format!("{start}; y = Identity w:output:2"), &helpers)
}

#[test]
fn rule_h_what_xla_refuses_is_refused_with_the_reason() {
    let random = "s = i32[0]; lo = i32[] 0; hi = i32[] 2;
        n = RandomUniformInt s:output:0 lo:output:0 hi:output:0; y = Sum x n:output:0";
    let cases = [
        (both_ways("y = MatrixDeterminant x", &[]), "(MatrixDeterminant): XLA has no kernel"),
        (both_ways(random, &[]), "(Sum): its shape or axis must be known when compiling, but is"),
        (looping("z = Sum x i"), "changes with each trip"),
        (looping("p = Pack i N=1; v = f32[] 1; z = Fill p:output:0 v:output:0"), "(Fill)"),
    ];
    for ([plain, jit], reason) in cases {
        plain.unwrap();
        assert_fails(jit, Code::InvalidArgument, &[reason, "in 'f' called by 'jit'"]);
    }
}

#[test]
fn rule_h_what_xla_compiles_runs() {
    let cases = [
        // TensorFlow folds constants first.
        both_ways("t = string[] '1'; n = StringToNumber t:output:0; y = Mul x n:output:0", &[]),
        both_ways("m = f32[1,1] 3; d = MatrixDeterminant m:output:0; y = Mul x d:output:0", &[]),
        // XLA compiles for the values of the arguments that an axis comes from.
        both_ways(
            "z = i32[] 0; s = Sum x z:output:0; a = ArgMax s:output:0 z:output:0; y = Sum x a:output:0",
            &[],
        ),
        // It takes a size that varies if it can find a bound.
        looping(
            "m = i32[] 5; b = Minimum i m:output:0; p = Pack b:z:0 N=1; v = f32[] 1;
             z = Fill p:output:0 v:output:0",
        ),
    ];
    for [plain, jit] in cases {
        assert_eq!(floats(jit), floats(plain));
    }
}

#[test]
fn rule_h_compiled_code_skips_number_checks_and_drops_stray_updates() {
    let [plain, jit] = both_ways(
        "z = f32[] 0; d = RealDiv x z:output:0; y = CheckNumerics d:z:0 message='m'",
        &[],
    );
    assert_fails(plain, Code::InvalidArgument, &["CheckNumerics"]);
    assert_eq!(floats(jit), [f32::INFINITY; 4]);
    let scatter = "at = i32[2,2] 0 2 1 1; u = f32[2] 8 9;
        y = TensorScatterUpdate x at:output:0 u:output:0";
    let [plain, jit] = both_ways(scatter, &[]);
    assert_fails(plain, Code::InvalidArgument, &["TensorScatterUpdate"]);
    assert_eq!(floats(jit), [1.0, 2.0, 3.0, 9.0]);
}

#[test]
fn rule_h_calls_nest_at_most_fifty_deep() {
    let nested = |depth: usize| {
        let level = |at: usize| {
            let call = format!("y = PartitionedCall x f=@g{}", at - 1);
            function(
                &format!("g{at}"),
                "x",
                if at == 2 { "y = Neg x" } else { &call },
                "y:output:0",
            )
        };
        both_ways(
            &format!("y = PartitionedCall x f=@g{depth}"),
            &Vec::from_iter((2..=depth).map(level)),
        )
    };
    assert_eq!(nested(50).map(floats), [[-1.0, -2.0, -3.0, -4.0]; 2]);
    let [plain, jit] = nested(51);
    plain.unwrap();
    assert_fails(jit, Code::InvalidArgument, &["over 50 calls deep", "in 'g2'"]);
}

#[test]
fn rule_h_a_missing_branch_or_function_is_a_reason() {
    let same = [function("same", "x", "", "x")];
    for (branches, reason) in [
        ("then_branch=@same", "attribute 'else_branch' is missing"),
        ("then_branch=@same else_branch=@gone", "function 'gone' is not in"),
    ] {
        let [_, jit] = both_ways(&format!("y = If x x {branches}"), &same);
        assert_fails(jit, Code::InvalidArgument, &[reason, "in 'f' called by 'jit'"]);
    }
}

#[test]
fn rule_h_one_variable_cannot_be_passed_twice() {
    let body = "r = ReadVariableOp a\n s = ReadVariableOp b\n y = AddV2 r:value:0 s:value:0";
    let library = [
        function("f", "a b", body, "y:z:0"),
        function("inner", "a", &format!("y = f a a {JIT}"), "y:r0:0"),
    ];
    let lines = format!(
        "x = feed f32\n v = VarHandleOp dtype=DT_FLOAT\n w = VarHandleOp dtype=DT_FLOAT
         alias = VarHandleOp dtype=DT_FLOAT shared_name='v'
         set_v = AssignVariableOp v x\n set_w = AssignVariableOp w x
         distinct = f v w ^set_v ^set_w {JIT}
         plain = f v alias\n nested = inner v {JIT}\n twice = f v alias {JIT}"
    );
    let model = load(LoadOptions::new(), &lines, &library);
    for name in ["distinct", "plain", "nested"] {
        assert_eq!(floats(on_two(&model, name)), [4.0], "{name}");
    }
    assert_fails(on_two(&model, "twice"), Code::Unimplemented, &["'twice'", "variable 'v' twice"]);
}

#[test]
fn rule_h_a_graph_is_classified_by_all_that_it_reaches() {
    let classify = |inner: &str| {
        let library = [
            function("outer", "x", "y = If x x then_branch=@inner else_branch=@same", "x"),
            function("inner", "x", inner, "y:output:0"),
            function("same", "x", "", "x"),
            function("unreached", "x", "y = Neg x _tpu_replicate='c'", "y:y:0"),
        ];
        Graph::from_text(&text("x = feed f32\n y = outer x", &library)).unwrap().classify().unwrap()
    };
    let none = Classification::default();
    assert_eq!(classify("y = Neg x"), none);
    let replicated = Classification { is_replicated: true, ..none };
    assert_eq!(classify("y = Neg x _tpu_replicate='c'"), replicated);
    let compiled = Classification { must_compile: true, ..none };
    assert_eq!(classify(&format!("y = PartitionedCall x f=@same {JIT}")), compiled);
    let inference = Classification { is_inference: true, ..none };
    assert_eq!(classify("y = TPUPartitionedCall x f=@same"), inference);
}

#[test]
fn rule_h_the_ir_comes_without_a_run() {
    let body = "add = AssignAddVariableOp v x\n a = Neg x\n b = Neg a:y:0\n y = Tanh b:y:0";
    let lines = format!(
        "x = Placeholder dtype=DT_FLOAT shape=[1]\n open = Placeholder dtype=DT_FLOAT shape=[?]
         v = VarHandleOp dtype=DT_FLOAT\n set = AssignVariableOp v x\n ready = Identity x ^set
         y = f x v {JIT}\n read = ReadVariableOp v\n u = Unique open\n n = Neg u"
    );
    let model = load(LoadOptions::new(), &lines, &[function("f", "x v", body, "y:y:0")]);
    let (f, specs) = (model.subgraph(&["y"], &["x"]).unwrap(), None::<(&str, Tensor)>);
    let read = model.subgraph(&["read"], &["x"]).unwrap();
    let tensors = || [("x", vector(&[2.0]))];
    assert_fails(read.ir(tensors(), IrStage::Lowered), Code::FailedPrecondition, &["'v'"]);
    assert_fails(read.ir(specs.clone(), IrStage::Lowered), Code::Internal, &["'v'"]);

    on_two(&model, "ready").unwrap();
    let compilations = model.compilations();
    let [lowered, optimized] =
        [IrStage::Lowered, IrStage::Optimized].map(|stage| f.ir(tensors(), stage).unwrap());
    assert!(lowered.contains("tanh") && optimized.contains("tanh"), "{lowered}{optimized}");
    assert_eq!(f.ir(specs.clone(), IrStage::Optimized), Ok(optimized));
    assert_eq!(model.compilations(), compilations);
    assert_eq!(floats(fetch(&model, "read", &[])), [2.0]);

    let mixed = model.subgraph(&["n"], &["open"]).unwrap();
    assert_fails(mixed.ir(specs, IrStage::Lowered), Code::InvalidArgument, &["'open'", "missing"]);
    let several = mixed.ir([("open", vector(&[1.0]))], IrStage::Lowered);
    assert_fails(several, Code::FailedPrecondition, &["(Unique)"]);
}
