//! Checked conversion between dtypes.

use tench_tensor::{
    Complex32, DType, Element, Error, Result, Strings, Tensor, bail, bf16, ensure, error, f16,
};

use crate::{Scalar, position};

/// From here on a float64 skips integers, so it may no longer be the number that was meant.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// `tensor` as `dtype`. An element that would overflow or lose a fraction is an error.
pub fn convert(tensor: Tensor, dtype: DType) -> Result<Tensor> {
    let from = tensor.dtype();
    if from == dtype {
        return Ok(tensor);
    }
    let mismatch = format_args!("expected {dtype}, got {from}");
    let related = from.is_plain() && dtype.is_plain() && (dtype.is_complex() || !from.is_complex());
    // NumPy makes an empty list float64, whatever it was meant to hold.
    ensure!(related || tensor.is_empty(), "{mismatch}");
    if let Some(converted) = convert_common(&tensor, dtype)? {
        return Ok(converted);
    }
    let mut elements = Elements::new(dtype);
    for (index, value) in Scalar::all(&tensor).enumerate() {
        elements.push(value).map_err(|error| match tensor.rank() {
            0 => error.context(mismatch),
            _ => error.context(format!("{mismatch}: at {:?}", position(tensor.shape(), index))),
        })?;
    }
    elements.into_tensor(tensor.shape())
}

/// Vectorised loops for NumPy's default dtypes and for images. `None` leaves the work, or the
/// naming of a bad element, to the general loop.
fn convert_common(tensor: &Tensor, dtype: DType) -> Result<Option<Tensor>> {
    fn map<A: Element, B: Element>(
        tensor: &Tensor,
        cast: impl Fn(A) -> (B, bool),
    ) -> Result<Option<Tensor>> {
        let mut converted = Tensor::for_overwrite(B::DTYPE, tensor.shape())?;
        let mut all_fit = true;
        for (to, &from) in converted.as_mut_slice()?.iter_mut().zip(tensor.as_slice()?) {
            let (value, fits) = cast(from);
            *to = value;
            all_fit &= fits;
        }
        Ok(all_fit.then_some(converted))
    }
    match (tensor.dtype(), dtype) {
        (DType::F64, DType::F32) => {
            map(tensor, |x: f64| (x as f32, (x as f32).is_finite() == x.is_finite()))
        }
        (DType::I64, DType::I32) => map(tensor, |x: i64| (x as i32, i64::from(x as i32) == x)),
        (DType::I32, DType::I64) => map(tensor, |x: i32| (i64::from(x), true)),
        (DType::U8, DType::F32) => map(tensor, |x: u8| (f32::from(x), true)),
        _ => Ok(None),
    }
}

/// The elements of a tensor, converted as they arrive.
pub struct Elements {
    dtype: DType,
    bytes: Vec<u8>,
    strings: Strings,
}

impl Elements {
    pub fn new(dtype: DType) -> Elements {
        Elements { dtype, bytes: Vec::new(), strings: Strings::default() }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn len(&self) -> usize {
        self.bytes.len().checked_div(self.dtype.size()).unwrap_or(self.strings.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that they take.
    pub fn byte_size(&self) -> usize {
        self.bytes.len() + self.strings.bytes().len() + self.strings.len() * size_of::<usize>()
    }

    /// Empty for strings.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Keeps only the first `count`.
    pub fn truncate(&mut self, count: usize) {
        self.bytes.truncate(count * self.dtype.size());
        if count < self.strings.len() {
            self.strings = self.strings.iter().take(count).collect();
        }
    }

    /// For a caller that has checked them, and that the dtype is float32.
    pub fn extend_singles(&mut self, values: &[f32]) {
        debug_assert_eq!(self.dtype, DType::F32);
        self.bytes.extend_from_slice(bytemuck::cast_slice(values));
    }

    pub fn push(&mut self, value: Scalar) -> Result<()> {
        let dtype = self.dtype;
        match (dtype, value) {
            (DType::String, Scalar::Text(text)) => self.strings.push(text),
            (DType::Resource | DType::Variant, _) => {
                bail!(InvalidArgument, "a {dtype} cannot be given as an input")
            }
            (DType::String, _) => return Err(wrong_kind(value, dtype)),
            _ if dtype.is_float() || dtype.is_complex() => self.push_float(value)?,
            _ => self.bytes.extend(&integer(value, dtype)?.to_le_bytes()[..dtype.size()]),
        }
        Ok(())
    }

    fn push_float(&mut self, value: Scalar) -> Result<()> {
        let dtype = self.dtype;
        let wide = match value.complex() {
            Some(wide) if dtype.is_complex() || value.real().is_some() => wide,
            _ => return Err(wrong_kind(value, dtype)),
        };
        let finite = match dtype {
            DType::F16 => self.put(f16::from_f64(wide.re)).is_finite(),
            DType::BF16 => self.put(bf16::from_f64(wide.re)).is_finite(),
            DType::F32 => self.put(wide.re as f32).is_finite(),
            DType::F64 => self.put(wide.re).is_finite(),
            DType::C64 => self.put(Complex32::new(wide.re as f32, wide.im as f32)).is_finite(),
            _ => self.put(wide).is_finite(),
        };
        ensure!(finite || !wide.is_finite(), "{value} is out of range for {dtype}");
        Ok(())
    }

    fn put<T: Element>(&mut self, value: T) -> T {
        self.bytes.extend_from_slice(bytemuck::bytes_of(&value));
        value
    }

    pub fn into_tensor(self, shape: &[usize]) -> Result<Tensor> {
        match self.dtype {
            DType::String => Tensor::from_strings(shape, self.strings),
            dtype => Tensor::from_bytes(dtype, shape, &self.bytes),
        }
    }
}

/// `value` as a number that the integer or bool `dtype` holds.
fn integer(value: Scalar, dtype: DType) -> Result<i128> {
    let number = match value {
        Scalar::Bool(value) => value.into(),
        Scalar::Int(value) => value,
        Scalar::Float(float) => {
            ensure!(float.fract() == 0.0, "{value} is not a whole number, as {dtype} needs");
            float as i128
        }
        Scalar::Complex(_) | Scalar::Text(_) => return Err(wrong_kind(value, dtype)),
    };
    let bits = if dtype == DType::Bool { 1 } else { 8 * dtype.size() };
    let least = if dtype.is_signed_integer() { -1 << (bits - 1) } else { 0 };
    ensure!((least..least + (1 << bits)).contains(&number), "{value} is out of range for {dtype}");
    ensure!(
        !matches!(value, Scalar::Float(float) if float.abs() >= EXACT_INTEGERS),
        "{value} is too large to be exact as a float; give it as an integer with all its digits"
    );
    Ok(number)
}

fn wrong_kind(value: Scalar, dtype: DType) -> Error {
    let kind = match value {
        Scalar::Bool(_) => "bool",
        Scalar::Int(_) | Scalar::Float(_) => "number",
        Scalar::Complex(_) => "complex number",
        Scalar::Text(_) => "string",
    };
    error!(InvalidArgument, "expected {dtype}, got the {kind} {value}")
}
