use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tench::{Code, Result};
use tench_dispatch::{OFFLOAD_BYTES, Settings};

use crate::support::*;

#[tokio::test]
async fn dropping_a_call_stops_it_whether_it_waits_or_runs() {
    let served = Served::spy(&dispatcher(1, Settings::default()));
    let (running, waiting, kept) = (served.hold(), served.start(&[1.0]), served.start(&[2.0]));
    drop(waiting);
    assert_eq!(served.spy.queued.load(SeqCst), 1);
    drop(running);
    assert_eq!(floats(kept.await), [4.0]);
    assert_eq!(served.spy.take_runs(), [(vec![HOLD], true), (vec![2.0], true)]);
}

#[tokio::test]
async fn a_deadline_stops_a_call_whether_it_waits_or_runs() {
    let served = Served::spy(&dispatcher(1, Settings::default()));
    let within = |millis, value| {
        let deadline = Instant::now() + Duration::from_millis(millis);
        served.start_with(vec![vector(&[value])], Some(deadline))
    };
    assert_fails(within(0, 1.0).await, Code::DeadlineExceeded, "deadline");
    let running = served.hold();
    assert_fails(within(10, 1.0).await, Code::DeadlineExceeded, "deadline");
    assert_eq!((served.spy.queued.load(SeqCst), served.spy.take_runs().len()), (0, 1));
    drop(running);
    assert_fails(within(50, HOLD).await, Code::DeadlineExceeded, "deadline");
    assert_eq!(floats(within(60_000, 1.0).await), [2.0]);
}

#[tokio::test]
async fn a_panic_fails_its_call_alone() {
    let served = Served::spy(&dispatcher(1, Settings::default()));
    // More often than there are threads.
    for _ in 0..12 {
        let (faulty, good) = (served.start(&[PANIC]), served.start(&[1.0]));
        assert_fails(faulty.await, Code::Internal, "a fault in a kernel");
        assert_eq!(floats(good.await), [2.0]);
    }
    let faulty = || -> Result<()> { panic!("a fault in a decoder") };
    assert_fails(served.lanes.offload(OFFLOAD_BYTES, faulty).await, Code::Internal, "decoder");
}
