//! Sparse tensors that wait in a map under integer handles, as TF1 batches them.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::Sparse;
use super::serialized::{split_rows, stacked};
use crate::Resource;
use crate::irregular::kit::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("AddSparseToTensorsMap", add).writes_scratch(),
    Op::host("AddManySparseToTensorsMap", add_rows).writes_scratch(),
    Op::host("TakeManySparseFromTensorsMap", take_many).writes_scratch(),
];

#[derive(Default)]
struct Store {
    next_handle: i64,
    waiting: FxHashMap<i64, Vec<Tensor>>,
}

impl Resource for Mutex<Store> {
    const KIND: &str = "map of sparse tensors";
}

fn with_store<T>(cx: &Host, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
    let (container, name) = cx.resource_name()?;
    let handle = cx.resources.handle(container, name, Mutex::<Store>::default);
    work(&mut Mutex::<Store>::of(&handle)?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Each three of `parts` are one sparse tensor.
fn stored(cx: &Host, parts: &[Tensor], shape: &[usize]) -> Result<Tensors> {
    let handles = with_store(cx, |store| {
        let first = store.next_handle;
        for parts in parts.chunks(3) {
            let kept = parts.iter().cloned().map(Tensor::detached).collect::<Result<_>>()?;
            store.waiting.insert(store.next_handle, kept);
            store.next_handle += 1;
        }
        Ok(Vec::from_iter(first..store.next_handle))
    })?;
    cx.outputs([Tensor::from_slice(shape, &handles)?])
}

fn add(cx: &mut Host) -> Result<Tensors> {
    let parts: [Tensor; 3] = cx.inputs()?;
    Sparse::new(&parts[0], &parts[1], &parts[2])?.dense_shape()?;
    stored(cx, &parts, &[])
}

fn add_rows(cx: &mut Host) -> Result<Tensors> {
    let parts = split_rows(cx.inputs()?)?;
    stored(cx, &parts, &[parts.len() / 3])
}

fn take_many(cx: &mut Host) -> Result<Tensors> {
    let [handles] = cx.inputs()?;
    let handles = int_vector("sparse_handles", &handles)?;
    ensure!(!handles.is_empty(), "sparse_handles must not be empty");
    let parts = with_store(cx, |store| {
        let unknown = |handle| error!(InvalidArgument, "no sparse tensor has the handle {handle}");
        let take = |&handle| store.waiting.remove(&handle).ok_or_else(|| unknown(handle));
        handles.iter().map(take).collect::<Result<Vec<_>>>()
    })?;
    cx.outputs(stacked(&parts.concat(), &[handles.len()], cx.attr("dtype")?)?)
}
