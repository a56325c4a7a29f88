//! Each case gives a value as a user would, and expects a tensor (as JSON) or part of a message.

mod conversion;
mod csv;
mod json;
mod numpy;

use tench_tensor::{DType, Result, Tensor};
use tench_values::files::{self, Target};

fn target(dtype: DType) -> Target<'static> {
    Target { name: "x", dtype: Some(dtype), shape: None }
}

/// Saves `contents` and reads them back. `name` may end in a `[key]`.
fn read_saved(name: &str, contents: &[u8], target: &Target) -> (Result<Tensor>, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name.split('[').next().unwrap()), contents).unwrap();
    let mut notes = Vec::new();
    let tensor = files::read(folder.path().join(name).to_str().unwrap(), target, &mut notes);
    (tensor, notes.join("\n"))
}

fn to_json(tensor: &Tensor) -> String {
    let mut text = Vec::new();
    files::json::write(&mut text, tensor).unwrap();
    String::from_utf8(text).unwrap()
}

#[track_caller]
fn check(case: impl std::fmt::Debug, actual: Result<Tensor>, expected: Result<&str, &str>) {
    match (actual, expected) {
        (Ok(tensor), Ok(json)) => assert_eq!(to_json(&tensor), json, "{case:?}"),
        (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{case:?}: {error}"),
        (actual, _) => panic!("{case:?}: got {:?}, not {expected:?}", actual.map(|t| to_json(&t))),
    }
}
