use tench::{Code, Model, Result, Tensor};

use crate::support::{assert_fails, call, fetch, floats, int, models, vector};

fn with_x(model: &Model, signature: &str, x: &[f32]) -> Result<Tensor> {
    call(model, signature, &[("x", vector(x))])
}

fn with_x_n(model: &Model, signature: &str, x: &[f32], n: i32) -> Result<Tensor> {
    call(model, signature, &[("x", vector(x)), ("n", int(n))])
}

/// What the fixture's `recurrent` gives for one sequence.
fn recurrent(tokens: &[i32]) -> f32 {
    let (mut state, mut sum) = ([0.0f32; 4], 0.0);
    for token in tokens {
        for (unit, h) in (0..).zip(&mut state) {
            *h = (*h / 2.0 + (4 * token + unit) as f32 / 40.0).tanh();
            sum += *h;
        }
    }
    sum
}

#[test]
fn two_hundred_sequence_lengths_need_at_most_four_compilations() {
    for model in models("control_flow") {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..200 {
            let (batch, length) = (random.usize(1..4), random.usize(1..120));
            let tokens = Vec::from_iter((0..batch * length).map(|_| random.i32(0..10)));
            let input = Tensor::new(&[batch, length], &tokens).unwrap();
            let sums = floats(call(&model, "recurrent", &[("tokens", input)]));
            assert_eq!(sums.len(), batch);
            for (sum, expected) in sums.iter().zip(tokens.chunks(length).map(recurrent)) {
                assert!((sum - expected).abs() < 1e-4 * expected, "{sum} is not {expected}");
            }
        }
        assert!((1..=4).contains(&model.compilations()), "{}", model.compilations());
    }
}

#[test]
fn a_branch_chosen_by_data_is_compiled_in() {
    for model in models("control_flow") {
        assert_eq!(floats(with_x(&model, "by_value", &[1.0, 2.0])), [2.0, 4.0]);
        assert_eq!(floats(with_x(&model, "by_value", &[1.0, -2.0, 0.5])), [-1.0, 2.0, -0.5]);
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn a_case_takes_its_last_branch_for_any_other_index() {
    for model in models("control_flow") {
        for (n, expected) in [(0, 4.0), (1, 6.0), (2, -3.0), (3, -3.0), (-1, -3.0)] {
            assert_eq!(floats(with_x_n(&model, "choose", &[3.0], n)), [expected]);
        }
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn a_branch_chosen_by_size_is_compiled_alone() {
    for model in models("control_flow") {
        for size in 0..9 {
            let expected = if size > 2 { vec![6.0; size - 2] } else { vec![4.0; size] };
            assert_eq!(floats(with_x(&model, "by_size", &vec![3.0; size])), expected);
        }
        assert_eq!(model.compilations(), 2);
    }
}

#[test]
fn branches_may_give_different_shapes() {
    for model in models("control_flow") {
        assert_eq!(floats(with_x(&model, "uneven", &[-1.0])), [1.0]);
        assert_eq!(floats(with_x(&model, "uneven", &[3.0, 2.0])), [3.0]);
        assert_eq!(floats(with_x(&model, "uneven", &[-3.0, 2.0])), [3.0, -2.0]);
    }
}

#[test]
fn a_growing_state_costs_no_compilation_per_trip() {
    for model in models("control_flow") {
        let powers = Vec::from_iter((0..=40).map(|n| 2.0f32.powi(n)));
        assert_eq!(floats(with_x_n(&model, "grow", &[1.0], 40)), powers);
        assert_eq!(floats(with_x_n(&model, "grow", &[1.0, 3.0], 0)), [1.0, 3.0]);
        assert!(model.compilations() <= 3, "{}", model.compilations());
    }
}

#[test]
fn a_loop_that_carries_a_string_runs_on_the_host() {
    for model in models("control_flow") {
        let word = Tensor::from_strings(&[], ["w"]).unwrap();
        let inputs = [("x", vector(&[0.5])), ("n", int(30)), ("word", word)];
        assert_eq!(floats(call(&model, "count_on_host", &inputs)), [30.5]);
        assert!(model.compilations() <= 3, "{}", model.compilations());
    }
}

#[test]
fn a_list_learns_its_shape_in_the_loop_and_reads_zeros_where_unset() {
    for model in models("control_flow") {
        let rows = with_x_n(&model, "write", &[1.0, 2.0], 2).unwrap();
        assert_eq!(rows, Tensor::new(&[3, 2], &[1.0f32, 2.0, 2.0, 4.0, 0.0, 0.0]).unwrap());
        assert_eq!(floats(with_x_n(&model, "write", &[1.0], 3)), [1.0, 2.0, 3.0]);
        let past_the_end = with_x_n(&model, "write", &[1.0], 4);
        assert_fails(past_the_end, Code::InvalidArgument, &["TensorListSetItem", "3"]);
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn a_list_may_be_set_in_only_one_branch() {
    for model in models("control_flow") {
        let expected = [0.0, 0.0, 7.0, 8.0, 0.0, 0.0];
        assert_eq!(floats(with_x(&model, "write_if_odd", &[7.0, 8.0])), expected);
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn a_compiled_loop_hands_its_list_to_a_host_op() {
    for model in models("control_flow") {
        assert_eq!(floats(with_x_n(&model, "join", &[1.0, 5.0], 2)), [0., 0., 2., 10., 1., 5.]);
        assert_eq!(model.compilations(), 1);
    }
}

/// A copy of the list on each trip would make this take minutes.
#[test]
fn a_long_list_grows_in_place() {
    let model = models("control_flow").next().unwrap();
    let expected = Vec::from_iter((0..40_000).map(|i| if i % 2 == 0 { i } else { -i }));
    let items = call(&model, "append", &[("n", int(40_000))]).unwrap();
    assert_eq!(items.as_slice::<i32>().unwrap(), expected);
}

#[test]
fn a_mistake_inside_a_loop_counts_only_if_the_loop_runs() {
    for model in models("control_flow") {
        let project = |width: usize, n| {
            let x = Tensor::new(&[1, width], &vec![8.0f32; width]).unwrap();
            call(&model, "project", &[("x", x), ("n", int(n))])
        };
        assert_fails(project(3, 2), Code::InvalidArgument, &["While", "MatMul"]);
        let before = model.compilations();
        assert_eq!(floats(project(4, 2)), [2.0; 4]);
        assert_eq!(model.compilations(), before + 1, "the loop still compiles whole");
        assert_eq!(floats(project(3, 0)), [8.0; 3]);
        assert_eq!(floats(project(4, 3)), [1.0; 4]);
    }
}

/// `If` nodes nested `depth` deep, each with `c` as its condition, around `innermost`.
fn nested_branches(depth: usize, innermost: &str) -> Result<Model> {
    let branch = |level: usize| {
        format!(
            "name: 'y' op: 'If' input: ['c', 'c', 'x']
             attr {{ key: 'Tin' value {{ list {{ type: [DT_BOOL, DT_FLOAT] }} }} }}
             attr {{ key: 'Tout' value {{ list {{ type: DT_FLOAT }} }} }}
             attr {{ key: 'then_branch' value {{ func {{ name: 'f{level}' }} }} }}
             attr {{ key: 'else_branch' value {{ func {{ name: 'same' }} }} }}"
        )
    };
    let function = |name: &str, nodes: &str, result: &str| {
        format!(
            "function {{ signature {{ name: '{name}' input_arg {{ name: 'c' type: DT_BOOL }}
               input_arg {{ name: 'x' type: DT_FLOAT }} output_arg {{ name: 'r' type: DT_FLOAT }} }}
               {nodes} ret {{ key: 'r' value: '{result}' }} }}"
        )
    };
    let last = format!("node_def {{ name: 'y' op: '{innermost}' input: 'x' }}");
    let mut library = function("same", "", "x") + &function("f1", &last, "y:y:0");
    for level in 2..=depth {
        let node = format!("node_def {{ {} }}", branch(level - 1));
        library += &function(&format!("f{level}"), &node, "y:output:0");
    }
    let feeds = "node { name: 'c' op: 'Placeholder' } node { name: 'x' op: 'Placeholder' }";
    let graph = format!("{feeds} node {{ {} }} library {{ {library} }}", branch(depth));
    Model::from_bytes(graph.as_bytes())
}

#[test]
fn deep_nesting_runs_or_is_refused_quickly() {
    let run = |depth, innermost, c: bool| {
        let feeds = [("c", Tensor::scalar(c)), ("x", vector(&[2.0]))];
        fetch(&nested_branches(depth, innermost)?, "y", &feeds)
    };
    assert_eq!(floats(run(95, "Neg", true)), [-2.0]);
    assert_eq!(floats(run(40, "Custom", false)), [2.0]);
    assert_fails(run(40, "Custom", true), Code::Unimplemented, &["Custom"]);
    assert!(run(1000, "Neg", true).unwrap_err().message().contains("100"));
}
