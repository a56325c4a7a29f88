//! The files in `tests/fixtures` were written by TensorFlow, through `scripts/write_files.py`.

mod checkpoint;
mod files;
mod records;
mod tensors;
mod text;

use std::path::{Path, PathBuf};

use tench_tensor::{Code, Result, Tensor};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn strings(items: &[&[u8]]) -> Tensor {
    Tensor::from_strings(&[items.len()], items.iter().collect()).unwrap()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, code: Code, phrase: &str) {
    let Err(error) = result else { panic!("expected {code} with '{phrase}'") };
    assert!(error.code() == code && error.message().contains(phrase), "got {error}");
}
