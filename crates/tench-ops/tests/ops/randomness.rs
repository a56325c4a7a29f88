//! Random ops over several runs. The expected values are TensorFlow's.

use tench_graph::PartialShape;
use tench_ops::{Host, Resource, Resources, Setup, Variable, find_op};
use tench_tensor::{DType, Tensor};

use crate::case::{node, tensor};

fn resources() -> Resources {
    Resources::default()
}

/// Each run makes a new kernel, as another plan of the same model would.
fn run(resources: &Resources, head: &str, inputs: &[Tensor]) -> Tensor {
    let node = node(head, inputs.len());
    let setup = Setup { node: &node, resources };
    let kernel = find_op(&node.op).unwrap().kernel(&setup).unwrap().unwrap();
    kernel(&mut Host::new(setup, &mut inputs.to_vec())).unwrap().remove(0)
}

#[test]
fn a_seeded_node_continues_its_sequence() {
    let (model, inputs) = (resources(), ["int32[1] 9", "int64[] 0", "int64[] 7"].map(tensor));
    for wanted in ["int64[9] 6 3 4 4 4 1 6 2 1", "int64[9] 2 2 5 2 2 6 3 4 5"] {
        assert_eq!(run(&model, "RandomUniformInt seed=3 seed2=4", &inputs), tensor(wanted));
    }
}

#[test]
fn an_unseeded_node_differs_between_loads() {
    let draw = || run(&resources(), "RandomUniform dtype=float64", &[tensor("int32[1] 4")]);
    assert_ne!(draw(), draw());
}

#[test]
fn a_generator_advances_its_variable() {
    let model = resources();
    let state = Variable::new(&model, "state", DType::I64, PartialShape::UNKNOWN);
    state.lock().replace(Some(tensor("int64[3] -9 2 3")));
    let handle = state.into_handle();
    let draw = |head, rest: &[&str]| {
        let given = [handle.clone(), tensor("int64[] 1")].into_iter();
        run(&model, head, &Vec::from_iter(given.chain(rest.iter().copied().map(tensor))))
    };
    let five = "int32[1] 5";
    assert_eq!(draw("RngReadAndSkip", &["uint64[] 5"]), tensor("int64[3] -9 2 3"));
    assert_eq!(draw("StatefulUniform", &[five]).as_slice::<f32>().unwrap()[0], 0.416_182_16);
    assert_eq!(
        draw("StatefulUniformFullInt", &[five]).integer_at(0),
        Some(372_518_111_416_362_662)
    );
    let bounded = draw("StatefulUniformInt", &[five, "int64[] 1", "int64[] 9"]);
    assert_eq!(bounded, tensor("int64[5] 1 4 8 4 4"));
    for (head, wanted) in
        [("StatefulStandardNormalV2", 0.070_379), ("StatefulTruncatedNormal", 0.835_298)]
    {
        assert!((draw(head, &[five]).as_slice::<f32>().unwrap()[0] - wanted).abs() < 1e-5);
    }
    let counts = draw("StatefulRandomBinomial", &[five, "float32[5] 9 9 9 9 9", "float32[] 0.3"]);
    assert_eq!(counts, tensor("int64[5] 2 1 2 4 3"));
    assert_eq!(Variable::of(&handle).unwrap().read().unwrap(), tensor("int64[3] 263671 3 3"));
}

#[test]
fn a_learning_sampler_favours_the_classes_that_it_has_seen() {
    let head = "LearnedUnigramCandidateSampler num_true=1 num_sampled=8 unique=false range_max=11 \
                seed=1 seed2=2";
    let (model, seen) = (resources(), [tensor("int64[6,1] 3 3 3 3 3 9")]);
    for wanted in ["5 5 6 9 6 3 3 9", "3 3 6 0 3 5 3 9", "3 9 3 3 7 3 5 9"] {
        assert_eq!(run(&model, head, &seen), tensor(&format!("int64[8] {wanted}")));
    }
}
