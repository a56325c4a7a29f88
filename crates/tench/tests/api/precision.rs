//! Weights in fewer bits, which only a user's request brings about.

use tench::{Code, LoadOptions, Precision, Tensor};

use crate::support::{assert_fails, fetch, floats, node_list};

/// The top of the last column of a 64 by 64 matrix: `1 + 2^-10`, with 3 all the way below it.
fn first_weight(precision: Option<Precision>) -> f32 {
    let graph = node_list(
        "x = feed f32
         column = f32[64,1] 1.0009765625 3
         row = f32[1,64] 2 1
         weights = Mul column row
         y = MatMul x weights",
    );
    let options = precision.into_iter().fold(LoadOptions::new(), LoadOptions::precision);
    let model = options.load_bytes(graph.as_bytes()).unwrap();
    let x: [f32; 64] = std::array::from_fn(|at| if at == 0 { 1.0 } else { 0.0 });
    floats(fetch(&model, "y", &[("x", Tensor::new(&[1, 64], &x).unwrap())]))[63]
}

#[test]
fn weights_are_rounded_only_on_request() {
    assert_eq!(first_weight(None), 1.0 + 1.0 / 1024.0);
    assert_eq!(first_weight(Some(Precision::Bfloat16)), 1.0);
    assert_eq!(first_weight(Some(Precision::Int8)), 42.0 * (3.0 / 127.0));
}

#[test]
fn a_precision_parses_from_its_name() {
    for precision in [Precision::Float32, Precision::Bfloat16, Precision::Int8] {
        assert_eq!(precision.to_string().parse::<Precision>().unwrap(), precision);
    }
    assert_fails("int4".parse::<Precision>(), Code::InvalidArgument, &["f32, bf16 or int8"]);
}
