//! Single numbers, for the ops that decide what to draw next from what they drew before.

use super::Philox;
use super::philox::joined;

/// A generator's words, one at a time.
pub struct Draws {
    source: Philox,
    block: [u32; 4],
    used: usize,
}

impl Draws {
    pub fn new(source: Philox) -> Draws {
        Draws { source, block: [0; 4], used: 4 }
    }

    fn word(&mut self) -> u32 {
        if self.used == self.block.len() {
            (self.block, self.used) = (self.source.block(), 0);
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    /// In `[0, 1)`.
    pub fn single(&mut self) -> f32 {
        const STEPS: u32 = 1 << 23;
        (self.word() % STEPS) as f32 / STEPS as f32
    }

    /// In `[0, 1)`.
    pub fn double(&mut self) -> f64 {
        const STEPS: u64 = 1 << 52;
        let (high, low) = (self.word(), self.word());
        (joined(low, high) % STEPS) as f64 / STEPS as f64
    }

    /// Below a positive `limit`, from one word at a time.
    pub fn below(&mut self, limit: u32) -> u32 {
        unbiased(limit.into(), u32::MAX.into(), || self.word().into()) as u32
    }

    /// Below a positive `limit`, from two words at a time.
    pub fn wide_below(&mut self, limit: u64) -> u64 {
        unbiased(limit, u64::MAX, || joined(self.word(), self.word()))
    }
}

/// Rejects the lowest draws, so that the rest divide evenly.
fn unbiased(limit: u64, largest: u64, mut draw: impl FnMut() -> u64) -> u64 {
    let rejected = (largest % limit + 1) % limit;
    loop {
        let drawn = draw();
        if drawn >= rejected {
            return drawn % limit;
        }
    }
}
