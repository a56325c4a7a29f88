use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tench::Code;
use tench_dispatch::{OFFLOAD_BYTES, Settings};

use crate::support::*;

#[tokio::test]
async fn a_full_queue_refuses_at_once_and_recovers() {
    let served =
        Served::spy(&dispatcher(1, Settings { max_queued_calls: 3, ..Settings::default() }));
    let running = served.hold();
    let waiting = [1.0, 2.0, 3.0].map(|value| served.start(&[value]));
    assert_fails(served.lanes.admit(), Code::ResourceExhausted, "queue is full");
    assert_fails(served.start(&[4.0]).await, Code::ResourceExhausted, "queue is full");
    assert_eq!(served.spy.refused.load(SeqCst), 2);
    served.spy.open();
    running.await.unwrap();
    for (call, expected) in waiting.into_iter().zip([2.0, 4.0, 6.0]) {
        assert_eq!(floats(call.await), [expected]);
    }
    served.lanes.admit().unwrap();
    assert_eq!(floats(served.start(&[4.0]).await), [8.0]);
}

#[tokio::test]
async fn bytes_are_bounded_but_one_model_cannot_use_up_anothers() {
    let dispatcher = dispatcher(1, Settings { max_queued_bytes: 400, ..Settings::default() });
    let (slow, other) = (Served::spy(&dispatcher), Served::spy(&dispatcher));
    let _calls = [slow.hold(), slow.start(&[0.0; 60])];
    assert_fails(slow.start(&[0.0; 41]).await, Code::ResourceExhausted, "bytes");
    let _last = slow.start(&[0.0; 40]);
    assert_fails(slow.lanes.admit(), Code::ResourceExhausted, "bytes");
    other.lanes.admit().unwrap();
    assert_eq!(floats(other.start(&[1.0; 500]).await), [2.0; 500]);
}

#[tokio::test]
async fn a_queue_that_would_take_too_long_refuses() {
    let max_queue_wait = Some(10 * NAP_TIME);
    let served = Served::spy(&dispatcher(1, Settings { max_queue_wait, ..Settings::default() }));
    for _ in 0..8 {
        served.start(&[NAP]).await.unwrap();
    }
    let (running, mut waiting) = (served.hold(), Vec::new());
    while served.lanes.admit().is_ok() {
        waiting.push(served.start(&[NAP]));
        assert!(waiting.len() <= 10);
    }
    // Those that were admitted earlier have some more room.
    let admitted = waiting.len();
    waiting.extend((0..admitted).map(|_| served.start(&[NAP])));
    assert_eq!(served.spy.queued.load(SeqCst), 2 * admitted);
    assert_fails(served.start(&[NAP]).await, Code::ResourceExhausted, "too long");
    drop((waiting, running));
    served.lanes.admit().unwrap();
}

#[tokio::test]
async fn a_slow_first_call_is_no_reason_to_refuse() {
    let max_queue_wait = Some(Duration::from_micros(1));
    let served = Served::spy(&dispatcher(1, Settings { max_queue_wait, ..Settings::default() }));
    served.start(&[NAP]).await.unwrap();
    let _running = served.hold();
    let _waiting = Vec::from_iter((0..100).map(|_| served.start(&[NAP])));
    assert_eq!(served.spy.queued.load(SeqCst), 100);
}

#[tokio::test]
async fn a_slow_model_holds_up_only_its_own_calls() {
    let dispatcher = dispatcher(2, Settings::default());
    let (slow, other) = (Served::spy(&dispatcher), Served::spy(&dispatcher));
    let _calls = [slow.hold(), slow.hold(), slow.start(&[HOLD])];
    assert_eq!(floats(other.start(&[NAP]).await), [2.0 * NAP]);
    let name = || Ok(std::thread::current().name().map(str::to_owned));
    assert_eq!(slow.lanes.offload(OFFLOAD_BYTES, name).await.unwrap().unwrap(), "tench-compute");
    assert_eq!(slow.lanes.offload(OFFLOAD_BYTES - 1, name).await.unwrap(), name().unwrap());
    assert_eq!((slow.spy.held.load(SeqCst), slow.spy.queued.load(SeqCst)), (2, 1));
}

#[tokio::test]
async fn a_free_thread_goes_to_the_model_that_has_fewest() {
    let dispatcher = dispatcher(4, Settings::default());
    let (greedy, other) = (Served::spy(&dispatcher), Served::spy(&dispatcher));
    let (_running, first) = ([greedy.hold(), greedy.hold(), other.hold()], greedy.hold());
    let _waiting = [greedy.start(&[HOLD]), other.start(&[HOLD])];
    drop(first);
    wait_for(&other.spy.held, 2);
    assert_eq!(greedy.spy.queued.load(SeqCst), 1);
}
