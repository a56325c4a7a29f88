//! Tensors made from a rule: fills, sequences and one-hot codes.

use crate::formula::*;
use crate::lists::zeros_like_objects;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Fill", fill).moves(),
    Op::lowered("Empty", empty),
    Op::lowered("ZerosLike", |cx| unary(cx, |x| x.full_like(0))).or_host(zeros_like_objects),
    Op::lowered("OnesLike", |cx| unary(cx, |x| x.full_like(1))),
    Op::lowered("Range", range),
    Op::lowered("LinSpace", lin_space),
    Op::lowered("OneHot", one_hot).moves(),
];

fn fill<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [shape, value] = cx.inputs()?;
    cx.outputs([single("the value", value)?.broadcast_to(&cx.shape_of("dims", shape)?)])
}

fn empty<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [shape] = cx.inputs()?;
    cx.outputs([cx.builder().zeros(cx.attr("dtype")?, &cx.shape_of("the shape", shape)?)])
}

fn range<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let arguments @ [start, limit, delta] = cx.inputs()?;
    let count = if start.dtype().is_integer() {
        let [start, limit] = [cx.dim_of("start", start)?, cx.dim_of("limit", limit)?];
        integer_count(cx.builder(), start, limit, cx.dim_of("delta", delta)?)?
    } else if let [Some(start), Some(limit), Some(delta)] = arguments.map(whole_number) {
        integer_count(cx.builder(), start, limit, delta)?
    } else {
        float_count(cx, arguments)?
    };
    let (first, step) = (single("start", start)?.widened(), single("delta", delta)?.widened());
    cx.outputs([
        (cx.builder().iota(step.dtype(), &[count], 0) * step + first).convert(start.dtype())
    ])
}

fn integer_count(b: &Builder, start: Dim, limit: Dim, delta: Dim) -> Result<Dim> {
    let shown = [&start, &limit, &delta].map(|dim| b.example(dim));
    let (span, step) =
        if b.is_less(&delta, 0) { (start - limit, -delta) } else { (limit - start, delta) };
    let valid = at_most(b, 1, &step) && at_most(b, 0, &span);
    ensure!(valid, "a range cannot go from {} to {} in steps of {}", shown[0], shown[1], shown[2]);
    Ok(span.ceil_div(step))
}

/// A float that is a size or a whole constant, so that `range(float(length))` pins no length.
fn whole_number(x: Expr) -> Option<Dim> {
    // Below this, every `f32` sum and quotient of the count is exact enough.
    const LIMIT: i64 = 1 << 22;
    let (b, x) = (x.builder(), Some(x).filter(|x| x.rank() == 0 && x.dtype().size() >= 4)?);
    let value = if x.node().op == tench_ir::Op::Convert && x.arg(0).dtype().is_integer() {
        x.arg(0).as_dims()?.pop()?
    } else {
        let value = x.convert(DType::F64).known_const()?.as_slice::<f64>().ok()?[0];
        (value.fract() == 0.0).then(|| Dim::from(value as i64))?
    };
    (b.is_at_most(-LIMIT, &value) && b.is_at_most(&value, LIMIT)).then_some(value)
}

fn float_count<'a>(cx: &Lowering<'a>, arguments: [Expr<'a>; 3]) -> Lowered<Dim> {
    let mut known = arguments;
    for (x, name) in known.iter_mut().zip(["start", "limit", "delta"]) {
        *x = cx.builder().constant(cx.known(*x)?);
        *x = single(name, *x)?;
    }
    let [start, limit, delta] = known;
    let steps = cx.known(((limit - start) / delta).convert(DType::F64))?.as_slice::<f64>()?[0];
    ensure!(
        (0.0..i64::MAX as f64).contains(&steps),
        "a range cannot reach its limit in {steps} steps of delta"
    );
    Ok(Dim::from(steps.ceil() as i64))
}

fn lin_space<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [start, stop, count]) = (cx.builder(), cx.inputs()?);
    expect_rank("start", start, 0)?;
    expect_rank("stop", stop, 0)?;
    let count = cx.strict_dim_of("num", count)?;
    ensure!(at_most(b, 1, &count), "num must be positive, got {}", b.example(&count));
    let (last, index) = ((&count - 1).max(1), b.iota(DType::I64, &[count], 0));
    let values = start + index.convert(start.dtype()) * ((stop - start) / &last);
    cx.outputs([index.eq(last).select(stop, values)])
}

fn one_hot<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [indices, depth, on, off]) = (cx.builder(), cx.inputs()?);
    for (name, scalar) in [("depth", depth), ("on_value", on), ("off_value", off)] {
        expect_rank(name, scalar, 0)?;
    }
    let axis = cx.attr_or("axis", -1i64)?;
    ensure!(axis >= -1, "the axis must be -1 or more, got {axis}");
    let axis = axis_index(axis, indices.rank() + 1)?;
    let dtype = if indices.dtype() == DType::I64 { DType::I64 } else { DType::I32 };
    let indices = indices.convert(dtype).expand(axis);
    let classes = b.iota(dtype, &indices.dims_with(axis, cx.dim_of("depth", depth)?), axis);
    cx.outputs([indices.eq(classes).select(on, off)])
}
