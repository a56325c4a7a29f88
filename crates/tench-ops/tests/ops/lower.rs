//! Lowers and runs single nodes, with no runtime around them.

use tench_ir::{Builder, Expr, Program};
use tench_ops::{Host, LoneNode, Lowered, Lowering, Resources, Setup, Stop, Traced, find_op};
use tench_tensor::{Result, Tensor, bail};

use crate::case::node;

/// The outputs of `Op attr=value..`, and then what it assigned.
pub fn lower<'b>(b: &'b Builder, head: &str, inputs: &[Expr]) -> Lowered<Vec<Expr<'b>>> {
    let node = node(head, inputs.len());
    let inputs = inputs.iter().map(|input| input.value()).collect();
    let given = LoneNode::new(inputs);
    let lowering = find_op(&node.op).expect(head).lower.ok_or(Stop::Host)?;
    let outputs = lowering(&Lowering::new(&node, b, &given));
    b.take_error()?;
    let expr = |output| match output {
        Traced::Tensor(value) => b.expr(value),
        Traced::List(_) => panic!("{head} gave a list"),
    };
    Ok(outputs?
        .into_iter()
        .chain(given.into_assigned().into_iter().map(Traced::Tensor))
        .map(expr)
        .collect())
}

/// The program of one node, or `None` if it runs on the host. `enter` says what each input is to
/// the builder.
pub fn program(
    head: &str,
    inputs: &[Tensor],
    enter: for<'b> fn(&'b Builder, &Tensor) -> Expr<'b>,
) -> Option<Result<Program>> {
    let b = inputs.iter().all(|input| input.dtype().is_plain()).then(Builder::new)?;
    let inputs = Vec::from_iter(inputs.iter().map(|input| enter(&b, input)));
    let results = match lower(&b, head, &inputs) {
        Ok(outputs) => Vec::from_iter(outputs.into_iter().map(Expr::value)),
        Err(Stop::Error(error)) => return Some(Err(error)),
        Err(Stop::Host) => return None,
        Err(Stop::NeedsValue) => panic!("{head} needs a value that is not one of its inputs"),
    };
    Some(b.finish(&results))
}

pub fn on_host(head: &str, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let node = node(head, inputs.len());
    let resources = Resources::default();
    let setup = Setup { node: &node, resources: &resources };
    let Some(kernel) = find_op(&node.op).expect(head).kernel(&setup)? else {
        bail!(Unimplemented, "there is no host kernel");
    };
    Ok(kernel(&mut Host::new(setup, &mut inputs.to_vec()))?.into_vec())
}

pub fn symbolic<'b>(b: &'b Builder, example: &Tensor) -> Expr<'b> {
    b.input(example, |_| true)
}

pub fn constant<'b>(b: &'b Builder, value: &Tensor) -> Expr<'b> {
    b.constant(value.clone())
}
