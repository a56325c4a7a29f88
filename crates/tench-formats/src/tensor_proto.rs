//! Conversions between `TensorProto` and `Tensor`.

use bytes::Bytes;
use tench_tensor::{
    DType, Limit, Result, Shape, Strings, Tensor, bail, byte_size, check_limit, check_room,
    element_count, ensure, error,
};

use crate::DataType;
use crate::proto::{Dim, TensorProto, TensorShapeProto};
use crate::varint::take_varint;

impl TensorShapeProto {
    pub fn from_sizes(sizes: &[usize]) -> TensorShapeProto {
        let dim = sizes.iter().map(|&size| Dim { size: size as i64 }).collect();
        TensorShapeProto { dim, unknown_rank: false }
    }

    /// The sizes, which must all be known.
    pub fn to_shape(&self) -> Result<Shape> {
        ensure!(!self.unknown_rank, "a tensor's shape has an unknown rank");
        let size = |dim: &Dim| {
            usize::try_from(dim.size)
                .map_err(|_| error!(InvalidArgument, "a tensor's shape has the size {}", dim.size))
        };
        self.dim.iter().map(size).collect()
    }
}

impl TensorProto {
    pub fn from_tensor(tensor: &Tensor) -> Result<TensorProto> {
        let mut proto = TensorProto {
            dtype: DataType::from(tensor.dtype()).0,
            tensor_shape: Some(TensorShapeProto::from_sizes(tensor.shape())),
            ..TensorProto::default()
        };
        match tensor.dtype() {
            DType::String => {
                proto.string_val = tensor.strings()?.iter().map(Bytes::copy_from_slice).collect();
            }
            dtype if dtype.is_plain() => {
                proto.tensor_content = Bytes::copy_from_slice(tensor.bytes());
            }
            dtype => bail!(Unimplemented, "a {dtype} tensor cannot be serialized"),
        }
        Ok(proto)
    }

    /// As [`TensorProto::from_tensor`], but strings go in `tensor_content` too, after their lengths.
    pub fn with_content(tensor: &Tensor) -> Result<TensorProto> {
        let mut proto = TensorProto::from_tensor(tensor)?;
        if tensor.dtype() == DType::String {
            let (strings, mut content) = (std::mem::take(&mut proto.string_val), Vec::new());
            for string in &strings {
                prost::encoding::encode_varint(string.len() as u64, &mut content);
            }
            strings.iter().for_each(|string| content.extend_from_slice(string));
            proto.tensor_content = content.into();
        }
        Ok(proto)
    }

    /// As in TensorFlow, a short list of values repeats its last, and an empty one means zeros.
    pub fn to_tensor(&self) -> Result<Tensor> {
        let dtype = DataType(self.dtype).dtype()?;
        let shape = self.tensor_shape.as_ref().map(|shape| shape.to_shape()).transpose()?;
        let shape = shape.unwrap_or_default();
        byte_size(dtype, &shape)?;
        if dtype == DType::String {
            return Tensor::from_strings(&shape, self.strings(element_count(&shape)?)?);
        }
        if dtype.is_plain() && !self.tensor_content.is_empty() && !shape.contains(&0) {
            return Tensor::from_bytes(dtype, &shape, &self.tensor_content);
        }
        let listed = self.listed_bytes(dtype)?;
        let mut tensor = Tensor::zeros(dtype, &shape)?;
        let target = tensor.bytes_mut()?;
        let given = target.len().min(listed.len() - listed.len() % dtype.size());
        let (head, tail) = target.split_at_mut(given);
        head.copy_from_slice(&listed[..given]);
        let last = &head[given.saturating_sub(dtype.size())..];
        if last.iter().any(|&byte| byte != 0) {
            check_repeats(tail.len())?;
            tail.chunks_exact_mut(last.len()).for_each(|element| element.copy_from_slice(last));
        }
        Ok(tensor)
    }

    /// The list of values that belongs to `dtype`, as little-endian elements.
    fn listed_bytes(&self, dtype: DType) -> Result<Vec<u8>> {
        fn bytes<T: Copy, const N: usize>(values: &[T], of: impl Fn(T) -> [u8; N]) -> Vec<u8> {
            values.iter().map(|&value| of(value)).collect::<Vec<_>>().into_flattened()
        }
        let low_half = |value: i32| (value as u16).to_le_bytes();
        Ok(match dtype {
            DType::Bool => bytes(&self.bool_val, |value| [u8::from(value)]),
            DType::I8 | DType::U8 => bytes(&self.int_val, |value| [value as u8]),
            DType::I16 | DType::U16 => bytes(&self.int_val, low_half),
            DType::I32 => bytes(&self.int_val, i32::to_le_bytes),
            DType::I64 => bytes(&self.int64_val, i64::to_le_bytes),
            DType::U32 => bytes(&self.uint32_val, u32::to_le_bytes),
            DType::U64 => bytes(&self.uint64_val, u64::to_le_bytes),
            DType::F16 | DType::BF16 => bytes(&self.half_val, low_half),
            DType::F32 => bytes(&self.float_val, f32::to_le_bytes),
            DType::F64 => bytes(&self.double_val, f64::to_le_bytes),
            DType::C64 => bytes(&self.scomplex_val, f32::to_le_bytes),
            DType::C128 => bytes(&self.dcomplex_val, f64::to_le_bytes),
            _ => bail!(Unimplemented, "a serialized {dtype} tensor is not supported"),
        })
    }

    fn strings(&self, count: usize) -> Result<Strings> {
        if count > 0 && !self.tensor_content.is_empty() {
            return unpack_strings(&self.tensor_content, count).ok_or_else(|| {
                error!(InvalidArgument, "a string tensor's content does not hold {count} strings")
            });
        }
        let last = self.string_val.last().map_or(&[][..], |last| last);
        let repeats = count.saturating_sub(self.string_val.len());
        check_repeats(repeats.saturating_mul(last.len() + size_of::<usize>()))?;
        let listed = self.string_val.iter().map(|string| &string[..]);
        Ok(listed.chain(std::iter::repeat(last)).take(count).collect())
    }
}

/// Repeats may fill only as much memory as the values could have if they were all written out.
fn check_repeats(bytes: usize) -> Result<()> {
    check_limit(Limit::MessageSize, bytes as u64, "a repeated value")?;
    check_room(bytes)
}

/// Splits `count` varint lengths followed by the strings' bytes.
fn unpack_strings(mut content: &[u8], count: usize) -> Option<Strings> {
    let lengths: Vec<u64> = (0..count).map(|_| take_varint(&mut content)).collect::<Option<_>>()?;
    let strings = lengths.iter().map(|&length| content.split_off(..usize::try_from(length).ok()?));
    strings.collect::<Option<Strings>>().filter(|_| content.is_empty())
}
