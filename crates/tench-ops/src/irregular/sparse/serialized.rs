//! Sparse tensors packed as three strings, each a `TensorProto`, or as three variants.

use std::sync::Arc;

use tench_formats::proto::{self, TensorProto};
use tench_tensor::Object;

use super::{Sparse, assembled};
use crate::irregular::kit::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("SerializeSparse", serialize),
    Op::host("SerializeManySparse", serialize_rows),
    Op::host("DeserializeSparse", deserialize),
    Op::host("DeserializeManySparse", deserialize),
];

fn packed(cx: &Host, parts: Vec<Tensor>, shape: &[usize]) -> Result<Tensors> {
    if cx.attr_or("out_type", DType::String)? == DType::Variant {
        let object = |part: Tensor| Ok(Arc::new(part.detached()?) as Object);
        let objects = parts.into_iter().map(object).collect::<Result<_>>()?;
        return cx.outputs([Tensor::from_variants(shape, objects)?]);
    }
    let encode = |part| Ok(proto::encode(&TensorProto::with_content(part)?));
    cx.outputs([Tensor::from_strings(shape, parts.iter().map(encode).collect::<Result<_>>()?)?])
}

fn unpacked(x: &Tensor, position: usize) -> Result<Tensor> {
    let part = match x.dtype() {
        DType::Variant => x.objects()[position].downcast_ref().cloned(),
        _ => {
            let message = proto::decode::<TensorProto>(&x.strings()?[position].to_vec().into());
            message.and_then(|message| message.to_tensor()).ok()
        }
    };
    part.ok_or_else(|| error!(InvalidArgument, "element {position} does not hold a tensor"))
}

fn serialize(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape] = cx.inputs()?;
    sizes::<2>("the indices", &indices)?;
    sizes::<1>("the values", &values)?;
    sizes::<1>("the dense shape", &shape)?;
    packed(cx, vec![indices, values, shape], &[3])
}

fn serialize_rows(cx: &mut Host) -> Result<Tensors> {
    let parts = split_rows(cx.inputs()?)?;
    let shape = [parts.len() / 3, 3];
    packed(cx, parts, &shape)
}

/// The three tensors of each slice along the first axis.
pub(super) fn split_rows([indices, values, shape]: [Tensor; 3]) -> Result<Vec<Tensor>> {
    let x = Sparse::new(&indices, &values, &shape)?.of_rank_from(2)?.ordered()?;
    let count = x.dense_shape()?[0];
    let rows = Vec::from_iter(x.all().map(|index| index[0] as usize));
    let (starts, order) = order_by_group(&rows, count)?;
    let mut parts = reserved(3 * count)?;
    for entries in starts.windows(2).map(|row| &order[row[0]..row[1]]) {
        let inner = Vec::from_iter(entries.iter().flat_map(|&entry| &x.index(entry)[1..]).copied());
        parts.extend(assembled(&inner, take_elements(&values, entries)?, &x.shape[1..])?);
    }
    Ok(parts)
}

fn deserialize(cx: &mut Host) -> Result<Tensors> {
    let ([packed], dtype) = (cx.inputs()?, cx.attr::<DType>("dtype")?);
    let Some((3, leading)) = packed.shape().split_last().filter(|_| !packed.is_empty()) else {
        bail!(InvalidArgument, "expected at least one row of 3 parts, got {packed:?}");
    };
    let parts = (0..packed.len()).map(|position| unpacked(&packed, position));
    cx.outputs(stacked(&parts.collect::<Result<Vec<_>>>()?, leading, dtype)?)
}

/// Stacks the sparse tensors along new leading axes, in a shape that holds the largest.
pub(super) fn stacked(parts: &[Tensor], leading: &[usize], dtype: DType) -> Result<[Tensor; 3]> {
    let (mut stacked, mut all_values, mut largest) = (Vec::new(), Vec::new(), None);
    for (row, [indices, values, shape]) in parts.as_chunks().0.iter().enumerate() {
        ensure!(values.dtype() == dtype, "expected {dtype} values, got {values:?}");
        let x = Sparse::new(indices, values, shape)?;
        let largest: &mut Vec<i64> = largest.get_or_insert_with(|| x.shape.to_vec());
        ensure!(largest.len() == x.rank, "the ranks {} and {} differ", largest.len(), x.rank);
        largest.iter_mut().zip(&*x.shape).for_each(|(most, &size)| *most = size.max(*most));
        for index in x.all() {
            push_index(&mut stacked, row, leading);
            stacked.extend_from_slice(index);
        }
        all_values.push(values.clone());
    }
    let shape = leading.iter().map(|&size| size as i64).chain(largest.unwrap_or_default());
    assembled(&stacked, joined(&all_values)?, &Vec::from_iter(shape))
}
