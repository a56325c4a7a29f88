//! Element-wise functions of several tensors.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Add", |cx| binary(cx, |x, y| x + y)).adds(),
    Op::lowered("AddV2", |cx| binary(cx, |x, y| x + y)),
    Op::lowered("AddN", add_all).or_host(crate::lists::add_variants),
    Op::lowered("AccumulateNV2", add_all),
    Op::lowered("Sub", |cx| binary(cx, |x, y| x - y)),
    Op::lowered("Mul", |cx| binary(cx, |x, y| x * y)),
    Op::lowered("Div", |cx| division(cx, |x, y| x / y)),
    Op::lowered("RealDiv", |cx| division(cx, |x, y| x / y)),
    Op::lowered("FloorDiv", |cx| division(cx, Expr::floor_div)),
    Op::lowered("FloorMod", |cx| division(cx, Expr::floor_mod)),
    Op::lowered("TruncateDiv", |cx| division(cx, truncating_div)),
    Op::lowered("TruncateMod", |cx| division(cx, |x, y| x % y)),
    Op::lowered("Mod", |cx| division(cx, |x, y| x % y)),
    Op::lowered("Pow", pow),
    Op::lowered("DivNoNan", |cx| binary(cx, |x, y| (x / y).only_where(y.ne(0)))),
    Op::lowered("MulNoNan", |cx| binary(cx, |x, y| (x * y).only_where(y.ne(0)))),
    Op::lowered("Xdivy", |cx| binary(cx, |x, y| (x / y).only_where(x.ne(0)))),
    Op::lowered("Xlogy", |cx| binary(cx, |x, y| (x * y.log()).only_where(x.ne(0)))),
    Op::lowered("Xlog1py", |cx| binary(cx, |x, y| (x * y.log1p()).only_where(x.ne(0)))),
    Op::lowered("SquaredDifference", |cx| binary(cx, |x, y| (x - y).conj() * (x - y))),
    Op::lowered("Maximum", |cx| binary(cx, |x, y| x.max(y))),
    Op::lowered("Minimum", |cx| binary(cx, |x, y| x.min(y))),
    Op::lowered("Atan2", |cx| binary(cx, |y, x| y.atan2(x))),
    Op::lowered("Complex", |cx| binary(cx, |x, y| x.complex(y))),
    Op::lowered("NextAfter", |cx| binary(cx, next_after)),
    Op::lowered("BitwiseAnd", |cx| binary(cx, |x, y| x & y)),
    Op::lowered("BitwiseOr", |cx| binary(cx, |x, y| x | y)),
    Op::lowered("BitwiseXor", |cx| binary(cx, |x, y| x ^ y)),
    Op::lowered("LeftShift", |cx| binary(cx, |x, y| x << shift_count(y))),
    Op::lowered("RightShift", |cx| binary(cx, |x, y| x >> shift_count(y))),
    Op::lowered("LogicalAnd", |cx| binary(cx, |x, y| x & y)),
    Op::lowered("LogicalOr", |cx| binary(cx, |x, y| x | y)),
    Op::lowered("Equal", |cx| equality(cx, true)).compares(),
    Op::lowered("NotEqual", |cx| equality(cx, false)).compares(),
    Op::lowered("ApproximateEqual", approximate_equal),
    Op::lowered("Less", |cx| binary(cx, |x, y| x.lt(y))),
    Op::lowered("LessEqual", |cx| binary(cx, |x, y| x.le(y))),
    Op::lowered("Greater", |cx| binary(cx, |x, y| x.gt(y))),
    Op::lowered("GreaterEqual", |cx| binary(cx, |x, y| x.ge(y))),
    Op::lowered("ClipByValue", clip),
    Op::lowered("Select", select_rows).moves(),
    Op::lowered("SelectV2", select).moves(),
    Op::lowered("Cross", cross),
];

fn add_all<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (first, terms) = (cx.input(0)?, cx.all_inputs()?);
    let mut sum = first.widened();
    for term in &terms[1..] {
        expect_shape("each input", *term, &first.dims())?;
        sum = sum + term.widened();
    }
    cx.outputs([sum.convert(first.dtype())])
}

fn division<'a>(cx: &Lowering<'a>, f: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Lowered<Outputs> {
    let [x, y] = cx.inputs()?;
    let result = f(x, y);
    if y.dtype().is_integer() {
        y.ne(0).require(&result.dims(), "integer division by zero");
    }
    cx.outputs([result])
}

fn truncating_div<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let quotient = x / y;
    if !x.dtype().is_float() {
        return quotient;
    }
    quotient.lt(0).select(quotient.ceil(), quotient.floor())
}

fn pow<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, y] = cx.inputs()?;
    let power = x.pow(y);
    if y.dtype().is_signed_integer() {
        y.ge(0).require(&power.dims(), "integers to negative integer powers are not allowed");
    }
    cx.outputs([power])
}

fn next_after<'a>(x: Expr<'a>, towards: Expr<'a>) -> Expr<'a> {
    let bits_dtype = if x.dtype() == DType::F64 { DType::I64 } else { DType::I32 };
    let bits = x.bitcast(bits_dtype);
    let outwards = x.lt(towards).eq(x.gt(0));
    let least = (towards.bitcast(bits_dtype) & bits.finite_limit(false)) | 1;
    let next = x.eq(0).select(least, outwards.select(bits + 1, bits - 1)).bitcast(x.dtype());
    (x.lt(towards) | x.gt(towards)).select(next, x.nan_mask().select(x, towards))
}

fn shift_count(count: Expr) -> Expr {
    count.clamp(0, 8 * count.dtype().size() as i64 - 1)
}

fn equality<'a>(cx: &Lowering<'a>, equal: bool) -> Lowered<Outputs> {
    let (b, [x, y]) = (cx.builder(), cx.inputs()?);
    let clash = |(m, n): (&Dim, &Dim)| {
        !(m.is(1) || n.is(1) || b.is_equal(m, n) || b.is_equal(m, 1) || b.is_equal(n, 1))
    };
    if !cx.attr_or("incompatible_shape_error", true)?
        && x.dims().iter().rev().zip(y.dims().iter().rev()).any(clash)
    {
        return cx.outputs([b.scalar(DType::Bool, !equal)]);
    }
    cx.outputs([if equal { x.eq(y) } else { x.ne(y) }])
}

fn approximate_equal<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, y] = cx.inputs()?;
    expect_shape("y", y, &x.dims())?;
    cx.outputs([(x - y).abs().le(f64::from(cx.attr_or("tolerance", 1e-5f32)?))])
}

fn clip<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, low, high] = cx.inputs()?;
    for bound in [low, high].into_iter().filter(|bound| bound.rank() > 0) {
        expect_shape("a bound that is not a scalar", bound, &x.dims())?;
    }
    let clipped = |part: fn(Expr<'a>) -> Expr<'a>| part(x).min(part(high)).max(part(low));
    let is_complex = x.dtype().is_complex();
    cx.outputs([if is_complex {
        clipped(Expr::real).complex(clipped(Expr::imag))
    } else {
        clipped(|x| x)
    }])
}

/// The condition is a scalar, has the values' shape, or picks whole rows.
fn select_rows<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [condition, x, y] = cx.inputs()?;
    let dims = x.dims();
    expect_shape("'else'", y, &dims)?;
    let rank = if condition.rank() <= 1 { condition.rank().min(x.rank()) } else { x.rank() };
    expect_shape("the condition", condition, &dims[..rank])?;
    cx.outputs([condition.broadcast(&dims, &Vec::from_iter(0..rank)).select(x, y)])
}

fn select<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [condition, x, y] = cx.inputs()?;
    cx.outputs([condition.select(x, y)])
}

fn cross<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [x, y]) = (cx.builder(), cx.inputs()?);
    expect_shape("b", y, &x.dims())?;
    let last = axis_index(-1, x.rank())?;
    if !b.unify(x.dim(last), 3) {
        bail!(FailedPrecondition, "a cross product needs 3-vectors, got {:?}", x.example_shape());
    }
    let part = |vectors: Expr<'a>, index: usize| vectors.slice_axis(last, index % 3, 1);
    let component = |i: usize| part(x, i + 1) * part(y, i + 2) - part(x, i + 2) * part(y, i + 1);
    cx.outputs([b.concat(&[0, 1, 2].map(component), last)])
}
