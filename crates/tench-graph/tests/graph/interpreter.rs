//! Runs a body over integer scalars, to check what the rewritten control flow computes.

use tench_graph::{Body, Library, Node, Output};
use tench_tensor::Tensor;

/// `None` is a dead tensor.
type Value = Option<i64>;

pub fn run(library: &Library, body: &Body, args: &[i64]) -> Vec<i64> {
    let mut values: Vec<Vec<Value>> = args.iter().map(|&arg| vec![Some(arg)]).collect();
    let read =
        |values: &[Vec<Value>], at: &Output| *values[at.node.index()].get(at.index as usize)?;
    for node in &body.nodes[body.arg_count..] {
        let mut inputs = node.inputs.iter().map(|input| read(&values, input));
        let is_cut_off = node.control_inputs.iter().any(|id| values[id.index()].is_empty());
        let live: Option<Vec<i64>> = match node.op.as_str() {
            "Merge" => inputs.find_map(|input| input).map(|input| vec![input]),
            _ if is_cut_off => None,
            _ => inputs.collect(),
        };
        values.push(live.map_or(Vec::new(), |inputs| apply(library, node, inputs)));
    }
    body.results.iter().map(|result| read(&values, result).expect("a live result")).collect()
}

fn apply(library: &Library, node: &Node, mut inputs: Vec<i64>) -> Vec<Value> {
    let value = match (node.op.as_str(), &inputs[..]) {
        ("Const", []) => node.attr::<&Tensor>("value").unwrap().integer_at(0).unwrap(),
        ("NoOp", []) => 0,
        ("Identity" | "Merge", &[x]) => x,
        ("AddV2", &[x, y]) => x + y,
        ("Mul", &[x, y]) => x * y,
        ("Less", &[x, y]) => (x < y).into(),
        ("Switch", &[x, side]) => return vec![(side == 0).then_some(x), (side != 0).then_some(x)],
        ("While", _) => {
            let [cond, body] =
                ["cond", "body"].map(|f| library.body(node.attr(f).unwrap()).unwrap());
            while run(library, &cond, &inputs) == [1] {
                inputs = run(library, &body, &inputs);
            }
            return inputs.into_iter().map(Some).collect();
        }
        _ => panic!("unexpected {node}"),
    };
    vec![Some(value)]
}
