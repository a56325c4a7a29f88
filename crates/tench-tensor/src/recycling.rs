//! Small blocks that a thread has freed, for its next tensors. Host steps make hundreds in a call,
//! and taking each from the allocator, zeroed, would cost more than most of the steps do.

use std::cell::RefCell;

/// Sizes are powers of two, from the first of these to the second.
const SMALLEST: usize = 1 << 7;
const LARGEST: usize = 1 << 15;
const SIZES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;

/// The most that a thread keeps of each size.
const MOST_BLOCKS: usize = 256;
const MOST_BYTES: usize = 256 << 10;

thread_local! {
    static FREE: RefCell<[Vec<Vec<u8>>; SIZES]> = const { RefCell::new([const { Vec::new() }; SIZES]) };
}

fn shelf(size: usize) -> usize {
    (size / SMALLEST).ilog2() as usize
}

/// At least `bytes` bytes, whose values are arbitrary.
#[inline]
pub(crate) fn take(bytes: usize) -> Vec<u8> {
    if bytes > LARGEST {
        return vec![0; bytes];
    }
    let size = bytes.next_power_of_two().max(SMALLEST);
    let kept = FREE.try_with(|free| free.borrow_mut()[shelf(size)].pop());
    kept.ok().flatten().unwrap_or_else(|| vec![0; size])
}

#[inline]
pub(crate) fn give_back(block: Vec<u8>) {
    let size = block.len();
    if size.is_power_of_two() && (SMALLEST..=LARGEST).contains(&size) {
        // A thread that is ending just frees it.
        let _ = FREE.try_with(|free| {
            let kept = &mut free.borrow_mut()[shelf(size)];
            if kept.len() < MOST_BLOCKS && kept.len() * size < MOST_BYTES {
                kept.push(block);
            }
        });
    }
}
