//! Tensors from whatever Python users pass: arrays, lists, scalars and strings.

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyComplex, PyFloat, PyInt, PyList, PyString, PyTuple,
};
use tench::{Complex64, DType, Tensor};
use tench_tensor::{bail, error};
use tench_values::{Nested, Scalar, convert};

use crate::arrays;
use crate::failure::Result;

/// `value` as a tensor of `dtype`, or of its own dtype if the model declares none.
pub fn to_tensor(value: &Bound<PyAny>, dtype: Option<DType>) -> Result<Tensor> {
    let array = match value.cast::<PyUntypedArray>() {
        Ok(array) => array.clone(),
        Err(_) if is_builtin(value) => return from_nested(value, dtype),
        Err(_) => as_array(value)?,
    };
    match (arrays::borrow(&array)?, dtype) {
        (Some(tensor), Some(dtype)) if tensor.dtype() != dtype => {
            Ok(convert(tensor.into(), dtype)?.into())
        }
        (Some(tensor), _) => Ok(tensor),
        // Nested lists cannot tell the sizes that follow an empty axis.
        (None, _) if array.is_empty() => {
            Ok(tench_tensor::Tensor::zeros(dtype.unwrap_or(DType::String), array.shape())?.into())
        }
        (None, _) => from_nested(&array, dtype),
    }
}

fn is_builtin(value: &Bound<PyAny>) -> bool {
    value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PyString>()
        || value.is_instance_of::<PyBytes>()
        || value.is_instance_of::<PyByteArray>()
        || value.is_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
}

/// NumPy's view of a NumPy scalar, a data frame, another library's tensor and so on.
fn as_array<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyUntypedArray>> {
    Ok(value.py().import("numpy")?.call_method1("asarray", (value,))?.cast_into()?)
}

fn from_nested(value: &Bound<PyAny>, dtype: Option<DType>) -> Result<Tensor> {
    let mut nested = Nested::new(dtype);
    add(&mut nested, value)?;
    Ok(nested.finish()?.into())
}

/// `Nested::open` bounds the recursion, even for a list that holds itself.
fn add(nested: &mut Nested, value: &Bound<PyAny>) -> Result<()> {
    if add_element(nested, value)? {
        return Ok(());
    }
    if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        nested.open()?;
        for item in value.try_iter()? {
            add(nested, &item?)?;
        }
        return Ok(nested.close()?);
    }
    let array = as_array(value)?;
    if let Some(tensor) = arrays::borrow(&array)? {
        return Ok(nested.push_tensor(&tensor.into())?);
    }
    if !b"OSTU".contains(&array.dtype().kind()) {
        bail!(InvalidArgument, "NumPy's dtype {} has no TensorFlow equivalent", array.dtype());
    }
    let items = array.call_method0("tolist")?;
    if array.ndim() > 0 {
        return add(nested, &items);
    }
    if add_element(nested, &items)? {
        return Ok(());
    }
    let kind = items.get_type().name()?;
    let error =
        error!(InvalidArgument, "expected an array, a list, a number or a string, got {kind}");
    Err(nested.locate(error).into())
}

/// Adds `value` if it is a single number or string.
fn add_element(nested: &mut Nested, value: &Bound<PyAny>) -> Result<bool> {
    let copied;
    let element = if let Ok(float) = value.cast::<PyFloat>() {
        Scalar::Float(float.value())
    } else if let Ok(boolean) = value.cast::<PyBool>() {
        Scalar::Bool(boolean.is_true())
    } else if value.is_instance_of::<PyInt>() {
        let integer = value.extract::<i64>().map(i128::from).or_else(|_| value.extract());
        let too_large = |_| nested.locate(error!(InvalidArgument, "the integer is out of range"));
        Scalar::Int(integer.map_err(too_large)?)
    } else if let Ok(string) = value.cast::<PyString>() {
        let invalid = |_| nested.locate(error!(InvalidArgument, "the string has a lone surrogate"));
        Scalar::Text(string.to_str().map_err(invalid)?.as_bytes())
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        Scalar::Text(bytes.as_bytes())
    } else if let Ok(bytes) = value.cast::<PyByteArray>() {
        copied = bytes.to_vec();
        Scalar::Text(&copied)
    } else if let Ok(complex) = value.cast::<PyComplex>() {
        Scalar::Complex(Complex64::new(complex.real(), complex.imag()))
    } else {
        return Ok(false);
    };
    nested.push(element)?;
    Ok(true)
}
