use tench_ir::{BinaryOp, Dim, Expr, Window};
use tench_tensor::DType::{self, F32, F64};

use tench_tensor::Tensor;

use crate::harness::{BACKENDS, Case, SUMS, check, dims, run};

/// Nothing, or a bias, a scale for each row, a residual and an activation, with two results.
fn with_epilogue<'c>(case: &'c Case, product: Expr<'c>) -> Vec<Expr<'c>> {
    let mut shape: Vec<usize> = product.example_shape().iter().map(|&size| size as usize).collect();
    let (dtype, last) = (product.dtype(), shape.len() - 1);
    if case.pick(&[true, false, false]) {
        return vec![product];
    }
    let biased = product + case.weight(dtype, &shape[last..]) + case.input(dtype, &shape);
    let biased = if case.pick(&[true, false]) { biased * biased.logistic() } else { biased };
    let keep = case.input(DType::I32, &shape).gt(0);
    shape[last] = 1;
    vec![keep.select(biased * case.input(dtype, &shape), 0).binary(BinaryOp::Max, -0.5), biased]
}

#[test]
fn matrix_products_of_odd_sizes() {
    for seed in 0..120 {
        check(seed, SUMS, |case| {
            let (dtype, batch) =
                (case.pick(&[F32, F32, F64]), case.pick(&[&[][..], &[], &[3], &[2, 2]]));
            let rows = case.pick(&[0, 1, 1, 2, 3, 5, 7, 13, 49]);
            let (depth, columns) =
                (case.pick(&[0, 1, 3, 4, 9, 30]), case.pick(&[1, 4, 8, 15, 16, 24, 33, 70, 130]));
            let matrix = |rows, columns| {
                let make = case.pick(&[Case::input, Case::weight]);
                match case.pick(&[false, false, true]) {
                    true => make(case, dtype, &[batch, &[columns, rows]].concat())
                        .move_axis(batch.len(), batch.len() + 1),
                    false => make(case, dtype, &[batch, &[rows, columns]].concat()),
                }
            };
            with_epilogue(case, matrix(rows, depth).matmul(matrix(depth, columns)))
        });
    }
}

#[test]
fn products_of_several_blocks() {
    for (seed, [rows, depth, columns]) in
        (0..).zip([[401, 20, 40], [1, 300, 333], [200, 9, 230], [27, 2100, 17], [13, 701, 81]])
    {
        check(seed, SUMS, |case| {
            let make = case.pick(&[Case::input, Case::weight, Case::weight]);
            with_epilogue(
                case,
                case.input(F32, &[rows, depth]).matmul(make(case, F32, &[depth, columns])),
            )
        });
    }
}

/// A random window along an axis of `length`, and its number of positions.
fn window(case: &Case, length: usize) -> (Window, Dim) {
    let (size, stride, dilation) =
        (case.pick(&[1, 2, 3, 3, 5, 7]), case.pick(&[1, 1, 2, 3]), case.pick(&[1, 1, 2]));
    let (before, after) = (case.pick(&[0, size / 2, size]), case.pick(&[0, size / 2, size]));
    let positions =
        (length + before + after).saturating_sub((size - 1) * dilation).div_ceil(stride);
    (Window { size, stride, dilation, pad_before: before.into() }, positions.into())
}

#[test]
fn convolutions_of_any_geometry() {
    for seed in 0..80 {
        check(seed, SUMS, |case| {
            let (dtype, rank) = (case.pick(&[F32, F32, F64]), case.pick(&[1, 2, 2, 3]));
            let lengths: Vec<_> =
                (0..rank).map(|_| case.pick(&[1, 4, 9, 15][..5 - rank.max(2) + 1])).collect();
            let (windows, positions): (Vec<_>, Vec<_>) =
                lengths.iter().map(|&length| window(case, length)).unzip();
            let (channels, filters) = (case.pick(&[1, 3, 5]), case.pick(&[2, 8, 19]));
            let taps: Vec<_> =
                windows.iter().map(|window| window.size).chain([channels, filters]).collect();
            let image = case.input(dtype, &[&[2], &lengths[..], &[channels]].concat());
            let filter = case.pick(&[Case::input, Case::weight])(case, dtype, &taps);
            with_epilogue(case, image.conv(filter, &windows, &positions, 1))
        });
    }
}

#[test]
fn depthwise_convolutions_and_pools_of_any_geometry() {
    for seed in 0..90 {
        check(seed, SUMS, |case| {
            let (lengths, channels) =
                ([case.pick(&[1, 5, 8]), case.pick(&[1, 7, 30])], case.pick(&[2, 8, 21, 32]));
            let (windows, positions): (Vec<_>, Vec<_>) =
                lengths.iter().map(|&length| window(case, length)).unzip();
            let image = case.input(F32, &[2, lengths[0], lengths[1], channels]);
            match case.pick(&[None, None, Some(BinaryOp::Add), Some(BinaryOp::Max)]) {
                Some(op) => with_epilogue(case, image.pool(op, &windows, &positions)),
                None => {
                    let filter = case.weight(F32, &[windows[0].size, windows[1].size, 1, channels]);
                    with_epilogue(case, image.conv(filter, &windows, &positions, channels))
                }
            }
        });
    }
}

#[test]
fn convolutions_that_read_padded_lines() {
    for seed in 0..30 {
        check(seed, SUMS, |case| {
            let lengths = [case.pick(&[1, 6]), case.pick(&[14, 41])];
            let (windows, positions): (Vec<_>, Vec<_>) =
                lengths.iter().map(|&length| window(case, length)).unzip();
            let (channels, filters) = (case.pick(&[1, 3, 4]), case.pick(&[8, 19, 70]));
            let image = case.input(F32, &[2, lengths[0], lengths[1], channels]);
            let filter = case.weight(F32, &[windows[0].size, windows[1].size, channels, filters]);
            with_epilogue(case, image.conv(filter, &windows, &positions, 1))
        });
    }
}

/// The first result of `with_epilogue`, so that nothing else needs the product.
fn activated<'c>(case: &'c Case, product: Expr<'c>) -> Expr<'c> {
    with_epilogue(case, product)[0]
}

#[test]
fn windows_over_products_with_their_sums() {
    for seed in 0..48 {
        check(seed, SUMS, |case| {
            let (batch, channels) = (case.pick(&[1, 1, 2, 3]), case.pick(&[7, 24, 64, 70]));
            let (lengths, channels) = match case.pick(&[0, 0, 0, 0, 0, 1, 2]) {
                0 => ([case.pick(&[6, 7, 13]), case.pick(&[6, 9, 17])], channels),
                1 => ([7, 6], 390),
                _ => ([40, 18], channels),
            };
            let size = case.pick(&[1, 1, 3]);
            let same = Window { size, stride: 1, dilation: 1, pad_before: (size / 2).into() };
            let image = case.input(F32, &[batch, lengths[0], lengths[1], 2]);
            let filter = case.weight(F32, &[size, size, 2, channels]);
            let image =
                activated(case, image.conv(filter, &[same.clone(), same], &dims(&lengths), 1));
            let (windows, positions): (Vec<_>, Vec<_>) =
                lengths.iter().map(|&length| window(case, length)).unzip();
            let filter = case.weight(F32, &[windows[0].size, windows[1].size, 1, channels]);
            let output = match case.pick(&[true, true, false]) {
                true => activated(case, image.conv(filter, &windows, &positions, channels)),
                false => image.pool(BinaryOp::Add, &windows, &positions),
            };
            let sum = case.pick(&[true, false]).then(|| output.reduce(BinaryOp::Add, &[1, 2]));
            sum.into_iter().chain([output]).collect()
        });
    }
}

#[test]
fn products_of_gated_images() {
    for seed in 0..16 {
        check(seed, SUMS, |case| {
            let (batch, pixels) = (case.pick(&[1, 3]), case.pick(&[35, 211]));
            let (dtype, depth) = (case.pick(&[F32, F32, F64]), case.pick(&[12, 33]));
            let gated =
                case.input(dtype, &[batch, pixels, depth]) * case.input(dtype, &[batch, 1, depth]);
            let rows = gated.reshape(&[gated.dim(0) * gated.dim(1), gated.dim(2)]);
            let right =
                case.pick(&[Case::input, Case::weight])(case, dtype, &[depth, case.pick(&[5, 70])]);
            with_epilogue(case, rows.matmul(right))
        });
    }
}

#[test]
fn winograd_convolutions() {
    let shapes = [
        [1, 4, 5, 32, 32],
        [2, 7, 7, 35, 33],
        [1, 13, 10, 32, 41],
        [3, 12, 22, 33, 32],
        [1, 21, 30, 17, 16],
    ];
    for (seed, [batch, height, width, channels, filters]) in (0..).zip(shapes) {
        check(seed, SUMS, |case| {
            let window =
                |pad: usize| Window { size: 3, stride: 1, dilation: 1, pad_before: pad.into() };
            let pad = case.pick(&[0, 1, 1]);
            let image = case.input(F32, &[batch, height, width + 2 - 2 * pad, channels]);
            let filter = case.weight(F32, &[3, 3, channels, filters]);
            with_epilogue(
                case,
                image.conv(filter, &[window(1), window(pad)], &[height.into(), width.into()], 1),
            )
        });
    }
}

#[test]
fn a_window_far_wider_than_its_image() {
    let (program, inputs, _) = Case::build(0, |case| {
        let window =
            |size: usize| Window { size, stride: 1, dilation: 1, pad_before: (size / 2).into() };
        let image =
            case.given(Tensor::from_slice(&[1, 1, 3, 1], &[1f32, 7.0, 2.0]).unwrap(), |_| false);
        vec![image.pool(BinaryOp::Max, &[window(1), window(1 << 30)], &dims(&[1, 3]))]
    });
    for [backend, _] in BACKENDS.iter() {
        assert_eq!(
            run(backend, &program, &inputs, &[]).unwrap()[0].as_slice::<f32>().unwrap(),
            [7.0; 3]
        );
    }
}

#[test]
fn winograd_keeps_a_nan_or_an_infinity_within_its_reach() {
    for (seed, side, bad) in [(0, 12, f32::NAN), (1, 12, f32::INFINITY), (2, 6, f32::NEG_INFINITY)]
    {
        check(seed, SUMS, |case| {
            let mut pixels = case.random(F32, &[1, side, side, 32]);
            pixels.as_mut_slice().unwrap()[(3 * side + 4) * 32 + 7] = bad;
            let window = Window { size: 3, stride: 1, dilation: 1, pad_before: 1usize.into() };
            let (image, filter) =
                (case.given(pixels, |_| false), case.weight(F32, &[3, 3, 32, 35]));
            with_epilogue(
                case,
                image.conv(filter, &[window.clone(), window], &dims(&[side, side]), 1),
            )
        });
    }
}
