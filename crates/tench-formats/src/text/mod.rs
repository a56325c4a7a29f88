//! Protobuf's text form. It is translated to the binary form, so both share one decoder.
//!
//! The schemas hold only the fields that tench reads, so unknown fields are skipped here as they
//! are on the wire. A parser that works from full descriptors would refuse them.

mod scanner;

use prost::encoding::{WireType, encode_key, encode_varint};
use tench_tensor::{Limit, Result, check_limit};

use crate::DataType;
use crate::proto::{self, AssetFileDef, Described, Field, Form, Message};
use scanner::Scanner;

/// Parses a message. Errors give the line and column.
pub fn parse<M: Message + Default + Described>(text: &[u8]) -> Result<M> {
    parse_checked(text, 0)
}

/// For a message that people write, whose outer `levels` are declared in full: there, an unknown
/// field is a mistake.
pub fn parse_checked<M: Message + Default + Described>(text: &[u8], levels: usize) -> Result<M> {
    let (mut scanner, mut wire) = (Scanner::new(text), Vec::new());
    scanner.checked_levels = levels;
    message(&mut scanner, fields_of(Some(M::FORM)), None, 0, &mut wire)?;
    proto::decode(&wire.into())
}

pub(crate) fn first_field(text: &[u8]) -> &str {
    Scanner::new(text).word()
}

fn fields_of(form: Option<Form>) -> &'static [Field] {
    if let Some(Form::Message(fields)) = form { fields() } else { &[] }
}

/// Translates fields up to `closer`, or to the end of the text.
fn message(
    scanner: &mut Scanner,
    fields: &[Field],
    closer: Option<u8>,
    depth: usize,
    wire: &mut Vec<u8>,
) -> Result<()> {
    check_limit(Limit::Nesting, depth as u64, "the text")?;
    loop {
        match closer {
            Some(closer) if scanner.eat(closer) => return Ok(()),
            None if scanner.peek().is_none() => return Ok(()),
            _ if scanner.eat(b'[') => expanded_any(scanner, fields, depth, wire)?,
            _ => named_field(scanner, fields, depth, wire)?,
        }
        let _ = scanner.eat(b',') || scanner.eat(b';');
    }
}

fn named_field(
    scanner: &mut Scanner,
    fields: &[Field],
    depth: usize,
    wire: &mut Vec<u8>,
) -> Result<()> {
    let start = scanner.clone();
    let name = scanner.word();
    if name.is_empty() {
        return Err(scanner.expected("a field name or a closing brace"));
    }
    let field = fields.iter().find(|field| field.name.trim_start_matches("r#") == name);
    if field.is_none() && depth < scanner.checked_levels {
        let names = Vec::from_iter(fields.iter().map(|field| field.name.trim_start_matches("r#")));
        if names.is_empty() {
            return Err(start.expected("a closing brace, since this message has no fields"));
        }
        return Err(start.expected(&format!("one of the fields {}", names.join(", "))));
    }
    if !scanner.eat(b':') && !matches!(scanner.peek(), Some(b'{' | b'<' | b'[')) {
        return Err(scanner.expected(&format!("':' or '{{' after '{name}'")));
    }
    if !scanner.eat(b'[') {
        return value(scanner, field, depth, wire);
    }
    while !scanner.eat(b']') {
        value(scanner, field, depth, wire)?;
        if scanner.peek() != Some(b']') && !scanner.eat(b',') {
            return Err(scanner.expected("',' or ']'"));
        }
    }
    Ok(())
}

/// `[host/package.Type] { .. }`, of which only the assets of TF1 models are read.
fn expanded_any(
    scanner: &mut Scanner,
    fields: &[Field],
    depth: usize,
    wire: &mut Vec<u8>,
) -> Result<()> {
    let url = scanner.word();
    if !scanner.eat(b']') {
        return Err(scanner.expected("']'"));
    }
    scanner.eat(b':');
    let is_any = fields.first().is_some_and(|field| field.name == "type_url");
    if !is_any || !url.ends_with("/tensorflow.AssetFileDef") {
        // Its fields are not declared, so they cannot be checked.
        let checked_levels = std::mem::take(&mut scanner.checked_levels);
        let skipped = value(scanner, None, depth, wire);
        scanner.checked_levels = checked_levels;
        return skipped;
    }
    put_bytes(1, url.as_bytes(), wire);
    value(scanner, Some(&Field { name: "value", number: 2, form: AssetFileDef::FORM }), depth, wire)
}

/// Translates one value, or skips it if its field is unknown.
fn value(
    scanner: &mut Scanner,
    field: Option<&Field>,
    depth: usize,
    wire: &mut Vec<u8>,
) -> Result<()> {
    let form = field.map(|field| field.form);
    let payload = match (scanner.peek(), form) {
        (Some(opener @ (b'{' | b'<')), None | Some(Form::Message(_))) => {
            scanner.eat(opener);
            let closer = if opener == b'{' { b'}' } else { b'>' };
            let mut nested = Vec::new();
            message(scanner, fields_of(form), Some(closer), depth + 1, &mut nested)?;
            nested
        }
        (Some(b'"' | b'\''), None | Some(Form::String)) => scanner.string()?,
        _ => return scalar(scanner, field, wire),
    };
    if let Some(field) = field {
        put_bytes(field.number, &payload, wire);
    }
    Ok(())
}

fn scalar(scanner: &mut Scanner, field: Option<&Field>, wire: &mut Vec<u8>) -> Result<()> {
    let start = scanner.clone();
    let word = scanner.word();
    let Some(field) = field else {
        return if word.is_empty() { Err(start.expected("a value")) } else { Ok(()) };
    };
    let expected = |what: &str| start.expected(&format!("{what} for '{}'", field.name));
    let varint = match field.form {
        Form::Integer => integer(word).ok_or_else(|| expected("an integer"))?,
        Form::DataType => data_type(word).ok_or_else(|| expected("a dtype"))?,
        Form::Enum(names) => {
            let named = names.iter().position(|&name| name == word).map(|number| number as u64);
            let listed = || expected(&format!("one of {}", names.join(", ")));
            named.or_else(|| integer(word)).ok_or_else(listed)?
        }
        Form::Bool => match word {
            "true" | "True" | "t" | "1" => 1,
            "false" | "False" | "f" | "0" => 0,
            _ => return Err(expected("true or false")),
        },
        Form::Float => {
            let value = float(word).ok_or_else(|| expected("a number"))? as f32;
            encode_key(field.number, WireType::ThirtyTwoBit, wire);
            wire.extend(value.to_le_bytes());
            return Ok(());
        }
        Form::Double => {
            let value = float(word).ok_or_else(|| expected("a number"))?;
            encode_key(field.number, WireType::SixtyFourBit, wire);
            wire.extend(value.to_le_bytes());
            return Ok(());
        }
        Form::String => return Err(expected("a quoted string")),
        Form::Message(_) => return Err(expected("'{'")),
    };
    encode_key(field.number, WireType::Varint, wire);
    encode_varint(varint, wire);
    Ok(())
}

fn put_bytes(number: u32, bytes: &[u8], wire: &mut Vec<u8>) {
    encode_key(number, WireType::LengthDelimited, wire);
    encode_varint(bytes.len() as u64, wire);
    wire.extend_from_slice(bytes);
}

/// A decimal, octal or hexadecimal integer, in two's complement.
fn integer(word: &str) -> Option<u64> {
    if let Some(digits) = word.strip_prefix('-') {
        return magnitude(digits).filter(|&size| size <= 1 << 63).map(u64::wrapping_neg);
    }
    magnitude(word)
}

fn magnitude(digits: &str) -> Option<u64> {
    match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(digits, 8).ok(),
        _ => digits.parse().ok(),
    }
}

fn float(word: &str) -> Option<f64> {
    word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())
}

fn data_type(word: &str) -> Option<u64> {
    DataType::from_enum_name(word).map(|dtype| dtype.0 as u64).or_else(|| integer(word))
}
