//! Where the command cannot compile ahead of time, it says so.

use crate::{DIGITS, Scratch, tench};

#[test]
fn compiling_is_refused_and_writes_nothing() {
    let scratch = Scratch::new();
    let arguments = ["compile", DIGITS, "--shape", "image=1x8x8", "--out", &scratch.path("out")];
    tench(&arguments).failure(&["UNIMPLEMENTED", "x86-64 Linux"]);
    assert_eq!(scratch.file_count(), 0);
}
