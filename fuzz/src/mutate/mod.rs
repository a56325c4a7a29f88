//! Mutations that keep an input well formed, so that it gets past the decoders.

pub mod fields;
pub mod graphs;
pub mod tensors;
pub mod tree;

pub fn one_in(count: usize) -> bool {
    fastrand::usize(..count) == 0
}

fn pick<T: Copy>(items: &[T]) -> T {
    items[fastrand::usize(..items.len())]
}

/// A neighbour of `old`, a small number, or an edge of some integer type.
fn integer(old: i64) -> i64 {
    match fastrand::u8(..10) {
        0 | 1 => old.wrapping_add(pick(&[-2, -1, 1, 2])),
        2 => old.wrapping_mul(pick(&[-1, 2])),
        3..=5 => fastrand::i64(-3..6),
        6 => pick(&[7, 8, 9, 16, 17, 32, 33, 63, 64, 65, 100, 127, 128, 255, 256, 1000, -100]),
        _ => {
            let power = 1i64 << pick(&[16, 20, 30, 31, 31, 31, 32, 40, 61, 62, 63, 63, 63]);
            power.wrapping_mul(pick(&[1, 1, 1, -1])).wrapping_add(pick(&[-2, -1, -1, 0, 0, 1]))
        }
    }
}

fn float(old: f64) -> f64 {
    match fastrand::u8(..4) {
        0 => old * pick(&[-1.0, 0.5, 2.0, 1e6]),
        1 => integer(old as i64) as f64,
        2 => pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN_POSITIVE]),
        _ => pick(&[0.0, -0.0, 0.5, 1.0, -1.0, 1e-10, 1e-38, 1e-45, 1e10, 3e38, -3e38]),
    }
}

pub fn change_bytes(bytes: &mut Vec<u8>) {
    let (size, max_size) = (bytes.len(), bytes.len() + 32);
    bytes.resize(max_size, 0);
    let new_size = libfuzzer_sys::fuzzer_mutate(bytes, size, max_size);
    bytes.truncate(new_size);
}
