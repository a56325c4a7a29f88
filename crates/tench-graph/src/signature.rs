//! The named entry points of a SavedModel.

use std::collections::BTreeMap;

use tench_formats::proto::{self, SignatureDef, TensorInfoEntry};
use tench_tensor::{Result, bail};

use crate::{Constant, DataType, PartialShape};

#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// Such as `tensorflow/serving/predict`.
    pub method: String,
    pub inputs: BTreeMap<String, TensorInfo>,
    pub outputs: BTreeMap<String, TensorInfo>,
}

/// An input or output as it is declared.
#[derive(Clone, Debug)]
pub struct TensorInfo {
    pub dtype: DataType,
    pub shape: PartialShape,
    pub encoding: Encoding,
    /// The value of an input that a call leaves out.
    pub default: Option<Constant>,
}

/// The graph's tensors, by name, that make up an input or output.
#[derive(Clone, Debug)]
pub enum Encoding {
    Dense(String),
    Sparse {
        indices: String,
        values: String,
        dense_shape: String,
    },
    /// A ragged tensor or another extension type.
    Composite {
        class: String,
        components: Vec<TensorInfo>,
    },
}

impl From<SignatureDef> for Signature {
    fn from(proto: SignatureDef) -> Signature {
        let by_name = |entries: Vec<TensorInfoEntry>| -> BTreeMap<String, TensorInfo> {
            entries.into_iter().map(|e| (e.key, e.value.unwrap_or_default().into())).collect()
        };
        let mut inputs = by_name(proto.inputs);
        for default in proto.defaults {
            if let Some(input) = inputs.get_mut(&default.key) {
                input.default = default.value.map(|tensor| Constant::new(proto::encode(&tensor)));
            }
        }
        Signature { method: proto.method_name, inputs, outputs: by_name(proto.outputs) }
    }
}

impl From<proto::TensorInfo> for TensorInfo {
    fn from(proto: proto::TensorInfo) -> TensorInfo {
        let encoding = match (proto.coo_sparse, proto.composite_tensor) {
            (Some(sparse), _) => Encoding::Sparse {
                indices: sparse.indices_tensor_name,
                values: sparse.values_tensor_name,
                dense_shape: sparse.dense_shape_tensor_name,
            },
            (_, Some(composite)) => Encoding::Composite {
                class: composite.type_spec.unwrap_or_default().type_spec_class_name,
                components: composite.components.into_iter().map(TensorInfo::from).collect(),
            },
            _ => Encoding::Dense(proto.name),
        };
        let shape = proto.tensor_shape.as_ref().map(PartialShape::from).unwrap_or_default();
        TensorInfo { dtype: DataType(proto.dtype), shape, encoding, default: None }
    }
}

impl TensorInfo {
    /// The tensor's name in the graph, if it is dense.
    pub fn tensor_name(&self) -> Result<&str> {
        let kind = match &self.encoding {
            Encoding::Dense(name) => return Ok(name),
            Encoding::Sparse { .. } => "sparse",
            Encoding::Composite { .. } => "ragged or composite",
        };
        bail!(Unimplemented, "expected a dense tensor, got a {kind} one")
    }

    /// The names of all of the graph's tensors behind this one.
    pub fn tensor_names(&self) -> Vec<&str> {
        match &self.encoding {
            Encoding::Dense(name) => vec![name],
            Encoding::Sparse { indices, values, dense_shape } => vec![indices, values, dense_shape],
            Encoding::Composite { components, .. } => {
                components.iter().flat_map(TensorInfo::tensor_names).collect()
            }
        }
    }
}
