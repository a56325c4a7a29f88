//! TensorFlow's hashes, bit for bit.

use siphasher::sip::SipHasher24;

use super::farmhash::{fingerprint64, fold_high_bits};
use super::{measure, quoted, scalar_text};
use crate::Kernel;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::built("StringToHashBucket", |cx| buckets(cx, murmur)),
    Op::built("StringToHashBucketFast", |cx| buckets(cx, fingerprint64)),
    Op::built("StringToHashBucketStrong", strong_buckets),
    Op::host("Fingerprint", fingerprint),
];

const MULTIPLIER: u64 = 0xC6A4_A793_5BD1_E995;

fn absorb(hash: u64, word: u64) -> u64 {
    let mixed = fold_high_bits(word.wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
    (hash ^ mixed).wrapping_mul(MULTIPLIER)
}

fn finish(hash: u64) -> u64 {
    fold_high_bits(fold_high_bits(hash).wrapping_mul(MULTIPLIER))
}

/// MurmurHash64A with TensorFlow's seed.
pub(crate) fn murmur(text: &[u8]) -> u64 {
    let (words, tail) = text.as_chunks();
    let start = 0xDE_CAFC_AFFE ^ (text.len() as u64).wrapping_mul(MULTIPLIER);
    let hash = words.iter().copied().map(u64::from_le_bytes).fold(start, absorb);
    let last = tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    finish(if tail.is_empty() { hash } else { (hash ^ last).wrapping_mul(MULTIPLIER) })
}

/// The fingerprint of a pair of fingerprints.
pub(super) fn chain(first: u64, second: u64) -> u64 {
    finish(absorb(first ^ MULTIPLIER, second))
}

pub(super) fn keyed(key: &[i64]) -> Result<SipHasher24> {
    let &[low, high] = key else {
        bail!(InvalidArgument, "the key must be two numbers, got {}", key.len());
    };
    Ok(SipHasher24::new_with_keys(low as u64, high as u64))
}

fn buckets(cx: &Setup, hash: impl Fn(&[u8]) -> u64 + Send + Sync + 'static) -> Result<Kernel> {
    let count: i64 = cx.attr("num_buckets")?;
    ensure!(count > 0, "num_buckets must be at least 1, got {count}");
    Ok(Box::new(move |cx| {
        let [input] = cx.inputs()?;
        cx.outputs([measure(&input, |text| (hash(text) % count as u64) as i64)?])
    }))
}

fn strong_buckets(cx: &Setup) -> Result<Kernel> {
    let hasher = keyed(&cx.attr::<Vec<i64>>("key")?)?;
    buckets(cx, move |text| hasher.hash(text))
}

/// Eight bytes for each row. A row of several strings hashes their fingerprints.
fn fingerprint(cx: &mut Host) -> Result<Tensors> {
    let [data, method] = cx.inputs()?;
    let method = scalar_text("method", &method)?;
    ensure!(method == b"farmhash64", "method must be 'farmhash64', got {}", quoted(method));
    let Some(&rows) = data.shape().first() else {
        bail!(InvalidArgument, "data must have at least one axis");
    };
    let is_text = data.dtype() == DType::String;
    ensure!(is_text || data.dtype().is_plain(), "a {} has no fingerprint", data.dtype());
    let plain = if is_text { measure(&data, fingerprint64)? } else { data };
    if is_text && plain.len() == rows {
        return cx.outputs([Tensor::from_bytes(DType::U8, &[rows, 8], plain.bytes())?]);
    }
    let mut output = Tensor::for_overwrite(DType::U8, &[rows, 8])?;
    let width = plain.bytes().len() / rows.max(1);
    for (row, target) in output.bytes_mut()?.as_chunks_mut().0.iter_mut().enumerate() {
        *target = fingerprint64(&plain.bytes()[row * width..][..width]).to_le_bytes();
    }
    cx.outputs([output])
}
