//! TensorLists: dense buffers inside a segment, and vectors of tensors on the host.

mod dense;
mod host;
mod list;

pub use dense::{DenseList, ListType};

use crate::Op;

pub(crate) const OPS: &[Op] = &[
    Op::lowered("TensorListReserve", dense::reserve).or_host(host::reserve).starts_list(),
    Op::lowered("TensorListFromTensor", dense::from_tensor)
        .or_host(host::from_tensor)
        .starts_list(),
    Op::lowered("TensorListLength", dense::length).or_host(host::length),
    Op::lowered("TensorListElementShape", dense::element_shape).or_host(host::element_shape),
    Op::lowered("TensorListGetItem", dense::get_item).or_host(host::get_item),
    Op::lowered("TensorListSetItem", dense::set_item).or_host(host::set_item),
    Op::lowered("TensorListStack", dense::stack).or_host(host::stack),
    Op::lowered("TensorListGather", dense::gather).or_host(host::gather),
    Op::host("EmptyTensorList", host::empty),
    Op::host("TensorListPushBack", host::push_back),
    Op::host("TensorListPopBack", host::pop_back),
    Op::host("TensorListResize", host::resize),
    Op::host("TensorListScatter", host::scatter),
    Op::host("TensorListScatterV2", host::scatter),
    Op::host("TensorListScatterIntoExistingList", host::scatter_into),
    Op::host("TensorListSplit", host::split),
    Op::host("TensorListConcat", host::concat),
    Op::host("TensorListConcatV2", host::concat),
    Op::host("TensorListConcatLists", host::concat_lists),
];
