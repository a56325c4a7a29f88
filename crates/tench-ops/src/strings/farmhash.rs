//! FarmHash's `Fingerprint64`.
//!
//! The `farmhash` crate gives other values for lengths of 128, 192 and so on.

const K0: u64 = 0xC3A5_C85C_97CB_3127;
const K1: u64 = 0xB492_B66F_BE98_F273;
const K2: u64 = 0x9AE1_6A3B_2F90_404F;

/// A sum that wraps.
macro_rules! sum {
    ($first:expr $(, $term:expr)+) => { $first$(.wrapping_add($term))+ };
}

fn word(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word))
}

pub(super) fn fold_high_bits(x: u64) -> u64 {
    x ^ (x >> 47)
}

fn mix(u: u64, v: u64, factor: u64) -> u64 {
    let first = fold_high_bits((u ^ v).wrapping_mul(factor));
    fold_high_bits((v ^ first).wrapping_mul(factor)).wrapping_mul(factor)
}

#[inline]
pub(super) fn fingerprint64(text: &[u8]) -> u64 {
    let length = text.len() as u64;
    let factor = K2 + 2 * length;
    let back = |bytes: usize| word(text, text.len() - bytes);
    match text.len() {
        0 => K2,
        count @ 1..4 => {
            let [first, middle, last] = [0, count / 2, count - 1].map(|at| u64::from(text[at]));
            let mixed =
                (first | middle << 8).wrapping_mul(K2) ^ (length + 4 * last).wrapping_mul(K0);
            fold_high_bits(mixed).wrapping_mul(K2)
        }
        4..8 => {
            let half = |bytes: Option<&[u8; 4]>| bytes.map_or(0, |&b| u32::from_le_bytes(b).into());
            mix(length + 8 * half(text.first_chunk()), half(text.last_chunk()), factor)
        }
        8..=16 => {
            let (a, b) = (word(text, 0).wrapping_add(K2), back(8));
            let u = b.rotate_right(37).wrapping_mul(factor).wrapping_add(a);
            mix(u, a.rotate_right(25).wrapping_add(b).wrapping_mul(factor), factor)
        }
        17..=64 => {
            let round = |[a, b, c, d]: [u64; 4], salt: u64| {
                let u = sum!(a.wrapping_add(b).rotate_right(43), c.rotate_right(30), d);
                (u, mix(u, sum!(a, b.wrapping_add(salt).rotate_right(18), c), factor))
            };
            let times = |x: u64| x.wrapping_mul(factor);
            let a = word(text, 0).wrapping_mul(if length <= 32 { K1 } else { K2 });
            let (y, z) = round([a, word(text, 8), times(back(8)), back(16).wrapping_mul(K2)], K2);
            if length <= 32 {
                return z;
            }
            let [g, h] = [y.wrapping_add(back(32)), z.wrapping_add(back(24))].map(times);
            round([times(word(text, 16)), word(text, 24), g, h], a).1
        }
        _ => long(text),
    }
}

#[derive(Default)]
struct State {
    x: u64,
    y: u64,
    z: u64,
    v: [u64; 2],
    w: [u64; 2],
}

impl State {
    /// Takes in 64 bytes.
    fn absorb(&mut self, block: &[u8], factor: u64, weight: u64) {
        let State { x, y, z, v, w } = *self;
        let turn = |x: u64, bits| x.rotate_right(bits).wrapping_mul(factor);
        let x = turn(sum!(x, y, v[0], word(block, 8)), 37) ^ w[1].wrapping_mul(weight);
        let y = sum!(
            turn(sum!(y, v[1], word(block, 48)), 42),
            v[0].wrapping_mul(weight),
            word(block, 40)
        );
        let z = turn(z.wrapping_add(w[0]), 33);
        let v = half_block(block, v[1].wrapping_mul(factor), x.wrapping_add(w[0]));
        let w = half_block(&block[32..], z.wrapping_add(w[1]), y.wrapping_add(word(block, 16)));
        *self = State { x: z, y, z: x, v, w };
    }
}

fn half_block(bytes: &[u8], a: u64, b: u64) -> [u64; 2] {
    let (start, last) = (a.wrapping_add(word(bytes, 0)), word(bytes, 24));
    let total = sum!(start, word(bytes, 8), word(bytes, 16));
    [
        total.wrapping_add(last),
        sum!(sum!(b, start, last).rotate_right(21), total.rotate_right(44), start),
    ]
}

fn long(text: &[u8]) -> u64 {
    let x = K2.wrapping_mul(81).wrapping_add(word(text, 0));
    let y = K1.wrapping_mul(81).wrapping_add(113);
    let z = fold_high_bits(y.wrapping_mul(K2).wrapping_add(113)).wrapping_mul(K2);
    let mut state = State { x, y, z, ..State::default() };
    // The last 64 bytes come apart, even where they are a whole block.
    let (blocks, rest) = text[..text.len() - 1].as_chunks::<64>();
    blocks.iter().for_each(|block| state.absorb(block, K1, 1));
    let factor = K1 + 2 * (state.z & 0xFF);
    state.w[0] = state.w[0].wrapping_add(rest.len() as u64);
    state.v[0] = state.v[0].wrapping_add(state.w[0]);
    state.w[0] = state.w[0].wrapping_add(state.v[0]);
    state.absorb(&text[text.len() - 64..], factor, 9);
    let State { x, y, z, v, w } = state;
    let first = sum!(mix(v[0], w[0], factor), fold_high_bits(y).wrapping_mul(K0), z);
    mix(first, mix(v[1], w[1], factor).wrapping_add(x), factor)
}
