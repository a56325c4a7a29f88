//! Changes of dtype.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Cast", cast),
    Op::lowered("Bitcast", bitcast),
    Op::lowered("ToBool", |cx| unary(cx, to_bool)).or_host(strings_to_bool),
];

fn cast<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [mut x] = cx.inputs()?;
    let target: DType = cx.attr("DstT")?;
    if !target.is_plain() {
        bail!(Unimplemented, "a cast from {} to {target} is not supported", x.dtype());
    }
    // Even a cast to bool looks at the real part alone.
    if x.dtype().is_complex() && !target.is_complex() {
        x = x.real();
    }
    if cx.attr_or("Truncate", false)? {
        x = truncated(x, target);
    }
    cx.outputs([x.convert(target)])
}

/// Clears the bits of the significand for which `target` has no room.
fn truncated(x: Expr, target: DType) -> Expr {
    let precision = |dtype: DType| match dtype.real_part() {
        DType::BF16 => 8,
        DType::F16 => 11,
        DType::F32 => 24,
        _ => 53,
    };
    let lost: i64 = precision(x.dtype()) - precision(target);
    let bits_dtype = match x.dtype() {
        _ if lost <= 0 => return x,
        DType::F16 => DType::I16,
        DType::F32 => DType::I32,
        DType::F64 => DType::I64,
        DType::C128 => return truncated(x.real(), target).complex(truncated(x.imag(), target)),
        _ => return x,
    };
    x.nan_mask().select(x, (x.bitcast(bits_dtype) & (-1i64 << lost)).bitcast(x.dtype()))
}

fn bitcast<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    cx.outputs([x.bitcast(cx.attr("type")?)])
}

/// Python's truth: a scalar's value, or whether there are any elements.
fn to_bool(x: Expr) -> Expr {
    let tested = if x.rank() == 0 { x } else { x.builder().dim(DType::I64, x.element_count()) };
    tested.convert(DType::Bool)
}

fn strings_to_bool(cx: &mut Host) -> Result<Tensors> {
    let [x] = cx.inputs()?;
    let is_empty = if x.rank() == 0 { x.strings()?[0].is_empty() } else { x.is_empty() };
    cx.outputs([Tensor::scalar(!is_empty)])
}
