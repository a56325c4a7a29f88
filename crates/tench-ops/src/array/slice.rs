//! Reading and replacing rectangular, strided parts.
//!
//! A start that is only known at run time stays in the program wherever the size does not depend
//! on it, so that `x[i]` does not break up a loop.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Slice", slice).moves(),
    Op::lowered("StridedSlice", strided_slice).moves(),
    Op::lowered("StridedSliceGrad", strided_slice_gradient).moves(),
    Op::lowered("TensorStridedSliceUpdate", strided_slice_update).moves(),
];

/// A part of a tensor: a window at run-time starts, and then a strided slice of that.
#[derive(Default)]
struct Part<'a> {
    moving_axes: Vec<usize>,
    moving_starts: Vec<Expr<'a>>,
    /// These three have an entry for each axis of the tensor.
    starts: Vec<Dim>,
    sizes: Vec<Dim>,
    steps: Vec<i64>,
    /// `sizes`, without indexed axes and with new ones.
    dims: Vec<Dim>,
}

impl<'a> Part<'a> {
    fn push(&mut self, start: Dim, size: Dim, step: i64) {
        self.starts.push(start);
        self.sizes.push(size);
        self.steps.push(step);
    }

    fn push_moving(&mut self, start: Expr<'a>, size: Dim) {
        self.moving_axes.push(self.starts.len());
        self.moving_starts.push(start);
        self.push(Dim::ZERO, size, 1);
    }

    fn push_whole(&mut self, size: &Dim) {
        self.dims.push(size.clone());
        self.push(Dim::ZERO, size.clone(), 1);
    }

    fn window(&self, x: Expr<'a>) -> Expr<'a> {
        if self.moving_axes.is_empty() {
            return x;
        }
        let sizes = Vec::from_iter(self.moving_axes.iter().map(|&axis| self.sizes[axis].clone()));
        x.dynamic_slice(&self.moving_axes, &self.moving_starts, &sizes)
    }

    fn read(&self, x: Expr<'a>) -> Expr<'a> {
        self.window(x).slice(&self.starts, &self.sizes, &self.steps).reshape(&self.dims)
    }

    /// `values` at their places in a tensor of shape `dims`, and zeros elsewhere.
    fn spread(&self, values: Expr<'a>, dims: &[Dim]) -> Expr<'a> {
        let backwards = Vec::from_iter((0..dims.len()).filter(|&axis| self.steps[axis] < 0));
        let mut lowest = self.starts.clone();
        for &axis in &backwards {
            lowest[axis] = &lowest[axis] + (&self.sizes[axis] - 1) * self.steps[axis];
        }
        let steps = Vec::from_iter(self.steps.iter().map(|step| step.unsigned_abs() as usize));
        values.reshape(&self.sizes).reverse(&backwards).spread(
            values.like(0),
            &lowest,
            &steps,
            dims,
        )
    }

    /// `x`, with this part replaced.
    fn write(&self, x: Expr<'a>, values: Expr<'a>) -> Expr<'a> {
        let (b, dims) = (x.builder(), self.window(x).dims());
        if self.steps.iter().all(|&step| step == 1) {
            let (mut axes, mut starts) = (Vec::new(), Vec::new());
            for axis in
                (0..x.rank()).filter(|&axis| !b.proves_equal(x.dim(axis), &self.sizes[axis]))
            {
                let moving = self.moving_axes.iter().position(|&moving| moving == axis);
                let fixed = || b.dim(DType::I64, &self.starts[axis]);
                axes.push(axis);
                starts.push(moving.map_or_else(fixed, |index| self.moving_starts[index]));
            }
            let values = values.reshape(&self.sizes);
            return if axes.is_empty() { values } else { x.dynamic_update(values, &axes, &starts) };
        }
        let covered = self.spread(b.full(DType::Bool, &self.sizes, true), &dims);
        let window = covered.select(self.spread(values, &dims), self.window(x));
        if self.moving_axes.is_empty() {
            return window;
        }
        x.dynamic_update(window, &self.moving_axes, &self.moving_starts)
    }
}

/// A vector of starts or ends. Some of its elements may be known although others are not.
struct Bounds<'a> {
    vector: Expr<'a>,
    known: Option<Vec<Dim>>,
}

impl<'a> Bounds<'a> {
    fn new(cx: &Lowering<'a>, name: &str, vector: Expr<'a>, length: usize) -> Result<Self> {
        expect_shape(name, vector, &[length.into()])?;
        Ok(Bounds { vector, known: cx.try_dims_of(vector) })
    }

    fn try_get(&self, cx: &Lowering<'a>, index: usize) -> Option<Dim> {
        match &self.known {
            Some(known) => Some(known[index].clone()),
            None => cx.try_dims_of(element(self.vector, index))?.pop(),
        }
    }

    fn get(&self, cx: &Lowering<'a>, index: usize) -> Lowered<Dim> {
        self.try_get(cx, index).map_or_else(|| Ok(cx.dims_of(self.vector)?.remove(index)), Ok)
    }

    fn at_run_time(&self, index: usize) -> Expr<'a> {
        let start = element(self.vector, index);
        if start.dtype() == DType::I16 { start.convert(DType::I32) } else { start }
    }
}

fn slice<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [x, begin, size]) = (cx.builder(), cx.inputs()?);
    let (begin, lengths) =
        (Bounds::new(cx, "begin", begin, x.rank())?, cx.vector_of("size", size, x.rank())?);
    let mut part = Part::default();
    for (axis, (size, mut length)) in x.dims().into_iter().zip(lengths).enumerate() {
        let to_end = b.unify(&length, -1);
        if !to_end && begin.try_get(cx, axis).is_none() {
            let start = begin.at_run_time(axis).check_range("begin", size - &length + 1);
            part.push_moving(start, length);
            continue;
        }
        let start = begin.get(cx, axis)?;
        if to_end {
            length = &size - &start;
        }
        ensure!(
            at_most(b, 0, &start) && at_most(b, 0, &length) && at_most(b, &start + &length, size),
            "{} elements from {} do not lie inside axis {axis} of shape {:?}",
            b.example(&length),
            b.example(&start),
            x.example_shape()
        );
        part.push(start, length, 1);
    }
    part.dims = part.sizes.clone();
    cx.outputs([part.read(x)])
}

/// The part of a tensor of shape `dims` that inputs 1 to 3 and the node's masks describe.
fn strided_part<'a>(cx: &Lowering<'a>, dims: &[Dim]) -> Lowered<Part<'a>> {
    let (b, strides) = (cx.builder(), cx.input(3)?);
    expect_rank("strides", strides, 1)?;
    let steps = cx.ints_of(strides)?;
    ensure!(steps.len() < 32, "a slice may have at most 31 entries, got {}", steps.len());
    let begin = Bounds::new(cx, "begin", cx.input(1)?, steps.len())?;
    let end = Bounds::new(cx, "end", cx.input(2)?, steps.len())?;
    let mask = |name| cx.attr_or(name, 0i64).map(|bits| bits & ((1 << steps.len()) - 1));
    let (open_begin, open_end) = (mask("begin_mask")?, mask("end_mask")?);
    let (ellipsis, indexed) = (mask("ellipsis_mask")?, mask("shrink_axis_mask")?);
    let added = mask("new_axis_mask")? & !ellipsis;
    ensure!(ellipsis.count_ones() <= 1, "a slice may have only one ellipsis");
    let named = steps.len() - (ellipsis | added).count_ones() as usize;
    ensure!(named <= dims.len(), "shape {:?} cannot take {named} indices", b.examples(dims));

    let mut part = Part::default();
    for (entry, &step) in steps.iter().enumerate() {
        let (is_in, axis) = (|mask: i64| mask >> entry & 1 == 1, part.starts.len());
        if is_in(ellipsis) {
            dims[axis..][..dims.len() - named].iter().for_each(|size| part.push_whole(size));
            continue;
        } else if is_in(added) {
            part.dims.push(Dim::ONE);
            continue;
        }
        ensure!(step != 0, "strides[{entry}] must not be zero");
        let size = &dims[axis];
        let from_start = |index: Dim| if b.is_less(&index, 0) { index + size } else { index };
        if !is_in(indexed) {
            let (low, high) =
                if step > 0 { (Dim::ZERO, size.clone()) } else { ((-1).into(), size - 1) };
            let clamped = |bounds: &Bounds<'a>| -> Lowered<Dim> {
                let bound = bounds.get(cx, entry)?;
                // A guard on the sign of `i64::MIN` would overflow.
                let bound =
                    if b.example(&bound) == i64::MIN { bound.max(-size - 1) } else { bound };
                Ok(from_start(bound).max(&low).min(&high))
            };
            let (first, last) = if step > 0 { (&low, &high) } else { (&high, &low) };
            let start = if is_in(open_begin) { first.clone() } else { clamped(&begin)? };
            let stop = if is_in(open_end) { last.clone() } else { clamped(&end)? };
            let count = (stop - &start).ceil_div(step).max(0);
            part.dims.push(count.clone());
            part.push(start, count, step);
            continue;
        }
        ensure!(step > 0, "an index needs a positive stride, got {step}");
        if let Some(index) = begin.try_get(cx, entry) {
            let (shown, index) = (b.example(&index), from_start(index));
            let inside = at_most(b, 0, &index) && at_most(b, &index + 1, size);
            ensure!(inside, "index {shown} is outside axis {axis} of shape {:?}", b.examples(dims));
            part.push(index, Dim::ONE, 1);
        } else {
            let index = begin.at_run_time(entry);
            let index = index.lt(0).select(index + size, index).check_range("slice index", size);
            part.push_moving(index, Dim::ONE);
        }
    }
    dims[part.starts.len()..].iter().for_each(|size| part.push_whole(size));
    Ok(part)
}

fn strided_slice<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let x = cx.input(0)?;
    cx.outputs([strided_part(cx, &x.dims())?.read(x)])
}

fn strided_slice_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (dims, dy) = (cx.shape_of("the shape", cx.input(0)?)?, cx.input(4)?);
    let part = strided_part(cx, &dims)?;
    expect_shape("dy", dy, &part.dims)?;
    if part.moving_axes.is_empty() {
        return cx.outputs([part.spread(dy, &dims)]);
    }
    cx.outputs([part.write(cx.builder().zeros(dy.dtype(), &dims), dy)])
}

fn strided_slice_update(cx: &Lowering) -> Lowered<Outputs> {
    cx.outputs([with_slice_replaced(cx, cx.input(0)?)?])
}

/// `x`, with input 4 in the part that the node describes.
pub(super) fn with_slice_replaced<'a>(cx: &Lowering<'a>, x: Expr<'a>) -> Lowered<Expr<'a>> {
    let values = cx.input(4)?;
    let part = strided_part(cx, &x.dims())?;
    if cx.builder().unify(Dim::product(&part.dims), 0) {
        return Ok(x);
    }
    // As in NumPy, the values may have more leading axes of size 1 than the part.
    let extra = Vec::from_iter(0..values.rank().saturating_sub(part.dims.len()));
    Ok(part.write(x, values.squeeze(&extra).broadcast_to(&part.dims)))
}
