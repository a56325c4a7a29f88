//! Immutable, cheaply cloned arrays.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::nested::Nested;
use crate::{
    Buffer, Charge, DType, Element, ForeignBytes, Limit, Result, Shape, Strings, bail, byte_size,
    check_limit, check_room, element_count, ensure,
};

/// What a resource or variant scalar holds: a variable's handle, a TensorList and so on.
pub type Object = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
enum Storage {
    Plain(Arc<Contents>),
    Strings(Arc<(Strings, Charge)>),
    Object(Nested<Object>),
    /// Any number of objects but one.
    Objects(Nested<Arc<[Object]>>),
}

struct Contents {
    buffer: Buffer,
    /// Zero until someone asks, and again after each write.
    version: AtomicU64,
}

/// A row-major array. Clones share their elements, and a write copies them first if they are shared.
#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    shape: Shape,
    storage: Storage,
}

impl Tensor {
    #[inline]
    fn plain(dtype: DType, shape: &[usize], buffer: Buffer) -> Tensor {
        let contents = Contents { buffer, version: AtomicU64::new(0) };
        Tensor { dtype, shape: Shape::from_slice(shape), storage: Storage::Plain(contents.into()) }
    }

    /// Zeros, or empty strings.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        if dtype == DType::String {
            check_room(byte_size(dtype, shape)?)?;
            let empty = std::iter::repeat_n("", element_count(shape)?);
            return Tensor::from_strings(shape, empty.collect());
        }
        Ok(Tensor::plain(dtype, shape, Buffer::zeroed(plain_size(dtype, shape)?)?))
    }

    /// A tensor whose bytes are arbitrary, for a caller that writes all of them.
    pub fn for_overwrite(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        Ok(Tensor::plain(dtype, shape, Buffer::for_overwrite(plain_size(dtype, shape)?)?))
    }

    pub fn scalar<T: Element>(value: T) -> Tensor {
        Tensor::plain(T::DTYPE, &[], Buffer::small(bytemuck::bytes_of(&value)))
    }

    pub fn from_slice<T: Element>(shape: &[usize], values: &[T]) -> Result<Tensor> {
        check_count(shape, values.len())?;
        Tensor::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// A tensor whose elements are arbitrary until `write` has set all of them.
    #[inline]
    pub fn written<T: Element + bytemuck::Pod>(
        shape: &[usize],
        write: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Tensor> {
        let mut buffer = Buffer::for_overwrite(plain_size(T::DTYPE, shape)?)?;
        write(bytemuck::cast_slice_mut(buffer.bytes_mut().expect("the buffer is our own")))?;
        Ok(Tensor::plain(T::DTYPE, shape, buffer))
    }

    /// Copies little-endian elements, which need no alignment. Any nonzero byte is a true bool.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor> {
        check_size(dtype, shape, bytes.len())?;
        let mut buffer = Buffer::for_overwrite(bytes.len())?;
        let target = buffer.bytes_mut().expect("the buffer is our own");
        target.copy_from_slice(bytes);
        if dtype == DType::Bool {
            target.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(Tensor::plain(dtype, shape, buffer))
    }

    /// Shares another library's memory. It is copied only if misaligned, or if it holds bools.
    pub fn from_foreign(dtype: DType, shape: &[usize], owner: ForeignBytes) -> Result<Tensor> {
        let bytes = (*owner).as_ref();
        check_size(dtype, shape, bytes.len())?;
        if dtype == DType::Bool || !bytes.as_ptr().addr().is_multiple_of(dtype.real_part().size()) {
            return Tensor::from_bytes(dtype, shape, bytes);
        }
        Ok(Tensor::plain(dtype, shape, Buffer::foreign(owner)))
    }

    pub fn from_strings(shape: &[usize], strings: Strings) -> Result<Tensor> {
        check_count(shape, strings.len())?;
        let bytes = strings.bytes().len() + strings.len() * size_of::<usize>();
        let what = format_args!("a string tensor of shape {shape:?}");
        check_limit(Limit::TensorSize, bytes as u64, what)?;
        let storage = Storage::Strings((strings, Charge::new(bytes)?).into());
        Ok(Tensor { dtype: DType::String, shape: Shape::from_slice(shape), storage })
    }

    /// A scalar of dtype `Resource` or `Variant`.
    pub fn from_object(dtype: DType, object: Object) -> Tensor {
        debug_assert!(matches!(dtype, DType::Resource | DType::Variant));
        Tensor { dtype, shape: Shape::new(), storage: Storage::Object(object.into()) }
    }

    /// Variants in any shape, such as the rows of a ragged tensor.
    pub fn from_variants(shape: &[usize], objects: Vec<Object>) -> Result<Tensor> {
        check_count(shape, objects.len())?;
        let storage = match <[Object; 1]>::try_from(objects) {
            Ok([object]) => Storage::Object(object.into()),
            Err(objects) => Storage::Objects(Arc::<[Object]>::from(objects).into()),
        };
        Ok(Tensor { dtype: DType::Variant, shape: Shape::from_slice(shape), storage })
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The elements' bytes. Empty for strings and objects.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Plain(contents) => contents.buffer.bytes(),
            _ => &[],
        }
    }

    /// The elements' bytes, if they can be written without a copy.
    #[inline]
    pub fn unique_bytes_mut(&mut self) -> Option<&mut [u8]> {
        let Storage::Plain(contents) = &mut self.storage else { return None };
        let contents = Arc::get_mut(contents)?;
        *contents.version.get_mut() = 0;
        contents.buffer.bytes_mut()
    }

    /// The elements' bytes, copied first if they are shared or foreign.
    #[inline]
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        if self.unique_bytes_mut().is_none() {
            *self = Tensor::from_bytes(self.dtype, &self.shape, self.bytes())?;
        }
        Ok(self.unique_bytes_mut().expect("a fresh copy has one owner"))
    }

    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.expect_dtype(T::DTYPE)?;
        Ok(bytemuck::checked::cast_slice(self.bytes()))
    }

    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.expect_dtype(T::DTYPE)?;
        Ok(bytemuck::checked::cast_slice_mut(self.bytes_mut()?))
    }

    #[inline]
    pub fn strings(&self) -> Result<&Strings> {
        match &self.storage {
            Storage::Strings(strings) => Ok(&strings.0),
            _ => bail!(InvalidArgument, "expected a string tensor, got {}", self.dtype),
        }
    }

    /// The object in a resource or variant scalar, if it is a `T`.
    pub fn object<T: Any>(&self) -> Option<&T> {
        let Storage::Object(object) = &self.storage else { return None };
        object.downcast_ref()
    }

    /// The elements of a resource or variant tensor. Empty for other dtypes.
    pub fn objects(&self) -> &[Object] {
        match &self.storage {
            Storage::Object(object) => std::slice::from_ref(&**object),
            Storage::Objects(objects) => objects,
            _ => &[],
        }
    }

    /// The object, if it is a `T` that no other tensor shares.
    pub fn unique_object_mut<T: Any>(&mut self) -> Option<&mut T> {
        let Storage::Object(object) = &mut self.storage else { return None };
        Arc::get_mut(object)?.downcast_mut()
    }

    /// The element at a row-major position of an integer or bool tensor. A `uint64` wraps.
    #[inline]
    pub fn integer_at(&self, index: usize) -> Option<i64> {
        fn read<T: bytemuck::Pod>(bytes: &[u8], index: usize) -> Option<T> {
            bytemuck::cast_slice(bytes).get(index).copied()
        }
        let bytes = self.bytes();
        match self.dtype {
            DType::Bool | DType::U8 => read::<u8>(bytes, index).map(i64::from),
            DType::U16 => read::<u16>(bytes, index).map(i64::from),
            DType::U32 => read::<u32>(bytes, index).map(i64::from),
            DType::I8 => read::<i8>(bytes, index).map(i64::from),
            DType::I16 => read::<i16>(bytes, index).map(i64::from),
            DType::I32 => read::<i32>(bytes, index).map(i64::from),
            DType::I64 | DType::U64 => read(bytes, index),
            _ => None,
        }
    }

    /// The same elements under another shape.
    pub fn reshaped(mut self, shape: &[usize]) -> Result<Tensor> {
        check_count(shape, self.len())?;
        self.shape = Shape::from_slice(shape);
        Ok(self)
    }

    /// A tensor that may be kept: foreign memory, which its owner could change later, is copied.
    #[inline]
    pub fn detached(self) -> Result<Tensor> {
        match &self.storage {
            Storage::Plain(contents) if contents.buffer.is_foreign() => {
                Tensor::from_bytes(self.dtype, &self.shape, self.bytes())
            }
            _ => Ok(self),
        }
    }

    /// A number that stands for these bytes within the process: clones share it, and a write
    /// changes it. `None` for strings and objects.
    pub fn version(&self) -> Option<u64> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let Storage::Plain(contents) = &self.storage else { return None };
        let assign = |old| (old == 0).then(|| NEXT.fetch_add(1, Ordering::Relaxed));
        let _ = contents.version.fetch_update(Ordering::Relaxed, Ordering::Relaxed, assign);
        Some(contents.version.load(Ordering::Relaxed))
    }

    #[inline]
    fn expect_dtype(&self, dtype: DType) -> Result<()> {
        ensure!(self.dtype == dtype, "expected a {dtype} tensor, got {}", self.dtype);
        Ok(())
    }
}

#[inline]
fn plain_size(dtype: DType, shape: &[usize]) -> Result<usize> {
    ensure!(dtype.is_plain(), "a {dtype} tensor is not made of plain bytes");
    byte_size(dtype, shape)
}

fn check_size(dtype: DType, shape: &[usize], actual: usize) -> Result<()> {
    let expected = plain_size(dtype, shape)?;
    ensure!(actual == expected, "{dtype}{shape:?} needs {expected} bytes, got {actual}");
    Ok(())
}

fn check_count(shape: &[usize], actual: usize) -> Result<()> {
    let expected = element_count(shape)?;
    ensure!(actual == expected, "shape {shape:?} needs {expected} elements, got {actual}");
    Ok(())
}

/// Tensors are equal when their bits are, so NaN equals itself. Objects compare by identity.
impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        (self.dtype, &self.shape) == (other.dtype, &other.shape)
            && match (&self.storage, &other.storage) {
                (Storage::Strings(a), Storage::Strings(b)) => a.0 == b.0,
                (Storage::Object(a), Storage::Object(b)) => Arc::ptr_eq(a, b),
                (Storage::Objects(a), Storage::Objects(b)) => Arc::ptr_eq(a, b),
                _ => self.bytes() == other.bytes(),
            }
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.dtype, &self.shape, self.bytes()).hash(state);
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape())
    }
}
