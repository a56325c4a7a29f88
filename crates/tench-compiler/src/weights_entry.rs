//! Prepared values in the disk cache. Those that one program lacks make one entry.

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use tench_cache::{Appender, Blob, Kind, Part, Reading, Store};
use tench_codec::Digest;
use tench_tensor::{DType, Result, Tensor};
use tench_threads::Pool;

use crate::backend::lock;

/// Less than this is prepared faster than a file is written.
pub const LEAST_BYTES: usize = 1 << 20;

/// What is known of a weight that a later process will have too.
#[derive(Clone)]
pub struct Provenance {
    pub digest: Digest,
    /// Where it lies, if that is in a mapped file.
    pub blob: Option<Blob>,
}

/// A value to prepare.
pub struct Wanted {
    /// Covers its method and the contents of its weights.
    pub key: Digest,
    /// Its size before packing.
    pub bytes: usize,
}

#[derive(Default)]
pub struct StoredWeights {
    /// By the weight's version. A value that was assigned has none, so training writes nothing.
    provenances: Mutex<FxHashMap<u64, Provenance>>,
    /// By key. They are never dropped: that would free no memory that the kernel cannot take back,
    /// and assigning one variable would then make an entry of all the others.
    values: Mutex<FxHashMap<Digest, Arc<Tensor>>>,
}

impl StoredWeights {
    pub fn identify(&self, weight: &Tensor, provenance: Provenance) {
        lock(&self.provenances).extend(weight.version().map(|version| (version, provenance)));
    }

    pub fn provenance(&self, weight: &Tensor) -> Option<Provenance> {
        lock(&self.provenances).get(&weight.version()?).cloned()
    }

    pub fn get(&self, key: Digest) -> Option<Arc<Tensor>> {
        lock(&self.values).get(&key).cloned()
    }

    /// Maps the entry of these values, after writing it if need be. If that fails, [`Self::get`]
    /// does not find them. `make` gives the value at a position.
    pub fn provide(
        &self,
        store: &Store,
        pool: &Pool,
        wanted: &[Wanted],
        make: &(dyn Fn(usize) -> Result<Tensor> + Sync),
    ) {
        if wanted.iter().map(|value| value.bytes).sum::<usize>() < LEAST_BYTES {
            return;
        }
        let keys = Vec::from_iter(wanted.iter().map(|value| value.key));
        let key = Digest::of(&keys);
        let found = store.map(Kind::Weights, key, Reading::Whole);
        if let Some(blobs) = found
            .map(|(_, blobs): (Digest, _)| blobs)
            .or_else(|| write(store, pool, key, wanted, make))
        {
            // Steps take a prepared value as bytes.
            let value = |(key, blob): (Digest, Blob)| {
                let bytes = Tensor::from_foreign(DType::U8, &[blob.as_ref().len()], Box::new(blob));
                Some((key, Arc::new(bytes.ok()?)))
            };
            lock(&self.values).extend(keys.into_iter().zip(blobs).filter_map(value));
        }
    }
}

/// Each value goes to the file as soon as it is made, so memory never holds more than a few.
fn write(
    store: &Store,
    pool: &Pool,
    key: Digest,
    wanted: &[Wanted],
    make: &(dyn Fn(usize) -> Result<Tensor> + Sync),
) -> Option<Vec<Blob>> {
    let file = Appender::new(store.draft(wanted.iter().map(|value| value.bytes).sum())?)?;
    let (parts, failure) = (vec![OnceLock::<Part>::new(); wanted.len()], OnceLock::new());
    pool.run(wanted.len(), &|at| {
        if failure.get().is_none() {
            match make(at).ok().and_then(|value| file.append(value.bytes())) {
                Some(part) => _ = parts[at].set(part),
                None => _ = failure.set(()),
            }
        }
    });
    let parts = parts.into_iter().map(OnceLock::into_inner).collect::<Option<_>>()?;
    file.commit((Kind::Weights, key), &key, parts)
}
