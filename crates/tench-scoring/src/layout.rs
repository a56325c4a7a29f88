//! How rows become the axes of a signature's inputs.

use tench::TensorSpec;
use tench_graph::PartialShape;
use tench_tensor::{DType, Result, Shape, bail};

use crate::function::Function;

type Dims<'a> = &'a [Option<usize>];

#[derive(Clone)]
pub struct Layout {
    axes: Vec<Axis>,
    /// The only number of rows that a call takes, if that is more than one.
    pub fixed_rows: Option<usize>,
    /// Rows cannot share a call.
    pub is_row_by_row: bool,
}

/// What a row's value is to an input.
#[derive(Clone, Copy, PartialEq)]
enum Axis {
    /// A slice along its first axis.
    Slice,
    Whole,
    /// Whichever its shape suits.
    Either,
}

/// The shape of a row's value within an input.
#[derive(Clone, PartialEq)]
pub struct Placement {
    pub shape: Shape,
    pub is_slice: bool,
}

impl Layout {
    /// `is_fed` tells the inputs that rows give values for.
    pub fn new(function: &Function, is_fed: &[bool], is_unbatched: bool) -> Layout {
        let (inputs, outputs) = (function.signature.inputs(), function.signature.outputs());
        let fed = || inputs.iter().zip(is_fed).filter_map(|(spec, &is_fed)| is_fed.then_some(spec));
        let mut leading = fed().filter_map(TensorSpec::shape).map(|dims| dims.first().copied());
        let common = leading.next().filter(|first| leading.all(|other| other == *first));
        let declared_rows = common.flatten().flatten().filter(|&rows| rows > 0);
        let lacks_axis = |output: &TensorSpec| match output.shape() {
            Some([]) => true,
            Some(&[Some(rows), ..]) => Some(rows) != declared_rows,
            _ => false,
        };
        let outputs_lack_axis = outputs.iter().any(lacks_axis);
        // Strings may be split, and the parts padded to the longest in their batch.
        let may_pad = fed().any(|spec| spec.dtype() == Some(DType::String))
            && outputs
                .iter()
                .filter_map(TensorSpec::shape)
                .any(|x| x.iter().skip(1).any(Option::is_none));
        let is_alone = is_unbatched || outputs_lack_axis || function.has_side_effects;
        let fixed_rows = declared_rows.filter(|&rows| rows > 1 && !is_alone);
        let axis = |(position, spec): (usize, &TensorSpec)| {
            let examples = function.examples.as_ref().filter(|input| input.position == position);
            match (spec.shape(), examples) {
                (Some([]), _) => Axis::Whole,
                (None, Some(input)) if input.is_single => Axis::Whole,
                (None | Some([None | Some(1), ..]), Some(_)) => Axis::Slice,
                _ if is_unbatched || function.has_composites => Axis::Whole,
                (None, _) if outputs_lack_axis => Axis::Whole,
                (Some([None, ..]), _) if outputs_lack_axis => Axis::Either,
                (None | Some([None | Some(1), ..]), _) => Axis::Slice,
                _ if fixed_rows.is_some() => Axis::Either,
                _ => Axis::Whole,
            }
        };
        let takes_one = fed().any(|spec| matches!(spec.shape(), Some([Some(1), ..])));
        let is_row_by_row = is_alone
            || takes_one
            || function.is_part.contains(&true)
            || (may_pad && fixed_rows.is_none());
        Layout { axes: inputs.iter().enumerate().map(axis).collect(), fixed_rows, is_row_by_row }
    }

    /// Where a value of `shape` goes in the input at `position`.
    pub fn place(&self, position: usize, spec: &TensorSpec, shape: &[usize]) -> Result<Placement> {
        let axis = self.axes[position];
        let Some(dims) = spec.shape() else {
            return Ok(Placement { shape: shape.into(), is_slice: axis == Axis::Slice });
        };
        let slice = || fit(shape, &dims[1..]).map(|shape| Placement { shape, is_slice: true });
        let whole = || fit(shape, dims).map(|shape| Placement { shape, is_slice: false });
        let placed = match axis {
            Axis::Slice => slice(),
            Axis::Whole => whole(),
            Axis::Either if accepts(dims, shape) => whole(),
            Axis::Either => slice().or_else(|| whole().filter(|_| !dims.contains(&None))),
        };
        if let Some(placed) = placed {
            return Ok(placed);
        }
        let expected = PartialShape(Some(dims[usize::from(axis == Axis::Slice)..].to_vec()));
        let hint = if accepts(dims, shape) {
            "; if the model takes no batch, use --unbatched"
        } else {
            ""
        };
        bail!(InvalidArgument, "expected shape {expected} in each row, got {shape:?}{hint}")
    }
}

fn accepts(dims: Dims, shape: &[usize]) -> bool {
    dims.len() == shape.len()
        && dims.iter().zip(shape).all(|(dim, &size)| dim.is_none_or(|dim| dim == size))
}

/// The shape that `dims` allows for these elements in this order. A flat list is folded if that
/// leaves no doubt, and nested lists may gain or lose only an axis of 1 at either end.
fn fit(shape: &[usize], dims: Dims) -> Option<Shape> {
    if accepts(dims, shape) {
        return Some(shape.into());
    }
    if shape.len() > 1 {
        let with_channel = Shape::from_iter(shape.iter().copied().chain([1]));
        let with_batch = Shape::from_iter([1].into_iter().chain(shape.iter().copied()));
        let without_batch = shape.strip_prefix(&[1]).map(Shape::from);
        let shapes = [Some(with_channel), without_batch, Some(with_batch)];
        return shapes.into_iter().flatten().find(|shape| accepts(dims, shape));
    }
    let count = shape.first().copied().unwrap_or(1);
    let known =
        dims.iter().flatten().try_fold(1usize, |product, &size| product.checked_mul(size))?;
    let open = match dims.iter().filter(|dim| dim.is_none()).count() {
        0 if count == known => 1,
        1 if known > 0 && count.is_multiple_of(known) => count / known,
        _ => return None,
    };
    Some(dims.iter().map(|dim| dim.unwrap_or(open)).collect())
}

/// How many elements they make, if all are declared.
pub fn known_size(dims: Dims) -> Option<usize> {
    dims.iter().try_fold(1usize, |product, &size| product.checked_mul(size?))
}
