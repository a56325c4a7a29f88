//! Times the JSON of a REST prediction, without the model or the network.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tench::{Model, Result, Tensor};
use tench_protocol::{Interface, Options, Verb};

const MODEL: &str = "saved_model_schema_version: 1 meta_graphs {
    graph_def { node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } } }
    signature_def { key: 'serving_default' value {
        inputs { key: 'x' value { name: 'x:0' dtype: DT_FLOAT } }
        outputs { key: 'y' value { name: 'x:0' dtype: DT_FLOAT } } } } }";

/// Nested lists, spaced as Python's `json.dumps` does.
fn lists(shape: &[usize], leaf: &mut dyn FnMut() -> String) -> String {
    let Some((&length, inner)) = shape.split_first() else { return leaf() };
    format!("[{}]", Vec::from_iter((0..length).map(|_| lists(inner, leaf))).join(", "))
}

/// The median time of `work` in microseconds. It is told the number of the round.
fn median_micros(mut work: impl FnMut(usize)) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_millis(200) {
        let round = Instant::now();
        work(times.len());
        times.push(round.elapsed());
    }
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn main() -> Result<()> {
    let interface =
        Interface::new(Model::from_bytes(MODEL.as_bytes())?, "m", 1, Options::default())?;
    let mut random = fastrand::Rng::with_seed(0);
    // Many different small bodies, or the branch predictor would learn one by heart.
    for (shape, variants) in [(&[1, 64][..], 1000), (&[1, 224, 224, 3], 1)] {
        for is_widened in [true, false] {
            let mut leaf = || match (random.f64() * 4.0 - 2.0) as f32 {
                value if is_widened => format!("{:?}", f64::from(value)),
                value => format!("{value:?}"),
            };
            let body = |_| format!(r#"{{"instances": {}}}"#, lists(shape, &mut leaf));
            let bodies = Vec::from_iter((0..variants).map(body));
            let decode =
                |at: usize| interface.decode_json(Verb::Predict, bodies[at % variants].as_bytes());
            let decoding = median_micros(|round| drop(black_box(decode(round))));

            let (reply, mut out) = (decode(0)?.1, Vec::new());
            let outputs = (0..variants).map(|at| decode(at)?.0.run());
            let outputs = outputs.collect::<Result<Vec<Vec<Tensor>>>>()?;
            let encoding = median_micros(|round| {
                out.clear();
                black_box(interface.encode_json(&reply, &outputs[round % variants], &mut out))
                    .unwrap();
            });
            let bytes = bodies[0].len();
            println!(
                "{shape:?} in {bytes} bytes: decode {decoding:.2} µs, encode {encoding:.2} µs"
            );
        }
    }
    Ok(())
}
