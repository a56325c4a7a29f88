//! Inverse cosine transforms in fixed point, with libjpeg's constants and rounding.

use std::array::from_fn;
use std::f64::consts::{PI, SQRT_2};

pub(super) struct Idct {
    /// The quantisation steps, scaled as the transform needs.
    steps: [i64; 64],
    side: usize,
    accurate: bool,
}

fn rounded(x: i64, bits: u32) -> i64 {
    (x + (1 << bits >> 1)) >> bits
}

/// The fast transform works in 16 bits, and damaged or very coarse blocks overflow them.
fn wrapped(x: i64) -> i64 {
    (x as i16).into()
}

impl Idct {
    pub fn new(steps: &[u16; 64], side: usize, accurate: bool) -> Idct {
        let factor = |k: usize| if k == 0 { 1.0 } else { SQRT_2 * (k as f64 * PI / 16.0).cos() };
        let step = |at: usize| match (i64::from(steps[at]), side == 8 && !accurate) {
            (step, true) => {
                rounded(step * (16384.0 * factor(at / 8) * factor(at % 8)).round() as i64, 12)
            }
            (step, false) => step,
        };
        Idct { steps: from_fn(step), side, accurate }
    }

    /// Writes `side` rows of `side` samples, `stride` apart.
    pub fn apply(&self, block: &[i16; 64], out: &mut [u8], stride: usize) {
        let x: [i64; 64] = from_fn(|at| i64::from(block[at]) * self.steps[at]);
        match (self.side, self.accurate) {
            (8, false) => both_axes(&x, out, stride, fast, |x| x, |x| wrapped(x) >> 5),
            (8, true) => {
                both_axes(&x, out, stride, accurate, |x| rounded(x, 11), |x| rounded(x, 18))
            }
            (4, _) => both_axes(&x, out, stride, halved, |x| rounded(x, 12), |x| rounded(x, 19)),
            (2, _) => both_axes(&x, out, stride, quartered, |x| rounded(x, 13), |x| rounded(x, 20)),
            _ => both_axes(&x, out, stride, |x| [x[0]], |x| x, |x| rounded(x, 3)),
        }
    }
}

#[inline]
fn both_axes<const N: usize>(
    x: &[i64; 64],
    out: &mut [u8],
    stride: usize,
    transform: impl Fn([i64; 8]) -> [i64; N],
    between: impl Fn(i64) -> i64,
    after: impl Fn(i64) -> i64,
) {
    let columns: [_; 8] = from_fn(|column| transform(from_fn(|row| x[8 * row + column])));
    for row in 0..N {
        let samples = transform(from_fn(|column| between(columns[column][row])));
        out[row * stride..][..N]
            .copy_from_slice(&samples.map(|x| (after(x) + 128).clamp(0, 255) as u8));
    }
}

/// Sums in the first half, and differences mirrored in the second.
#[inline]
fn butterfly<const HALF: usize, const N: usize>(even: [i64; HALF], odd: [i64; HALF]) -> [i64; N] {
    from_fn(|at| if at < HALF { even[at] + odd[at] } else { even[N - 1 - at] - odd[N - 1 - at] })
}

/// Arai, Agui and Nakajima's, with 8-bit constants.
#[inline]
fn fast(x: [i64; 8]) -> [i64; 8] {
    let times = |x: i64, factor: i64| (wrapped(x << 2) * factor) >> 10;
    let outer = x[2] + x[6];
    let even = butterfly([x[0] + x[4], x[0] - x[4]], [outer, times(x[2] - x[6], 362) - outer]);
    let (sum17, gap17, sum53, gap53) = (x[1] + x[7], x[1] - x[7], x[5] + x[3], x[5] - x[3]);
    let shared = times(gap53 + gap17, 473);
    let first = sum17 + sum53;
    let second = times(gap53, -413) - gap53 + shared - first;
    let third = times(sum17 - sum53, 362) - second;
    butterfly::<4, 8>(even, [first, second, third, shared - times(gap17, 277) - third])
}

/// Loeffler, Ligtenberg and Moschytz's, with 13-bit constants.
#[inline]
fn accurate(x: [i64; 8]) -> [i64; 8] {
    let turned = (x[2] + x[6]) * 4433;
    let even = butterfly(
        [(x[0] + x[4]) << 13, (x[0] - x[4]) << 13],
        [turned + x[2] * 6270, turned - x[6] * 15137],
    );
    let shared = (x[1] + x[3] + x[5] + x[7]) * 9633;
    let (of17, of35) = ((x[1] + x[7]) * -7373, (x[3] + x[5]) * -20995);
    let (of37, of15) = (shared - (x[3] + x[7]) * 16069, shared - (x[1] + x[5]) * 3196);
    let odd = [
        x[1] * 12299 + of17 + of15,
        x[3] * 25172 + of35 + of37,
        x[5] * 16819 + of35 + of15,
        x[7] * 2446 + of17 + of37,
    ];
    butterfly(even, odd)
}

#[inline]
fn halved(x: [i64; 8]) -> [i64; 4] {
    let even = butterfly([x[0] << 14], [x[2] * 15137 - x[6] * 6270]);
    let outer = x[1] * 20995 + x[3] * 7373 - x[5] * 4926 - x[7] * 4176;
    butterfly(even, [outer, x[1] * 8697 - x[3] * 17799 + x[5] * 11893 - x[7] * 1730])
}

#[inline]
fn quartered(x: [i64; 8]) -> [i64; 2] {
    butterfly([x[0] << 15], [x[1] * 29692 - x[3] * 10426 + x[5] * 6967 - x[7] * 5906])
}
