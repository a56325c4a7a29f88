//! Containers of tensors. A TensorList is a dense buffer inside a segment, and a vector on the
//! host, which is where the others always are.

mod arrays;
mod dense;
mod gradients;
mod host;
mod list;
mod maps;
mod optionals;
mod stacks;

pub use dense::{DenseList, ListType};
pub(crate) use gradients::{add_variants, zeros_like_objects};

use crate::Op;

pub(crate) const FAMILIES: &[&[Op]] = &[OPS, arrays::OPS, maps::OPS, optionals::OPS, stacks::OPS];

const OPS: &[Op] = &[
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
    Op::host("TensorListPushBackBatch", host::push_back_batch),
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
