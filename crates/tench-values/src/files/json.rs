//! Tensors as JSON. What JSON lacks is written as `"NaN"`, `"Infinity"`, `"-Infinity"`,
//! `{"b64": ..}` for bytes that are not UTF-8, and `{"real": .., "imag": ..}`.
//!
//! General JSON parsers refuse the bare `NaN` that Python writes, so arrays are read here.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use tench_tensor::{Complex64, DType, Error, Result, Tensor, error};

use super::text::literal;
use crate::{Nested, Scalar};

/// Reads one value or nested arrays.
pub fn parse(text: &str, dtype: Option<DType>) -> Result<Tensor> {
    let mut parser = Parser { text, at: 0, dtype, nested: Nested::new(dtype) };
    parser.value()?;
    if !parser.rest().is_empty() {
        return Err(parser.expected("the end of the value"));
    }
    parser.nested.finish()
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    dtype: Option<DType>,
    nested: Nested,
}

impl<'a> Parser<'a> {
    /// `Nested::open` bounds the recursion.
    fn value(&mut self) -> Result<()> {
        if self.eat('[') {
            self.nested.open()?;
            while !self.eat(']') {
                self.value()?;
                if !self.eat(',') && !self.rest().starts_with(']') {
                    return Err(self.expected("a comma or ]"));
                }
            }
            self.nested.close()
        } else if self.eat('{') {
            self.object()
        } else if self.rest().starts_with('"') {
            let string = self.string()?;
            let takes_floats = self.dtype.is_some_and(|dtype| dtype.real_part().is_float());
            let float = non_finite(&string).filter(|_| takes_floats);
            self.nested.push(float.map_or(Scalar::Text(string.as_bytes()), Scalar::Float))
        } else {
            let value = self.word()?;
            self.nested.push(value)
        }
    }

    fn object(&mut self) -> Result<()> {
        let (mut bytes, mut real, mut imag) = (None, None, None);
        while !self.eat('}') {
            let key = self.string()?;
            if !self.eat(':') {
                return Err(self.expected("a colon"));
            }
            match key.as_str() {
                "b64" => bytes = Some(self.base64()?),
                "real" => real = Some(self.float()?),
                "imag" => imag = Some(self.float()?),
                _ => {
                    let key = Scalar::Text(key.as_bytes());
                    return Err(self.fault(&format!(
                        "got an object with the key {key}; give this input's array by itself"
                    )));
                }
            }
            self.eat(',');
        }
        match (bytes, real, imag) {
            (Some(bytes), None, None) => self.nested.push(Scalar::Text(&bytes)),
            (None, Some(re), Some(im)) => self.nested.push(Scalar::Complex(Complex64::new(re, im))),
            _ => Err(self.fault(r#"an object must hold "b64", or "real" and "imag""#)),
        }
    }

    fn base64(&mut self) -> Result<Vec<u8>> {
        let decoded = BASE64_STANDARD.decode(self.string()?);
        decoded.map_err(|cause| self.fault(&format!("bad base64: {cause}")))
    }

    fn float(&mut self) -> Result<f64> {
        let quoted = self.rest().starts_with('"');
        let float = if quoted { non_finite(&self.string()?) } else { self.word()?.real() };
        float.ok_or_else(|| self.fault("the parts of a complex number must be numbers"))
    }

    fn string(&mut self) -> Result<String> {
        if !self.rest().starts_with('"') {
            return Err(self.expected("a string in double quotes"));
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter();
        let Some(Ok(string)) = strings.next() else {
            return Err(self.fault("this string is not closed, or has a bad escape"));
        };
        self.at += strings.byte_offset();
        Ok(string)
    }

    fn word(&mut self) -> Result<Scalar<'static>> {
        let word = self.next_word();
        let value = literal(word).ok_or_else(|| match word {
            "null" => self.fault("null is not a value; write NaN for a missing float"),
            _ if word.parse::<f64>().is_ok() => self.fault(&format!("{word} is out of range")),
            _ if word.starts_with("//") => self.fault("JSON has no comments"),
            _ => self.expected("a number, an array or a string in double quotes"),
        })?;
        self.at += word.len();
        Ok(value)
    }

    fn next_word(&mut self) -> &'a str {
        let rest = self.rest();
        let ends = |c: char| c.is_whitespace() || ",[]{}".contains(c);
        &rest[..rest.find(ends).unwrap_or(rest.len())]
    }

    /// Skips white space.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, mark: char) -> bool {
        let found = self.rest().starts_with(mark);
        self.at += usize::from(found);
        found
    }

    fn expected(&mut self, what: &str) -> Error {
        let (rest, word) = (self.rest(), self.next_word());
        let found = match rest {
            "" => "the end".to_owned(),
            _ => Scalar::Text(&rest.as_bytes()[..word.len().max(1)]).to_string(),
        };
        self.fault(&format!("expected {what}, got {found}"))
    }

    fn fault(&self, message: &str) -> Error {
        let before = &self.text[..self.at];
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
        error!(InvalidArgument, "line {line}, column {column}: {message}")
    }
}

fn non_finite(name: &str) -> Option<f64> {
    match name {
        "NaN" => Some(f64::NAN),
        "Infinity" => Some(f64::INFINITY),
        "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// Writes nested arrays that [`parse`] reads back exactly.
pub fn write(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    write_axes(out, tensor.dtype(), tensor.shape(), &mut Scalar::all(tensor))
}

fn write_axes(
    out: &mut dyn Write,
    dtype: DType,
    shape: &[usize],
    elements: &mut dyn Iterator<Item = Scalar>,
) -> io::Result<()> {
    let Some((&length, inner)) = shape.split_first() else {
        return write_element(out, dtype, elements.next());
    };
    out.write_all(b"[")?;
    for index in 0..length {
        out.write_all(if index == 0 { b"" } else { b", " })?;
        write_axes(out, dtype, inner, elements)?;
    }
    out.write_all(b"]")
}

fn write_element(out: &mut dyn Write, dtype: DType, element: Option<Scalar>) -> io::Result<()> {
    let float = |value: f64| match value {
        f64::INFINITY => r#""Infinity""#.to_owned(),
        f64::NEG_INFINITY => r#""-Infinity""#.to_owned(),
        _ if value.is_nan() => r#""NaN""#.to_owned(),
        _ if dtype.real_part() == DType::F64 => format!("{value:?}"),
        _ => format!("{:?}", value as f32),
    };
    match element {
        None => write!(out, "null"),
        Some(Scalar::Float(value)) => write!(out, "{}", float(value)),
        Some(Scalar::Complex(value)) => {
            write!(out, r#"{{"real": {}, "imag": {}}}"#, float(value.re), float(value.im))
        }
        Some(Scalar::Text(bytes)) => match std::str::from_utf8(bytes) {
            Ok(text) => write!(out, "{}", serde_json::Value::from(text)),
            Err(_) => write!(out, r#"{{"b64": "{}"}}"#, BASE64_STANDARD.encode(bytes)),
        },
        Some(exact) => write!(out, "{exact}"),
    }
}
