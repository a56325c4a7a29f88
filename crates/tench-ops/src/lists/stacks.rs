//! TF1's stacks, which hand the values of a loop's trips to the loop of its gradient.

use std::sync::{Mutex, PoisonError};

use tench_tensor::Charge;

use crate::Resource;
use crate::host::integer;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("Stack", create).writes_scratch(),
    Op::host("StackV2", create).writes_scratch(),
    Op::host("StackPush", push).writes_scratch(),
    Op::host("StackPushV2", push).writes_scratch(),
    Op::host("StackPop", pop).writes_scratch(),
    Op::host("StackPopV2", pop).writes_scratch(),
    Op::host("StackClose", close).writes_scratch(),
    Op::host("StackCloseV2", close).writes_scratch(),
];

struct Stack {
    dtype: DType,
    capacity: usize,
    /// `None` once it is closed.
    items: Mutex<Option<Vec<(Tensor, Charge)>>>,
}

impl Resource for Stack {
    const KIND: &str = "stack";
}

impl Stack {
    fn with_items<T>(
        &self,
        work: impl FnOnce(&mut Vec<(Tensor, Charge)>) -> Result<T>,
    ) -> Result<T> {
        match &mut *self.items.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(items) => work(items),
            None => bail!(InvalidArgument, "the stack has been closed"),
        }
    }
}

fn create(cx: &mut Host) -> Result<Tensors> {
    let limit = cx.all_inputs().first().map_or(Ok(-1), |size| integer("max_size", size))?;
    let (capacity, items) = (limit.try_into().unwrap_or(usize::MAX), Mutex::new(Some(Vec::new())));
    cx.outputs([Stack { dtype: cx.attr("elem_type")?, capacity, items }.into_handle()])
}

fn push(cx: &mut Host) -> Result<Tensors> {
    let [handle, item] = cx.inputs()?;
    let stack = Stack::of(&handle)?;
    ensure!(stack.dtype == item.dtype(), "the stack holds {}, not {}", stack.dtype, item.dtype());
    stack.with_items(|items| {
        ensure!(items.len() < stack.capacity, "the stack is full at {}", items.len());
        items.push((item.clone().detached()?, Charge::new(size_of::<Tensor>())?));
        Ok(())
    })?;
    cx.outputs([item])
}

fn pop(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    let empty = || error!(InvalidArgument, "cannot pop from an empty stack");
    cx.outputs([Stack::of(&handle)?.with_items(|items| items.pop().ok_or_else(empty))?.0])
}

fn close(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    *Stack::of(&handle)?.items.lock().unwrap_or_else(PoisonError::into_inner) = None;
    cx.outputs([])
}
