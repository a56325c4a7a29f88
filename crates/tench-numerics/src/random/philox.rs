//! The counter-based generator Philox 4x32-10, and floats made from its words.

use std::f64::consts::TAU;
use std::hash::{BuildHasher, RandomState};

use tench_tensor::DType;

/// The blocks set aside for each sample, so that a rejection does not move the later samples.
pub const BLOCKS_PER_SAMPLE: u128 = 256;

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The key under which stateless ops scramble their seeds.
const SCRAMBLING_KEY: u64 = 0x0246_1E29_3EC8_F720;

/// Keeps the logarithm in the Box-Muller transform finite.
const SMALLEST_RADIUS: f64 = 1e-7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Philox {
    pub key: u64,
    pub counter: u128,
}

impl Philox {
    /// The generator of a stateful op with these seeds.
    pub fn seeded(seed: u64, seed2: u64) -> Philox {
        Philox { key: seed, counter: u128::from(seed2) << 64 }
    }

    /// The generator of a stateless op with these seeds.
    pub fn scrambled(seed: u64, seed2: u64) -> Philox {
        let counter = u128::from(seed2) << 64 | u128::from(seed);
        let [a, b, c, d] = Philox { key: SCRAMBLING_KEY, counter }.block();
        Philox::seeded(joined(a, b), joined(c, d))
    }

    /// A generator that no other shares. The standard hasher's keys come from the system.
    pub fn from_entropy() -> Philox {
        let state = RandomState::new();
        Philox::seeded(state.hash_one(0), state.hash_one(1))
    }

    pub fn skipped(self, blocks: u128) -> Philox {
        Philox { counter: self.counter.wrapping_add(blocks), ..self }
    }

    /// The next four words.
    #[inline]
    pub fn block(&mut self) -> [u32; 4] {
        let mut words = [0, 32, 64, 96].map(|shift| (self.counter >> shift) as u32);
        let mut key = [self.key as u32, (self.key >> 32) as u32];
        for _ in 0..10 {
            let first = MULTIPLIERS[0] * u64::from(words[0]);
            let second = MULTIPLIERS[1] * u64::from(words[2]);
            words = [
                (second >> 32) as u32 ^ words[1] ^ key[0],
                second as u32,
                (first >> 32) as u32 ^ words[3] ^ key[1],
                first as u32,
            ];
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        *self = self.skipped(1);
        words
    }

    pub(super) fn words(mut self) -> impl Iterator<Item = u32> {
        std::iter::repeat_with(move || self.block()).flatten()
    }

    /// Four numbers in `[0, 1)` that have only `dtype`'s bits of precision.
    #[inline]
    pub(super) fn uniform_singles(&mut self, dtype: DType) -> [f32; 4] {
        let steps: u32 = match dtype {
            DType::BF16 => 1 << 7,
            DType::F16 => 1 << 10,
            _ => 1 << 23,
        };
        self.block().map(|word| (word & (steps - 1)) as f32 / steps as f32)
    }

    #[inline]
    pub(super) fn uniform_doubles(&mut self) -> [f64; 2] {
        const STEPS: u64 = 1 << 52;
        let [a, b, c, d] = self.block();
        [joined(b, a), joined(d, c)].map(|bits| (bits & (STEPS - 1)) as f64 / STEPS as f64)
    }

    pub(super) fn normal_singles(&mut self) -> [f32; 4] {
        let pair = |u: f32, turn: f32| {
            let radius = (-2.0 * u.max(SMALLEST_RADIUS as f32).ln()).sqrt();
            let (sin, cos) = ((TAU * f64::from(turn)) as f32).sin_cos();
            (sin * radius, cos * radius)
        };
        let [a, b, c, d] = self.uniform_singles(DType::F32);
        let (first, second) = (pair(a, b), pair(c, d));
        [first.0, first.1, second.0, second.1]
    }

    pub(super) fn normal_doubles(&mut self) -> [f64; 2] {
        let [u, turn] = self.uniform_doubles();
        let radius = (-2.0 * u.max(SMALLEST_RADIUS).ln()).sqrt();
        let (sin, cos) = (TAU * turn).sin_cos();
        [sin * radius, cos * radius]
    }
}

pub(super) fn joined(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_published_test_vectors() {
        let first = Philox { key: 0, counter: 0 }.block();
        assert_eq!(first, [0x6627_E8D5, 0xE169_C58D, 0xBC57_AC4C, 0x9B00_DBD8]);
        let mut last = Philox { key: u64::MAX, counter: u128::MAX };
        assert_eq!(last.block(), [0x408F_276D, 0x41C8_3B0E, 0xA20B_C7C6, 0x6D54_51FD]);
        assert_eq!(last.counter, 0);
    }
}
