//! `Predict`: named tensors in and out.

use tench::{Code, Complex32, Complex64, DType, Error, Result, Signature, TensorSpec, bf16, f16};
use tench_formats::DataType;
use tench_formats::proto::TensorShapeProto;
use tench_tensor::{Tensor, bail, byte_size, element_count, error};

use crate::examples::Method;
use crate::interface::{as_bad_request, check_name, check_repeated, signature_name};
use crate::messages::{PredictRequest, PredictResponse, TensorEntry, TensorProto};
use crate::{Call, Interface, Named, Quoted, listed};

pub const PREDICT_METHOD: &str = "tensorflow/serving/predict";

impl Interface {
    pub(crate) fn predict_call(&self, request: &PredictRequest) -> Result<Call> {
        let signature = if self.model().is_bare_graph() {
            let feeds = request.inputs.iter().map(|entry| entry.key.as_str()).collect();
            self.subgraph(feeds, &request.output_filter).map_err(as_bad_request)?
        } else {
            let name = signature_name(&request.model_spec);
            self.selection(self.signature(name, Code::FailedPrecondition)?, &request.output_filter)?
        };
        let (mut inputs, mut repeated) = (vec![None; signature.inputs().len()], 0);
        for TensorEntry { key, value } in &request.inputs {
            let index = input_index(&signature, key.as_bytes());
            let index = index.ok_or_else(|| unknown_input(&signature, key.as_bytes()))?;
            let tensor = read_input(value.as_ref(), &signature.inputs()[index], &mut repeated);
            inputs[index] = Some(tensor.map_err(|e| e.context(format!("input '{key}'")))?.into());
        }
        check_complete(&signature, &inputs)?;
        Ok(Call { signature, inputs })
    }

    /// The part of a signature that `Predict` runs.
    pub(crate) fn selection(&self, whole: &Signature, filter: &[String]) -> Result<Signature> {
        let methods = [PREDICT_METHOD, Method::Classify.name(), Method::Regress.name()];
        self.check_method(whole.name(), &methods, Code::Internal)?;
        if filter.is_empty() {
            return Ok(whole.clone());
        }
        filter.iter().try_for_each(|name| check_name(name))?;
        whole.select(filter).map_err(|error| error.context("output_filter"))
    }

    pub(crate) fn predict_response(
        &self,
        signature: &Signature,
        outputs: &[tench::Tensor],
    ) -> Result<PredictResponse> {
        let declared = self.model().source().signatures.get(signature.name());
        let entry = |(spec, tensor): (&TensorSpec, &tench::Tensor)| {
            let (key, tensor) = (spec.name().to_owned(), Tensor::from(tensor.clone()));
            let proto = match self.options.tensor_content {
                true => TensorProto::with_content(&tensor),
                false => with_listed_values(&tensor),
            };
            let mut proto = proto.map_err(|error| error.context(format!("output '{key}'")))?;
            // tench holds a quantised type as the integers that store it.
            if let Some(info) = declared.and_then(|declared| declared.outputs.get(&key))
                && info.dtype.dtype() == Ok(tensor.dtype())
            {
                proto.dtype = info.dtype.without_ref().0;
            }
            Ok(TensorEntry { key, value: Some(proto) })
        };
        let outputs = signature.outputs().iter().zip(outputs).map(entry).collect::<Result<_>>()?;
        Ok(PredictResponse { outputs, model_spec: Some(self.spec(signature.name())) })
    }
}

pub fn input_index(signature: &Signature, name: &[u8]) -> Option<usize> {
    let inputs = signature.inputs();
    inputs.binary_search_by(|input| input.name().as_bytes().cmp(name)).ok()
}

#[cold]
pub fn unknown_input(signature: &Signature, name: &[u8]) -> Error {
    error!(
        InvalidArgument,
        "there is no input {}; the inputs are {}",
        Quoted(name),
        names(signature)
    )
}

pub fn names(signature: &Signature) -> String {
    listed(signature.inputs().iter().map(TensorSpec::name))
}

/// A call would fail for a missing input too, but only after its wait in a queue.
pub fn check_complete(signature: &Signature, inputs: &[Option<tench::Tensor>]) -> Result<()> {
    for (spec, input) in signature.inputs().iter().zip(inputs) {
        if input.is_none() && !spec.has_default() {
            let (name, names) = (spec.name(), names(signature));
            bail!(InvalidArgument, "input '{name}' ({spec}) is missing; the inputs are {names}");
        }
    }
    Ok(())
}

/// `repeated` counts the bytes that the request's tensors have filled in so far.
fn read_input(
    proto: Option<&TensorProto>,
    spec: &TensorSpec,
    repeated: &mut usize,
) -> Result<Tensor> {
    let proto = proto.ok_or_else(|| error!(InvalidArgument, "it has no tensor"))?;
    let given = DataType(proto.dtype);
    if given != DataType(0) && spec.dtype().is_some_and(|dtype| given.dtype() != Ok(dtype)) {
        bail!(InvalidArgument, "it must be {spec}, got {given}");
    }
    *repeated = repeated.saturating_add(repeated_bytes(proto)?);
    check_repeated(*repeated, "repeating the last value to fill the shape")?;
    proto.to_tensor()
}

/// The memory for the elements that a tensor's shape has and its list of values lacks.
fn repeated_bytes(proto: &TensorProto) -> Result<usize> {
    let dtype = DataType(proto.dtype).dtype()?;
    let shape = proto.tensor_shape.as_ref().map(TensorShapeProto::to_shape).transpose()?;
    let shape = shape.unwrap_or_default();
    if !proto.tensor_content.is_empty() {
        return byte_size(dtype, &shape).map(|_| 0);
    }
    let given = match dtype {
        DType::Bool => proto.bool_val.len(),
        DType::I64 => proto.int64_val.len(),
        DType::U32 => proto.uint32_val.len(),
        DType::U64 => proto.uint64_val.len(),
        DType::F16 | DType::BF16 => proto.half_val.len(),
        DType::F32 => proto.float_val.len(),
        DType::F64 => proto.double_val.len(),
        DType::C64 => proto.scomplex_val.len() / 2,
        DType::C128 => proto.dcomplex_val.len() / 2,
        DType::String => proto.string_val.len(),
        _ => proto.int_val.len(),
    };
    let width = match dtype {
        DType::String => size_of::<usize>() + proto.string_val.last().map_or(0, |last| last.len()),
        _ => dtype.size(),
    };
    Ok(element_count(&shape)?.saturating_sub(given).saturating_mul(width))
}

/// With the values in `float_val` and its kin, where many clients look for them.
fn with_listed_values(tensor: &Tensor) -> Result<TensorProto> {
    if !tensor.dtype().is_plain() {
        return TensorProto::from_tensor(tensor);
    }
    let mut proto = TensorProto {
        dtype: DataType::from(tensor.dtype()).0,
        tensor_shape: Some(TensorShapeProto::from_sizes(tensor.shape())),
        ..TensorProto::default()
    };
    match tensor.dtype() {
        DType::Bool => proto.bool_val = tensor.as_slice()?.to_vec(),
        DType::I32 => proto.int_val = tensor.as_slice()?.to_vec(),
        DType::I64 => proto.int64_val = tensor.as_slice()?.to_vec(),
        DType::U32 => proto.uint32_val = tensor.as_slice()?.to_vec(),
        DType::U64 => proto.uint64_val = tensor.as_slice()?.to_vec(),
        DType::F32 => proto.float_val = tensor.as_slice()?.to_vec(),
        DType::F64 => proto.double_val = tensor.as_slice()?.to_vec(),
        DType::F16 => {
            proto.half_val = tensor.as_slice::<f16>()?.iter().map(|x| x.to_bits().into()).collect();
        }
        DType::BF16 => {
            proto.half_val =
                tensor.as_slice::<bf16>()?.iter().map(|x| x.to_bits().into()).collect();
        }
        DType::C64 => {
            let values = tensor.as_slice::<Complex32>()?;
            proto.scomplex_val = values.iter().flat_map(|x| [x.re, x.im]).collect();
        }
        DType::C128 => {
            let values = tensor.as_slice::<Complex64>()?;
            proto.dcomplex_val = values.iter().flat_map(|x| [x.re, x.im]).collect();
        }
        _ => {
            let values = (0..tensor.len()).filter_map(|at| tensor.integer_at(at));
            proto.int_val = values.map(|value| value as i32).collect();
        }
    }
    Ok(proto)
}

pub fn to_entries(tensors: &[(String, Tensor)]) -> Result<Vec<TensorEntry>> {
    let entry = |(name, tensor): &(String, Tensor)| {
        let value = TensorProto::from_tensor(tensor).map_err(|e| e.context(format!("'{name}'")))?;
        Ok(TensorEntry { key: name.clone(), value: Some(value) })
    };
    tensors.iter().map(entry).collect()
}

pub fn from_entries(entries: &[TensorEntry], role: &str) -> Result<Named> {
    let pair = |TensorEntry { key, value }: &TensorEntry| {
        let tensor = value.as_ref().ok_or_else(|| error!(InvalidArgument, "it has no tensor"));
        let tensor = tensor.and_then(TensorProto::to_tensor);
        Ok((key.clone(), tensor.map_err(|error| error.context(format!("{role} '{key}'")))?))
    };
    entries.iter().map(pair).collect()
}
