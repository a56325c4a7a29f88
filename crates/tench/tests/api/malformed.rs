//! Graphs and feeds that no exporter makes. Most were found by the fuzzer.

use std::time::{Duration, Instant};

use tench::{Code, Interrupt, Tensor};

use crate::support::{assert_fails, fetch, floats, graphs, int};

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

#[test]
fn empty_rows_cost_nothing_unless_each_has_a_result() {
    let graph = "
        x = feed f32
        last = i32[] -1
        softmax = Softmax x
        raised = Exp x
        sum = Sum raised last";
    let empty = |shape: &[usize]| [("x", Tensor::new::<f32>(shape, &[]).unwrap())];
    for model in graphs(graph) {
        let shape = [1 << 30, 1 << 20, 0];
        assert_eq!(fetch(&model, "softmax", &empty(&shape)).unwrap().shape(), shape);
        assert_eq!(floats(fetch(&model, "sum", &empty(&[3, 0]))), [0.0; 3]);
    }
}

#[test]
fn the_positions_of_a_huge_axis_count_against_the_limits() {
    let graph = "
        at = i32[] 0
        depth = i64[] 1099511627776
        word = string[] 'a'
        y = OneHot at depth word word";
    for model in graphs(graph) {
        assert_fails(fetch(&model, "y", &[]), Code::ResourceExhausted, &["'y'", "tensor_size"]);
    }
}

#[test]
fn sparse_entries_with_no_axes_count_against_the_limits() {
    let graph = "
        gradient = feed f32
        input = feed i64
        start = feed i64
        output = feed i64
        y = SparseSliceGrad gradient input start output";
    let empty = |shape: &[usize]| Tensor::new::<i64>(shape, &[]).unwrap();
    let feeds = [
        ("gradient", Tensor::new(&[1], &[1f32]).unwrap()),
        ("input", empty(&[1 << 40, 0])),
        ("start", empty(&[0])),
        ("output", empty(&[1, 0])),
    ];
    for model in graphs(graph) {
        assert_fails(fetch(&model, "y", &feeds), Code::ResourceExhausted, &["'y'"]);
    }
}

#[test]
fn a_palette_with_part_of_a_colour_is_refused() {
    // One pixel, and a palette of four bytes.
    let hex = "89504e470d0a1a0a0000000d494844520000000100000001080300000028cb34bb00000004504c54\
        45616263647865bc770000000a49444154789c636000000002000148afa4710000000049454e44ae\
        426082";
    let file =
        String::from_iter((0..hex.len()).step_by(2).map(|at| format!("\\x{}", &hex[at..at + 2])));
    for model in graphs(&format!("file = string[] '{file}'\ny = DecodePng file")) {
        assert_fails(fetch(&model, "y", &[]), Code::InvalidArgument, &["palette has 4 bytes"]);
    }
}

#[test]
fn a_deadline_ends_a_beam_search_of_any_width() {
    let graph = "
        logits = feed f32
        lengths = i32[1] 9
        y = CTCBeamSearchDecoder logits lengths beam_width=2147483647 top_paths=1";
    let feeds = [("logits", Tensor::new(&[9, 1, 33], &[0f32; 9 * 33]).unwrap())];
    for model in graphs(graph) {
        let deadline = Interrupt::at(Instant::now() + Duration::from_millis(50));
        assert_fails(
            deadline.watch(|| fetch(&model, "y", &feeds)),
            Code::DeadlineExceeded,
            &["deadline"],
        );
    }
}
