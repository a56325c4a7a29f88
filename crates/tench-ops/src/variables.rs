//! Resource variables and TF1's reference variables. A reference arrives as a handle.

use tench_graph::{Node, PartialShape};
use tench_ir::BinaryOp;
use tench_tensor::{Code, Error};

use crate::prelude::*;
use crate::{Resource, Resources, Role, Variable};

pub(crate) const OPS: &[Op] = &[
    Op::constant("VarHandleOp", shared_handle).or_host(anonymous_handle),
    Op::constant("Variable", shared_handle).gives_ref(),
    Op::constant("VariableV2", shared_handle).gives_ref(),
    Op::lowered("ReadVariableOp", read).or_host(read_on_host).reads(),
    Op::lowered("VariableShape", shape).or_host(shape_on_host).reads(),
    Op::host("VarIsInitializedOp", is_initialized).reads(),
    Op::host("IsVariableInitialized", is_initialized).reads().takes_refs(1),
    Op::lowered("AssignVariableOp", assign).or_host(assign_on_host).writes(),
    Op::lowered("AssignAddVariableOp", |cx| update(cx, BinaryOp::Add, Code::NotFound)).writes(),
    Op::lowered("AssignSubVariableOp", |cx| update(cx, BinaryOp::Sub, Code::NotFound)).writes(),
    on_ref(Op::lowered("Assign", assign).or_host(assign_on_host)),
    on_ref(Op::lowered("AssignAdd", |cx| update(cx, BinaryOp::Add, Code::FailedPrecondition))),
    on_ref(Op::lowered("AssignSub", |cx| update(cx, BinaryOp::Sub, Code::FailedPrecondition))),
    Op::lowered("CountUpTo", count_up).writes().takes_refs(1),
    Op::lowered("ResourceCountUpTo", count_up).writes(),
    Op::host("TemporaryVariable", anonymous_handle).gives_ref(),
    Op::new("DestroyTemporaryVariable", Role::Forward),
    Op::host("DestroyResourceOp", destroy).writes(),
];

pub(crate) const fn on_ref(op: Op) -> Op {
    op.writes().takes_refs(1).gives_ref()
}

/// The `shared_name` that asks for a fresh variable each time that the node runs.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// The handle of the variable that a `VarHandleOp`, `VariableV2` or `Variable` node names.
pub fn variable_handle(resources: &Resources, node: &Node) -> Result<Tensor> {
    let (container, name) = node.resource_name()?;
    let variable = declared(resources, node, name)?;
    Ok(resources.handle(container, name, || variable))
}

fn declared(resources: &Resources, node: &Node, name: &str) -> Result<Variable> {
    let shape = node.attr_or("shape", PartialShape::UNKNOWN)?;
    Ok(Variable::new(resources, name, node.attr("dtype")?, shape))
}

fn shared_handle(cx: &Setup) -> Result<Option<Tensor>> {
    let is_anonymous = cx.op == "VarHandleOp" && cx.resource_name()?.1 == ANONYMOUS;
    (!is_anonymous).then(|| variable_handle(cx.resources, cx.node)).transpose()
}

fn anonymous_handle(cx: &mut Host) -> Result<Tensors> {
    let variable = declared(cx.resources, cx.node, &cx.name)?;
    cx.outputs([variable.into_handle()])
}

fn with_code(error: Error, from: Code, to: Code) -> Error {
    if error.code() == from { Error::new(to, error.message()) } else { error }
}

fn recoded<T>(outcome: Lowered<T>, from: Code, to: Code) -> Lowered<T> {
    outcome.map_err(|stop| match stop {
        Stop::Error(error) => with_code(error, from, to).into(),
        other => other,
    })
}

fn require_dtype(node: &Node, actual: DType) -> Result<()> {
    let expected = node.attr_or("dtype", actual)?;
    ensure!(expected == actual, "the variable holds {actual}, not {expected}");
    Ok(())
}

fn read(cx: &Lowering) -> Lowered<Outputs> {
    // To a read, a handle of another type is just a variable that is not there.
    let value = recoded(cx.variable(0), Code::InvalidArgument, Code::FailedPrecondition)?;
    require_dtype(cx, value.dtype())?;
    cx.outputs([value])
}

fn read_on_host(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    let not_there = |error| with_code(error, Code::InvalidArgument, Code::FailedPrecondition);
    let value = Variable::of(&handle).map_err(not_there)?.read()?;
    require_dtype(cx, value.dtype())?;
    cx.outputs([value])
}

fn shape(cx: &Lowering) -> Lowered<Outputs> {
    let value = recoded(cx.variable(0), Code::FailedPrecondition, Code::NotFound)?;
    cx.outputs([cx.builder().dims(cx.attr_or("out_type", DType::I32)?, &value.dims())])
}

fn shape_on_host(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    let value = Variable::of(&handle)?.read();
    let value =
        value.map_err(|error| with_code(error, Code::FailedPrecondition, Code::NotFound))?;
    let sizes = value.shape().iter().map(|&size| size as i64);
    cx.outputs([crate::host::sizes_as(
        cx.attr_or("out_type", DType::I32)?,
        &[value.rank()],
        sizes,
    )?])
}

fn is_initialized(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    let has_value = Variable::behind(&handle).is_some_and(|variable| variable.read().is_ok());
    cx.outputs([Tensor::scalar(has_value)])
}

fn keeps_shape(node: &Node) -> Result<bool> {
    node.attr_or("validate_shape", node.op == "Assign")
}

fn assign(cx: &Lowering) -> Lowered<Outputs> {
    let value = cx.input(1)?;
    if keeps_shape(cx)? {
        match cx.variable(0) {
            // A first assignment has no old shape to guard on.
            Err(Stop::Error(error)) if error.code() == Code::FailedPrecondition => {
                return Err(Stop::Host);
            }
            old => require_same_shape(old?, value)?,
        }
    }
    cx.assign(0, value)?;
    cx.outputs([])
}

fn assign_on_host(cx: &mut Host) -> Result<Tensors> {
    let [handle, value] = cx.inputs()?;
    let variable = Variable::of(&handle)?;
    variable.require_dtype(value.dtype())?;
    let mut locked = variable.lock();
    if keeps_shape(cx)? {
        let (new, declared) = (value.shape(), variable.shape.to_shape());
        let declared = declared.as_deref().filter(|shape| cx.op == "Assign" && !shape.is_empty());
        let old = locked.get().map(Tensor::shape).or(declared).unwrap_or(new);
        ensure!(old == new, "the variable has shape {old:?}, but the value has shape {new:?}");
    }
    locked.replace(Some(value.detached()?));
    cx.outputs([])
}

/// `missing` is TensorFlow's code for a variable without a value.
fn update(cx: &Lowering, op: BinaryOp, missing: Code) -> Lowered<Outputs> {
    let (old, delta) = (recoded(cx.variable(0), Code::FailedPrecondition, missing)?, cx.input(1)?);
    require_same_shape(old, delta)?;
    cx.assign(0, old.binary(op, delta))?;
    cx.outputs([])
}

/// Gives the value from before the increment.
fn count_up(cx: &Lowering) -> Lowered<Outputs> {
    let (count, limit) = (cx.variable(0)?, cx.attr::<i64>("limit")?);
    crate::formula::expect_rank("the variable", count, 0)?;
    count.lt(limit).check(Code::OutOfRange, &format!("reached the limit of {limit}"));
    cx.assign(0, count + 1)?;
    cx.outputs([count])
}

fn require_same_shape(old: Expr, new: Expr) -> Result<()> {
    ensure!(
        old.builder().unify_all(&old.dims(), &new.dims()),
        "the variable has shape {:?}, but the value has shape {:?}",
        old.example_shape(),
        new.example_shape()
    );
    Ok(())
}

fn destroy(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    match cx.resources.delete(&handle) {
        Err(error)
            if error.code() == Code::NotFound && cx.attr_or("ignore_lookup_error", true)? => {}
        outcome => outcome?,
    }
    cx.outputs([])
}
