//! From nested lists to tensors, in one pass.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use tench::{DType, Error, Result, bf16, f16};
use tench_tensor::{Shape, Strings, Tensor, bail, error};

use super::reader::{Reader, check_nesting};

const RAGGED: &str = "a tensor's lists must all be as long and as deep as the first";

/// The elements of one tensor so far, from any number of values.
pub enum Elements {
    Floats(Vec<f32>),
    Strings(Strings),
    /// Any other dtype, in little-endian bytes.
    Bytes(DType, Vec<u8>),
}

impl Elements {
    pub fn new(dtype: DType) -> Result<Elements> {
        /// Enough that a small request never grows its buffer.
        const FIRST_BYTES: usize = 1000;
        Ok(match dtype {
            DType::F32 => Elements::Floats(Vec::with_capacity(FIRST_BYTES / 4)),
            DType::String => Elements::Strings(Strings::default()),
            _ if dtype.is_plain() => Elements::Bytes(dtype, Vec::with_capacity(FIRST_BYTES)),
            _ => bail!(Unimplemented, "a {dtype} tensor has no JSON form"),
        })
    }

    /// Adds a value or nested lists, and returns their shape.
    pub fn read(&mut self, reader: &mut Reader) -> Result<Shape> {
        const UNSEEN: usize = usize::MAX;
        let mut rank = 0;
        while reader.eat(b'[') {
            rank += 1;
            check_nesting(rank)?;
        }
        if rank == 0 {
            return self.read_one(reader).map(|()| Shape::new());
        }
        let (mut shape, mut counts) = (Shape::from_elem(UNSEEN, rank), Shape::from_elem(0, rank));
        let (sizes, counts) = (&mut shape[..], &mut counts[..]);
        loop {
            let (mut axis, mut length) = (rank - 1, self.read_list(reader)?);
            // Close lists until one has more items.
            loop {
                if sizes[axis] != length {
                    if sizes[axis] != UNSEEN {
                        return Err(uneven(reader.offset(), axis, length, sizes[axis]));
                    }
                    sizes[axis] = length;
                }
                if axis == 0 {
                    return Ok(shape);
                }
                axis -= 1;
                counts[axis] += 1;
                if reader.has_more(b']')? {
                    break;
                }
                length = std::mem::take(&mut counts[axis]);
            }
            for inner in axis + 1..rank {
                if !reader.eat(b'[') {
                    return Err(match reader.peek() {
                        Some(b']') if inner > axis + 1 => {
                            uneven(reader.offset() + 1, inner - 1, 0, sizes[inner - 1])
                        }
                        _ => reader.refuse(format_args!("is not a list: {RAGGED}")),
                    });
                }
            }
        }
    }

    /// After the `[` of an innermost list: adds its elements and counts them.
    #[inline]
    fn read_list(&mut self, reader: &mut Reader) -> Result<usize> {
        match self {
            Elements::Floats(floats) => {
                let before = floats.len();
                reader.items(|reader| {
                    // A tensor whose numbers are of another kind should not pay for each attempt.
                    if floats.last().is_none_or(|last| last.abs() < 10.0) {
                        reader.small_floats(floats);
                    }
                    floats.push(float(reader)?);
                    Ok(())
                })?;
                Ok(floats.len() - before)
            }
            _ => reader.items(|reader| self.read_one(reader)),
        }
    }

    fn read_one(&mut self, reader: &mut Reader) -> Result<()> {
        match self {
            Elements::Floats(floats) => floats.push(float(reader)?),
            Elements::Strings(strings) => match reader.peek() {
                Some(b'"') => strings.push(&reader.string()?),
                Some(b'{') => strings.push(&base64_object(reader)?),
                _ => return Err(wrong_type(*reader, DType::String)),
            },
            Elements::Bytes(dtype, bytes) if dtype.is_complex() => {
                complex(reader, dtype.real_part(), bytes)?
            }
            Elements::Bytes(dtype, bytes) => real(reader, *dtype, bytes)?,
        }
        Ok(())
    }

    pub fn into_tensor(self, shape: &[usize]) -> Result<Tensor> {
        match self {
            Elements::Floats(floats) => Tensor::from_slice(shape, &floats),
            Elements::Strings(strings) => Tensor::from_strings(shape, strings),
            Elements::Bytes(dtype, bytes) => Tensor::from_bytes(dtype, shape, &bytes),
        }
    }
}

#[inline(always)]
fn float(reader: &mut Reader) -> Result<f32> {
    let start = *reader;
    let number = reader.number().ok_or_else(|| wrong_type(start, DType::F32))?;
    number.f32().ok_or_else(|| out_of_range(start, DType::F32))
}

/// Appends a bool, an integer or a float.
fn real(reader: &mut Reader, dtype: DType, bytes: &mut Vec<u8>) -> Result<()> {
    let start = *reader;
    if dtype == DType::Bool {
        bytes.push(reader.bool().ok_or_else(|| wrong_type(start, dtype))?.into());
        return Ok(());
    }
    let number = reader.number().ok_or_else(|| wrong_type(start, dtype))?;
    let bits = match dtype {
        DType::F16 => number.f64().map(|value| f16::from_f32(to_odd(value)).to_bits().into()),
        DType::BF16 => number.f64().map(|value| bf16::from_f32(to_odd(value)).to_bits().into()),
        DType::F32 => number.f32().map(|value| value.to_bits().into()),
        DType::F64 => number.f64().map(f64::to_bits),
        _ => {
            let value = number.integer().ok_or_else(|| wrong_type(start, dtype))?;
            let span = 1i128 << (8 * dtype.size());
            let is_signed = matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64);
            let least = if is_signed { -span / 2 } else { 0 };
            (least..least + span).contains(&value).then_some(value as u64)
        }
    };
    // A copy of a fixed size needs no call.
    bytes.extend_from_slice(&bits.ok_or_else(|| out_of_range(start, dtype))?.to_le_bytes());
    bytes.truncate(bytes.len() - size_of::<u64>() + dtype.size());
    Ok(())
}

/// Rounds to an odd last bit unless exact, so that rounding further cannot meet a false tie.
fn to_odd(value: f64) -> f32 {
    let near = value as f32;
    if !near.is_finite() || f64::from(near) == value {
        return near;
    }
    f32::from_bits((near.to_bits() - u32::from(f64::from(near).abs() > value.abs())) | 1)
}

/// Appends a real number, or `{"real": .., "imag": ..}`.
fn complex(reader: &mut Reader, part: DType, bytes: &mut Vec<u8>) -> Result<()> {
    let (start, first) = (*reader, bytes.len());
    if !reader.eat(b'{') {
        real(reader, part, bytes)?;
        bytes.resize(first + 2 * part.size(), 0);
        return Ok(());
    }
    let malformed = || start.refuse(r#"is not {"real": NUMBER, "imag": NUMBER}"#);
    let mut is_real = Vec::new();
    reader.members(|reader, key| {
        if key != b"real" && key != b"imag" {
            return Err(malformed());
        }
        is_real.push(key == b"real");
        real(reader, part, bytes)
    })?;
    match is_real[..] {
        [true, false] => {}
        [false, true] => bytes[first..].rotate_left(part.size()),
        _ => return Err(malformed()),
    }
    Ok(())
}

/// Reads `{"b64": ".."}`. It may lack padding, have line breaks, or use the alphabet for URLs.
pub fn base64_object(reader: &mut Reader) -> Result<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_padding_mode(DecodePaddingMode::Indifferent)
            .with_decode_allow_trailing_bits(true),
    );
    let start = *reader;
    let malformed = || start.refuse(r#"is not {"b64": "BASE64"}, with no other key"#);
    let opens = reader.eat(b'{') && reader.peek() == Some(b'"');
    if !opens || *reader.key()? != *b"b64" || reader.peek() != Some(b'"') {
        return Err(malformed());
    }
    let text = reader.string()?;
    if reader.has_more(b'}')? {
        return Err(malformed());
    }
    let decoded = LENIENT.decode(&text).or_else(|_| {
        let symbols = text.iter().filter(|byte| !byte.is_ascii_whitespace());
        LENIENT.decode(Vec::from_iter(symbols.map(|&byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        })))
    });
    decoded.map_err(|cause| start.refuse(format_args!("does not hold valid base64: {cause}")))
}

#[cold]
fn wrong_type(mut reader: Reader, dtype: DType) -> Error {
    if reader.peek() == Some(b'[') {
        return reader.refuse(format_args!("is nested too deep: {RAGGED}"));
    }
    reader.refuse(format_args!("is not of expected type: {dtype}"))
}

#[cold]
fn out_of_range(reader: Reader, dtype: DType) -> Error {
    reader.refuse(format_args!("is out of range for {dtype}"))
}

#[cold]
fn uneven(end: usize, axis: usize, length: usize, first: usize) -> Error {
    error!(
        InvalidArgument,
        "the list that ends at offset {end} has length {length}, and the first on axis {axis} \
         has {first}: {RAGGED}"
    )
}
