//! Proto3's JSON form as TF Serving prints it: with the fields' own names, and with defaults.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::encoding::WireType;
use serde_json::{Map, Value};
use tench::Result;
use tench_formats::DataType;
use tench_tensor::error;

use super::schema::{Count, Schema, Type};
use crate::wire::{self, Raw};

/// Protobuf's own limit.
const MAX_DEPTH: usize = 100;

pub fn to_json(message: &[u8], schema: &'static Schema) -> Result<Value> {
    value(Some(Raw::Bytes(message)), Type::Message(schema), 0)
        .ok_or_else(|| error!(DataLoss, "the model's signatures are corrupt, or nest too deep"))
}

fn message(bytes: &[u8], Schema(fields): &Schema, depth: usize) -> Option<Value> {
    let found = wire::fields(bytes).filter(|_| depth <= MAX_DEPTH)?;
    let mut object = Map::new();
    for &(number, name, count, of) in *fields {
        let mut given = values_of(&found, number);
        let printed = match count {
            Count::Single => value(given.next_back(), of, depth)?,
            Count::Optional => match given.next_back() {
                None => continue,
                last => value(last, of, depth)?,
            },
            Count::Repeated => {
                let items = given.map(|raw| unpacked(raw, of)).collect::<Option<Vec<_>>>()?;
                let items = items.into_iter().flatten().map(|raw| value(Some(raw), of, depth));
                items.collect::<Option<Value>>()?
            }
            Count::Map => given.map(|raw| entry(raw, of, depth)).collect::<Option<Value>>()?,
        };
        object.insert(name.to_owned(), printed);
    }
    Some(object.into())
}

fn values_of<'a>(
    found: &[(u32, Raw<'a>)],
    number: u32,
) -> impl DoubleEndedIterator<Item = Raw<'a>> {
    found.iter().filter(move |(its, _)| *its == number).map(|&(_, raw)| raw)
}

fn entry(raw: Raw, of: Type, depth: usize) -> Option<(String, Value)> {
    let Raw::Bytes(bytes) = raw else { return None };
    let found = wire::fields(bytes)?;
    let key = value(values_of(&found, 1).next_back(), Type::Text, depth)?;
    Some((key.as_str()?.to_owned(), value(values_of(&found, 2).next_back(), of, depth)?))
}

/// The values in one occurrence of a repeated field.
fn unpacked(raw: Raw, of: Type) -> Option<Vec<Raw>> {
    let (mut rest, wire_type) = match (raw, of) {
        (Raw::Bits(_), _) | (_, Type::Text | Type::Binary | Type::Message(_)) => {
            return Some(vec![raw]);
        }
        (Raw::Bytes(bytes), Type::Float) => (bytes, WireType::ThirtyTwoBit),
        (Raw::Bytes(bytes), Type::Double) => (bytes, WireType::SixtyFourBit),
        (Raw::Bytes(bytes), _) => (bytes, WireType::Varint),
    };
    std::iter::from_fn(|| (!rest.is_empty()).then(|| wire::take_value(wire_type, &mut rest)))
        .collect()
}

/// No `raw` stands for the default.
fn value(raw: Option<Raw>, of: Type, depth: usize) -> Option<Value> {
    let (bits, bytes) = match raw {
        None => (Some(0), Some(&[][..])),
        Some(Raw::Bits(bits)) => (Some(bits), None),
        Some(Raw::Bytes(bytes)) => (None, Some(bytes)),
    };
    Some(match of {
        Type::Bool => (bits? != 0).into(),
        Type::Int32 => (bits? as i32).into(),
        Type::Uint32 => (bits? as u32).into(),
        // JavaScript would round these, so they are strings.
        Type::Int64 => (bits? as i64).to_string().into(),
        Type::Uint64 => bits?.to_string().into(),
        Type::Sint64 => ((bits? >> 1) as i64 ^ -((bits? & 1) as i64)).to_string().into(),
        // By way of its shortest digits, or 0.1 would become 0.10000000149011612.
        Type::Float => float(f32::from_bits(bits? as u32).to_string().parse().ok()?),
        Type::Double => float(f64::from_bits(bits?)),
        Type::Text => String::from_utf8_lossy(bytes?).into(),
        Type::Binary => BASE64_STANDARD.encode(bytes?).into(),
        Type::Dtype => match DataType(bits? as i32).enum_name() {
            name if name.starts_with("DT_") => name.into(),
            _ => (bits? as i32).into(),
        },
        Type::Enum(names) => match names.get(bits? as usize) {
            Some(&name) if !name.is_empty() => name.into(),
            _ => (bits? as i32).into(),
        },
        Type::Message(schema) => message(bytes?, schema, depth + 1)?,
    })
}

fn float(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}
