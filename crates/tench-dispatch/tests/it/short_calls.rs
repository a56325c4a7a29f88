use std::sync::Arc;
use std::time::{Duration, Instant};

use tench::{Code, LoadOptions, Tensor};
use tench_dispatch::Settings;

use crate::support::*;

/// Repeats the call until it runs on this thread.
async fn repeat_until_short(served: &Served, values: &[f32]) {
    for _ in 0..20_000 {
        assert_eq!(floats(served.start(values).await), doubled(values));
        if served.spy.take_runs() == [(values.to_vec(), false)] {
            return;
        }
    }
    panic!("a call of one op was never short");
}

#[tokio::test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "under an emulator no call is short")]
async fn a_short_call_stays_on_its_thread_and_a_long_one_is_redone() {
    let served = Served::spy(&dispatcher(1, Settings::default()));
    repeat_until_short(&served, &[1.0]).await;
    // Other sizes have yet to show what they take.
    served.start(&[1.0; 64]).await.unwrap();
    assert_eq!(served.spy.take_runs(), [(vec![1.0; 64], true)]);

    // A busy machine may have cost it its standing, or stopped it before its op.
    let mut runs = Vec::new();
    while runs != [(vec![HOLD], false), (vec![HOLD], true)] {
        repeat_until_short(&served, &[1.0]).await;
        let call = served.start(&[HOLD]);
        wait_for(&served.spy.held, 1);
        runs = served.spy.take_runs();
        drop(call);
        wait_for(&served.spy.held, 0);
    }
    for _ in 0..4 {
        served.start(&[NAP]).await.unwrap();
    }
    assert_eq!(served.spy.take_runs().last(), Some(&(vec![NAP], true)));
}

#[tokio::test]
async fn a_call_with_side_effects_runs_once_on_a_compute_thread() {
    let served = Served::graph(&dispatcher(1, Settings::default()), "x = feed FLOAT\n y = Tally x");
    for value in [1.0; 50].into_iter().chain([NAP]) {
        served.start(&[value]).await.unwrap();
        assert_eq!(served.spy.take_runs(), [(vec![value], true)]);
    }
}

#[tokio::test]
async fn an_endless_loop_after_short_ones_leaves_the_callers_thread_free() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tench/tests/fixtures/endless.pbtxt");
    let model = LoadOptions::new().disk_cache(None).load(path).unwrap();
    let signature = model.subgraph(&["compiled"], &["x", "limit"]).unwrap();
    let lanes = dispatcher(1, Settings::default()).lanes(Arc::<Spy>::default());
    let count_to = |limit: f32, deadline| {
        let inputs = vec![Some(Tensor::scalar(0f32)), Some(Tensor::scalar(limit))];
        lanes.call(&signature, inputs, deadline)
    };
    for _ in 0..20 {
        assert_eq!(floats(count_to(2.0, None).await), [2.0]);
    }
    let soon = Some(Instant::now() + Duration::from_millis(30));
    assert_fails(count_to(f32::INFINITY, soon).await, Code::DeadlineExceeded, "deadline");
    assert_eq!(floats(count_to(50_000.0, None).await), [50_000.0]);
}

#[tokio::test]
async fn a_short_call_that_needs_compiling_still_gets_its_answer() {
    let lines = "x = feed FLOAT\n axis = feed INT32 -1\n y = Sum x axis";
    let served = Served::graph(&dispatcher(1, Settings::default()), lines);
    let x = Tensor::new(&[2, 2], &[1f32, 2.0, 3.0, 4.0]).unwrap();
    let sum = |axis| served.start_with(vec![x.clone(), Tensor::new(&[1], &[axis]).unwrap()], None);
    for _ in 0..20 {
        assert_eq!(floats(sum(0).await), [4.0, 6.0]);
    }
    assert_eq!(floats(sum(1).await), [3.0, 7.0]);
    assert_fails(sum(2).await, Code::InvalidArgument, "Sum");
}
