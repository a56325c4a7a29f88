//! From pixels to quantised coefficients, with libjpeg's constants and rounding.

use std::array::from_fn;

use super::entropy::ZIGZAG;

/// The standard's steps for brightness and for colour, at quality 50.
const STEPS: [[u8; 64]; 2] = [
    [
        16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55, 14, 13, 16, 24, 40, 57, 69,
        56, 14, 17, 22, 29, 51, 87, 80, 62, 18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81,
        104, 113, 92, 49, 64, 78, 87, 103, 121, 120, 101, 72, 92, 95, 98, 112, 100, 103, 99,
    ],
    [
        17, 18, 24, 47, 99, 99, 99, 99, 18, 21, 26, 66, 99, 99, 99, 99, 24, 26, 56, 99, 99, 99, 99,
        99, 47, 66, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99,
        99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99,
    ],
];

/// For Y, Cb and Cr: the weights of red, green and blue and an offset, in 16 fractional bits.
const COLOURS: [[i32; 4]; 3] = [
    [19595, 38470, 7471, 1 << 15],
    [-11059, -21709, 32768, (257 << 15) - 1],
    [32768, -27439, -5329, (257 << 15) - 1],
];

/// The steps of a table, in zigzag order.
pub(super) fn steps(table: usize, quality: u32) -> [u8; 64] {
    let percent = if quality < 50 { 5000 / quality.max(1) } else { 200 - 2 * quality };
    ZIGZAG.map(|at| ((u32::from(STEPS[table][at]) * percent + 50) / 100).clamp(1, 255) as u8)
}

/// One component's blocks, row by row, each in zigzag order.
pub(super) struct Plane {
    pub blocks: Vec<[i16; 64]>,
    pub columns: usize,
}

impl Plane {
    /// Each sample stands for `shrink` pixels each way, which is 1 or 2.
    pub fn new(
        pixels: &[u8],
        [height, width, channels]: [usize; 3],
        component: usize,
        shrink: usize,
        steps: &[u8; 64],
    ) -> Plane {
        let [red, green, blue, offset] = COLOURS[component];
        let pixel = |y: usize, x: usize| {
            let at = y.min(height - 1) * width + x.min(width - 1);
            match pixels[at * channels..][..channels] {
                [r, g, b] => {
                    (red * i32::from(r) + green * i32::from(g) + blue * i32::from(b) + offset) >> 16
                }
                ref grey => grey[0].into(),
            }
        };
        let sample = |y: usize, x: usize| {
            if shrink == 1 {
                return pixel(y, x);
            }
            let (top, left) = (2 * y.min((height - 1) / 2), 2 * x);
            let pair = |y| pixel(y, left) + pixel(y, left + 1);
            // The rounding alternates, so that it has no bias.
            (pair(top) + pair(top + 1) + 1 + (x % 2) as i32) >> 2
        };
        let (rows, columns) = (height.div_ceil(8 * shrink), width.div_ceil(8 * shrink));
        let block = |number: usize| {
            let (top, left) = (number / columns * 8, number % columns * 8);
            let across: [_; 8] =
                from_fn(|y| transform(from_fn(|x| sample(top + y, left + x) - 128), 11));
            let down: [_; 8] = from_fn(|x| transform(from_fn(|y| across[y][x]), 15));
            from_fn(|at| {
                let (value, step) =
                    (down[ZIGZAG[at] % 8][ZIGZAG[at] / 8], 8 * i32::from(steps[at]));
                (value.signum() * ((value.abs() + step / 2) / step)) as i16
            })
        };
        Plane { blocks: (0..rows * columns).map(block).collect(), columns }
    }
}

/// Loeffler, Ligtenberg and Moschytz's cosine transform, with 13-bit constants, less `shift` bits.
fn transform(x: [i32; 8], shift: u32) -> [i32; 8] {
    let sums: [_; 4] = from_fn(|at| i64::from(x[at] + x[7 - at]));
    let [g0, g1, g2, g3] = from_fn(|at| i64::from(x[at] - x[7 - at]));
    let (outer, inner) = (sums[0] + sums[3], sums[1] + sums[2]);
    let (outer_gap, inner_gap) = (sums[0] - sums[3], sums[1] - sums[2]);
    let (turned, shared) = ((outer_gap + inner_gap) * 4433, (g0 + g1 + g2 + g3) * 9633);
    let (of03, of12) = ((g0 + g3) * -7373, (g1 + g2) * -20995);
    let (of13, of02) = (shared - (g1 + g3) * 16069, shared - (g0 + g2) * 3196);
    let scaled = [
        (outer + inner) << 13,
        g0 * 12299 + of03 + of02,
        turned + outer_gap * 6270,
        g1 * 25172 + of12 + of13,
        (outer - inner) << 13,
        g2 * 16819 + of12 + of02,
        turned - inner_gap * 15137,
        g3 * 2446 + of03 + of13,
    ];
    scaled.map(|y| ((y + (1 << shift >> 1)) >> shift) as i32)
}
