use tench::{Code, Model, Tensor};

use crate::support::{assert_fails, call, fetch, floats, graphs, int, models, vector, words};

fn value(model: &Model) -> Vec<f32> {
    floats(call(model, "read", &[]))
}

#[test]
fn an_assignment_prepares_again_but_compiles_only_for_a_new_shape() {
    for model in models("stateful") {
        let scale = || floats(call(&model, "scale", &[("x", vector(&[1.0, 1.0]))]));
        assert_eq!(scale(), [10.0, 20.0]);
        for step in 1..5 {
            call(&model, "assign", &[("x", vector(&[step as f32, 0.0]))]).unwrap();
            assert_eq!(scale(), [10.0 * step as f32, 0.0]);
        }
        assert_eq!(model.compilations(), 1);
        call(&model, "assign", &[("x", vector(&[7.0]))]).unwrap();
        assert_eq!(scale(), [70.0, 70.0]);
        assert_eq!(model.compilations(), 2);
    }
}

#[test]
fn rule_a_a_value_that_was_read_never_changes() {
    for model in models("stateful") {
        let before = call(&model, "read", &[]);
        let added = [(); 3].map(|()| call(&model, "add", &[("x", vector(&[10.0, 10.0]))]));
        assert_eq!(added.map(floats), [[11.0, 12.0], [21.0, 22.0], [31.0, 32.0]]);
        assert_eq!(floats(before), [1.0, 2.0]);
        let unequal = call(&model, "add", &[("x", vector(&[1.0]))]);
        assert_fails(unequal, Code::InvalidArgument, &["AssignAddVariableOp", "[2]", "[1]"]);
    }
}

#[test]
fn a_write_before_a_bad_index_has_happened() {
    for model in models("stateful") {
        let pick =
            |at| call(&model, "add_then_pick", &[("x", vector(&[1.0; 2])), ("index", int(at))]);
        assert_fails(pick(2), Code::InvalidArgument, &["Gather"]);
        assert_eq!(value(&model), [2.0, 3.0]);
        assert_eq!(floats(pick(1)), [4.0]);
    }
}

#[test]
fn a_write_before_a_failing_assertion_has_happened() {
    for model in models("stateful") {
        let add = || call(&model, "add_then_assert", &[("x", vector(&[2.0, 2.0]))]);
        assert_eq!(floats(add()), [3.0, 4.0]);
        assert_fails(add(), Code::InvalidArgument, &["assertion failed", "the total is too large"]);
        assert_eq!(value(&model), [5.0, 6.0]);
    }
}

#[test]
fn a_write_before_a_shape_mistake_has_happened() {
    for model in models("stateful") {
        let add = |other: &[f32]| {
            call(&model, "add_then_reshape", &[("x", vector(&[1.0; 2])), ("other", vector(other))])
        };
        assert_fails(add(&[1.0; 3]), Code::InvalidArgument, &["Reshape"]);
        assert_eq!(value(&model), [2.0, 3.0]);
        let before = model.compilations();
        assert_eq!(floats(add(&[2.0; 2])), [6.0, 8.0]);
        assert_eq!(model.compilations(), before + 1, "good calls still get one segment");
    }
}

#[test]
fn loops_and_branches_write_variables_in_one_segment() {
    for model in models("stateful") {
        let total = call(&model, "add_repeatedly", &[("x", vector(&[1.0, 0.0])), ("n", int(5))]);
        assert_eq!(floats(total), [4.0 + 4.0 + 5.0 + 5.0 + 6.0]);
        assert_eq!(value(&model), [4.0, 2.0]);
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn concurrent_updates_are_all_kept_and_never_seen_halfway() {
    for model in models("stateful") {
        let work = || {
            for _ in 0..100 {
                call(&model, "add", &[("x", vector(&[1.0, 1.0]))]).unwrap();
                let seen = floats(call(&model, "scale", &[("x", vector(&[1.0, 1.0]))]));
                assert_eq!(seen[0] + 10.0, seen[1]);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        assert_eq!(value(&model), [401.0, 402.0]);
        assert_eq!(model.compilations(), 2);
    }
}

#[test]
fn a2_a_scatter_leaves_earlier_reads_alone() {
    let graph = "
        start = f32[2] 1 2
        tens = f32[2] 10 10
        at = i32[1] 0
        five = f32[1] 5
        v = VarHandleOp dtype=DT_FLOAT
        set = AssignVariableOp v start
        first = ReadVariableOp v ^set
        add = AssignAddVariableOp v tens ^first
        second = ReadVariableOp v ^add
        scatter = ResourceScatterUpdate v at five ^second
        third = ReadVariableOp v ^scatter";
    for model in graphs(graph) {
        let reads = model.run(&["first", "second", "third"], None::<(&str, Tensor)>).unwrap();
        assert_eq!(
            Vec::from_iter(reads),
            [[1.0, 2.0], [11.0, 12.0], [5.0, 12.0]].map(|v| vector(&v))
        );
    }
}

#[test]
fn rule_a_only_tables_check_their_names() {
    for (names, part) in [("container='a_b'", "'a_b'"), ("shared_name='_t'", "shared_name")] {
        let graph = format!(
            "table = HashTableV2 key_dtype=DT_INT64 value_dtype=DT_INT64 {names}
             size = LookupTableSizeV2 table
             v = VarHandleOp dtype=DT_FLOAT {names}
             exists = VarIsInitializedOp v"
        );
        for model in graphs(&graph) {
            assert_fails(fetch(&model, "size", &[]), Code::InvalidArgument, &["'table'", part]);
            assert_eq!(fetch(&model, "exists", &[]), Ok(Tensor::scalar(false)));
        }
    }
}

#[test]
fn rule_a_an_anonymous_variable_is_fresh_on_each_call() {
    let graph = "
        x = feed f32
        v = VarHandleOp dtype=DT_FLOAT shared_name='cd2c89b7-88b7-44c8-ad83-06c2a9158347'
        existed = VarIsInitializedOp v
        assign = AssignVariableOp v x ^existed dtype=DT_FLOAT
        add = AssignAddVariableOp v x ^assign dtype=DT_FLOAT
        destroy = DestroyResourceOp v ^add
        read = ReadVariableOp v ^destroy dtype=DT_FLOAT";
    for model in graphs(graph) {
        for x in [1.0, 2.0, 3.0] {
            let outputs = model.run(&["existed", "read"], [("x", vector(&[x]))]).unwrap();
            assert_eq!(Vec::from_iter(outputs), [Tensor::scalar(false), vector(&[2.0 * x])]);
        }
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn reference_variables_are_read_where_they_are_used() {
    let graph = "
        x = feed f32
        v = VariableV2 dtype=DT_FLOAT
        set = Assign v x T=DT_FLOAT
        reshape = Assign v x T=DT_FLOAT validate_shape=false
        add = AssignAdd v x T=DT_FLOAT
        twice = AssignSub add x T=DT_FLOAT
        double = AddV2 add add T=DT_FLOAT";
    for model in graphs(graph) {
        let run = |name, x: &[f32]| fetch(&model, name, &[("x", vector(x))]);
        assert_fails(run("add", &[1.0]), Code::FailedPrecondition, &["variable 'v'"]);
        assert_eq!(floats(run("set", &[1.0])), [1.0]);
        assert_eq!(floats(run("add", &[2.0])), [3.0]);
        assert_eq!(floats(run("twice", &[5.0])), [3.0]);
        assert_eq!(floats(run("double", &[1.0])), [8.0]);
        assert_fails(run("set", &[1.0, 2.0]), Code::InvalidArgument, &["[1]", "[2]"]);
        assert_eq!(floats(run("reshape", &[1.0, 2.0])), [1.0, 2.0]);
        assert_eq!(floats(fetch(&model, "v", &[])), [1.0, 2.0]);
    }
}

#[test]
fn a_variable_may_hold_strings_or_a_shape() {
    let graph = "
        text = feed string
        s = VariableV2 dtype=DT_STRING
        set_text = Assign s text T=DT_STRING
        size = feed i32
        n = VariableV2 dtype=DT_INT32
        set_size = Assign n size T=DT_INT32
        one = f32[] 1
        ones = Fill n one T=DT_FLOAT";
    for model in graphs(graph) {
        fetch(&model, "set_text", &[("text", words(&["a", "b"]))]).unwrap();
        assert_eq!(fetch(&model, "s", &[]), Ok(words(&["a", "b"])));
        for size in 2..6 {
            fetch(&model, "set_size", &[("size", Tensor::new(&[1], &[size]).unwrap())]).unwrap();
            assert_eq!(floats(fetch(&model, "ones", &[])), vec![1.0; size as usize]);
        }
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn saved_tables_are_restored_and_keep_their_changes() {
    for model in models("tables") {
        let count = || floats(call(&model, "count", &[("words", words(&["a", "b", "c"]))]));
        assert_eq!([count(), count()], [[116.0, 21.0, 1.0], [117.0, 22.0, 2.0]]);
    }
}
