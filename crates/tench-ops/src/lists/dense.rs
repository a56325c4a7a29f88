//! The TensorList ops inside a segment, for lists whose elements all have one shape.

use tench_graph::PartialShape;
use tench_ir::{Builder, Value};

use super::host::unstack;
use super::list::{List, merge};
use crate::Traced;
use crate::prelude::*;

/// An element shape as a graph declares it. `None` is an unknown rank or size.
type Declared = Option<Vec<Option<Dim>>>;

/// All that describes a list but its elements.
#[derive(Clone, Debug)]
pub struct ListType {
    pub dtype: DType,
    pub length: Dim,
    pub declared: Declared,
}

#[derive(Clone, Debug)]
pub struct DenseList {
    pub ty: ListType,
    /// The elements as `[length, ..]`, with zeros for unset ones. `None` until one is set, which
    /// is what tells their shape.
    pub items: Option<Value>,
}

impl ListType {
    /// Whether the two are the same type. If so, guards keep it so.
    pub fn unify(&self, other: &ListType, b: &Builder) -> bool {
        let known = |ty: &ListType| Vec::from_iter(ty.declared.iter().flatten().flatten().cloned());
        self.dtype == other.dtype
            && example(&self.declared, b) == example(&other.declared, b)
            && b.unify(&self.length, &other.length)
            && b.unify_all(&known(self), &known(other))
    }

    fn buffer_dims(&self, element: &[Dim]) -> Vec<Dim> {
        [&self.length].into_iter().chain(element).cloned().collect()
    }

    /// The list for the steps after the segment.
    pub fn to_host(&self, bindings: &[i64], items: Option<Tensor>) -> Result<Tensor> {
        let shape = concrete(&self.declared, |dim| dim.eval(bindings));
        if let Some(items) = items {
            return unstack(&items, shape);
        }
        let mut list = List::new(self.dtype, shape);
        list.resize(self.length.eval(bindings))?;
        Ok(list.into_tensor())
    }
}

fn concrete(declared: &Declared, value: impl Fn(&Dim) -> i64) -> PartialShape {
    let size = |dim: &Option<Dim>| dim.as_ref().map(|dim| value(dim) as usize);
    PartialShape(declared.as_ref().map(|dims| dims.iter().map(size).collect()))
}

fn example(declared: &Declared, b: &Builder) -> PartialShape {
    concrete(declared, |dim| b.example(dim))
}

/// Reads an `element_shape` input, in which -1 stands for an unknown size or rank.
fn declared(cx: &Lowering, index: usize) -> Lowered<Declared> {
    let (b, input) = (cx.builder(), cx.input(index)?);
    ensure!(input.rank() <= 1, "element_shape must be a scalar or a vector");
    let sizes = cx.dims_of(input)?;
    if input.rank() == 0 {
        ensure!(b.unify(&sizes[0], -1i64), "a scalar element_shape must be -1");
        return Ok(None);
    }
    let valid = sizes.iter().all(|size| b.is_at_most(-1i64, size));
    ensure!(valid, "element_shape holds a size below -1");
    Ok(Some(sizes.into_iter().map(|size| b.is_at_most(0i64, &size).then_some(size)).collect()))
}

/// What two shapes say together. They must agree.
fn merged(b: &Builder, first: &Declared, second: &Declared) -> Result<Declared> {
    merge(&example(first, b), &example(second, b))?;
    let (Some(first), Some(second)) = (first, second) else {
        return Ok(first.clone().or(second.clone()));
    };
    let size = |(first, second): (&Option<Dim>, &Option<Dim>)| {
        first.iter().zip(second).for_each(|(first, second)| _ = b.unify(first, second));
        first.clone().or(second.clone())
    };
    Ok(Some(first.iter().zip(second).map(size).collect()))
}

fn exactly(dims: &[Dim]) -> Declared {
    Some(dims.iter().cloned().map(Some).collect())
}

fn all_known(declared: &Declared) -> Option<Vec<Dim>> {
    declared.as_ref()?.iter().cloned().collect()
}

fn list_output(ty: ListType, items: Option<Expr>) -> Lowered<Outputs> {
    let list = DenseList { ty, items: items.map(Expr::value) };
    Ok(Outputs::from_iter([Traced::List(list.into())]))
}

/// The first input, which must hold the node's `element_dtype`.
fn typed(cx: &Lowering) -> Lowered<DenseList> {
    let list = cx.list(0)?;
    let (actual, expected) = (list.ty.dtype, cx.attr::<DType>("element_dtype")?);
    ensure!(actual == expected, "the list holds {actual}, not {expected}");
    Ok(list)
}

/// The elements as `[length, ..]`. Input `hint` may tell their shape, and must agree with it.
fn items<'a>(cx: &Lowering<'a>, list: &DenseList, hint: usize) -> Lowered<Expr<'a>> {
    let b = cx.builder();
    let shape = merged(b, &list.ty.declared, &declared(cx, hint)?)?;
    if let Some(items) = list.items.map(|items| b.expr(items)) {
        merged(b, &shape, &exactly(&items.dims()[1..]))?;
        return Ok(items);
    }
    let Some(dims) = all_known(&shape) else {
        let shape = example(&shape, b);
        bail!(InvalidArgument, "no element is set, and their shape {shape} is not known");
    };
    Ok(b.zeros(list.ty.dtype, &list.ty.buffer_dims(&dims)))
}

/// The second input, checked against the list's length.
fn index<'a>(cx: &Lowering<'a>, list: &DenseList) -> Lowered<Expr<'a>> {
    let index = cx.input(1)?;
    ensure!(index.rank() == 0, "index must be a scalar, got shape {:?}", index.example_shape());
    Ok(index.check_range("index", &list.ty.length))
}

/// No element fits an empty list. Its check fails, but only if a call gets that far.
fn is_empty(cx: &Lowering, list: &DenseList) -> bool {
    cx.builder().is_at_most(&list.ty.length, 0i64)
}

pub(super) fn reserve(cx: &Lowering) -> Lowered<Outputs> {
    let [_, length] = cx.inputs()?;
    ensure!(length.rank() == 0, "num_elements must be a scalar");
    let (b, length) = (cx.builder(), cx.dims_of(length)?.remove(0));
    ensure!(b.is_at_most(0i64, &length), "a list cannot have {} elements", b.example(&length));
    let ty = ListType { dtype: cx.attr("element_dtype")?, length, declared: declared(cx, 0)? };
    list_output(ty, None)
}

pub(super) fn from_tensor(cx: &Lowering) -> Lowered<Outputs> {
    let [tensor, _] = cx.inputs()?;
    ensure!(tensor.rank() > 0, "the tensor must be at least a vector, got a scalar");
    let declared = declared(cx, 1)?;
    merged(cx.builder(), &declared, &exactly(&tensor.dims()[1..]))?;
    list_output(ListType { dtype: tensor.dtype(), length: tensor.dim(0), declared }, Some(tensor))
}

pub(super) fn length(cx: &Lowering) -> Lowered<Outputs> {
    cx.outputs([cx.builder().dim(DType::I32, cx.list(0)?.ty.length)])
}

pub(super) fn element_shape(cx: &Lowering) -> Lowered<Outputs> {
    let (b, dtype) = (cx.builder(), cx.attr("shape_type")?);
    let Some(sizes) = cx.list(0)?.ty.declared else { return cx.outputs([b.dim(dtype, -1i64)]) };
    let sizes = Vec::from_iter(sizes.into_iter().map(|size| size.unwrap_or((-1i64).into())));
    cx.outputs([b.dims(dtype, &sizes)])
}

pub(super) fn get_item(cx: &Lowering) -> Lowered<Outputs> {
    let list = typed(cx)?;
    let index = index(cx, &list)?;
    // The hint is only for unset elements, and need not agree with a set one.
    let items = list.items.map_or_else(|| items(cx, &list, 2), |set| Ok(cx.builder().expr(set)))?;
    if is_empty(cx, &list) {
        return cx.outputs([cx.builder().zeros(items.dtype(), &items.dims()[1..])]);
    }
    cx.outputs([items.dynamic_slice(&[0], &[index], &[Dim::ONE]).squeeze(&[0])])
}

pub(super) fn set_item(cx: &Lowering) -> Lowered<Outputs> {
    if cx.attr_or("resize_if_index_out_of_bounds", false)? {
        return Err(Stop::Host);
    }
    let (b, list, item) = (cx.builder(), typed(cx)?, cx.input(2)?);
    let (dtype, index) = (list.ty.dtype, index(cx, &list)?);
    ensure!(item.dtype() == dtype, "the list holds {dtype}, not {}", item.dtype());
    merged(b, &list.ty.declared, &exactly(&item.dims()))?;
    let dims = list.ty.buffer_dims(&item.dims());
    let mut items = list.items.map_or_else(|| b.zeros(dtype, &dims), |items| b.expr(items));
    if !b.unify_all(&items.dims(), &dims) {
        return Err(Stop::Host);
    }
    if !is_empty(cx, &list) {
        items = items.dynamic_update(item.expand(0), &[0], &[index]);
    }
    list_output(list.ty, Some(items))
}

pub(super) fn stack(cx: &Lowering) -> Lowered<Outputs> {
    let (b, mut list) = (cx.builder(), typed(cx)?);
    let (expected, length) = (cx.attr_or("num_elements", -1i64)?, &list.ty.length);
    let agrees = expected == -1 || b.unify(length, expected);
    ensure!(agrees, "expected {expected} elements, got {}", b.example(length));
    // With no element to tell their shape, TensorFlow insists on a declared one.
    if all_known(&list.ty.declared).is_none() && is_empty(cx, &list) {
        list.items = None;
    }
    cx.outputs([items(cx, &list, 1)?])
}

pub(super) fn gather(cx: &Lowering) -> Lowered<Outputs> {
    let (list, indices) = (typed(cx)?, cx.input(1)?.flatten());
    let items = items(cx, &list, 2)?;
    cx.outputs([items.gather(indices.check_range("indices", &list.ty.length), 0, 0)])
}
