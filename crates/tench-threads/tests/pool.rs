use std::cell::RefCell;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use tench_threads::{FlushDenormals, Pool};

fn runs_each_task_once(pool: &Pool, tasks: usize) -> bool {
    let counts: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
    pool.run(tasks, &|task| _ = counts[task].fetch_add(1, Relaxed));
    counts.iter().all(|count| count.load(Relaxed) == 1)
}

/// Runs one task on each thread: none can end until all have begun.
fn on_every_thread(pool: &Pool, job: impl Fn(usize) + Sync) {
    let barrier = Barrier::new(pool.threads());
    pool.run(pool.threads(), &|task| {
        barrier.wait();
        job(task);
    });
}

#[test]
fn every_task_runs_once() {
    for threads in [0, 1, 2, 5] {
        let pool = Pool::new(threads);
        assert!((0..2000).all(|round| runs_each_task_once(&pool, round % 67)));
    }
}

#[test]
fn parked_workers_wake() {
    let pool = Pool::new(3);
    let calls = AtomicUsize::new(0);
    for pause in (0..1000).step_by(50) {
        on_every_thread(&pool, |_| _ = calls.fetch_add(1, Relaxed));
        thread::sleep(Duration::from_micros(pause));
    }
    assert_eq!(calls.into_inner(), 60);
}

#[test]
fn a_stalled_thread_loses_the_rest_of_its_share() {
    let finished = AtomicUsize::new(0);
    let order = Mutex::new(Vec::new());
    Pool::new(2).run(8, &|task| {
        while task == 0 && finished.load(Relaxed) < 7 {
            thread::yield_now();
        }
        order.lock().unwrap().push(task);
        finished.fetch_add(1, Relaxed);
    });
    assert_eq!(order.into_inner().unwrap().last(), Some(&0));
}

#[test]
fn concurrent_and_nested_calls_finish() {
    let pool = Pool::new(3);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                (0..200).for_each(|_| pool.run(4, &|_| assert!(runs_each_task_once(&pool, 5))));
            });
        }
    });
}

#[test]
fn a_panic_reaches_the_caller() {
    let pool = Pool::new(2);
    for failing in 0..2 {
        let job = |task| assert!(task != failing, "the task failed");
        let panic = catch_unwind(AssertUnwindSafe(|| on_every_thread(&pool, job))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"the task failed"));
        assert!(runs_each_task_once(&pool, 10));
    }
}

#[test]
fn dropping_the_pool_ends_its_threads() {
    thread_local!(static HELD: RefCell<Option<Arc<()>>> = const { RefCell::new(None) });
    let (pool, token) = (Pool::new(4), Arc::new(()));
    on_every_thread(&pool, |_| HELD.set(Some(token.clone())));
    assert_eq!(Arc::strong_count(&token), 5);
    drop(pool);
    assert_eq!(Arc::strong_count(&token), 2);
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn denormals_are_flushed_and_restored() {
    let flushes = || black_box(black_box(f32::MIN_POSITIVE) / black_box(2.0)).to_bits() == 0;
    on_every_thread(&Pool::new(2), |_| assert!(flushes()));
    assert!(!flushes());
    let outer = FlushDenormals::new();
    drop(FlushDenormals::new());
    assert!(flushes());
    drop(outer);
    assert!(!flushes());
}

#[test]
#[cfg(unix)]
fn a_forked_child_starts_its_own_workers() {
    let pool = Pool::new(2);
    let (busy, forked) = (Barrier::new(3), Barrier::new(3));
    thread::scope(|scope| {
        scope.spawn(|| on_every_thread(&pool, |_| _ = (busy.wait(), forked.wait())));
        busy.wait();
        // SAFETY: the child uses only the pool and the allocator, and leaves through `_exit`.
        let status = unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                libc::_exit(i32::from(!runs_each_task_once(&pool, 100)));
            }
            let mut status = -1;
            libc::waitpid(child, &mut status, 0);
            status
        };
        forked.wait();
        assert_eq!(status, 0);
    });
}
