//! The process's limits.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use tench::Limit;
use tench_tensor::parse_limit;

use crate::failure::Result;

/// The limits of this process by name, in bytes or levels.
#[pyfunction]
pub fn limits(py: Python) -> PyResult<Bound<PyDict>> {
    let values = PyDict::new(py);
    Limit::ALL.iter().try_for_each(|limit| values.set_item(limit.to_string(), limit.get()))?;
    Ok(values)
}

/// Changes limits for every model of this process: message_size, nesting, call_depth, tensor_size
/// and memory. A size is a number of bytes, or text such as "4G".
#[pyfunction]
#[pyo3(signature = (**limits))]
pub fn set_limits(limits: Option<&Bound<PyDict>>) -> Result<()> {
    for (name, value) in limits.into_iter().flatten() {
        let limit: Limit = name.extract::<String>()?.parse()?;
        let text: Bound<PyString> = value.str()?;
        limit.set(parse_limit(limit, text.to_str()?)?)?;
    }
    Ok(())
}
