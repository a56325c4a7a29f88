use std::collections::BTreeMap;
use std::fmt::{Debug, Write};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Once};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tench::kernels::{Kernel, Node, OpDefinition, register};
use tench::{Code, LoadOptions, Result, Signature, Tensor};
use tench_dispatch::{Dispatcher, Lanes, Observer, Settings};
use tench_tensor::ensure;

/// Values that steer a `Spy` op, which otherwise doubles its input.
pub const BAD: f32 = -1.0;
pub const PANIC: f32 = -2.0;
/// Holds its run until the spy is opened, or the call is interrupted.
pub const HOLD: f32 = -3.0;
pub const NAP: f32 = -4.0;
pub const NAP_TIME: Duration = Duration::from_millis(5);

/// What a graph's `Spy` op and its version's observer have seen.
#[derive(Default)]
pub struct Spy {
    /// Each run's input, and whether it was on a compute thread.
    runs: Mutex<Vec<(Vec<f32>, bool)>>,
    is_open: AtomicBool,
    pub held: AtomicUsize,
    pub queued: AtomicUsize,
    pub refused: AtomicUsize,
    pub unbatched: AtomicUsize,
    batches: Mutex<Vec<usize>>,
}

impl Spy {
    pub fn open(&self) {
        self.is_open.store(true, SeqCst);
    }

    pub fn take_runs(&self) -> Vec<(Vec<f32>, bool)> {
        std::mem::take(&mut self.runs.lock().unwrap())
    }

    pub fn take_batches(&self) -> Vec<usize> {
        std::mem::take(&mut self.batches.lock().unwrap())
    }
}

impl Observer for Spy {
    fn queued(&self, jobs: usize, _: usize) {
        self.queued.store(jobs, SeqCst);
    }

    fn refused(&self) {
        self.refused.fetch_add(1, SeqCst);
    }

    fn batched(&self, rows: usize) {
        self.batches.lock().unwrap().push(rows);
    }

    fn unbatched(&self, _: &str, _: bool) {
        self.unbatched.fetch_add(1, SeqCst);
    }
}

static SPIES: Mutex<BTreeMap<i64, Arc<Spy>>> = Mutex::new(BTreeMap::new());

struct SpyKernel(Arc<Spy>);

impl Kernel for SpyKernel {
    fn new(node: &Node) -> Result<SpyKernel> {
        Ok(SpyKernel(SPIES.lock().unwrap()[&node.attr::<i64>("spy")?].clone()))
    }

    fn compute(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let (spy, values) = (&self.0, inputs[0].as_slice::<f32>()?);
        let is_pooled = std::thread::current().name() == Some("tench-compute");
        spy.runs.lock().unwrap().push((values.to_vec(), is_pooled));
        ensure!(!values.contains(&BAD), "a bad value");
        assert!(!values.contains(&PANIC), "a fault in a kernel");
        if values.contains(&NAP) {
            std::thread::sleep(NAP_TIME);
        }
        if values.contains(&HOLD) {
            spy.held.fetch_add(1, SeqCst);
            wait_until(|| spy.is_open.load(SeqCst) || tench_threads::poll_interrupt().is_err());
            spy.held.fetch_sub(1, SeqCst);
            tench_threads::poll_interrupt()?;
        }
        Ok(vec![Tensor::new(inputs[0].shape(), &doubled(values))?])
    }
}

pub fn doubled(values: &[f32]) -> Vec<f32> {
    values.iter().map(|value| 2.0 * value).collect()
}

pub type Answer<'a> = Pin<Box<dyn Future<Output = Result<Vec<Tensor>>> + 'a>>;

/// One version of a model with one signature.
pub struct Served {
    pub lanes: Lanes,
    pub signature: Signature,
    pub spy: Arc<Spy>,
}

impl Served {
    /// `y = Spy x`.
    pub fn spy(dispatcher: &Dispatcher) -> Served {
        Served::graph(dispatcher, "x = feed FLOAT\n y = Spy x")
    }

    /// The function from the feeds to `y`, in lines such as `y = Op a b`. `zero` and `one` are
    /// axes, a feed may end in its declared sizes, and `Tally` is a `Spy` with side effects.
    pub fn graph(dispatcher: &Dispatcher, lines: &str) -> Served {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| {
            let op = |name| OpDefinition::new(name).input("x: float").output("y: float");
            op("Spy").attr("spy: int").register().unwrap();
            op("Tally").attr("spy: int").stateful().register().unwrap();
            ["Spy", "Tally"].iter().for_each(|name| register::<SpyKernel>(name, &[]).unwrap());
        });
        let (spy, mut spies) = (Arc::<Spy>::default(), SPIES.lock().unwrap());
        let number = spies.len() as i64;
        spies.insert(number, spy.clone());
        drop(spies);

        let attr =
            |key: &str, value: String| format!("attr {{ key: '{key}' value {{ {value} }} }}");
        let (mut text, mut feeds) = (String::new(), Vec::new());
        for line in ["zero = axis 0", "one = axis 1"].into_iter().chain(lines.lines()) {
            let (name, node) = line.trim().split_once(" = ").unwrap();
            let fields = match &Vec::from_iter(node.split(' '))[..] {
                ["axis", axis] => {
                    let value = format!("tensor {{ dtype: DT_INT32 int_val: {axis} }}");
                    format!(
                        "op: 'Const' {} {}",
                        attr("dtype", "type: DT_INT32".into()),
                        attr("value", value)
                    )
                }
                ["feed", dtype, sizes @ ..] => {
                    feeds.push(name);
                    let dims =
                        String::from_iter(sizes.iter().map(|it| format!("dim {{ size: {it} }}")));
                    let shape = if sizes.is_empty() { "unknown_rank: true" } else { &dims };
                    let shape = attr("shape", format!("shape {{ {shape} }}"));
                    format!(
                        "op: 'Placeholder' {} {shape}",
                        attr("dtype", format!("type: DT_{dtype}"))
                    )
                }
                [op @ ("Spy" | "Tally"), input] => {
                    format!("op: '{op}' input: '{input}' {}", attr("spy", format!("i: {number}")))
                }
                [op, inputs @ ..] => format!("op: '{op}' input: {inputs:?}"),
                [] => unreachable!(),
            };
            writeln!(text, "node {{ name: '{name}' {fields} }}").unwrap();
        }
        let model = LoadOptions::new().disk_cache(None).load_bytes(text.as_bytes()).unwrap();
        let signature = model.subgraph(&["y"], &feeds).unwrap();
        Served { lanes: dispatcher.lanes(spy.clone()), signature, spy }
    }

    /// A call that has been submitted when this returns.
    pub fn start_with(&self, inputs: Vec<Tensor>, deadline: Option<Instant>) -> Answer<'_> {
        let inputs = inputs.into_iter().map(Some).collect();
        let mut call = Box::pin(self.lanes.call(&self.signature, inputs, deadline));
        match call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => Box::pin(std::future::ready(outcome)),
            Poll::Pending => call,
        }
    }

    pub fn start(&self, values: &[f32]) -> Answer<'_> {
        self.start_with(vec![vector(values)], None)
    }

    /// A call that has a thread when this returns, and keeps it.
    pub fn hold(&self) -> Answer<'_> {
        let before = self.spy.held.load(SeqCst);
        let call = self.start(&[HOLD]);
        wait_for(&self.spy.held, before + 1);
        call
    }
}

pub fn dispatcher(threads: usize, settings: Settings) -> Dispatcher {
    Dispatcher::new(Settings { threads, ..settings }).unwrap()
}

pub fn vector(values: &[f32]) -> Tensor {
    Tensor::new(&[values.len()], values).unwrap()
}

#[track_caller]
pub fn floats(outcome: Result<Vec<Tensor>>) -> Vec<f32> {
    outcome.unwrap()[0].as_slice().unwrap().to_vec()
}

#[track_caller]
pub fn wait_until(mut happens: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happens() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[track_caller]
pub fn wait_for(count: &AtomicUsize, value: usize) {
    wait_until(|| count.load(SeqCst) == value);
}

#[track_caller]
pub fn assert_fails(outcome: Result<impl Debug>, code: Code, part: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code() == code && error.message().contains(part), "{error}");
}
