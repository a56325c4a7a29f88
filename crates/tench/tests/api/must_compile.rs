//! Functions with `jit_compile=True`, and the ops in them that are marked to run outside.

use tench::{Code, Model, Result, Tensor};

use crate::support::{
    assert_fails, fetch, floats, function, graphs, graphs_with, int, vector, words,
};

const JIT: &str = "_XlaMustCompile=true";
const OUTSIDE: &str = "_xla_outside_compilation='group'";

fn with_x(model: &Model, name: &str, x: Tensor) -> Result<Tensor> {
    fetch(model, name, &[("x", x)])
}

#[test]
fn h1_variables_are_read_and_handles_returned() {
    let body = "h = Identity v\nr = ReadVariableOp h:output:0\ny = Mul x r:value:0";
    let lines = format!(
        "x = feed f32
         three = f32[] 3
         v = VarHandleOp dtype=DT_FLOAT
         set = AssignVariableOp v three
         ready = Identity three ^set
         y = StatefulPartitionedCall x v f=@scale Tout=DT_FLOAT,DT_RESOURCE {JIT}
         again = ReadVariableOp y:1"
    );
    for model in graphs_with(&lines, &[function("scale", "x v", body, "y:z:0 h:output:0")]) {
        let run = |name| with_x(&model, name, vector(&[2.0]));
        assert_fails(run("y"), Code::FailedPrecondition, &["variable 'v'"]);
        run("ready").unwrap();
        assert_eq!((floats(run("y")), floats(run("again"))), (vec![6.0], vec![3.0]));
    }
}

#[test]
fn rule_h_a_function_may_initialise_a_variable() {
    let library = [function("set", "x v", "set = AssignVariableOp v x", "x")];
    let lines = format!(
        "x = feed f32\nv = VarHandleOp dtype=DT_FLOAT\ny = set x v {JIT}\nread = ReadVariableOp v"
    );
    for model in graphs_with(&lines, &library) {
        with_x(&model, "y", vector(&[4.0])).unwrap();
        assert_eq!(floats(fetch(&model, "read", &[])), [4.0]);
    }
}

#[test]
fn h2_every_string_op_is_named_with_its_call_stack_and_nothing_runs() {
    let add = "add = AssignAddVariableOp v x\nw = While x cond=@never body=@print";
    let marked = function("outer", "x v", add, "w:output:0").replacen(
        "signature",
        "attr { key: '_XlaMustCompile' value { b: true } } signature",
        1,
    );
    let library = [
        marked,
        function("never", "x", "no = bool[] false", "no:output:0"),
        function("print", "x", "c = PartitionedCall x f=@parse", "c:output:0"),
        function("parse", "x", "s = AsString x\nn = StringToNumber s:output:0", "n:output:0"),
        function("pass", "x v", "", "x"),
    ];
    let lines = "
        x = feed f32
        p = feed bool
        v = VarHandleOp dtype=DT_FLOAT
        set = AssignVariableOp v x
        ready = Identity x ^set
        read = ReadVariableOp v
        y = StatefulPartitionedCall x v f=@outer Tout=DT_FLOAT
        maybe = If p x v then_branch=@through else_branch=@pass Tout=DT_FLOAT";
    let through =
        function("through", "x v", "c = StatefulPartitionedCall x v f=@outer", "c:output:0");
    for model in graphs_with(lines, &[&library[..], &[through]].concat()) {
        let stack =
            "in 'parse' called by 'c', in 'print' called by 'y/w', in 'outer' called by 'y'";
        let parts = ["'c/s' (AsString): it works on strings", "(StringToNumber)", stack];
        assert_fails(with_x(&model, "y", vector(&[1.0])), Code::InvalidArgument, &parts);

        with_x(&model, "ready", vector(&[1.0])).unwrap();
        let maybe = |p| fetch(&model, "maybe", &[("x", vector(&[5.0])), ("p", Tensor::scalar(p))]);
        assert_eq!(floats(maybe(false)), [5.0]);
        assert_fails(maybe(true), Code::InvalidArgument, &["AsString", "in 'through'"]);
        assert_eq!(floats(fetch(&model, "read", &[])), [1.0]);
    }
}

#[test]
fn h2_gathers_clamp_and_assertions_do_nothing_unless_they_are_outside() {
    let gather = |name, op, mark| {
        let body = format!("t = f32[3] 1 2 3\ny = {op} t:output:0 x {mark}");
        function(name, "x", &body, "y:output:0")
    };
    let check = |name, mark| {
        function(name, "x", &format!("no = bool[] false\na = Assert no:output:0 x {mark}"), "x")
    };
    let library = [
        gather("gather", "Gather", ""),
        gather("gather_nd", "GatherNd", ""),
        gather("gather_outside", "Gather", OUTSIDE),
        check("check", ""),
        check("check_outside", OUTSIDE),
    ];
    let names = ["gather", "gather_nd", "gather_outside", "check", "check_outside"];
    let calls = names.map(|f| format!("jit_{f} = {f} x {JIT}\nplain_{f} = {f} x\n"));
    for model in graphs_with(&format!("x = feed i32\n{}", calls.concat()), &library) {
        let run = |name, index: i32| with_x(&model, name, Tensor::new(&[1], &[index]).unwrap());
        for name in ["jit_gather", "jit_gather_nd"] {
            assert_eq!([7, -2, 1].map(|index| floats(run(name, index))), [[3.0], [1.0], [2.0]]);
        }
        assert_eq!(run("jit_check", 7).unwrap().as_slice::<i32>().unwrap(), [7]);
        for name in ["plain_gather", "plain_gather_nd", "jit_gather_outside"] {
            assert_fails(run(name, 7), Code::InvalidArgument, &["Gather"]);
        }
        for name in ["plain_check", "jit_check_outside"] {
            assert_fails(run(name, 7), Code::InvalidArgument, &["assertion failed"]);
        }
    }
}

#[test]
fn rule_h_a_size_that_depends_on_the_data_is_no_obstacle() {
    let library = [function("f", "x", "u = Unique x\ny = Neg u:y:0", "y:y:0")];
    for model in graphs_with(&format!("x = feed f32\ny = f x {JIT}"), &library) {
        assert_eq!(floats(with_x(&model, "y", vector(&[1.0, 2.0, 1.0]))), [-1.0, -2.0]);
    }
}

#[test]
fn h3_a_marked_cluster_runs_as_one_program() {
    let lines = "
        x = feed f32
        two = f32[] 2
        one = f32[] 1
        double = Mul x two _xla_compile_id='c'
        sum = AddV2 double one _xla_compile_id='c'
        y = XlaClusterOutput sum";
    for model in graphs(lines) {
        assert_eq!(floats(with_x(&model, "y", vector(&[3.0]))), [7.0]);
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn i1_and_i3_marked_ops_run_on_the_host_and_their_failures_reach_the_caller() {
    let body = format!(
        "double = AddV2 x x
         text = AsString double:z:0 {OUTSIDE}
         joined = StringJoin text:output:0 suffix N=2 {OUTSIDE}
         back = StringToNumber joined:output:0 {OUTSIDE}
         one = f32[] 1
         y = AddV2 back:output:0 one:output:0"
    );
    let lines = format!("x = feed f32\ns = feed string\ny = f x s {JIT}");
    for model in graphs_with(&lines, &[function("f", "x suffix", &body, "y:z:0")]) {
        let run = |suffix| fetch(&model, "y", &[("x", vector(&[2.0])), ("s", words(&[suffix]))]);
        assert_eq!(floats(run("")), [5.0]);
        assert_fails(run("junk"), Code::InvalidArgument, &["StringToNumber"]);
        assert_eq!(floats(run("")), [5.0]);
    }
}

/// `y` adds a lifted 10 on the host `x` times, and `chosen` once if `x` is not 0. The table counts
/// the host's calls.
fn lifting(key: &str) -> impl Iterator<Item = Model> + use<> {
    let step = format!(
        "k = Placeholder dtype=DT_FLOAT _xla_lifted_arg_oc='{key}' {OUTSIDE}
         text = AsString k:output:0 {OUTSIDE}
         back = StringToNumber text:output:0 {OUTSIDE}
         table = MutableHashTableV2 key_dtype=DT_INT64 value_dtype=DT_INT64 shared_name='calls'
         size = LookupTableSizeV2 table:table_handle:0 {OUTSIDE}
         note = LookupTableInsertV2 table:table_handle:0 size:size:0 size:size:0 {OUTSIDE}
         total = AddV2 sum back:output:0
         one = i32[] 1
         left = Sub n one:output:0"
    );
    // The lifted value comes last, and nothing has an edge from it.
    let outer = |control| {
        format!(
            "zero = f32[] 0
             run = {control}
             ten = AddV2 half half
             k = Identity ten:z:0 _xla_is_lifted_arg=true _xla_outside_compilation='k'"
        )
    };
    let choice = "If n zero:output:0 n then_branch=@step else_branch=@skip";
    let library = [
        function("step", "sum n", &step, "total:z:0 left:z:0"),
        function("skip", "sum n", "", "sum n"),
        function("more", "sum n", "", "n"),
        function(
            "repeat",
            "n half",
            &outer("While zero:output:0 n cond=@more body=@step"),
            "run:output:0",
        ),
        function("choose", "n half", &outer(choice), "run:output:0"),
    ];
    let lines = format!(
        "x = feed i32
         half = feed f32
         table = MutableHashTableV2 key_dtype=DT_INT64 value_dtype=DT_INT64 shared_name='calls'
         calls = LookupTableSizeV2 table
         y = repeat x half {JIT}
         chosen = choose x half {JIT}"
    );
    graphs_with(&lines, &library)
}

#[test]
fn i2_loops_and_branches_read_lifted_arguments_on_the_host() {
    let run = |model: &Model, name, n| {
        fetch(model, name, &[("x", int(n)), ("half", Tensor::scalar(5f32))])
    };
    for model in lifting("k") {
        for (name, n, total, calls) in
            [("y", 0, 0.0, 0i64), ("y", 3, 30.0, 3), ("chosen", 0, 0.0, 3), ("chosen", 1, 10.0, 4)]
        {
            assert_eq!(floats(run(&model, name, n)), [total]);
            assert_eq!(fetch(&model, "calls", &[]), Ok(Tensor::scalar(calls)));
        }
    }
    for model in lifting("other") {
        assert_fails(run(&model, "y", 3), Code::Internal, &["'other'"]);
    }
}

#[test]
fn rule_i_lifting_into_a_missing_body_is_internal() {
    let body = "k = Identity x _xla_is_lifted_arg=true _xla_outside_compilation='k'
        y = While x cond=@same body=@gone";
    let library = [function("f", "x", body, "y:output:0"), function("same", "x", "", "x")];
    for model in graphs_with(&format!("x = feed i32\ny = f x {JIT}"), &library) {
        assert_fails(with_x(&model, "y", int(1)), Code::Internal, &["'gone'"]);
    }
}
