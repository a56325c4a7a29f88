//! Einstein summation over one or two tensors, as transposes around one matrix product.

use rustc_hash::FxHashMap;

use crate::formula::*;

pub(super) const OPS: &[Op] = &[Op::lowered("Einsum", einsum)];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Label {
    Letter(char),
    /// An axis of the ellipsis, counted from its end.
    Broadcast(usize),
}

/// A tensor with a distinct label on each axis.
struct Labelled<'a> {
    value: Expr<'a>,
    labels: Vec<Label>,
}

fn einsum<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let equation = cx.attr::<&str>("equation")?.replace(' ', "");
    let result = contract(cx.builder(), &equation, &cx.all_inputs()?);
    cx.outputs([result.map_err(|error| error.context(format_args!("equation '{equation}'")))?])
}

fn contract<'a>(b: &'a Builder, equation: &str, inputs: &[Expr<'a>]) -> Result<Expr<'a>> {
    let Some((terms, output)) = equation.split_once("->") else {
        bail!(InvalidArgument, "there is no '->'");
    };
    let terms: Vec<&str> = terms.split(',').collect();
    ensure!(terms.len() <= 2, "at most two inputs are allowed");
    ensure!(terms.len() == inputs.len(), "expected {} inputs, got {}", terms.len(), inputs.len());

    let mut sizes = FxHashMap::<Label, Dim>::default();
    let mut labelled = Vec::new();
    for (term, input) in terms.iter().zip(inputs) {
        let letters = term.replacen("...", "", 1).chars().count();
        let labels = parse(term, input.rank().saturating_sub(letters))?;
        let shape = input.example_shape();
        ensure!(labels.len() == input.rank(), "'{term}' does not suit shape {shape:?}");
        for (&label, size) in labels.iter().zip(input.dims()) {
            let known = sizes.entry(label).or_insert_with(|| size.clone());
            match label {
                Label::Broadcast(_) => {
                    *known = b.broadcast_dims(&[std::slice::from_ref(known), &[size]])?.remove(0);
                }
                Label::Letter(letter) => ensure!(
                    b.unify(&*known, &size),
                    "label '{letter}' has sizes {} and {}",
                    b.example(known),
                    b.example(&size)
                ),
            }
        }
        labelled.push((input.widened(), labels));
    }
    let spread = sizes.keys().filter(|label| matches!(label, Label::Broadcast(_))).count();
    ensure!(spread == 0 || output.contains("..."), "the output needs an ellipsis");
    let output = parse(output, spread)?;
    ensure!(output.iter().all(|label| sizes.contains_key(label)), "an output label has no input");

    let mut operands: Vec<_> =
        labelled.into_iter().map(|(value, labels)| Labelled::new(value, labels, &sizes)).collect();
    let mut result = operands.remove(0);
    if let Some(other) = operands.pop() {
        result = result.times(other, &output, &sizes);
    }
    let result = result.summed_except(&output).arranged_as(&output, &sizes);
    Ok(result.convert(inputs[0].dtype()))
}

/// The labels of a term whose ellipsis, if any, covers `spread` axes.
fn parse(term: &str, spread: usize) -> Result<Vec<Label>> {
    let (before, spread, after) =
        term.split_once("...").map_or((term, 0, ""), |(x, y)| (x, spread, y));
    ensure!(!before.contains('.') && !after.contains('.'), "'{term}' has a stray '.'");
    let ellipsis = (0..spread).rev().map(Label::Broadcast);
    Ok(before
        .chars()
        .map(Label::Letter)
        .chain(ellipsis)
        .chain(after.chars().map(Label::Letter))
        .collect())
}

fn position(labels: &[Label], label: Label) -> Option<usize> {
    labels.iter().position(|&other| other == label)
}

/// Zeroes all but the elements that have the same position along both axes.
fn diagonal_only(x: Expr, first: usize, second: usize) -> Expr {
    x.only_where(x.positions(DType::I64, first).eq(x.positions(DType::I64, second)))
}

impl<'a> Labelled<'a> {
    /// Takes the diagonals of repeated labels, and drops the axes that only broadcast.
    fn new(mut value: Expr<'a>, mut labels: Vec<Label>, sizes: &FxHashMap<Label, Dim>) -> Self {
        for axis in (0..labels.len()).rev() {
            if let Some(first) = position(&labels[..axis], labels[axis]) {
                value = diagonal_only(value, first, axis).sum(&[axis]);
            } else if !value.builder().proves_equal(value.dim(axis), &sizes[&labels[axis]]) {
                value = value.squeeze(&[axis]);
            } else {
                continue;
            }
            labels.remove(axis);
        }
        Labelled { value, labels }
    }

    fn labels_where(&self, keep: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(keep).collect()
    }

    fn summed_except(self, kept: &[Label]) -> Self {
        let dropped = (0..self.labels.len()).filter(|&axis| !kept.contains(&self.labels[axis]));
        let labels = self.labels_where(|label| kept.contains(label));
        Labelled { value: self.value.sum(&Vec::from_iter(dropped)), labels }
    }

    fn transposed(&self, labels: &[Label]) -> Expr<'a> {
        let order = labels.iter().filter_map(|&label| position(&self.labels, label));
        self.value.transpose(&Vec::from_iter(order))
    }

    fn times(self, other: Self, output: &[Label], sizes: &FxHashMap<Label, Dim>) -> Self {
        let x = self.summed_except(&[output, &other.labels].concat());
        let y = other.summed_except(&[output, &x.labels].concat());
        let batch = x.labels_where(|label| y.labels.contains(label) && output.contains(label));
        let depth = x.labels_where(|label| !output.contains(label));
        let rows = x.labels_where(|label| !y.labels.contains(label));
        let columns = y.labels_where(|label| !x.labels.contains(label));
        let dims = |labels: &[Label]| Vec::from_iter(labels.iter().map(|l| sizes[l].clone()));
        let matrices = |operand: &Self, down: &[Label], across: &[Label]| {
            let sides = [down, across].map(|side| Dim::product(&dims(side)));
            let value = operand.transposed(&[&batch, down, across].concat());
            value.reshape(&[&dims(&batch)[..], &sides].concat())
        };
        let (left, right) = (matrices(&x, &rows, &depth), matrices(&y, &depth, &columns));
        let value = if depth.is_empty() { left * right } else { left.matmul(right) };
        let labels = [&batch[..], &rows, &columns].concat();
        Labelled { value: value.reshape(&dims(&labels)), labels }
    }

    /// A label that the output repeats is spread along a diagonal.
    fn arranged_as(self, output: &[Label], sizes: &FxHashMap<Label, Dim>) -> Expr<'a> {
        let earlier = |axis: usize| position(&output[..axis], output[axis]);
        let axes = Vec::from_iter((0..output.len()).filter(|&axis| earlier(axis).is_none()));
        let distinct = Vec::from_iter(axes.iter().map(|&axis| output[axis]));
        let dims = Vec::from_iter(output.iter().map(|label| sizes[label].clone()));
        (0..output.len()).fold(self.transposed(&distinct).broadcast(&dims, &axes), |x, axis| {
            earlier(axis).map_or(x, |first| diagonal_only(x, first, axis))
        })
    }
}
