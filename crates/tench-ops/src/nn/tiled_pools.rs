//! Gradients of pools whose windows lie side by side, so that no element is in two of them.

use super::sliding::Sliding;
use crate::formula::*;

/// With more taps than this, a formula with a term for each grows too long.
const MOST_TAPS: usize = 16;

pub(super) struct Tiling<'s> {
    sliding: &'s Sliding,
    sizes: Vec<usize>,
}

impl<'s> Tiling<'s> {
    /// `None` unless the windows start in the corner, touch each other and stay inside the image.
    pub fn of(b: &Builder, sliding: &'s Sliding) -> Option<Tiling<'s>> {
        let Sliding { windows, positions, image } = sliding;
        let tiles =
            windows.iter().zip(positions).zip(&image[1..]).all(|((window, count), size)| {
                (window.stride, window.dilation) == (window.size, 1)
                    && b.is_equal(&window.pad_before, 0)
                    && b.is_at_most(count * window.size, size)
            });
        let sizes = Vec::from_iter(windows.iter().map(|window| window.size));
        let taps = sizes.iter().try_fold(1usize, |taps, &size| taps.checked_mul(size));
        (tiles && taps? <= MOST_TAPS).then_some(Tiling { sliding, sizes })
    }

    /// The shape of the part of the image that the windows cover.
    fn covered(&self) -> Vec<Dim> {
        let mut dims = self.sliding.result_dims(self.sliding.channels());
        dims[1..].iter_mut().zip(&self.sizes).for_each(|(count, &size)| *count = &*count * size);
        dims
    }

    /// The whole image, with zeros where no window reaches.
    fn padded<'a>(&self, covered: Expr<'a>) -> Expr<'a> {
        let (covered, image) = (covered.reshape(&self.covered()), &self.sliding.image);
        let rank = image.len();
        covered.spread(covered.like(0), &vec![Dim::ZERO; rank], &vec![1; rank], image)
    }

    /// An image with each window's value all over that window.
    pub fn repeated<'a>(&self, values: Expr<'a>) -> Expr<'a> {
        let (spatial, dims) = (self.sizes.len(), values.dims());
        // Whole lines can then be repeated by a view, which pixels are too short for.
        let lines = values.builder().concat(&vec![values; self.sizes[spatial - 1]], spatial + 1);
        let mut split = vec![dims[0].clone()];
        for (count, &size) in dims[1..spatial].iter().zip(&self.sizes) {
            split.extend([count.clone(), size.into()]);
        }
        split.extend_from_slice(&lines.dims()[spatial..]);
        let axes =
            [0].into_iter().chain((0..spatial).map(|axis| 2 * axis + 1)).chain([2 * spatial]);
        self.padded(lines.broadcast(&split, &Vec::from_iter(axes)))
    }

    /// An image of zeros with each window's value at its first maximum of `x`, or with a NaN in the
    /// window at its first element.
    pub fn at_maxima<'a>(&self, x: Expr<'a>, values: Expr<'a>) -> Expr<'a> {
        let mut taps = vec![x];
        for (axis, (&size, count)) in (1..).zip(self.sizes.iter().zip(&self.sliding.positions)) {
            // The guard lets every tap start inside the image.
            if x.builder().is_equal(count, 0) {
                return x.full_like(0);
            }
            let tap =
                |x: Expr<'a>, at: usize| x.stride_axis(axis, at.into(), count.clone(), size as i64);
            taps = taps.into_iter().flat_map(|x| (0..size).map(move |at| tap(x, at))).collect();
        }
        let maximum = taps.iter().copied().reduce(Expr::max).expect("a window has a tap");
        let mut left = values;
        let mut parts = Vec::from_iter(taps.into_iter().map(|tap| {
            let (is_below, offered) = (tap.lt(maximum), left);
            left = offered.only_where(is_below);
            offered.only_where(!is_below)
        }));
        for (axis, &size) in self.sizes.iter().enumerate().rev() {
            parts = parts.chunks(size).map(|parts| x.builder().stack(parts, axis + 2)).collect();
        }
        self.padded(parts[0])
    }
}
