//! A table from scalar keys to scalars or vectors, which can change.

use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;
use tench_tensor::{Charge, Strings};

use super::Lookup;
use super::entries::{Layout, assemble, element, found_or, row};
use crate::Resource;
use crate::prelude::*;

type Value = (Strings, Charge);
type Entry = (Box<[u8]>, Value);

pub(super) struct MutableTable {
    pub layout: Layout,
    entries: RwLock<FxHashMap<Box<[u8]>, Value>>,
}

impl Resource for MutableTable {
    const KIND: &str = "mutable lookup table";

    fn vacate(&self) -> bool {
        *self.entries.write().unwrap_or_else(PoisonError::into_inner) = FxHashMap::default();
        true
    }
}

impl MutableTable {
    pub fn new(layout: Layout) -> MutableTable {
        MutableTable { layout, entries: RwLock::default() }
    }

    fn pairs(&self, keys: &Tensor, values: &Tensor) -> Result<Vec<Entry>> {
        let ((count, _), width) =
            (self.layout.check_pairs(keys, values, false)?, self.layout.value_width());
        let entry = |at| {
            let (key, value) = (element(keys, at), Strings::from_iter(row(values, width, at)));
            let bytes = key.len() + value.bytes().len() + width * size_of::<usize>();
            Ok((key.into(), (value, Charge::new(bytes + 2 * size_of::<Entry>())?)))
        };
        (0..count).map(entry).collect()
    }
}

impl Lookup for MutableTable {
    fn size(&self) -> usize {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).len()
    }

    fn find(&self, keys: &Tensor, default: &Tensor) -> Result<Tensor> {
        let (count, shape) = self.layout.check_pairs(keys, default, true)?;
        let (width, has_own) = (self.layout.value_width(), default.shape() == &shape[..]);
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        let value = |at| {
            let found = entries.get(element(keys, at)).map(|(value, _)| value);
            found_or(found, default, width, if has_own { at } else { 0 })
        };
        assemble(self.layout.value_dtype, &shape, (0..count).flat_map(value))
    }

    fn insert(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let pairs = self.pairs(keys, values)?;
        self.entries.write().unwrap_or_else(PoisonError::into_inner).extend(pairs);
        Ok(())
    }

    fn remove(&self, keys: &Tensor) -> Result<()> {
        let (count, _) = self.layout.check_keys(keys)?;
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        (0..count).for_each(|at| drop(entries.remove(element(keys, at))));
        Ok(())
    }

    fn import(&self, keys: Tensor, values: Tensor) -> Result<()> {
        let entries = self.pairs(&keys, &values)?.into_iter().collect();
        *self.entries.write().unwrap_or_else(PoisonError::into_inner) = entries;
        Ok(())
    }

    fn export(&self) -> Result<[Tensor; 2]> {
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        let Layout { key_dtype, value_dtype, ref value_shape, .. } = self.layout;
        let shape = [&[entries.len()], &value_shape[..]].concat();
        let keys = assemble(key_dtype, &shape[..1], entries.keys().map(|key| &**key))?;
        let values = entries.values().flat_map(|(value, _)| value.iter());
        Ok([keys, assemble(value_dtype, &shape, values)?])
    }
}
