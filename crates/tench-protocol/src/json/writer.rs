//! From tensors to JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use tench::{Complex32, Complex64, DType, Limit, Result, bf16, f16};
use tench_tensor::{Strings, Tensor, bail, check_limit};

/// Writes a tensor's elements in order, whole or a row at a time.
pub struct Printer<'a> {
    values: Values<'a>,
    shape: &'a [usize],
    next: usize,
}

enum Values<'a> {
    Bool(&'a [bool]),
    Integer(&'a Tensor),
    U64(&'a [u64]),
    F16(&'a [f16]),
    BF16(&'a [bf16]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    C64(&'a [Complex32]),
    C128(&'a [Complex64]),
    Text(&'a Strings),
    Binary(&'a Strings),
}

impl<'a> Printer<'a> {
    /// TF Serving takes the strings of an output whose name ends in `_bytes` to be binary.
    pub fn new(name: &str, tensor: &'a Tensor) -> Result<Printer<'a>> {
        let values = match tensor.dtype() {
            DType::Bool => Values::Bool(tensor.as_slice()?),
            DType::U64 => Values::U64(tensor.as_slice()?),
            DType::F16 => Values::F16(tensor.as_slice()?),
            DType::BF16 => Values::BF16(tensor.as_slice()?),
            DType::F32 => Values::F32(tensor.as_slice()?),
            DType::F64 => Values::F64(tensor.as_slice()?),
            DType::C64 => Values::C64(tensor.as_slice()?),
            DType::C128 => Values::C128(tensor.as_slice()?),
            DType::String if name.ends_with("_bytes") => Values::Binary(tensor.strings()?),
            DType::String => Values::Text(tensor.strings()?),
            dtype if dtype.is_plain() => Values::Integer(tensor),
            dtype => bail!(InvalidArgument, "output '{name}' is a {dtype}, which has no JSON form"),
        };
        // Even a tensor with no elements can have more empty lists than memory holds.
        let outer = tensor.shape().iter().take_while(|&&size| size > 0);
        let least_bytes =
            outer.fold("0, ".len() as u64, |bytes, &n| bytes.saturating_mul(n as u64));
        check_limit(Limit::MessageSize, least_bytes, format_args!("the JSON of output '{name}'"))?;
        Ok(Printer { values, shape: tensor.shape(), next: 0 })
    }

    pub fn write_all(&mut self, out: &mut Vec<u8>) {
        self.write(self.shape, out);
    }

    /// Writes the next slice along the first axis, which must exist.
    pub fn write_row(&mut self, out: &mut Vec<u8>) {
        self.write(&self.shape[1..], out);
    }

    /// A tensor's rank bounds the recursion.
    fn write(&mut self, shape: &[usize], out: &mut Vec<u8>) {
        let Some((&length, inner)) = shape.split_first() else { return self.write_element(out) };
        out.push(b'[');
        for index in 0..length {
            if index > 0 {
                out.extend_from_slice(b", ");
            }
            if inner.is_empty() { self.write_element(out) } else { self.write(inner, out) }
        }
        out.push(b']');
    }

    #[inline]
    fn write_element(&mut self, out: &mut Vec<u8>) {
        let at = self.next;
        self.next += 1;
        match self.values {
            Values::Bool(values) => {
                out.extend_from_slice(if values[at] { b"true" } else { b"false" })
            }
            Values::Integer(tensor) => {
                write_integer(tensor.integer_at(at).unwrap_or_default(), out)
            }
            Values::U64(values) => write_integer(values[at], out),
            Values::F16(values) => write_float(values[at].to_f32(), out),
            Values::BF16(values) => write_float(values[at].to_f32(), out),
            Values::F32(values) => write_float(values[at], out),
            Values::F64(values) => write_float(values[at], out),
            Values::C64(values) => write_complex(values[at].re, values[at].im, out),
            Values::C128(values) => write_complex(values[at].re, values[at].im, out),
            Values::Text(strings) => write_text(&strings[at], out),
            Values::Binary(strings) => write_binary(&strings[at], out),
        }
    }
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The fewest digits that read back as `value`, always with a point or an exponent.
pub fn write_float<T: zmij::Float + Into<f64>>(value: T, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = match value.into() {
        wide if wide.is_finite() => buffer.format_finite(value),
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    };
    out.extend_from_slice(text.as_bytes());
}

fn write_complex<T: zmij::Float + Into<f64>>(real: T, imaginary: T, out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"real": "#);
    write_float(real, out);
    out.extend_from_slice(br#", "imag": "#);
    write_float(imaginary, out);
    out.push(b'}');
}

pub fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes every write");
}

/// A string if the bytes are UTF-8. Otherwise base64, since no client could parse them.
pub fn write_text(bytes: &[u8], out: &mut Vec<u8>) {
    match str::from_utf8(bytes) {
        Ok(text) => write_string(text, out),
        Err(_) => write_binary(bytes, out),
    }
}

fn write_binary(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"b64": ""#);
    out.extend_from_slice(BASE64_STANDARD.encode(bytes).as_bytes());
    out.extend_from_slice(br#""}"#);
}
