//! A `curl` command for a newcomer to try.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tench::{DType, Model, TensorSpec};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
const MAX_ELEMENTS: usize = 100;

/// A prediction on zeros if that fits on a few lines, and otherwise a request for the metadata.
pub fn example_command(base_url: &str, name: &str, model: &Model) -> String {
    let url = format!("{base_url}/v1/models/{}", utf8_percent_encode(name, ESCAPED));
    match body(model) {
        Some(body) => format!("curl {url}:predict -d '{body}'"),
        None => format!("curl {url}/metadata"),
    }
}

fn body(model: &Model) -> Option<String> {
    let inputs = model.signature("serving_default").ok()?.inputs();
    let mut room = MAX_ELEMENTS;
    let members: Option<Vec<_>> = inputs.iter().map(|spec| member(spec, &mut room)).collect();
    Some(format!("{{\"inputs\": {{{}}}}}", members?.join(", ")))
}

fn member(spec: &TensorSpec, room: &mut usize) -> Option<String> {
    // Other names would need quoting for both JSON and the shell.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte);
    let name = Some(spec.name()).filter(|name| name.bytes().all(is_plain))?;
    let sizes = spec.shape()?.iter().map(|size| size.unwrap_or(1));
    *room = room.checked_sub(sizes.clone().try_fold(1, |n: usize, x| n.checked_mul(x.max(1)))?)?;
    let zero = match spec.dtype()? {
        DType::String => "\"\"",
        DType::Bool => "false",
        _ => "0",
    };
    let nest = |inner: String, size| format!("[{}]", vec![inner; size].join(","));
    Some(format!("\"{name}\": {}", sizes.rev().fold(zero.to_owned(), nest)))
}
