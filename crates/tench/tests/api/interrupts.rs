use std::time::{Duration, Instant};

use tench::{Code, Interrupt, Model, Result, Tensor};

use crate::support::{assert_fails, fetch, floats, models};

fn count_to(model: &Model, name: &str, limit: f32) -> Result<Tensor> {
    fetch(model, name, &[("x", Tensor::scalar(0f32)), ("limit", Tensor::scalar(limit))])
}

#[test]
fn a_deadline_ends_an_endless_loop_and_leaves_the_model_usable() {
    for model in models("endless.pbtxt") {
        for name in ["compiled", "on_host"] {
            let deadline = Interrupt::at(Instant::now() + Duration::from_millis(20));
            let outcome = deadline.watch(|| count_to(&model, name, f32::INFINITY));
            assert_fails(outcome, Code::DeadlineExceeded, &["deadline"]);
            assert_eq!(floats(count_to(&model, name, 3.0)), [3.0]);
        }
    }
}

#[test]
fn another_thread_cancels_through_a_nested_watch() {
    for model in models("endless.pbtxt") {
        let (outer, other) = (Interrupt::new(), Interrupt::new());
        let endless = || count_to(&model, "compiled", f32::INFINITY);
        std::thread::scope(|scope| {
            let call = scope.spawn(|| other.watch(endless));
            let nested = scope.spawn(|| outer.watch(|| Interrupt::new().watch(endless)));
            outer.cancel();
            assert_fails(nested.join().unwrap(), Code::Cancelled, &["cancelled"]);
            assert!(!call.is_finished(), "an interrupt stops only the calls that it watches");
            other.cancel();
            assert_fails(call.join().unwrap(), Code::Cancelled, &["cancelled"]);
        });
    }
}

#[test]
fn a_brief_call_runs_only_what_is_compiled() {
    for model in models("endless.pbtxt") {
        let brief = || tench_threads::briefly(|| count_to(&model, "compiled", 3.0));
        assert_fails(brief(), Code::Aborted, &["compile"]);
        assert_eq!(floats(count_to(&model, "compiled", 3.0)), [3.0]);
        assert_eq!(floats(brief()), [3.0]);
    }
}

#[test]
fn a_signature_knows_whether_it_may_run_twice() {
    let model = models("stateful").next().unwrap();
    let writes = |name| model.signature(name).unwrap().has_side_effects().unwrap();
    assert_eq!(["lookup", "read", "scale"].map(writes), [false; 3]);
    assert_eq!(["assign", "add", "add_repeatedly"].map(writes), [true; 3]);
    let lines = "n = i32[1] 2\n y = RandomUniform n dtype=DT_FLOAT seed=1";
    let random = crate::support::graphs(lines).next().unwrap();
    assert!(random.subgraph(&["y"], &[""; 0]).unwrap().has_side_effects().unwrap());
}
