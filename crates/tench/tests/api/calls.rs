use std::sync::{Arc, Barrier};

use tench::{Code, DType, Model, Signature, Tensor};

use crate::support::{assert_fails, call, floats, int, models, vector, words};

#[test]
fn signatures_tell_what_they_declare() {
    let model = models("stateful").next().unwrap();
    let scale = model.signature("scale").unwrap();
    let inputs = scale.inputs().iter().map(|x| (x.name(), x.to_string(), x.has_default()));
    let expected = [("factor", "float32[]".into(), true), ("x", "float32[2]".into(), false)];
    assert_eq!(Vec::from_iter(inputs), expected);
    assert_eq!(scale.outputs()[0].dtype(), Some(DType::F32));
    assert_eq!(scale.inputs()[1].shape_warning(&[2]), None);
    let warning = scale.inputs()[1].shape_warning(&[3]).unwrap();
    assert_eq!(warning, "input 'x' has shape [3], but the model declares [2]");
    assert!(model.signatures().map(Signature::name).is_sorted());
}

#[test]
fn an_input_with_a_default_may_be_left_out() {
    for model in models("stateful") {
        let (x, factor) = (vector(&[1.0, 1.0]), Tensor::scalar(2.0f32));
        assert_eq!(floats(call(&model, "scale", &[("x", x.clone())])), [10.0, 20.0]);
        let scale = model.signature("scale").unwrap();
        assert_eq!(scale.call_positional([factor, x.clone()]).unwrap()[0], vector(&[2.0, 4.0]));
        assert_eq!(scale.call_positional([None, Some(x)]).unwrap()[0], vector(&[10.0, 20.0]));
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn a_declared_shape_is_a_hint() {
    for model in models("stateful") {
        assert_eq!(floats(call(&model, "scale", &[("x", vector(&[3.0]))])), [30.0, 60.0]);
        let failed = call(&model, "scale", &[("x", vector(&[1.0; 3]))]);
        let parts = ["input 'x' has shape [3], but the model declares [2]", "(Mul)"];
        assert_fails(failed, Code::InvalidArgument, &parts);
        assert_eq!(floats(call(&model, "scale", &[("x", vector(&[1.0; 2]))])), [10.0, 20.0]);
    }
}

#[test]
fn mistakes_in_a_call_are_named() {
    let model = models("stateful").next().unwrap();
    let x = || ("x", vector(&[1.0, 2.0]));
    let invalid = |inputs: &[(&str, Tensor)], parts| {
        assert_fails(call(&model, "scale", inputs), Code::InvalidArgument, parts);
    };
    invalid(&[("z", int(1))], &["no input 'z'", "'factor', 'x'"]);
    invalid(&[], &["'x' (float32[2]) is missing"]);
    invalid(&[x(), x()], &["'x' is given twice"]);
    invalid(&[("x", int(1))], &["must be float32[2], got int32[]"]);
    invalid(&[("x", Tensor::new(&[1, 3], &[0.0f32; 3]).unwrap())], &["[1, 3]", "declares [2]"]);
    assert_fails(model.signature("scales"), Code::NotFound, &["'read', 'scale'"]);
    let scale = model.signature("scale").unwrap();
    assert_fails(
        scale.call_positional([x().1, x().1, x().1]),
        Code::InvalidArgument,
        &["too many"],
    );
    assert_fails(scale.call([x()]).unwrap().get("z"), Code::NotFound, &["outputs are 'y'"]);
}

#[test]
fn a_missing_op_fails_only_the_calls_that_need_it() {
    let model = models("stateful").next().unwrap();
    let failed = call(&model, "unsupported", &[("x", vector(&[1.0]))]);
    let parts = ["signature 'unsupported'", "CollectivePermute", "CrossReplicaSum"];
    assert_fails(failed, Code::Unimplemented, &parts);
    let branch = |n| call(&model, "unsupported_branch", &[("n", int(n))]);
    assert_eq!(branch(4), Ok(int(4)));
    assert_fails(branch(-4), Code::Unimplemented, &["CrossReplicaSum"]);
    assert_eq!(branch(5), Ok(int(5)));
}

#[test]
fn host_ops_are_grouped_so_that_one_segment_remains() {
    for model in models("stateful") {
        for (given, expected) in [(&["c"][..], &[13.0][..]), (&["b", "z", "a"], &[7.0, 1.0, 3.0])] {
            let inputs = [("words", words(given)), ("x", vector(&[1.0, 1.0]))];
            assert_eq!(floats(call(&model, "between_lookups", &inputs)), expected);
        }
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn a_size_computed_from_data_is_a_symbol_of_the_next_segment() {
    for model in models("control_flow") {
        for size in 2..20 {
            let x = vector(&[1.0, size as f32 - 1.0]);
            assert_eq!(floats(call(&model, "computed_size", &[("x", x)])), vec![2.0; size]);
        }
        assert_eq!(model.compilations(), 2);
    }
}

#[test]
fn borrowed_memory_is_neither_kept_nor_returned() {
    for model in models("stateful") {
        let bytes: Arc<[u8]> = [5.0f32, 6.0].map(f32::to_le_bytes).concat().into();
        let x = Tensor::from_owner(DType::F32, &[2], bytes.clone()).unwrap();
        let outputs = model.signature("assign").unwrap().call([("x", x)]).unwrap();
        assert_eq!(Arc::strong_count(&bytes), 1);
        assert_eq!(outputs[0], vector(&[5.0, 6.0]));
        assert_eq!(floats(call(&model, "read", &[])), [5.0, 6.0]);
    }
}

#[test]
fn changing_an_output_leaves_the_model_alone() {
    for model in models("stateful") {
        call(&model, "read", &[]).unwrap().as_bytes_mut().unwrap().fill(0);
        assert_eq!(floats(call(&model, "read", &[])), [1.0, 2.0]);
    }
}

#[test]
fn concurrent_first_calls_compile_once() {
    for model in models("control_flow") {
        let barrier = Barrier::new(8);
        let work = |model: Model, x: f32| {
            barrier.wait();
            for n in 0..20 {
                let sum = call(&model, "nested", &[("x", vector(&[x, 1.0])), ("n", int(n))]);
                let times = (n * (n - 1) / 2) as f32;
                assert_eq!(floats(sum), [x * times, times]);
            }
        };
        std::thread::scope(|scope| {
            for thread in 0..8 {
                let model = model.clone();
                scope.spawn(move || work(model, thread as f32));
            }
        });
        assert_eq!(model.compilations(), 1);
        assert!(!model.compile_time().is_zero());
    }
}

#[cfg(feature = "ndarray")]
#[test]
fn arrays_go_in_and_come_out() {
    for model in models("control_flow") {
        let columns = ndarray::arr2(&[[2.0f32, 0.0], [4.0, 2.0], [6.0, 4.0], [8.0, 6.0]]);
        let x = Tensor::from_array(&columns.t()).unwrap();
        let y = call(&model, "project", &[("x", x), ("n", int(1))]).unwrap();
        let expected = ndarray::arr2(&[[1.0f32, 2.0, 3.0, 4.0], [0.0, 1.0, 2.0, 3.0]]);
        assert_eq!(y.as_array::<f32>().unwrap(), expected.into_dyn());
    }
}
