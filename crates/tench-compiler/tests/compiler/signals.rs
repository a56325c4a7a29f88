use tench_ir::{BinaryOp, Window};
use tench_tensor::DType::F32;
use tench_tensor::Tensor;

use crate::harness::{SUMS, Tolerance, check, dims};

#[test]
fn filter_gradients_of_any_geometry() {
    for seed in 0..40 {
        check(seed, SUMS, |case| {
            let spatial = case.pick(&[1, 2, 2, 2, 3]);
            let mut shapes = [(); 2].map(|()| Vec::new());
            let batch = case.pick(&[0, 1, 1, 2, 3, 5]);
            shapes.iter_mut().for_each(|shape| shape.push(batch));
            let windows = Vec::from_iter((0..spatial).map(|_| {
                shapes[0].push(case.pick(&[1, 4, 7]));
                shapes[1].push(case.pick(&[1, 2, 5]));
                Window {
                    size: case.pick(&[1, 2, 3]),
                    stride: case.pick(&[1, 1, 2]),
                    dilation: case.pick(&[1, 1, 2]),
                    pad_before: case.pick(&[0usize, 1]).into(),
                }
            }));
            shapes[0].push(case.pick(&[1, 3, 5]));
            shapes[1].push(case.pick(&[1, 7, 16, 33, 70]));
            let [image, gradient] = shapes.map(|shape| case.input(F32, &shape));
            vec![image.correlate(gradient, &windows)]
        });
    }
}

#[test]
fn a_filter_gradient_over_many_pixels() {
    check(0, SUMS, |case| {
        let window = Window { size: 2, stride: 1, dilation: 1, pad_before: 1.into() };
        let [image, gradient] = [2, 9].map(|channels| case.input(F32, &[7, 33, 20, channels]));
        vec![image.correlate(gradient, &[window.clone(), window])]
    });
}

#[test]
fn spectra_of_every_length() {
    let sizes =
        [(32, 32, 37), (64, 5, 3), (128, 100, 17), (256, 256, 0), (512, 400, 2), (2048, 33, 1)];
    for (length, samples, rows) in sizes {
        check(0, SUMS, |case| case.input(F32, &[rows, samples]).real_fourier(length).into());
    }
}

#[test]
fn a_spectrum_reads_slices_and_padding_where_they_lie() {
    check(0, SUMS, |case| {
        let x = case.input(F32, &[3, 2, 90]);
        let padded = x.slice_axis(2, 7, 50).pad(0, &dims(&[0, 0, 0]), &dims(&[0, 0, 14]));
        let strided = x.stride_axis(2, 0.into(), 32.into(), 2);
        [padded.real_fourier(64), strided.real_fourier(32)].concat()
    });
}

#[test]
fn a_magnitude_neither_overflows_nor_vanishes() {
    let parts = [0., -1e-37, 3e-25, 1e-12, -4., 2e18, 1e30, 2e38, f32::NEG_INFINITY, f32::NAN];
    check(0, Tolerance { relative: 3e-7, overall: 0.0 }, |case| {
        let x = case.given(Tensor::from_slice(&[10], &parts).unwrap(), |_| false);
        let [real, imaginary] = [0, 1].map(|axis| x.broadcast(&dims(&[10, 10]), &[axis]));
        vec![real.binary(BinaryOp::Complex, imaginary).abs()]
    });
}
