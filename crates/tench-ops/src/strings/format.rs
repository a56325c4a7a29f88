//! Tensors as text.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::{AtomicI64, Ordering};

use tench_tensor::{Complex32, Complex64, Strings, bf16, f16};

use super::printf::{self, Notation};
use super::{check_growth, scalar_text, text_scalar};
use crate::Kernel;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::built("AsString", as_string),
    Op::host("StringFormat", string_format),
    Op::host("PrintV2", print_text).writes(),
    Op::built("Print", print_tensors).writes(),
];

enum Scalar<'a> {
    Bool(bool),
    Integer(i128),
    Real(f64),
    Complex(f64, f64),
    Text(&'a [u8]),
}

fn scalar_at(tensor: &Tensor, index: usize) -> Result<Scalar<'_>> {
    Ok(match tensor.dtype() {
        DType::Bool => Scalar::Bool(tensor.bytes()[index] != 0),
        DType::String => Scalar::Text(&tensor.strings()?[index]),
        DType::F16 => Scalar::Real(tensor.as_slice::<f16>()?[index].into()),
        DType::BF16 => Scalar::Real(tensor.as_slice::<bf16>()?[index].into()),
        DType::F32 => Scalar::Real(tensor.as_slice::<f32>()?[index].into()),
        DType::F64 => Scalar::Real(tensor.as_slice::<f64>()?[index]),
        DType::C64 => {
            let Complex32 { re, im } = tensor.as_slice()?[index];
            Scalar::Complex(re.into(), im.into())
        }
        DType::C128 => {
            let Complex64 { re, im } = tensor.as_slice()?[index];
            Scalar::Complex(re, im)
        }
        DType::U64 => Scalar::Integer(tensor.as_slice::<u64>()?[index].into()),
        dtype => match tensor.integer_at(index) {
            Some(value) => Scalar::Integer(value.into()),
            None => bail!(Unimplemented, "a {dtype} cannot be written as text"),
        },
    })
}

/// One of C's conversions, such as `%08.3f`.
struct Conversion {
    flag: Option<u8>,
    width: usize,
    precision: Option<usize>,
    notation: Notation,
}

impl Conversion {
    fn of(cx: &Setup) -> Result<Conversion> {
        let flag = match cx.attr_or("fill", "")?.as_bytes() {
            [] => None,
            &[flag @ (b' ' | b'+' | b'-' | b'0' | b'#')] => Some(flag),
            _ => bail!(InvalidArgument, "fill must be empty, a space, or one of + - 0 #"),
        };
        let notation = match (cx.attr_or("scientific", false)?, cx.attr_or("shortest", false)?) {
            (false, false) => Notation::Fixed,
            (true, false) => Notation::Scientific,
            (false, true) => Notation::Shortest,
            (true, true) => bail!(InvalidArgument, "scientific and shortest exclude each other"),
        };
        let size = |name| cx.attr_or(name, -1i64).map(|size| usize::try_from(size).ok());
        Ok(Conversion {
            flag,
            width: size("width")?.unwrap_or(0),
            precision: size("precision")?,
            notation,
        })
    }

    fn pad(&self, text: &[u8], fill: u8, out: &mut Strings) {
        let (before, after) = match (self.flag, text) {
            (Some(b'-'), _) => (text, &[][..]),
            (_, [b'-', ..]) if fill == b'0' => text.split_at(1),
            _ => (&[][..], text),
        };
        out.extend_open(before);
        (text.len()..self.width).for_each(|_| out.extend_open(&[fill]));
        out.extend_open(after);
    }

    /// Pads the digits in `text`.
    fn number(&self, text: &mut String, signed: bool, finite: bool, out: &mut Strings) {
        if let Some(sign @ (b'+' | b' ')) = self.flag.filter(|_| signed && !text.starts_with('-')) {
            text.insert(0, sign.into());
        }
        self.pad(text.as_bytes(), if finite && self.flag == Some(b'0') { b'0' } else { b' ' }, out);
        text.clear();
    }

    fn real(&self, x: f64, text: &mut String, out: &mut Strings) {
        printf::float(text, x, self.notation, self.precision.unwrap_or(6), self.flag == Some(b'#'));
        self.number(text, true, x.is_finite(), out);
    }
}

fn as_string(cx: &Setup) -> Result<Kernel> {
    let conversion = Conversion::of(cx)?;
    Ok(Box::new(move |cx| {
        let [input] = cx.inputs()?;
        let Conversion { width, precision, notation, .. } = conversion;
        let dtype = input.dtype();
        if dtype.is_integer() || dtype == DType::Bool {
            let plain = precision.is_none() && notation == Notation::Fixed;
            ensure!(plain, "precision, scientific and shortest do not apply to {dtype}");
        }
        check_growth(width.max(precision.unwrap_or(0)).saturating_mul(input.len()))?;
        let (mut out, mut text) = (Strings::with_capacity(input.len(), 0), String::new());
        for index in 0..input.len() {
            match scalar_at(&input, index)? {
                Scalar::Bool(value) => out.extend_open(if value { b"true" } else { b"false" }),
                Scalar::Text(value) => conversion.pad(value, b' ', &mut out),
                Scalar::Integer(value) => {
                    let _ = write!(text, "{value}");
                    conversion.number(&mut text, dtype.is_signed_integer(), true, &mut out);
                }
                Scalar::Real(value) => conversion.real(value, &mut text, &mut out),
                Scalar::Complex(re, im) => {
                    for (mark, part) in [(b"(", re), (b",", im)] {
                        out.extend_open(mark);
                        conversion.real(part, &mut text, &mut out);
                    }
                    out.extend_open(b")");
                }
            }
            out.close();
        }
        cx.outputs([Tensor::from_strings(input.shape(), out)?])
    }))
}

/// Writes tensors as nested lists, with at most `ends` items at each end of an axis.
struct Summary {
    out: Vec<u8>,
    ends: usize,
}

impl Summary {
    fn new(cx: &Setup) -> Result<Summary> {
        let ends = usize::try_from(cx.attr_or("summarize", 3i64)?).unwrap_or(usize::MAX);
        Ok(Summary { out: Vec::new(), ends })
    }

    fn tensor(&mut self, tensor: &Tensor) -> Result<()> {
        if !tensor.dtype().is_complex() {
            return self.block(tensor, tensor.shape(), 0);
        }
        // TensorFlow shows no complex number, and no nesting around them.
        let marks = vec!["?"; self.ends.min(tensor.len())].join(" ");
        let more = if self.ends < tensor.len() { "..." } else { "" };
        let (open, close) = if tensor.rank() > 0 { ("[", "]") } else { ("", "") };
        self.out.extend([open, &marks, more, close].concat().bytes());
        Ok(())
    }

    /// The block of `shape` that is number `position` among those of its size.
    fn block(&mut self, tensor: &Tensor, shape: &[usize], position: usize) -> Result<()> {
        check_growth(self.out.len())?;
        let Some((&size, inner)) = shape.split_first() else {
            return self.element(tensor, position);
        };
        let head = self.ends.min(size).min(tensor.len());
        let tail = (size - head).max(head);
        let gap = (tail > head).then_some(None);
        let items = (0..head).map(Some).chain(gap).chain((tail..size).map(Some));
        self.out.push(b'[');
        for item in items {
            if item != Some(0) {
                let indent = if inner.is_empty() { 1 } else { tensor.rank() - inner.len() };
                self.out.extend(std::iter::repeat_n(b'\n', inner.len()));
                self.out.extend(std::iter::repeat_n(b' ', indent));
            }
            match item {
                Some(index) => self.block(tensor, inner, position * size + index)?,
                None => self.out.extend(b"..."),
            }
        }
        self.out.push(b']');
        Ok(())
    }

    fn element(&mut self, tensor: &Tensor, index: usize) -> Result<()> {
        let _ = match scalar_at(tensor, index)? {
            Scalar::Bool(value) => write!(self.out, "{}", u8::from(value)),
            Scalar::Integer(value) => write!(self.out, "{value}"),
            Scalar::Real(value) => write!(self.out, "{}", round_trip(value, tensor.dtype())),
            Scalar::Complex(..) => write!(self.out, "?"),
            Scalar::Text(text) => {
                self.out.push(b'"');
                for &byte in text {
                    match byte {
                        b'\n' | b'\r' | b'\t' | b' '..=b'~' => self.out.extend(byte.escape_ascii()),
                        0x80.. => self.out.push(byte),
                        _ => self.out.extend(format!("\\{byte:03o}").bytes()),
                    }
                }
                write!(self.out, "\"")
            }
        };
        Ok(())
    }
}

/// Few digits if they give the number back, or else all.
fn round_trip(x: f64, dtype: DType) -> String {
    let digits = |count| {
        let mut text = String::new();
        printf::float(&mut text, x, Notation::Shortest, count, false);
        text
    };
    match dtype {
        DType::F64 => Some(digits(15)).filter(|text| text.parse() == Ok(x)),
        _ => Some(digits(6)).filter(|text| text.parse() == Ok(x as f32)),
    }
    .unwrap_or_else(|| digits(if dtype == DType::F64 { 17 } else { 9 }))
}

fn string_format(cx: &mut Host) -> Result<Tensors> {
    let (template, placeholder) = (cx.attr_or("template", "%s")?, cx.attr_or("placeholder", "%s")?);
    let (wanted, given) = (template.matches(placeholder).count(), cx.all_inputs().len());
    ensure!(wanted == given, "the template has {wanted} placeholders for {given} inputs");
    let mut summary = Summary::new(cx)?;
    for (index, literal) in template.split(placeholder).enumerate() {
        summary.out.extend(literal.bytes());
        if let Some(tensor) = cx.all_inputs().get(index) {
            summary.tensor(tensor)?;
        }
    }
    cx.outputs([text_scalar(&summary.out)?])
}

/// A closed stream is no reason to fail the call.
fn print_text(cx: &mut Host) -> Result<Tensors> {
    let [input] = cx.inputs()?;
    let line = [scalar_text("input", &input)?, cx.attr_or::<&[u8]>("end", b"\n")?].concat();
    let _ = match cx.attr_or("output_stream", "stderr")? {
        "stdout" => std::io::stdout().write_all(&line),
        "stderr" | "log(info)" | "log(warning)" | "log(error)" => {
            std::io::stderr().write_all(&line)
        }
        file if file.starts_with("file://") => {
            crate::files::append(&cx.resources.files, file, &line)?;
            Ok(())
        }
        other => bail!(InvalidArgument, "there is no output stream '{other}'"),
    };
    cx.outputs([])
}

fn print_tensors(cx: &Setup) -> Result<Kernel> {
    let (limit, calls) = (cx.attr_or("first_n", -1i64)?, AtomicI64::new(0));
    Ok(Box::new(move |cx| {
        let Some((input, data)) = cx.all_inputs().split_first() else {
            bail!(InvalidArgument, "expected at least one input");
        };
        if limit < 0 || calls.fetch_add(1, Ordering::Relaxed) < limit {
            let mut summary = Summary::new(cx)?;
            summary.out.extend(cx.attr_or::<&[u8]>("message", b"")?);
            for tensor in data {
                summary.block(tensor, if tensor.rank() == 0 { &[1] } else { tensor.shape() }, 0)?;
            }
            summary.out.push(b'\n');
            let _ = std::io::stderr().write_all(&summary.out);
        }
        cx.outputs([input.clone()])
    }))
}
