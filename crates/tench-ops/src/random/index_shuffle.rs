//! Where an index goes in a permutation that is never stored: a shortened Simon cipher, applied
//! until its result is in range.

use tench_numerics::converted;

use crate::prelude::*;
use crate::rows::ints;

pub(super) const OPS: &[Op] = &[Op::host("RandomIndexShuffle", shuffle)];

/// The constant and the bit sequence of Simon's key schedule.
const KEY_CONSTANT: u64 = 0xFFFF_FFFC;
const KEY_SEQUENCE: u64 = 0x7369_F885_192C_0EF5;

fn shuffled(index: u64, seed: &[i64], last: u64, rounds: usize) -> u64 {
    let width = ((last as f64).log2().ceil() as u32).div_ceil(2).max(8);
    let mask = (1u64 << width) - 1;
    let turned = |x: u64, left: u32| (x << left | x >> (width - left)) & mask;
    let mut keys = Vec::from_iter(seed.iter().map(|&word| word as u64 & mask));
    for round in 3..rounds {
        let bit = (KEY_SEQUENCE & mask).checked_shr(round as u32 - 3).unwrap_or(0) & 1;
        let mixed = turned(keys[round - 1], width - 3) ^ turned(keys[round - 1], width - 4);
        keys.push(KEY_CONSTANT & mask ^ bit ^ keys[round - 3] ^ mixed);
    }
    // An index of `2^(2 * width)` does not fit the block, and starts where 0 does.
    let (mut high, mut low) = (index >> width & mask, index & mask);
    loop {
        for key in &keys {
            (high, low) = (low, high ^ turned(low, 1) & turned(low, 8) ^ turned(low, 2) ^ key);
        }
        if high << width | low <= last {
            return high << width | low;
        }
    }
}

fn shuffle(cx: &mut Host) -> Result<Tensors> {
    let ([index, seed, last], rounds) = (cx.inputs()?, cx.attr_or("rounds", 4usize)?);
    let valid = (4..=1000).contains(&rounds) && rounds.is_multiple_of(2);
    ensure!(valid, "rounds must be an even number from 4 to 1000, got {rounds}");
    let count = index.len().max(last.len()).max(seed.len() / 3);
    let fits =
        |x: &Tensor, one: &[usize]| x.shape() == one || x.shape() == [&[count], one].concat();
    ensure!(
        fits(&index, &[]) && fits(&seed, &[3]) && fits(&last, &[]),
        "expected one or {count} each of an index, a seed of 3 and a max_index, got \
         {index:?}, {seed:?} and {last:?}"
    );
    let (indices, seeds) = (ints("index", &index)?, ints("seed", &seed)?);
    let (lasts, mut results) = (ints("max_index", &last)?, Vec::with_capacity(count));
    for row in 0..count {
        let (at, last) = (indices[row % indices.len()], lasts[row % lasts.len()]);
        let is_signed = index.dtype() != DType::U64;
        let inside = if is_signed { (0..=last).contains(&at) } else { at as u64 <= last as u64 };
        ensure!(inside, "index {at} is not in [0, {last}]");
        results.push(shuffled(
            at as u64,
            &seeds[3 * row % seeds.len()..][..3],
            last as u64,
            rounds,
        ));
    }
    let rank = index.rank().max(last.rank()).max(seed.rank() - 1);
    cx.outputs([converted(&Tensor::from_slice(&[count][..rank], &results)?, index.dtype())?])
}
