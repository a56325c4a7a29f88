//! Graphs and feeds that no exporter makes. Most were found by the fuzzer.

use tench::{Code, Tensor};

use crate::support::{assert_fails, fetch, graphs, int};

#[test]
fn a_merge_needs_an_input() {
    for model in graphs("m = Merge \n y = Neg m") {
        assert_fails(fetch(&model, "y", &[]), Code::InvalidArgument, &["'m'", "at least 1 input"]);
    }
}

#[test]
fn a_fed_shape_whose_product_overflows_is_refused() {
    for model in graphs("at = feed i32 \n dims = feed i32 \n y = UnravelIndex at dims") {
        let unravel = |dims: [i32; 3]| {
            fetch(&model, "y", &[("at", int(22)), ("dims", Tensor::new(&[3], &dims).unwrap())])
        };
        assert_fails(unravel([i32::MAX; 3]), Code::InvalidArgument, &["'y'", "overflows"]);
        assert_eq!(unravel([2, 3, 4]).unwrap().as_slice::<i32>().unwrap(), [1, 2, 2]);
    }
}
