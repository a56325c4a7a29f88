use std::fmt::{Debug, Write};
use std::path::{Path, PathBuf};

use tench::{Code, Isa, LoadOptions, Model, Result, Tensor};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn options() -> impl Iterator<Item = LoadOptions> {
    Isa::supported().into_iter().map(|isa| LoadOptions::new().isa(isa).threads(2))
}

/// A fresh load of the fixture for each code path.
pub fn models(name: &str) -> impl Iterator<Item = Model> {
    options().map(move |options| options.load(fixture(name)).unwrap())
}

/// A bare graph of a [`node_list`], for each code path.
pub fn graphs(lines: &str) -> impl Iterator<Item = Model> + use<> {
    graphs_with(lines, &[])
}

/// The same, with a library of [`function`]s.
pub fn graphs_with(lines: &str, functions: &[String]) -> impl Iterator<Item = Model> + use<> {
    let text = format!("{} library {{ {} }}", node_list(lines), functions.concat());
    options().map(move |options| options.load_bytes(text.as_bytes()).unwrap())
}

/// A function whose nodes are a [`node_list`]. Spaces separate its arguments, and its results.
pub fn function(name: &str, args: &str, lines: &str, results: &str) -> String {
    let mut signature = format!("name: '{name}'");
    let mut body = node_list(lines).replace("node {", "node_def {");
    for arg in args.split(' ') {
        write!(signature, " input_arg {{ name: '{arg}' }}").unwrap();
    }
    for (number, result) in results.split(' ').enumerate() {
        write!(signature, " output_arg {{ name: 'r{number}' }}").unwrap();
        write!(body, " ret {{ key: 'r{number}' value: '{result}' }}").unwrap();
    }
    format!("function {{ signature {{ {signature} }} {body} }}\n")
}

/// A text GraphDef, from lines such as `y = Op x ^z key=value`.
///
/// A value is a `DT_` name, a bool, an integer, a quoted string, `@function`, or a shape such as
/// `[?,2]`. A line such as `c = f32[2,1] 1 2` is a constant, and `x = feed f32` a placeholder.
pub fn node_list(lines: &str) -> String {
    let mut text = String::new();
    for (name, node) in lines.lines().filter_map(|line| line.trim().split_once(" = ")) {
        writeln!(text, "node {{ name: '{name}' {} }}", node_fields(node)).unwrap();
    }
    text
}

fn node_fields(node: &str) -> String {
    let attr = |key: &str, value: &str| format!(" attr {{ key: '{key}' value {{ {value} }} }}");
    let (op, rest) = node.split_once(' ').unwrap_or((node, ""));
    let names = |dtype| match dtype {
        "f32" => ("DT_FLOAT", "float_val"),
        "i32" => ("DT_INT32", "int_val"),
        "i64" => ("DT_INT64", "int64_val"),
        "bool" => ("DT_BOOL", "bool_val"),
        "string" => ("DT_STRING", "string_val"),
        other => panic!("no dtype {other}"),
    };
    if op == "feed" {
        let dtype = attr("dtype", &format!("type: {}", names(rest).0));
        return format!("op: 'Placeholder'{dtype}");
    }
    if let Some((dtype, shape)) = op.trim_end_matches(']').split_once('[') {
        let (dtype, field) = names(dtype);
        let sizes = shape.split_terminator(',').map(|size| format!("dim {{ size: {size} }}"));
        let values = rest.split_whitespace().map(|value| format!(" {field}: {value}"));
        let (sizes, values) = (String::from_iter(sizes), String::from_iter(values));
        let tensor = format!("tensor {{ dtype: {dtype} tensor_shape {{ {sizes} }}{values} }}");
        let dtype = attr("dtype", &format!("type: {dtype}"));
        return format!("op: 'Const'{dtype}{}", attr("value", &tensor));
    }
    let field = |word: &str| match word.split_once('=') {
        None => format!(" input: '{word}'"),
        Some((key @ ("Tout" | "Toutputs" | "Tresults" | "dtypes"), dtypes)) => {
            let dtypes = dtypes.split_terminator(',').map(|dtype| format!("type: {dtype} "));
            attr(key, &format!("list {{ {} }}", String::from_iter(dtypes)))
        }
        Some((key, value)) if value.starts_with("DT_") => attr(key, &format!("type: {value}")),
        Some((key, value)) if value.starts_with('\'') => attr(key, &format!("s: {value}")),
        Some((key, value)) if value.starts_with('@') => {
            attr(key, &format!("func {{ name: '{}' }}", &value[1..]))
        }
        Some((key, value)) if value.starts_with('[') => {
            let sizes = value.trim_matches(['[', ']']).split_terminator(',');
            let dims = sizes.map(|size| format!("dim {{ size: {} }}", size.replace('?', "-1")));
            attr(key, &format!("shape {{ {} }}", String::from_iter(dims)))
        }
        Some((key, value @ ("true" | "false"))) => attr(key, &format!("b: {value}")),
        Some((key, value)) => attr(key, &format!("i: {value}")),
    };
    format!("op: '{op}'{}", String::from_iter(rest.split_whitespace().map(field)))
}

pub fn vector(values: &[f32]) -> Tensor {
    Tensor::new(&[values.len()], values).unwrap()
}

pub fn int(value: i32) -> Tensor {
    Tensor::scalar(value)
}

pub fn words(values: &[&str]) -> Tensor {
    Tensor::from_strings(&[values.len()], values).unwrap()
}

/// The one output of a signature.
pub fn call(model: &Model, signature: &str, inputs: &[(&str, Tensor)]) -> Result<Tensor> {
    Ok(model.signature(signature)?.call(inputs.iter().cloned())?.get("y")?.clone())
}

pub fn fetch(model: &Model, name: &str, feeds: &[(&str, Tensor)]) -> Result<Tensor> {
    Ok(model.run(&[name], feeds.iter().cloned())?[0].clone())
}

#[track_caller]
pub fn floats(outcome: Result<Tensor>) -> Vec<f32> {
    outcome.unwrap().as_slice().unwrap().to_vec()
}

#[track_caller]
pub fn assert_fails(outcome: Result<impl Debug>, code: Code, parts: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    assert!(parts.iter().all(|part| error.message().contains(part)), "{parts:?} in {error}");
}
