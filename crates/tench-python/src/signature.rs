//! Signatures, and the path that every call takes.

use std::time::Duration;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use smallvec::{SmallVec, smallvec};
use tench::{Outputs, Tensor};
use tench_tensor::bail;

use crate::arrays::{into_array, numpy_dtype};
use crate::failure::{Result, warn};
use crate::inputs::to_tensor;
use crate::signals::{interruptibly, time_limit};

/// A function of a model. Call it with named inputs to get a dict of arrays.
#[pyclass(frozen, module = "tench")]
pub struct Signature {
    inner: tench::Signature,
    /// Made and hashed once, as the keys of every result.
    output_names: Vec<Py<PyString>>,
    timeout: Option<Duration>,
}

impl Signature {
    pub fn new(py: Python, inner: tench::Signature) -> Signature {
        let names = inner.outputs().iter().map(|spec| PyString::intern(py, spec.name()).unbind());
        Signature { output_names: names.collect(), inner, timeout: None }
    }
}

#[pymethods]
impl Signature {
    // With exactly this signature, PyO3 passes Python's own tuple and dict on without copying them.
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyDict>> {
        let py = args.py();
        let mut call = Call::new(&self.inner);
        if !args.is_empty() {
            if args.len() > 1 || self.inner.inputs().len() != 1 {
                let names: Vec<&str> = self.inner.inputs().iter().map(|spec| spec.name()).collect();
                bail!(InvalidArgument, "pass the inputs by name; they are {names:?}");
            }
            call.set(0, &args.get_item(0)?)?;
        }
        for (name, value) in kwargs.into_iter().flatten() {
            let name = name.cast::<PyString>().map_err(PyErr::from)?;
            call.set(self.inner.input_index(name.to_str()?)?, &value)?;
        }
        let results = PyDict::new(py);
        for (name, tensor) in self.output_names.iter().zip(call.run(py, self.timeout)?) {
            results.set_item(name, into_array(py, tensor)?)?;
        }
        Ok(results)
    }

    /// The same function, whose calls fail with DEADLINE_EXCEEDED after this many seconds.
    fn with_timeout(&self, py: Python, seconds: f64) -> Result<Signature> {
        Ok(Signature {
            timeout: Some(time_limit(seconds)?),
            ..Signature::new(py, self.inner.clone())
        })
    }

    /// What its calls have compiled. Fails with NOT_FOUND until it has been called.
    fn compile_stats<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let (stats, dict) = (self.inner.compile_stats()?, PyDict::new(py));
        dict.set_item("compilations", stats.compilations)?;
        dict.set_item("executions", stats.executions)?;
        dict.set_item("compile_seconds", stats.compile_time.as_secs_f64())?;
        dict.set_item("is_megamorphic", stats.is_megamorphic)?;
        Ok(dict)
    }

    #[getter]
    fn name(&self) -> &str {
        self.inner.name()
    }

    /// What the model declares about each input.
    #[getter]
    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        by_name(py, self.inner.inputs())
    }

    /// What the model declares about each output.
    #[getter]
    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        by_name(py, self.inner.outputs())
    }

    fn __repr__(&self) -> String {
        let list = |specs: &[tench::TensorSpec]| {
            specs
                .iter()
                .map(|spec| format!("{}: {spec}", spec.name()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let (inputs, outputs) = (list(self.inner.inputs()), list(self.inner.outputs()));
        format!("<tench.Signature {}({inputs}) -> {{{outputs}}}>", self.inner.name())
    }
}

fn by_name<'py>(py: Python<'py>, specs: &[tench::TensorSpec]) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    specs.iter().try_for_each(|spec| dict.set_item(spec.name(), TensorSpec(spec.clone())))?;
    Ok(dict)
}

/// The inputs of one call, as they are gathered.
pub struct Call<'a> {
    signature: &'a tench::Signature,
    inputs: SmallVec<[Option<Tensor>; 4]>,
}

impl<'a> Call<'a> {
    pub fn new(signature: &'a tench::Signature) -> Call<'a> {
        Call { signature, inputs: smallvec![None; signature.inputs().len()] }
    }

    pub fn set(&mut self, index: usize, value: &Bound<PyAny>) -> Result<()> {
        let spec = &self.signature.inputs()[index];
        if self.inputs[index].is_some() {
            bail!(InvalidArgument, "input '{}' is given twice", spec.name());
        }
        let tensor = to_tensor(value, spec.dtype()).map_err(|failure| {
            failure.map_status(|error| error.context(format!("input '{}'", spec.name())))
        })?;
        if let Some(message) = spec.shape_warning(tensor.shape()) {
            warn(value.py(), "ShapeWarning", &message)?;
        }
        self.inputs[index] = Some(tensor);
        Ok(())
    }

    /// The model gets clones, so that the arrays are let go of only once the GIL is back.
    pub fn run(&self, py: Python, timeout: Option<Duration>) -> Result<Outputs> {
        interruptibly(py, timeout, || self.signature.call_positional(self.inputs.iter().cloned()))
    }
}

/// What a model declares about an input or an output.
#[pyclass(frozen, eq, module = "tench")]
#[derive(PartialEq)]
pub struct TensorSpec(pub tench::TensorSpec);

#[pymethods]
impl TensorSpec {
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The NumPy dtype (`object` for strings), or None if it is unknown or NumPy has none.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArrayDescr>> {
        numpy_dtype(py, self.0.dtype()?).ok()
    }

    /// The sizes, with None for each unknown one, or None if the rank is unknown.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        self.0.shape().map(|sizes| PyTuple::new(py, sizes)).transpose()
    }

    /// Whether this input may be left out.
    #[getter]
    fn has_default(&self) -> bool {
        self.0.has_default()
    }

    fn __repr__(&self) -> String {
        format!("<tench.TensorSpec {}: {}>", self.0.name(), self.0)
    }
}
