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
