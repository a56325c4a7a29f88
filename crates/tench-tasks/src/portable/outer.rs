//! Sums of outer products over the pixels of two images.

use super::Number;
use crate::spec::{OuterArgs, OuterSpec};

/// # Safety
/// `args` is valid for the spec.
pub unsafe fn run(spec: &OuterSpec, args: &OuterArgs) {
    for (row, &offset) in spec.offsets.iter().enumerate() {
        let mut sums = [0f32; OuterSpec::MOST_COLUMNS];
        // SAFETY: the caller's promise.
        unsafe {
            for line in 0..args.lines {
                for pixel in 0..args.pixels {
                    let a = args.a.add(line * args.a_line_stride + pixel * spec.a_step + offset);
                    let b = args.b.add((line * args.pixels + pixel) * spec.b_step);
                    let b = std::slice::from_raw_parts(b.cast::<f32>(), spec.columns);
                    let a = a.cast::<f32>().read();
                    sums.iter_mut().zip(b).for_each(|(sum, &b)| *sum = sum.plus_product(a, b));
                }
            }
            let totals = args.totals.add(row * spec.b_step).cast::<f32>();
            let totals = std::slice::from_raw_parts_mut(totals, spec.columns);
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
    }
}
