//! Optionals: a tuple of tensors, or nothing.

use std::sync::Arc;

use tench_graph::PartialShape;
use tench_tensor::Charge;

use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("OptionalNone", |cx| cx.outputs([Optional::tensor(None)?])),
    Op::host("OptionalFromValue", from_value),
    Op::host("OptionalHasValue", has_value),
    Op::host("OptionalGetValue", get_value),
];

pub(super) struct Optional {
    pub values: Option<Vec<Tensor>>,
    _charge: Charge,
}

impl Optional {
    pub fn of(handle: &Tensor) -> Result<&Optional> {
        let wrong = || error!(InvalidArgument, "expected an optional, got {handle:?}");
        handle.object().ok_or_else(wrong)
    }

    pub fn tensor(values: Option<Vec<Tensor>>) -> Result<Tensor> {
        let _charge =
            Charge::new(size_of::<Optional>() + values.as_deref().map_or(0, size_of_val))?;
        Ok(Tensor::from_object(DType::Variant, Arc::new(Optional { values, _charge })))
    }
}

fn from_value(cx: &mut Host) -> Result<Tensors> {
    let values = cx.all_inputs().iter().cloned().map(Tensor::detached).collect::<Result<_>>()?;
    cx.outputs([Optional::tensor(Some(values))?])
}

fn has_value(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    cx.outputs([Tensor::scalar(Optional::of(&handle)?.values.is_some())])
}

fn get_value(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    let Some(values) = &Optional::of(&handle)?.values else {
        bail!(InvalidArgument, "the optional has no value");
    };
    let (dtypes, shapes): (Vec<DType>, Vec<PartialShape>) =
        (cx.attr("output_types")?, cx.attr("output_shapes")?);
    let (count, expected) = (values.len(), dtypes.len());
    ensure!(count == expected, "the optional has {count} components, not {expected}");
    for ((value, dtype), shape) in values.iter().zip(dtypes).zip(shapes) {
        let fits = value.dtype() == dtype && shape.accepts(value.shape());
        ensure!(fits, "expected a component of type {dtype}{shape}, got {value:?}");
    }
    cx.outputs(values.iter().cloned())
}
