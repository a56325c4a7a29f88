//! One element of any dtype.

use std::fmt;

use tench_tensor::{Complex32, Complex64, DType, Tensor, bf16, f16};

/// The most characters of a string that a message quotes.
const QUOTED_CHARS: usize = 60;

/// An element, in a type that holds every dtype of its kind exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'a> {
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(Complex64),
    Text(&'a [u8]),
}

impl<'a> Scalar<'a> {
    /// The elements of a tensor in row-major order. Resources and variants have none.
    pub fn all(tensor: &'a Tensor) -> impl ExactSizeIterator<Item = Scalar<'a>> + Clone {
        let has_elements = tensor.dtype().is_plain() || tensor.dtype() == DType::String;
        (0..if has_elements { tensor.len() } else { 0 }).map(|index| Scalar::at(tensor, index))
    }

    /// The element at a row-major position, which must exist.
    pub fn at(tensor: &'a Tensor, index: usize) -> Scalar<'a> {
        fn read<T: bytemuck::Pod>(tensor: &Tensor, index: usize) -> T {
            bytemuck::cast_slice(tensor.bytes())[index]
        }
        match tensor.dtype() {
            DType::Bool => Scalar::Bool(tensor.bytes()[index] != 0),
            DType::U64 => Scalar::Int(read::<u64>(tensor, index).into()),
            DType::F16 => Scalar::Float(read::<f16>(tensor, index).into()),
            DType::BF16 => Scalar::Float(read::<bf16>(tensor, index).into()),
            DType::F32 => Scalar::Float(read::<f32>(tensor, index).into()),
            DType::F64 => Scalar::Float(read(tensor, index)),
            DType::C64 => {
                let Complex32 { re, im } = read(tensor, index);
                Scalar::Complex(Complex64::new(re.into(), im.into()))
            }
            DType::C128 => Scalar::Complex(read(tensor, index)),
            DType::String => Scalar::Text(&tensor.strings().expect("a string tensor")[index]),
            _ => Scalar::Int(tensor.integer_at(index).expect("an integer element").into()),
        }
    }

    /// The value of a real number or a bool.
    pub fn real(self) -> Option<f64> {
        match self {
            Scalar::Bool(value) => Some(value.into()),
            Scalar::Int(value) => Some(value as f64),
            Scalar::Float(value) => Some(value),
            Scalar::Complex(_) | Scalar::Text(_) => None,
        }
    }

    /// The value of any number or a bool.
    pub fn complex(self) -> Option<Complex64> {
        match self {
            Scalar::Complex(value) => Some(value),
            other => other.real().map(Complex64::from),
        }
    }
}

/// As a message quotes it: long strings are cut.
impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Scalar::Bool(value) => write!(f, "{value}"),
            Scalar::Int(value) => write!(f, "{value}"),
            Scalar::Float(value) => write!(f, "{value:?}"),
            Scalar::Complex(value) => write!(f, "{:?}{:+?}j", value.re, value.im),
            Scalar::Text(bytes) => {
                let more = match std::str::from_utf8(bytes) {
                    Ok(text) => {
                        write!(f, "{:?}", text.chars().take(QUOTED_CHARS).collect::<String>())?;
                        text.chars().nth(QUOTED_CHARS).is_some()
                    }
                    Err(_) => {
                        let shown = bytes.len().min(QUOTED_CHARS / 2);
                        write!(f, "b\"{}\"", bytes[..shown].escape_ascii())?;
                        shown < bytes.len()
                    }
                };
                if more { write!(f, "... ({} bytes)", bytes.len()) } else { Ok(()) }
            }
        }
    }
}

/// The index along each axis of the element at a row-major position.
pub fn position(shape: &[usize], mut index: usize) -> Vec<usize> {
    let mut position = vec![0; shape.len()];
    for (place, size) in position.iter_mut().zip(shape).rev() {
        (*place, index) = (index % size, index / size);
    }
    position
}
