use std::sync::atomic::Ordering::SeqCst;

use tench::{Code, Result, Tensor};
use tench_dispatch::{Batching, Dispatcher, Settings};

use crate::support::*;

/// Batches that start when they have this many rows, and never sooner.
fn full(rows: i64) -> Batching {
    let batch_timeout_micros = Some(3_600_000_000);
    Batching { max_batch_size: Some(rows), batch_timeout_micros, ..Batching::default() }
}

fn batching(batching: Batching) -> Dispatcher {
    dispatcher(1, Settings { batching: Some(batching), ..Settings::default() })
}

async fn together(served: &Served, members: &[Tensor]) -> Vec<Result<Vec<Tensor>>> {
    let calls = Vec::from_iter(members.iter().map(|it| served.start_with(vec![it.clone()], None)));
    let mut outcomes = Vec::new();
    for call in calls {
        outcomes.push(call.await);
    }
    outcomes
}

/// Sends the members together until trials are over, and checks each answer against a call's own.
/// Gives the sizes of the last round's batches.
async fn settle(served: &Served, members: &[Tensor]) -> Vec<usize> {
    let alone = |member: &Tensor| served.signature.call_positional([member.clone()]).unwrap();
    let expected = Vec::from_iter(members.iter().map(|it| Vec::from_iter(alone(it))));
    for _ in 0..5 {
        served.spy.take_batches();
        let answers = together(served, members).await.into_iter().map(Result::unwrap);
        assert_eq!(Vec::from_iter(answers), expected);
    }
    served.spy.take_runs();
    served.spy.take_batches()
}

fn singles<const N: usize>(values: [f32; N]) -> [Tensor; N] {
    values.map(|value| vector(&[value]))
}

fn row(values: &[f32]) -> Tensor {
    Tensor::new(&[1, values.len()], values).unwrap()
}

#[tokio::test]
async fn members_share_one_run_and_get_their_own_rows() {
    let served = Served::spy(&batching(full(6)));
    let members = [vector(&[1.0, 2.0]), vector(&[3.0]), vector(&[4.0, 5.0, 6.0])];
    assert_eq!(settle(&served, &members).await, [6]);
    together(&served, &members).await;
    assert_eq!(served.spy.take_runs(), [(vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0], true)]);
}

#[tokio::test]
async fn strings_batch() {
    let served = Served::graph(&batching(full(3)), "x = feed STRING\n y = StringUpper x");
    let words = |words: &[&str]| Tensor::from_strings(&[words.len()], words).unwrap();
    assert_eq!(settle(&served, &[words(&["a", ""]), words(&["bcd"])]).await, [3]);
}

#[tokio::test]
async fn a_lone_request_goes_when_its_time_is_up() {
    let served = Served::spy(&batching(Batching { batch_timeout_micros: Some(2000), ..full(8) }));
    assert_eq!(settle(&served, &singles([1.0])).await, [1]);
}

#[tokio::test]
async fn without_a_timeout_a_batch_is_what_came_while_the_threads_were_busy() {
    let served = Served::spy(&batching(Batching::default()));
    let mut batches = Vec::new();
    for _ in 0..5 {
        let running = served.hold();
        served.spy.take_batches();
        let calls = [served.start(&[NAP]), served.start(&[NAP, 1.0])];
        drop(running);
        for call in calls {
            assert_eq!(floats(call.await)[0], 2.0 * NAP);
        }
        batches = served.spy.take_batches();
    }
    assert_eq!(batches, [3]);
}

#[tokio::test]
async fn one_bad_request_fails_alone() {
    let served = Served::spy(&batching(full(4)));
    // On trial, and then trusted.
    for _ in 0..2 {
        let outcomes = together(&served, &singles([1.0, BAD, PANIC, 4.0])).await;
        let [first, bad, faulty, last] = outcomes.try_into().unwrap();
        assert_eq!([floats(first), floats(last)], [[2.0], [8.0]]);
        assert_fails(bad, Code::InvalidArgument, "a bad value");
        assert_fails(faulty, Code::Internal, "a fault in a kernel");
        assert_eq!(settle(&served, &singles([1.0, 2.0, 3.0, 4.0])).await, [4]);
    }
}

#[tokio::test]
async fn other_shapes_go_in_other_batches() {
    let served = Served::spy(&batching(full(2)));
    let members = [row(&[1.0]), row(&[2.0, 3.0]), row(&[4.0]), row(&[5.0, 6.0])];
    assert_eq!(settle(&served, &members).await, [2, 2]);
    together(&served, &members).await;
    assert_eq!(served.spy.take_runs(), [(vec![1.0, 4.0], true), (vec![2.0, 3.0, 5.0, 6.0], true)]);
}

#[tokio::test]
async fn padding_is_used_only_where_it_changes_no_result() {
    let dispatcher = batching(Batching { pad_variable_length_inputs: true, ..full(2) });
    let members = [row(&[1.0]), row(&[2.0, 3.0]), row(&[4.0]), row(&[5.0, 6.0])];
    let sums = Served::graph(&dispatcher, "x = feed FLOAT\n y = Sum x one");
    assert_eq!(settle(&sums, &members[..2]).await, [2]);

    let means = Served::graph(&dispatcher, "x = feed FLOAT\n y = Mean x one");
    let answers = together(&means, &members[..2]).await;
    assert_eq!(Vec::from_iter(answers.into_iter().map(floats)), [[1.0], [2.5]]);
    wait_for(&means.spy.unbatched, 1);
    assert_eq!(settle(&means, &members).await, [2, 2]);
}

#[tokio::test]
async fn rows_that_meet_are_not_batched() {
    let dispatcher = batching(full(2));
    let graphs = [
        ("y = Softmax x", [1.0, 2.0]),
        ("y = Softmax x", [1.0, 1.0]),
        ("y = Sum x zero", [1.0, 2.0]),
        ("y = Unique x", [1.0, 1.0]),
        // Only the other order shows this one.
        ("top = Max x zero\n sums = Cumsum x zero\n y = Minimum sums top", [0.0, 2.0]),
    ];
    for (lines, values) in graphs {
        let served = Served::graph(&dispatcher, &format!("x = feed FLOAT\n {lines}"));
        // Once it is found out, no call waits for another.
        let members = singles(values);
        let answers = together(&served, &members).await;
        for (answer, member) in answers.into_iter().zip(&members) {
            let alone = served.signature.call_positional([member.clone()]).unwrap();
            assert_eq!(answer.unwrap()[0], alone[0], "{lines}");
        }
        wait_for(&served.spy.unbatched, 1);
        assert_eq!(settle(&served, &members[..1]).await, [], "{lines}");
    }
}

#[tokio::test]
async fn equal_members_prove_nothing_about_mixed_ones() {
    let lines = "x = feed FLOAT\n mean = Mean x zero\n y = Sub x mean";
    let served = Served::graph(&batching(full(2)), lines);
    assert_eq!(settle(&served, &singles([3.0, 3.0])).await, [2]);
    let answers = together(&served, &singles([1.0, 5.0])).await;
    assert_eq!(Vec::from_iter(answers.into_iter().map(floats)), [[0.0], [0.0]]);
}

#[tokio::test]
async fn calls_without_rows_do_not_wait() {
    let dispatcher = batching(full(64));
    let (pair, scalar) = (|| vector(&[1.0, 2.0]), || Tensor::scalar(3f32));
    let cases = [
        ("y = Neg one", vec![]),
        ("x = feed FLOAT\n y = Neg x", vec![scalar()]),
        ("x = feed FLOAT\n y = Neg x", vec![vector(&[])]),
        ("x = feed FLOAT 2\n y = Neg x", vec![pair()]),
        ("x = feed FLOAT\n by = feed FLOAT\n y = Mul x by", vec![pair(), scalar()]),
        ("x = feed FLOAT\n by = feed FLOAT\n y = Mul x by", vec![pair(), vector(&[3.0])]),
        ("x.indices = feed FLOAT\n y = Neg x.indices", vec![pair()]),
    ];
    for (lines, inputs) in cases {
        let served = Served::graph(&dispatcher, lines);
        let alone = served.signature.call_positional(inputs.clone()).unwrap();
        assert_eq!(served.start_with(inputs, None).await.unwrap()[0], alone[0], "{lines}");
    }
    let served = Served::spy(&dispatcher);
    let outcome = served.start_with(vec![Tensor::new(&[1], &[1]).unwrap()], None).await;
    assert_fails(outcome, Code::InvalidArgument, "float32");
}

#[tokio::test]
async fn side_effects_happen_once_for_each_call() {
    let served = Served::graph(&batching(full(2)), "x = feed FLOAT\n y = Tally x");
    together(&served, &singles([1.0, BAD])).await;
    served.start(&[3.0]).await.unwrap();
    assert_eq!(served.spy.take_runs(), [1.0, BAD, 3.0].map(|value| (vec![value], true)));
}

#[tokio::test]
async fn a_batch_is_cancelled_only_with_its_last_member() {
    let served = Served::spy(&batching(full(2)));
    settle(&served, &singles([1.0, 2.0])).await;
    let both = (served.start(&[HOLD]), served.start(&[2.0]));
    wait_for(&served.spy.held, 1);
    drop(both);
    wait_for(&served.spy.held, 0);

    let (dropped, kept) = (served.start(&[HOLD]), served.start(&[2.0]));
    wait_for(&served.spy.held, 1);
    drop(dropped);
    served.spy.open();
    assert_eq!(floats(kept.await), [4.0]);
    assert_eq!(served.spy.take_runs()[..2], vec![(vec![HOLD, 2.0], true); 2]);
}

#[tokio::test]
async fn an_endless_member_that_is_given_up_frees_the_others() {
    let served = Served::spy(&batching(full(2)));
    settle(&served, &singles([1.0, 2.0])).await;
    let (endless, good) = (served.start(&[HOLD]), served.start(&[2.0]));
    wait_for(&served.spy.held, 1);
    drop(endless);
    assert_eq!(floats(good.await), [4.0]);
}

#[tokio::test]
async fn a_large_request_runs_whole_or_in_pieces() {
    let large = [vector(&[1.0, 2.0, 3.0, 4.0, 5.0])];
    assert_eq!(settle(&Served::spy(&batching(full(2))), &large).await, [5]);
    let (enable_large_batch_splitting, max_execution_batch_size) = (true, Some(2));
    let dispatcher =
        batching(Batching { enable_large_batch_splitting, max_execution_batch_size, ..full(100) });
    assert_eq!(settle(&Served::spy(&dispatcher), &large).await, [2, 2, 1]);
    let served = Served::graph(&dispatcher, "x = feed FLOAT\n y = Cumsum x zero");
    settle(&served, &large).await;
    assert_eq!(served.spy.unbatched.load(SeqCst), 1);
}

#[tokio::test]
async fn batches_are_bounded_in_the_queue_and_on_the_threads() {
    let given = Batching { max_enqueued_batches: Some(2), num_batch_threads: Some(1), ..full(1) };
    let settings = Settings { batching: Some(given), ..Settings::default() };
    let served = Served::spy(&dispatcher(4, settings));
    let _calls = [served.hold(), served.start(&[HOLD]), served.start(&[HOLD])];
    assert_fails(served.lanes.admit(), Code::ResourceExhausted, "queue is full");
    assert_fails(served.start(&[1.0]).await, Code::ResourceExhausted, "max_enqueued_batches");
}

#[test]
fn wrong_parameters_are_named() {
    let sizes = |sizes: &[i64]| Batching { allowed_batch_sizes: sizes.to_vec(), ..full(8) };
    let split = |size| Batching {
        enable_large_batch_splitting: true,
        max_execution_batch_size: Some(size),
        ..full(8)
    };
    let cases = [
        (full(0), "max_batch_size must be at least 1, got 0"),
        (Batching { batch_timeout_micros: Some(-1), ..full(8) }, "batch_timeout_micros"),
        (Batching { max_enqueued_batches: Some(0), ..full(8) }, "max_enqueued_batches"),
        (Batching { num_batch_threads: Some(-2), ..full(8) }, "num_batch_threads"),
        (sizes(&[4, 2, 8]), "increasing"),
        (sizes(&[2, 4]), "must equal max_batch_size, 8, got 4"),
        (split(9), "above max_batch_size"),
    ];
    let new = |given| Dispatcher::new(Settings { batching: Some(given), ..Settings::default() });
    for (given, part) in cases {
        assert_fails(new(given).map(drop), Code::InvalidArgument, part);
    }
    new(sizes(&[2, 4, 8])).unwrap();
    new(Batching { batch_timeout_micros: Some(i64::MAX), ..full(i64::MAX) }).unwrap();
}
