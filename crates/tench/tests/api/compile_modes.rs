//! When programs are compiled, and what runs until then.

use std::sync::Barrier;
use std::time::Duration;

use tench::CompileMode::{Background, Lazy, Strict};
use tench::{Code, CompileMode, LoadOptions, Model, Signature, Tensor};

use crate::support::{assert_fails, call, fixture, function, int, node_list, vector, words};

/// `y` is `x + x[0]`. A slice's step is needed at compile time, so `y` pins the length of `x`.
const GRAPH: &str = "
    x = feed f32
    given = feed i32
    zero = i32[1] 0
    length = Shape x
    first = StridedSlice x zero length length
    y = Add x first
    any_length = Neg x
    reshaped = Reshape any_length given
    summed = Sum any_length given
    picked = Gather y given
    jit = pinned x _XlaMustCompile=true";

const PINNED: &str = "
    zero = i32[1] 0
    length = Shape x
    first = StridedSlice x zero:output:0 length:output:0 length:output:0
    y = Add x first:output:0";

fn load(mode: CompileMode) -> Model {
    let library = function("pinned", "x", PINNED, "y:z:0");
    let text = format!("{} library {{ {library} }}", node_list(GRAPH));
    LoadOptions::new().compile_mode(mode).load_bytes(text.as_bytes()).unwrap()
}

fn compilations(function: &Signature) -> u64 {
    function.compile_stats().unwrap().compilations
}

/// Calls `y` or `jit` on `1..=length`, checks the answer, and gives the count of compilations.
fn count_after(function: &Signature, length: usize) -> u64 {
    let x = Vec::from_iter((1..=length).map(|value| value as f32));
    let y = function.call_positional([vector(&x)]).unwrap();
    assert_eq!(y[0].as_slice::<f32>().unwrap(), Vec::from_iter(x.iter().map(|x| x + 1.0)));
    compilations(function)
}

fn of_x(model: &Model, name: &str) -> Signature {
    model.subgraph(&[name], &["x"]).unwrap()
}

#[test]
fn a_signature_holds_the_sizes_and_values_that_compiling_needs() {
    let model = load(Strict);
    let counts = |name| {
        let function = of_x(&model, name);
        [&[1.0, 2.0][..], &[3.0, 4.0], &[1.0, 2.0, 3.0]].map(|x| {
            function.call_positional([vector(x)]).unwrap();
            compilations(&function)
        })
    };
    assert_eq!((counts("y"), counts("any_length")), ([1, 1, 2], [1, 1, 1]));

    let x = Tensor::new(&[2, 3], &[1.0f32; 6]).unwrap();
    let counts = |name, arguments: [&[i32]; 3]| {
        let function = model.subgraph(&[name], &["x", "given"]).unwrap();
        arguments.map(|given| {
            let given = Tensor::new(&[given.len()], given).unwrap();
            let y = function.call_positional([x.clone(), given]).unwrap();
            (y[0].shape()[0], compilations(&function))
        })
    };
    assert_eq!(counts("summed", [&[0], &[1], &[0]]), [(3, 1), (2, 2), (3, 2)]);
    assert_eq!(counts("reshaped", [&[2, 3], &[3, 2], &[2, 3]]), [(2, 1), (3, 1), (2, 1)]);
}

#[test]
fn lazy_mode_compiles_the_first_call_and_then_each_second_request() {
    let model = load(Lazy);
    let y = of_x(&model, "y");
    assert_eq!([1, 2, 2, 2, 3].map(|length| count_after(&y, length)), [1, 1, 2, 2, 2]);
    assert_eq!(model.compilations(), 2);
}

#[test]
fn a_megamorphic_function_is_compiled_no_more() {
    for mode in [Lazy, Background] {
        let model = load(mode);
        let y = of_x(&model, "y");
        for length in 1..=15 {
            for _ in 0..2 {
                count_after(&y, length);
                model.wait_for_compilations();
            }
            assert_eq!(compilations(&y), 11.min(length as u64), "{mode}");
        }
        // Enough runs would have kept the flag off, but do not take it back.
        (0..600).for_each(|_| _ = count_after(&y, 2));
        assert_eq!([16, 16].map(|length| count_after(&y, length)), [11, 11]);
        assert!(y.compile_stats().unwrap().is_megamorphic);
    }
}

#[test]
fn programs_that_are_used_enough_make_no_function_megamorphic() {
    let y = of_x(&load(Lazy), "y");
    for length in 1..=13 {
        (0..60).for_each(|_| _ = count_after(&y, length));
    }
    let stats = y.compile_stats().unwrap();
    assert_eq!((stats.compilations, stats.is_megamorphic), (13, false));
}

#[test]
fn strict_mode_and_must_compile_functions_ignore_the_flag() {
    for (mode, name) in [(Strict, "y"), (Lazy, "jit"), (Background, "jit")] {
        let function = of_x(&load(mode), name);
        (1..=15).for_each(|length| assert_eq!(count_after(&function, length), length as u64));
        assert!(function.compile_stats().unwrap().is_megamorphic);
    }
}

#[test]
fn the_profiler_knows_only_functions_that_have_run() {
    let model = load(Strict);
    let (y, other) = (of_x(&model, "y"), of_x(&model, "any_length"));
    [1, 2, 2].into_iter().for_each(|length| _ = count_after(&y, length));
    let stats = y.compile_stats().unwrap();
    assert_eq!((stats.compilations, stats.executions, stats.is_megamorphic), (2, 3, false));
    assert!(stats.compile_time > Duration::ZERO);
    assert_fails(other.compile_stats(), Code::NotFound, &["has not been called"]);
    assert_fails("eager".parse::<CompileMode>(), Code::InvalidArgument, &["eager", "lazy"]);
}

#[test]
fn racing_callers_compile_once() {
    for mode in [Strict, Lazy, Background] {
        let (model, start) = (load(mode), Barrier::new(8));
        let y = of_x(&model, "y");
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    start.wait();
                    count_after(&y, 4)
                });
            }
        });
        model.wait_for_compilations();
        assert_eq!(count_after(&y, 4), 1, "{mode}");
    }
}

#[test]
fn old_programs_make_room() {
    let y = of_x(&load(Strict), "y");
    (1..=33).for_each(|length| _ = count_after(&y, length));
    assert_eq!([33, 2, 1].map(|length| count_after(&y, length)), [33, 33, 34]);
}

#[test]
fn errors_are_the_same_without_a_program() {
    let [strict, background] = [Strict, Background].map(|mode| {
        load(mode).run(&["picked"], [("x", vector(&[1.0])), ("given", int(7))]).unwrap_err()
    });
    assert_eq!(strict.to_string(), background.to_string());
    assert!(strict.message().contains("'picked'"), "{strict}");
}

/// The first call in background mode has no program, and the second has them all.
#[track_caller]
fn assert_modes_agree(name: &str, calls: &[(&str, &[(&str, Tensor)])]) {
    let [strict, background] = [Strict, Background]
        .map(|mode| LoadOptions::new().compile_mode(mode).load(fixture(name)).unwrap());
    for (signature, inputs) in calls.iter().chain(calls) {
        let [expected, actual] = [&strict, &background].map(|model| {
            let y = call(model, signature, inputs).map_err(|error| error.code())?;
            Ok::<_, Code>((y.shape().to_vec(), y.as_slice::<f32>().unwrap().to_vec()))
        });
        match (&expected, &actual) {
            (Ok((shape, values)), Ok((other_shape, others))) if shape == other_shape => {
                let is_close = values.iter().zip(others).all(|(a, b)| (a - b).abs() < 1e-5);
                assert!(is_close, "{signature}: {expected:?} and {actual:?}");
            }
            _ => assert_eq!(expected, actual, "{signature}"),
        }
        background.wait_for_compilations();
    }
}

#[test]
fn loops_lists_and_branches_run_without_a_program() {
    let x = [("x", vector(&[1.0, 2.0, 3.0]))];
    let with_n = [x[0].clone(), ("n", int(3))];
    let tokens = [("tokens", Tensor::new(&[2, 3], &[1, 2, 3, 2, 1, 0]).unwrap())];
    let mut calls = vec![("recurrent", &tokens[..])];
    calls.extend(["nested", "grow", "write", "join", "choose"].map(|name| (name, &with_n[..])));
    calls
        .extend(["write_if_odd", "by_value", "uneven", "computed_size"].map(|name| (name, &x[..])));
    assert_modes_agree("control_flow", &calls);
}

#[test]
fn variables_change_once_for_each_call_without_a_program() {
    let x = ("x", vector(&[1.0, 2.0]));
    assert_modes_agree(
        "stateful",
        &[
            ("add", std::slice::from_ref(&x)),
            ("add_then_pick", &[x.clone(), ("index", int(9))]),
            ("add_repeatedly", &[x.clone(), ("n", int(5))]),
            ("between_lookups", &[x.clone(), ("words", words(&["a", "b"]))]),
            ("read", &[]),
        ],
    );
}
