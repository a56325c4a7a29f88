//! Memory shared between NumPy arrays and tensors, in both directions.

use std::ffi::c_int;
use std::ptr;

use numpy::npyffi::{NPY_ARRAY_WRITEABLE, NPY_TYPES, NpyTypes, PY_ARRAY_API, get_type_object};
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;
use tench::{DType, Tensor};
use tench_tensor::bail;

use crate::failure::Result;

/// The tensor that an array of numbers holds, or `None` for any other array. Only an array that is
/// not in row-major order and native byte order is copied.
pub fn borrow(array: &Bound<PyUntypedArray>) -> Result<Option<Tensor>> {
    let descriptor = array.dtype();
    let Some(dtype) = number_dtype(&descriptor)? else { return Ok(None) };
    if !array.is_c_contiguous() || descriptor.is_native_byteorder() == Some(false) {
        let native = descriptor.call_method1("newbyteorder", ("=",))?;
        let copy = array.py().import("numpy")?.call_method1("asarray", (array, native, "C"))?;
        return borrow(copy.cast().map_err(PyErr::from)?);
    }
    // SAFETY: the pointer is to a live array object, and this thread is attached.
    let start = unsafe { (*array.as_array_ptr()).fields.data }.cast_const().cast();
    let _array = array.clone().unbind();
    let memory = ArrayMemory { _array, start, len: array.len() * dtype.size() };
    Ok(Some(match memory.len {
        0 => Tensor::from_bytes(dtype, array.shape(), &[])?,
        _ => Tensor::from_owner(dtype, array.shape(), memory)?,
    }))
}

fn number_dtype(descriptor: &Bound<PyArrayDescr>) -> PyResult<Option<DType>> {
    if descriptor.num() >= NPY_TYPES::NPY_USERDEF as c_int {
        return Ok(descriptor.getattr("name")?.eq("bfloat16")?.then_some(DType::BF16));
    }
    Ok(Some(match (descriptor.kind(), descriptor.itemsize()) {
        (b'b', 1) => DType::Bool,
        (b'i', 1) => DType::I8,
        (b'i', 2) => DType::I16,
        (b'i', 4) => DType::I32,
        (b'i', 8) => DType::I64,
        (b'u', 1) => DType::U8,
        (b'u', 2) => DType::U16,
        (b'u', 4) => DType::U32,
        (b'u', 8) => DType::U64,
        (b'f', 2) => DType::F16,
        (b'f', 4) => DType::F32,
        (b'f', 8) => DType::F64,
        (b'c', 8) => DType::C64,
        (b'c', 16) => DType::C128,
        _ => return Ok(None),
    }))
}

/// The elements of a contiguous array that is not empty.
struct ArrayMemory {
    _array: Py<PyUntypedArray>,
    start: *const u8,
    len: usize,
}

// SAFETY: `Py` may be held on any thread, and the memory is only read.
unsafe impl Send for ArrayMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for ArrayMemory {}

impl AsRef<[u8]> for ArrayMemory {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the reference keeps the array from being freed or resized. As with NumPy's own
        // functions that release the GIL, the caller must not write to it during the call.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// The `base` of an output array, which frees its memory.
#[pyclass(frozen, module = "tench._native")]
struct OutputMemory {
    _tensor: Tensor,
}

/// A writable array over the tensor's memory, which is copied only if something else shares it.
pub fn into_array(py: Python, mut tensor: Tensor) -> Result<Bound<PyAny>> {
    let descriptor = numpy_dtype(py, tensor.dtype())?;
    match tensor.dtype() {
        DType::String => {
            let items = tensor.strings()?.map(|bytes| PyBytes::new(py, bytes).into_any().unbind());
            return Ok(PyArray1::from_iter(py, items).call_method1("reshape", (tensor.shape(),))?);
        }
        DType::BF16 if descriptor.itemsize() != DType::BF16.size() => {
            tensor = tench_values::convert(tensor.into(), DType::F32)?.into();
        }
        _ => {}
    }
    let data = tensor.as_bytes_mut()?.as_mut_ptr();
    // SAFETY: `data` holds the row-major elements of this shape and descriptor. It is on the heap,
    // and `tensor`, its only owner, is not used again before the array drops its base. NumPy only
    // reads the sizes, which fit an `isize`. It takes over the descriptor's and the base's
    // references, even when it fails.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            get_type_object(py, NpyTypes::PyArray_Type),
            descriptor.into_dtype_ptr(),
            tensor.shape().len() as c_int,
            tensor.shape().as_ptr().cast_mut().cast(),
            ptr::null_mut(),
            data.cast(),
            NPY_ARRAY_WRITEABLE,
            ptr::null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        let base = Bound::new(py, OutputMemory { _tensor: tensor })?;
        if PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), base.into_ptr()) < 0 {
            return Err(PyErr::fetch(py).into());
        }
        Ok(array)
    }
}

/// The dtype of the arrays that carry tensors of `dtype`.
pub fn numpy_dtype(py: Python, dtype: DType) -> Result<Bound<PyArrayDescr>> {
    static KNOWN: [PyOnceLock<Py<PyArrayDescr>>; DType::ALL.len()] =
        [const { PyOnceLock::new() }; DType::ALL.len()];
    let known = KNOWN[dtype as usize].get_or_try_init(py, || -> Result<_> {
        let name = match dtype {
            DType::String => "object",
            // NumPy has bfloat16 only once ml_dtypes has registered it.
            DType::BF16 if py.import("ml_dtypes").is_err() => "float32",
            _ if dtype.size() == 0 => bail!(InvalidArgument, "NumPy cannot hold a {dtype} tensor"),
            _ => dtype.name(),
        };
        Ok(PyArrayDescr::new(py, name)?.unbind())
    })?;
    Ok(known.bind(py).clone())
}
