//! Requests and responses, with no server between them and a model.

mod configs;
mod examples;
mod grpc;
mod logs;
mod metadata;
mod numbers;
mod properties;
mod rest;

use tench::{Code, DType, Model, Result};
use tench_formats::proto::Described;
use tench_formats::{DataType, text};
use tench_protocol::messages::Message;
use tench_protocol::{Interface, Options, Verb};

fn served_with(options: Options) -> Interface {
    let model = Model::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/served")).unwrap();
    Interface::new(model, "served", 7, options).unwrap()
}

fn served() -> Interface {
    served_with(Options::default())
}

fn graph(text: &str) -> Interface {
    Interface::new(Model::from_bytes(text.as_bytes()).unwrap(), "graph", 1, Options::default())
        .unwrap()
}

/// A bare graph that returns its input.
fn echo(dtype: DType) -> Interface {
    let dtype = DataType::from(dtype).enum_name();
    graph(&format!(
        "node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: {dtype} }} }} }}
         node {{ name: 'y' op: 'Identity' input: 'x' attr {{ key: 'T' value {{ type: {dtype} }} }} }}"
    ))
}

fn post(interface: &Interface, verb: Verb, body: impl AsRef<[u8]>) -> Result<String> {
    let (call, reply) = interface.decode_json(verb, body.as_ref())?;
    let mut out = Vec::new();
    interface.encode_json(&reply, &call.run()?, &mut out)?;
    Ok(String::from_utf8(out).unwrap().trim_end().to_owned())
}

fn message<M: Message + Default + Described>(text: &str) -> M {
    text::parse(text.as_bytes()).unwrap()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, code: Code, phrase: &str) {
    let Err(error) = result else { panic!("expected {code} with {phrase:?}") };
    assert!(
        error.code() == code && error.message().contains(phrase),
        "{phrase:?} is not in {error}"
    );
}
