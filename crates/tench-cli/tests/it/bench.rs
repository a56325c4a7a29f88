use crate::{DIGITS, GRAPH, assert_has, tench};

#[test]
fn it_reports_load_compile_and_percentiles() {
    let report = tench(&["bench", DIGITS, "--seconds", "0", "--threads", "1"]).success().stdout;
    let parts =
        ["image: float32[1, 8, 8]", "1 thread\n", "load ", "compile ", "p50 ", "p99 ", "(5 calls)"];
    assert_has(&report, &parts);
}

#[test]
fn shapes_and_values_can_be_given() {
    let line = [
        "bench",
        GRAPH,
        "--fetch",
        "sum",
        "--shape",
        "y=3x2",
        "--input",
        "x=[1, 2]",
        "--seconds",
        "0",
    ];
    assert_has(&tench(&line).success().stdout, &["x: float32[2]", "y: float32[3, 2]"]);
}

#[test]
fn a_wrong_shape_option_is_refused() {
    tench(&["bench", DIGITS, "--shape", "img=1x8x8"]).failure(&["img", "image"]);
    tench(&["bench", DIGITS, "--shape", "image=99999999999x8x8"]).failure(&["RESOURCE_EXHAUSTED"]);
}
