//! TensorMaps: values, like TensorLists, that are changed in place when nothing else needs them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tench_graph::PartialShape;
use tench_tensor::{Charge, Shape};

use super::list::List;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("EmptyTensorMap", |cx| cx.outputs([Map::default().into_tensor()])),
    Op::host("TensorMapInsert", insert),
    Op::host("TensorMapErase", erase),
    Op::host("TensorMapLookup", lookup),
    Op::host("TensorMapHasKey", has_key),
    Op::host("TensorMapSize", size),
    Op::host("TensorMapStackKeys", stack_keys),
];

/// Each key and its value, by the key's [`spelling`].
#[derive(Clone, Default)]
struct Map(BTreeMap<Vec<u8>, (Tensor, Tensor, Charge)>);

impl Map {
    fn of(handle: &Tensor) -> Result<&Map> {
        let wrong = || error!(InvalidArgument, "expected a TensorMap, got {handle:?}");
        handle.object().ok_or_else(wrong)
    }

    /// The map, copied first if something else still needs it.
    fn of_mut(handle: &mut Tensor) -> Result<&mut Map> {
        if handle.unique_object_mut::<Map>().is_none() {
            *handle = Map::of(handle)?.clone().into_tensor();
        }
        Ok(handle.unique_object_mut().expect("a fresh copy has one owner"))
    }

    fn into_tensor(self) -> Tensor {
        Tensor::from_object(DType::Variant, Arc::new(self))
    }
}

/// Bytes that two keys share only if they are the same.
fn spelling(key: &Tensor) -> Result<Vec<u8>> {
    let mut bytes = format!("{}{:?}", key.dtype(), key.shape()).into_bytes();
    if key.dtype().is_plain() {
        bytes.extend(key.bytes());
        return Ok(bytes);
    }
    for text in key.strings()?.iter() {
        bytes.extend(text.len().to_le_bytes().iter().chain(text));
    }
    Ok(bytes)
}

fn insert(cx: &mut Host) -> Result<Tensors> {
    let [mut handle, key, value] = cx.inputs()?;
    let spelling = spelling(&key)?;
    let charge = Charge::new(spelling.len() + 3 * size_of::<Tensor>())?;
    Map::of_mut(&mut handle)?.0.insert(spelling, (key.detached()?, value.detached()?, charge));
    cx.outputs([handle])
}

fn erase(cx: &mut Host) -> Result<Tensors> {
    let [mut handle, key] = cx.inputs()?;
    let erased = Map::of_mut(&mut handle)?.0.remove(&spelling(&key)?);
    ensure!(erased.is_some(), "the key to erase is not in the map");
    cx.outputs([handle])
}

fn lookup(cx: &mut Host) -> Result<Tensors> {
    let [handle, key] = cx.inputs()?;
    let Some((_, value, _)) = Map::of(&handle)?.0.get(&spelling(&key)?) else {
        bail!(InvalidArgument, "the key to look up is not in the map");
    };
    let dtype = cx.attr("value_dtype")?;
    ensure!(value.dtype() == dtype, "the key's value is {value:?}, not {dtype}");
    cx.outputs([value.clone()])
}

fn has_key(cx: &mut Host) -> Result<Tensors> {
    let [handle, key] = cx.inputs()?;
    cx.outputs([Tensor::scalar(Map::of(&handle)?.0.contains_key(&spelling(&key)?))])
}

fn size(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    cx.outputs([Tensor::scalar(Map::of(&handle)?.0.len() as i32)])
}

/// The order is unspecified.
fn stack_keys(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    let keys = || Map::of(&handle).map(|map| map.0.values().map(|(key, ..)| key));
    let Some(first) = keys()?.next() else { bail!(InvalidArgument, "the map has no keys") };
    let list = List::new(cx.attr("key_dtype")?, PartialShape::known(first.shape()));
    let items = keys()?.map(|key| list.admit(key.clone())).collect::<Result<Vec<_>>>()?;
    let shape = Shape::from_iter([items.len()].iter().chain(first.shape()).copied());
    cx.outputs([list.join(&shape, items.iter().map(|item| (item, first.len())))?])
}
