//! Cancels slices against concatenations, as where a decoder appends to its keys and values,
//! stacks them, and cuts the new ones off again to store them. The cache is then updated in place.

use tench_ir::{Dim, Expr, Node, Op};

use super::{require, rules};
use crate::rewriter::Rewriter;

rules![slice_into_parts, concat_of_slices];

/// How many reshapes and concatenations a slice looks through for the one that it undoes.
const MAX_LAYERS: usize = 4;
const MAX_PARTS: usize = 8;

/// A slice along one axis.
#[derive(Clone)]
struct Cut {
    axis: usize,
    start: Dim,
    count: Dim,
}

impl Cut {
    fn of(slice: Expr) -> Option<Cut> {
        let node = slice.node();
        let Op::Slice { starts, steps } = &node.op else { return None };
        let (all, sizes) = (slice.arg(0).dims(), &node.ty.dims);
        let mut narrowed = (0..all.len()).filter(|&axis| sizes[axis] != all[axis]);
        let axis = narrowed.next().filter(|_| narrowed.next().is_none())?;
        require(steps.iter().all(|&step| step == 1))?;
        Some(Cut { axis, start: starts[axis].clone(), count: sizes[axis].clone() })
    }

    /// This cut of `x`, if it lies within one part of each concatenation along its axis.
    fn undoing<'b>(&self, x: Expr<'b>, layers: usize) -> Option<Expr<'b>> {
        let (b, node, layers) = (x.builder(), x.node(), layers.checked_sub(1)?);
        let mut dims = node.ty.dims.clone();
        dims[self.axis] = self.count.clone();
        match node.op {
            Op::Reshape => {
                let axis = same_axis(&node.ty.dims, self.axis, &x.arg(0).dims())?;
                Some(Cut { axis, ..self.clone() }.undoing(x.arg(0), layers)?.reshape(&dims))
            }
            Op::Concat { axis } if axis == self.axis => {
                let mut start = self.start.clone();
                x.args().into_iter().find_map(|part| {
                    let within = start.clone();
                    start = &start - part.dim(axis);
                    let is_inside = b.proves_at_most(0, &within)
                        && b.proves_at_most(&within + &self.count, part.dim(axis));
                    is_inside.then(|| part.slice_axis(axis, within, &self.count))
                })
            }
            Op::Concat { axis } if node.args.len() <= MAX_PARTS => {
                let parts = x.args().into_iter().map(|part| self.undoing(part, layers));
                Some(b.concat(&parts.collect::<Option<Vec<_>>>()?, axis).reshape(&dims))
            }
            _ => None,
        }
    }
}

/// The axis of `to` that is this axis of `from`, when one shape is reshaped to the other.
fn same_axis(from: &[Dim], axis: usize, to: &[Dim]) -> Option<usize> {
    let (before, after) = (Dim::product(&from[..axis]), Dim::product(&from[axis + 1..]));
    (0..to.len()).find(|&target| {
        to[target] == from[axis]
            && Dim::product(&to[..target]) == before
            && Dim::product(&to[target + 1..]) == after
    })
}

/// `slice(stack(concat(a, b), concat(c, d)))` is `stack(a, c)` when it takes the first parts.
fn slice_into_parts<'b>(_: &Rewriter, root: Expr<'b>, _: &Node) -> Option<Expr<'b>> {
    Cut::of(root)?.undoing(root.arg(0), MAX_LAYERS)
}

/// Neighbouring slices of one value, joined along their axis, are one slice.
fn concat_of_slices<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Concat { axis } = node.op else { return None };
    let (first, source) = (Cut::of(root.arg(0))?, root.arg(0).arg(0));
    let mut end = first.start.clone();
    for part in root.args() {
        let cut = Cut::of(part)?;
        require(part.arg(0) == source && cut.axis == axis && cut.start == end)?;
        end = end + cut.count;
    }
    let b = root.builder();
    require(b.proves_at_most(0, &first.start) && b.proves_at_most(&end, source.dim(axis)))?;
    Some(source.slice_axis(axis, first.start, &node.ty.dims[axis]))
}
