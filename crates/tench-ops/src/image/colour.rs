//! Hue, saturation and contrast.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("RGBToHSV", |cx| recolour(cx, 1, |rgb| Ok(to_hsv(rgb)))),
    Op::lowered("HSVToRGB", |cx| recolour(cx, 1, |hsv| Ok(to_rgb(hsv)))),
    Op::lowered("AdjustHue", |cx| {
        recolour(cx, 3, |rgb| {
            let ((low, high), [hue, ..]) = (extremes(rgb), to_hsv(rgb));
            let turned = hue + amount(cx, "delta", hue)?;
            Ok(pure_colour(turned - turned.floor()).map(|part| low + (high - low) * part))
        })
    }),
    Op::lowered("AdjustSaturation", |cx| {
        recolour(cx, 3, |rgb| {
            let [hue, saturation, value] = to_hsv(rgb);
            Ok(to_rgb([hue, (saturation * amount(cx, "scale", hue)?).clamp(0, 1), value]))
        })
    }),
    Op::lowered("AdjustContrastv2", contrast),
];

type Channels<'a> = [Expr<'a>; 3];

/// The scalar that is the second input, in `like`'s dtype.
fn amount<'a>(cx: &Lowering<'a>, name: &str, like: Expr) -> Lowered<Expr<'a>> {
    expect_rank(name, cx.input(1)?, 0)?;
    Ok(cx.input(1)?.convert(like.dtype()))
}

fn recolour<'a>(
    cx: &Lowering<'a>,
    min_rank: usize,
    f: impl FnOnce(Channels<'a>) -> Lowered<Channels<'a>>,
) -> Lowered<Outputs> {
    let x = cx.input(0)?;
    expect_min_rank("the images", x, min_rank)?;
    let last = x.rank() - 1;
    if !cx.builder().unify(x.dim(last), 3) {
        let message = format!("the images must have 3 channels, got shape {:?}", x.example_shape());
        // TensorFlow's conversions give another code than its adjustments.
        let code = if min_rank == 1 { Code::FailedPrecondition } else { Code::InvalidArgument };
        return Err(tench_tensor::Error::new(code, message).into());
    }
    let channels = f([0, 1, 2].map(|channel| x.widened().slice_axis(last, channel, 1)))?;
    cx.outputs([cx.builder().concat(&channels, last).convert(x.dtype())])
}

fn extremes<'a>([r, g, b]: Channels<'a>) -> (Expr<'a>, Expr<'a>) {
    (r.min(g).min(b), r.max(g).max(b))
}

fn to_hsv(rgb @ [r, g, b]: Channels) -> Channels {
    let (low, value) = extremes(rgb);
    let range = value - low;
    let sector = |rise, start: f64| rise * (1.0 / range * (1.0 / 6.0)) + start / 6.0;
    let others = g.eq(value).select(sector(b - r, 2.0), sector(r - g, 4.0));
    let hue = r.eq(value).select(sector(g - b, 0.0), others).only_where(range.gt(0));
    [hue.lt(0).select(hue + 1, hue), (range / value).only_where(value.gt(0)), value]
}

/// The brightest and most saturated colour of a hue.
fn pure_colour(hue: Expr) -> Channels {
    let distance = |sector: f64| (hue * 6 - sector).abs();
    [distance(3.0) - 1, 2.0 - distance(2.0), 2.0 - distance(4.0)].map(|part| part.clamp(0, 1))
}

fn to_rgb([hue, saturation, value]: Channels) -> Channels {
    pure_colour(hue).map(|part| (1.0 - saturation + saturation * part) * value)
}

fn contrast(cx: &Lowering) -> Lowered<Outputs> {
    let [images, _] = cx.inputs()?;
    expect_min_rank("the images", images, 3)?;
    let (x, rows) = (images.widened(), images.rank() - 3);
    let mean = x.mean(&[rows, rows + 1]).expand(rows).expand(rows);
    cx.outputs([((x - mean) * amount(cx, "contrast_factor", x)? + mean).convert(images.dtype())])
}
