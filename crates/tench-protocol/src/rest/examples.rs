//! The bodies of `:classify` and `:regress`.

use std::borrow::Cow;

use bytes::Bytes;
use prost::encoding;
use tench::Result;
use tench_formats::proto::{Feature, FeatureEntry};
use tench_tensor::error;

use super::body::{self, set_once};
use crate::Quoted;
use crate::json::{Number, Reader, base64_object, write_float, write_text};
use crate::messages::{ExampleListWithContext, InferenceResult, Input};

/// The signature's name and the examples.
pub fn decode(text: &[u8]) -> Result<(Cow<'_, str>, Input)> {
    let (mut name, mut context, mut examples) = (None, None, None);
    body::members(text, |reader, key| match key {
        b"signature_name" => set_once(&mut name, key, body::signature_name(reader)?),
        b"context" => {
            set_once(&mut context, key, example(reader).map_err(|e| e.context("context"))?)
        }
        b"examples" => set_once(&mut examples, key, example_list(reader)?),
        _ => reader.skip_value(),
    })?;
    let examples =
        examples.ok_or_else(|| error!(InvalidArgument, "the key 'examples' is missing"))?;
    let list = ExampleListWithContext { examples, context: context.unwrap_or_default() };
    Ok((
        name.unwrap_or_default(),
        Input { example_list: None, example_list_with_context: Some(list) },
    ))
}

fn example_list(reader: &mut Reader) -> Result<Vec<Bytes>> {
    if !reader.eat(b'[') {
        return Err(reader.refuse("is not a list, which 'examples' must be"));
    }
    let mut examples = Vec::new();
    reader.items(|reader| {
        let number = examples.len();
        examples.push(example(reader).map_err(|e| e.context(format_args!("example {number}")))?);
        Ok(())
    })?;
    Ok(examples)
}

/// Serializes an object of features as a `tf.Example`.
fn example(reader: &mut Reader) -> Result<Bytes> {
    if !reader.eat(b'{') {
        return Err(reader.refuse("is not an object of features"));
    }
    // The one field of both `Example` and `Features`. Each entry is encoded at once, which is smaller.
    const FIELD: u32 = 1;
    let (mut features, mut example) = (Vec::new(), Vec::new());
    reader.members(|reader, key| {
        let mut feature = Feature::default();
        let read = match reader.eat(b'[') {
            true => reader.items(|reader| add_value(reader, &mut feature)).map(drop),
            false => add_value(reader, &mut feature),
        };
        read.map_err(|error| error.context(format_args!("feature {}", Quoted(key))))?;
        let key = String::from_utf8_lossy(key).into_owned();
        encoding::message::encode(
            FIELD,
            &FeatureEntry { key, value: Some(feature) },
            &mut features,
        );
        Ok(())
    })?;
    if !features.is_empty() {
        encoding::bytes::encode(FIELD, &features, &mut example);
    }
    Ok(example.into())
}

/// As in TF Serving, a value's spelling gives its kind: `1` is an int64 and `1.0` is a float.
fn add_value(reader: &mut Reader, feature: &mut Feature) -> Result<()> {
    let start = *reader;
    let Feature { bytes_list, float_list, int64_list } = feature;
    let int64 = |number: Number| number.integer().and_then(|value| i64::try_from(value).ok());
    if let Some(number) = reader.number() {
        if number.is_whole() {
            let value = int64(number).ok_or_else(|| start.refuse("is out of range for int64"))?;
            int64_list.get_or_insert_default().value.push(value);
        } else {
            let value = number.f32().ok_or_else(|| start.refuse("is out of range for float32"))?;
            float_list.get_or_insert_default().value.push(value);
        }
    } else if let Some(flag) = reader.bool() {
        int64_list.get_or_insert_default().value.push(flag.into());
    } else {
        let bytes = match reader.peek() {
            Some(b'"') => reader.string()?.into_owned(),
            Some(b'{') => base64_object(reader)?,
            _ => return Err(start.refuse("is not a number, a bool or a string")),
        };
        bytes_list.get_or_insert_default().value.push(bytes.into());
    }
    let kinds = [bytes_list.is_some(), float_list.is_some(), int64_list.is_some()];
    if kinds.into_iter().filter(|&is_used| is_used).count() > 1 {
        return Err(start.refuse("is not of the first value's kind; write floats as 1.0, not 1"));
    }
    Ok(())
}

pub fn write(result: &InferenceResult, out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"results": "#);
    if let Some(result) = &result.regression_result {
        write_list(&result.regressions, out, |regression, out| write_float(regression.value, out));
    } else if let Some(result) = &result.classification_result {
        write_list(&result.classifications, out, |example, out| {
            write_list(&example.classes, out, |class, out| {
                out.push(b'[');
                write_text(&class.label, out);
                out.extend_from_slice(b", ");
                write_float(class.score, out);
                out.push(b']');
            });
        });
    }
    out.extend_from_slice(b"}\n");
}

fn write_list<T>(items: &[T], out: &mut Vec<u8>, write: impl Fn(&T, &mut Vec<u8>)) {
    out.push(b'[');
    for (index, item) in items.iter().enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { b", " });
        write(item, out);
    }
    out.push(b']');
}
