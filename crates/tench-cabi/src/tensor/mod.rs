//! `TF_Tensor` and `TF_DataType`.

mod block;

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{Ordering::Acquire, fence};

use smallvec::SmallVec;
use tench_formats::DataType;
use tench_formats::proto::{self, TensorProto};
use tench_tensor::{DType, Result, Shape, Tensor, byte_size, ensure, error};

pub use self::block::Deallocator;
use self::block::{Block, Loan, Owner};
use crate::boundary::{Status, array, guard, required};
use crate::buffer::TF_Buffer;
use crate::tstring::TF_TString;

pub type TF_DataType = c_int;

/// What TensorFlow's kernels need. It copies a client's memory that has less, and so do we, since a
/// client can tell from when its deallocator runs.
const ALIGNMENT: usize = 64;

/// Clones share their memory.
#[derive(Clone)]
pub struct TF_Tensor {
    dtype: DataType,
    dims: SmallVec<[i64; 6]>,
    block: Arc<Block>,
}

impl TF_Tensor {
    /// A tensor that C code may write to. Elements that anything else holds are copied.
    pub fn new(tensor: Tensor) -> Result<Box<TF_Tensor>> {
        TF_Tensor::wrap(tensor, false)
    }

    /// Never copies plain elements. It is for C code that must not write, such as a kernel.
    pub fn read_only(tensor: Tensor) -> Result<Box<TF_Tensor>> {
        TF_Tensor::wrap(tensor, true)
    }

    fn wrap(tensor: Tensor, is_read_only: bool) -> Result<Box<TF_Tensor>> {
        let dims = tensor.shape().iter().map(|&size| size as i64).collect();
        let dtype = tensor.dtype().into();
        Ok(Box::new(TF_Tensor {
            dtype,
            dims,
            block: Block::of_tensor(tensor, is_read_only)?.into(),
        }))
    }

    /// Reports a quantised dtype in place of the integers that store it. Others are ignored.
    pub fn declared_as(mut self: Box<Self>, dtype: DataType) -> Box<TF_Tensor> {
        if dtype.0 < 100 && dtype.dtype().ok() == self.dtype.dtype().ok() {
            self.dtype = dtype;
        }
        self
    }

    pub fn dtype(&self) -> DataType {
        self.dtype
    }

    pub fn dims(&self) -> &[i64] {
        &self.dims
    }

    /// The value now. Plain elements are shared as foreign memory, so whoever keeps the result
    /// beyond the client's next write must take [`Tensor::detached`].
    pub fn to_tensor(&self) -> Result<Tensor> {
        let (dtype, shape) = (self.dtype.dtype()?, shape_of(&self.dims)?);
        let (bytes, count) = (self.block.bytes(), tench_tensor::element_count(&shape)?);
        let needed = match (dtype, &self.block.owner) {
            (DType::Resource | DType::Variant, Owner::Tensor(tensor)) => {
                return tensor.clone().reshaped(&shape);
            }
            (DType::Resource | DType::Variant, _) => {
                return Err(error!(InvalidArgument, "a {dtype} tensor cannot be made from bytes"));
            }
            (DType::String, _) => count.saturating_mul(size_of::<TF_TString>()),
            _ => byte_size(dtype, &shape)?,
        };
        ensure!(
            bytes.len() >= needed,
            "{dtype}{shape:?} needs {needed} bytes, got {}",
            bytes.len()
        );
        if dtype != DType::String {
            return Tensor::from_foreign(dtype, &shape, Box::new(Loan(self.block.clone(), needed)));
        }
        let first = bytes.as_ptr().cast::<TF_TString>();
        ensure!(count == 0 || first.is_aligned(), "a string tensor's data is misaligned");
        // SAFETY: the size and alignment were checked, and the client initialises the elements.
        let strings = unsafe { array(first, count, "a string tensor") }?;
        Tensor::from_strings(&shape, strings.iter().map(TF_TString::bytes).collect())
    }

    /// As [`TF_Tensor::to_tensor`], but safe to keep. The last holder of what `new` made copies nothing.
    pub fn into_tensor(self) -> Result<Tensor> {
        match &self.block.owner {
            Owner::Tensor(tensor)
                if self.is_last_holder()
                    && tensor.dtype() != DType::Bool
                    && self.dtype.dtype() == Ok(tensor.dtype()) =>
            {
                tensor.clone().reshaped(&shape_of(&self.dims)?)
            }
            _ => self.to_tensor()?.detached(),
        }
    }

    fn is_last_holder(&self) -> bool {
        let holders = Arc::strong_count(&self.block);
        // The count is read relaxed. This orders what follows after all that the other holders did.
        fence(Acquire);
        holders == 1
    }

    pub fn to_proto(&self) -> Result<TensorProto> {
        Ok(TensorProto { dtype: self.dtype.0, ..TensorProto::from_tensor(&self.to_tensor()?)? })
    }

    pub fn from_proto(proto: &TensorProto) -> Result<Box<TF_Tensor>> {
        Ok(TF_Tensor::new(proto.to_tensor()?)?.declared_as(DataType(proto.dtype)))
    }

    fn in_block(dtype: TF_DataType, dims: &[i64], block: Block) -> Result<Box<TF_Tensor>> {
        let needed = plain_size(dtype, dims)?;
        ensure!(block.bytes().len() >= needed, "the tensor needs {needed} bytes");
        Ok(Box::new(TF_Tensor { dtype: DataType(dtype), dims: dims.into(), block: block.into() }))
    }
}

/// The sizes of a tensor, none of which may be negative.
pub fn shape_of(dims: &[i64]) -> Result<Shape> {
    let negative = |_| error!(InvalidArgument, "the shape {dims:?} has a negative size");
    dims.iter().map(|&size| usize::try_from(size).map_err(negative)).collect()
}

fn plain_size(dtype: TF_DataType, dims: &[i64]) -> Result<usize> {
    Ok(tench_tensor::element_count(&shape_of(dims)?)?.saturating_mul(TF_DataTypeSize(dtype)))
}

/// The bytes of one element. Zero for strings, resources, variants and unknown types.
#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_DataTypeSize(dtype: TF_DataType) -> usize {
    match DataType(dtype).dtype() {
        Ok(known) if known.is_plain() && dtype < 100 => known.size(),
        // The floats and integers of 8 bits and fewer.
        _ => usize::from((24..=33).contains(&dtype)),
    }
}

/// Takes over `data`. Memory that is not aligned to 64 bytes is copied and deallocated at once.
/// Null if `len` is too small.
#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub unsafe extern "C" fn TF_NewTensor(
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    data: *mut c_void,
    len: usize,
    deallocator: Deallocator,
    deallocator_arg: *mut c_void,
) -> Option<Box<TF_Tensor>> {
    guard(None, || {
        let owner = Owner::Client(deallocator, deallocator_arg);
        let mut block = Block { data: data.cast(), len, owner };
        if TF_DataTypeSize(dtype) > 0 && !data.addr().is_multiple_of(ALIGNMENT) {
            block = Block::copy_of(block.bytes())?;
        }
        // SAFETY: the caller gives the count.
        TF_Tensor::in_block(dtype, unsafe { array(dims, num_dims, "dims") }?, block).map(Some)
    })
}

#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_TensorDefaultAlignment() -> usize {
    ALIGNMENT
}

/// A tensor of `len` zero bytes, or null. Strings that the caller puts in it stay the caller's to free.
#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub unsafe extern "C" fn TF_AllocateTensor(
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    len: usize,
) -> Option<Box<TF_Tensor>> {
    guard(None, || {
        // SAFETY: the caller gives the count.
        let dims = unsafe { array(dims, num_dims, "dims") }?;
        TF_Tensor::in_block(dtype, dims, Block::zeroed(len)?).map(Some)
    })
}

/// The tensor itself if it alone holds memory that the library allocated, or else null.
#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_TensorMaybeMove(tensor: Option<&mut TF_Tensor>) -> Option<&mut TF_Tensor> {
    tensor.filter(|tensor| {
        tensor.is_last_holder() && !matches!(tensor.block.owner, Owner::Client(..))
    })
}

#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_DeleteTensor(_tensor: Option<Box<TF_Tensor>>) {}

#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_TensorType(tensor: Option<&TF_Tensor>) -> TF_DataType {
    tensor.map_or(0, |tensor| tensor.dtype.0)
}

#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub unsafe extern "C" fn TF_SetShape(
    tensor: Option<&mut TF_Tensor>,
    dims: *const i64,
    num_dims: c_int,
) {
    // SAFETY: the caller gives the count.
    if let (Some(tensor), Ok(dims)) = (tensor, unsafe { array(dims, num_dims, "dims") }) {
        tensor.dims = dims.into();
    }
}

#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_NumDims(tensor: Option<&TF_Tensor>) -> c_int {
    tensor.map_or(-1, |tensor| tensor.dims.len() as c_int)
}

/// -1 for an axis that the tensor lacks.
#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_Dim(tensor: Option<&TF_Tensor>, dim_index: c_int) -> i64 {
    tensor.and_then(|tensor| tensor.dims.get(dim_index as usize).copied()).unwrap_or(-1)
}

#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_TensorByteSize(tensor: Option<&TF_Tensor>) -> usize {
    tensor.map_or(0, |tensor| tensor.block.len)
}

/// The elements, in row-major order. Writing to a fetched tensor changes nothing else.
#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_TensorData(tensor: Option<&TF_Tensor>) -> *mut c_void {
    tensor.map_or(std::ptr::null_mut(), |tensor| tensor.block.data.cast())
}

#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_TensorElementCount(tensor: Option<&TF_Tensor>) -> i64 {
    tensor.map_or(0, |tensor| tensor.dims.iter().fold(1, |count, &size| size.wrapping_mul(count)))
}

/// Makes `to` share the bytes of `from`, under a type and shape of the same total size.
#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub unsafe extern "C" fn TF_TensorBitcastFrom(
    from: *const TF_Tensor,
    dtype: TF_DataType,
    to: *mut TF_Tensor,
    new_dims: *const i64,
    num_new_dims: c_int,
    status: Status,
) {
    guard(status, || {
        // SAFETY: the caller gives the count. The tensors may be one, so `from` is cloned first.
        let (from, dims, to) = unsafe {
            (from.as_ref().cloned(), array(new_dims, num_new_dims, "dims")?, to.as_mut())
        };
        let from = required(from, "the source")?;
        for dtype in [from.dtype.0, dtype] {
            ensure!(TF_DataTypeSize(dtype) > 0, "{} cannot be bitcast", DataType(dtype));
        }
        let (old, new) = (plain_size(from.dtype.0, &from.dims)?, plain_size(dtype, dims)?);
        ensure!(old == new, "a tensor of {old} bytes cannot be bitcast to one of {new}");
        *required(to, "the target")? =
            TF_Tensor { dtype: DataType(dtype), dims: dims.into(), block: from.block };
        Ok(())
    })
}

#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_TensorIsAligned(tensor: Option<&TF_Tensor>) -> bool {
    TF_TensorData(tensor).addr().is_multiple_of(ALIGNMENT)
}

/// Replaces `to` with the value of a serialized `TensorProto`.
#[cfg_attr(feature = "export", unsafe(no_mangle))]
pub extern "C" fn TF_TensorFromProto(
    from: Option<&TF_Buffer>,
    to: Option<&mut TF_Tensor>,
    status: Status,
) {
    guard(status, || {
        let bytes = required(from, "the buffer")?.bytes()?.to_vec().into();
        let proto = proto::decode(&bytes).map_err(|_| error!(InvalidArgument, "not a TensorProto"));
        *required(to, "the target")? = *TF_Tensor::from_proto(&proto?)?;
        Ok(())
    })
}
