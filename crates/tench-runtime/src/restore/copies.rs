//! Variables that are mapped from a copy in the disk cache.
//!
//! Mapping the model's own shards would let an overwrite change or crash a running process. A copy
//! is checksummed as it is made, and shards that have not changed since are not read again.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use tench_cache::{Blob, Draft, Kind, Part, Reading, Stamp, Store};
use tench_codec::{ContentHasher, Digest};
use tench_graph::{Checkpoint, Model, Stretch, Variable};
use tench_tensor::Tensor;
use tench_threads::Pool;

use crate::Engine;

/// Less than this is read faster than it is looked up.
const LEAST_BYTES: usize = 1 << 20;

/// Small enough to stay in cache between its read, its two checksums and its write.
const PIECE_BYTES: usize = 2 * ContentHasher::PIECE;

/// Values for some of `wanted`, by position.
pub fn mapped(
    model: &Model,
    engine: &Engine,
    wanted: &[&Variable],
) -> Option<Vec<(usize, Tensor)>> {
    let (store, checkpoint) = (engine.backend.store()?, model.checkpoint.as_ref()?);
    let stretch = |(at, saved): (usize, &&Variable)| {
        let (key, dtype) = (saved.key.as_ref()?, saved.dtype.dtype().ok()?);
        let stretch = checkpoint.stretch(key, dtype, saved.slice.as_ref())?;
        saved.shape.accepts(&stretch.shape).then_some((at, stretch))
    };
    let (positions, stretches): (Vec<_>, Vec<_>) =
        wanted.iter().enumerate().filter_map(stretch).unzip();
    let blobs = Copier { store, checkpoint, pool: &engine.pool, stretches: &stretches }.blobs()?;
    let value = |(stretch, blob): (&Stretch, Blob)| {
        let value = Tensor::from_foreign(stretch.dtype, &stretch.shape, Box::new(blob.clone()));
        value.ok().inspect(|value| engine.backend.identify(value, blob.digest(), Some(blob)))
    };
    let values: Vec<Tensor> = stretches.iter().zip(blobs).map(value).collect::<Option<_>>()?;
    Some(positions.into_iter().zip(values).collect())
}

struct Copier<'a> {
    store: &'a Store,
    checkpoint: &'a Checkpoint,
    pool: &'a Pool,
    stretches: &'a [Stretch],
}

impl Copier<'_> {
    fn blobs(&self) -> Option<Vec<Blob>> {
        let bytes = self.stretches.iter().try_fold(0usize, |sum, next| sum.checked_add(next.len));
        let bytes = bytes.filter(|&bytes| bytes >= LEAST_BYTES)?;
        let stamps = self.stamps()?;
        let key = Digest::of(&(&stamps, self.stretches));
        let known = self.store.read(Kind::Checkpoint, key);
        if let Some(blobs) = known.and_then(|content| self.find(content)) {
            return Some(blobs);
        }
        // An index may claim any size.
        (bytes as u64 <= stamps.iter().map(Stamp::bytes).sum()).then_some(())?;

        let were_settled = stamps.iter().all(Stamp::is_settled);
        let (content, blobs) = self.copy(known.is_some())?;
        if were_settled && known != Some(content) && self.stamps() == Some(stamps) {
            self.store.write(Kind::Checkpoint, key, &content);
        }
        Some(blobs)
    }

    fn stamps(&self) -> Option<Vec<Stamp>> {
        let shards = BTreeSet::from_iter(self.stretches.iter().map(|stretch| stretch.shard));
        shards.into_iter().map(|shard| Stamp::of(&self.checkpoint.path_of_shard(shard))).collect()
    }

    fn find(&self, content: Digest) -> Option<Vec<Blob>> {
        let (_, blobs) = self.store.map::<Digest>(Kind::Variables, content, Reading::Scattered)?;
        (blobs.len() == self.stretches.len()).then_some(blobs)
    }

    /// Reads the shards once. Only then is it known whether the cache has their content already.
    fn copy(&self, is_known_missing: bool) -> Option<(Digest, Vec<Blob>)> {
        let offsets = Draft::lay_out(self.stretches.iter().map(|stretch| stretch.len));
        let draft = self.store.draft(offsets[self.stretches.len()]);
        if draft.is_none() && (is_known_missing || !self.store.is_read_only()) {
            return None;
        }
        let parts = vec![OnceLock::new(); self.stretches.len()];
        self.pool.run(parts.len(), &|at| {
            let _ = parts[at].set(self.copy_one(&self.stretches[at], draft.as_ref(), offsets[at]));
        });
        let parts: Vec<Part> =
            parts.into_iter().map(|part| part.into_inner()?).collect::<Option<_>>()?;
        let content = Digest::of(&Vec::from_iter(parts.iter().map(|part| (part.digest, part.len))));
        let commit =
            || draft?.commit((Kind::Variables, content), &content, parts, Reading::Scattered);
        Some((content, self.find(content).or_else(commit)?))
    }

    fn copy_one(&self, stretch: &Stretch, draft: Option<&Draft>, offset: usize) -> Option<Part> {
        let (mut hasher, mut end) = (ContentHasher::default(), offset);
        self.checkpoint.stream(stretch, PIECE_BYTES, &mut |piece| {
            hasher.update(piece);
            end += piece.len();
            draft.map_or(Some(()), |draft| draft.write_scattered(end - piece.len(), piece))
        })?;
        Some(Part { offset, len: stretch.len, digest: hasher.finish() })
    }
}
