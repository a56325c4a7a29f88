//! 128-bit XXH3 digests. They tell contents apart, but are not cryptographic.

use std::fmt;
use std::hash::{Hash, Hasher};

use twox_hash::XxHash3_128;

use crate::Stored;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// Of all that `Hash` sees, which must include no address. Stable within one build.
    pub fn of(value: &(impl Hash + ?Sized)) -> Digest {
        let mut transcript = Transcript(Vec::with_capacity(512));
        value.hash(&mut transcript);
        Digest::of_piece(&transcript.0)
    }

    pub fn of_bytes(bytes: &[u8]) -> Digest {
        let mut hasher = ContentHasher::default();
        hasher.update(bytes);
        hasher.finish()
    }

    fn of_piece(bytes: &[u8]) -> Digest {
        Digest(XxHash3_128::oneshot(bytes).to_le_bytes())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl Stored for Digest {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.0);
    }

    fn take(from: &mut &[u8]) -> Option<Digest> {
        Some(Digest(from.split_off(..16)?.try_into().ok()?))
    }
}

/// [`Digest::of_bytes`], for bytes that come a few pieces at a time.
#[derive(Default)]
pub struct ContentHasher(Vec<u8>);

impl ContentHasher {
    pub const PIECE: usize = 64 << 10;

    /// All but the last `bytes` must be a whole number of pieces.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.chunks(Self::PIECE).flat_map(|piece| Digest::of_piece(piece).0));
    }

    pub fn finish(self) -> Digest {
        Digest::of_piece(&self.0)
    }
}

struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        XxHash3_128::oneshot(&self.0) as u64
    }
}
