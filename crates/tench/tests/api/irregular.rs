use tench::{Code, Tensor};

use crate::support::{assert_fails, fetch, floats, graphs, int, vector, words};

#[test]
fn sizes_that_depend_on_data_cost_no_compilation_per_call() {
    let graph = "
        x = feed f32
        zero = f32[] 0
        axis = i32[] 0
        flat = i32[1] -1
        positive = Greater x zero
        places = Where positive
        picks = Reshape places flat
        kept = GatherV2 x picks axis
        distinct = Unique kept
        squares = Mul distinct distinct
        y = Sum squares axis";
    for model in graphs(graph) {
        let mut random = fastrand::Rng::with_seed(0);
        for length in 0..100 {
            let x = Vec::from_iter((0..length).map(|_| random.i8(-20..20) as f32));
            let present = (1..20).map(|n| n as f32).filter(|n| x.contains(n));
            let expected: f32 = present.map(|n| n * n).sum();
            assert_eq!(floats(fetch(&model, "y", &[("x", vector(&x))])), [expected]);
        }
        assert!(model.compilations() <= 8, "{}", model.compilations());
    }
}

#[test]
fn strings_of_changing_shapes_pass_through_one_node() {
    let graph = "
        x = feed string
        axis = i32[] 0
        end = string[1] '.'
        joined = ConcatV2 x end axis
        y = Add joined end";
    let model = graphs(graph).next().unwrap();
    for length in [2, 0, 1, 3, 3] {
        let given = words(&["a", "", "bc"][..length]);
        let expected = [&["a.", ".", "bc."][..length], &[".."]].concat();
        assert_eq!(fetch(&model, "y", &[("x", given)]), Ok(words(&expected)));
    }
    assert_eq!(model.compilations(), 0);
}

#[test]
fn a_string_variable_can_be_scattered_into_and_gathered_from() {
    let graph = "
        index = feed i32
        word = feed string
        start = string[2] 'a' 'b'
        both = i32[2] 1 0
        v = VarHandleOp dtype=DT_STRING shared_name='v'
        assign = AssignVariableOp v start dtype=DT_STRING
        started = Identity both ^assign
        update = ResourceScatterUpdate v index word dtype=DT_STRING
        y = ResourceGather v both ^update dtype=DT_STRING";
    let model = graphs(graph).next().unwrap();
    fetch(&model, "started", &[]).unwrap();
    let set = |index, word| {
        let word = Tensor::from_strings(&[], [word]).unwrap();
        fetch(&model, "y", &[("index", int(index)), ("word", word)])
    };
    assert_eq!(set(0, "c"), Ok(words(&["b", "c"])));
    assert_fails(set(2, "lost"), Code::InvalidArgument, &["node 'update'", "[0, 2)"]);
    assert_eq!(set(1, "d"), Ok(words(&["d", "c"])));
}
