//! A table that is filled once.

use std::hash::Hash;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use rustc_hash::FxHashMap;

use super::Lookup;
use super::entries::{assemble, element};
use crate::Resource;
use crate::host::integers;
use crate::prelude::*;

pub(super) struct Table {
    name: String,
    pub key_dtype: DType,
    pub value_dtype: DType,
    contents: RwLock<Option<Contents>>,
}

impl Resource for Table {
    const KIND: &str = "lookup table";

    fn vacate(&self) -> bool {
        *self.contents.write().unwrap_or_else(PoisonError::into_inner) = None;
        true
    }
}

struct Contents {
    keys: Tensor,
    values: Tensor,
    rows: Rows,
}

/// The position of each key in `keys` and `values`.
enum Rows {
    Integers(FxHashMap<i64, usize>),
    Strings(FxHashMap<Box<[u8]>, usize>),
}

impl Table {
    pub fn new(name: &str, key_dtype: DType, value_dtype: DType) -> Table {
        Table { name: name.to_owned(), key_dtype, value_dtype, contents: RwLock::default() }
    }

    fn contents(&self) -> RwLockReadGuard<'_, Option<Contents>> {
        self.contents.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn require_dtypes(&self, keys: DType, values: DType) -> Result<()> {
        let Table { name, key_dtype, value_dtype, .. } = self;
        ensure!(
            (keys, values) == (*key_dtype, *value_dtype),
            "table '{name}' maps {key_dtype} to {value_dtype}, not {keys} to {values}"
        );
        if !(values.is_plain() || values == DType::String) {
            bail!(Unimplemented, "a table cannot hold {values} values");
        }
        Ok(())
    }

    /// As in TensorFlow, filling it again with as many entries changes nothing.
    pub fn initialize(&self, keys: Tensor, values: Tensor) -> Result<()> {
        self.require_dtypes(keys.dtype(), values.dtype())?;
        ensure!(
            keys.shape() == values.shape(),
            "keys of shape {:?} do not match values of shape {:?}",
            keys.shape(),
            values.shape()
        );
        ensure!(!keys.is_empty(), "table '{}' cannot be filled with no keys", self.name);
        let (count, keys, values) = (keys.len(), keys.detached()?, values.detached()?);
        let rows = match keys.strings() {
            Ok(strings) => Rows::Strings(self.index(strings.iter().map(Box::from), &values)?),
            Err(_) => Rows::Integers(self.index(integers("keys", &keys)?, &values)?),
        };
        let mut contents = self.contents.write().unwrap_or_else(PoisonError::into_inner);
        if contents.as_ref().is_some_and(|old| old.rows.len() != count) {
            bail!(FailedPrecondition, "table '{}' was already filled with other data", self.name);
        }
        contents.get_or_insert(Contents { keys, values, rows });
        Ok(())
    }

    fn index<K: Hash + Eq>(
        &self,
        keys: impl Iterator<Item = K>,
        values: &Tensor,
    ) -> Result<FxHashMap<K, usize>> {
        let mut rows = FxHashMap::with_capacity_and_hasher(values.len(), Default::default());
        for (row, key) in keys.enumerate() {
            let first = *rows.entry(key).or_insert(row);
            if element(values, first) != element(values, row) {
                bail!(
                    FailedPrecondition,
                    "entries {first} and {row} of table '{}' give one key different values",
                    self.name
                );
            }
        }
        Ok(rows)
    }
}

impl Lookup for Table {
    fn size(&self) -> usize {
        self.contents().as_ref().map_or(0, |contents| contents.rows.len())
    }

    fn import(&self, keys: Tensor, values: Tensor) -> Result<()> {
        self.initialize(keys, values)
    }

    fn insert(&self, _: &Tensor, _: &Tensor) -> Result<()> {
        bail!(Unimplemented, "table '{}' is static, so nothing can be inserted", self.name)
    }

    fn remove(&self, _: &Tensor) -> Result<()> {
        bail!(Unimplemented, "table '{}' is static, so nothing can be removed", self.name)
    }

    fn find(&self, keys: &Tensor, default: &Tensor) -> Result<Tensor> {
        self.require_dtypes(keys.dtype(), default.dtype())?;
        ensure!(
            default.rank() == 0 || default.shape() == keys.shape(),
            "default_value must have shape [] or {:?}, got {:?}",
            keys.shape(),
            default.shape()
        );
        let contents = self.contents();
        let Some(Contents { values, rows, .. }) = &*contents else {
            bail!(FailedPrecondition, "table '{}' was never initialised", self.name);
        };
        // TensorFlow's static tables use only the first of several defaults.
        let value = |row: Option<&usize>| match row {
            Some(&row) => element(values, row),
            None => element(default, 0),
        };
        match rows {
            Rows::Strings(rows) => {
                let found = keys.strings()?.iter().map(|key| value(rows.get(key)));
                assemble(self.value_dtype, keys.shape(), found)
            }
            Rows::Integers(rows) => {
                let found = integers("keys", keys)?.map(|key| value(rows.get(&key)));
                assemble(self.value_dtype, keys.shape(), found)
            }
        }
    }

    fn export(&self) -> Result<[Tensor; 2]> {
        let contents = self.contents();
        let Some(Contents { keys, values, rows }) = &*contents else {
            bail!(Aborted, "table '{}' was never initialised", self.name);
        };
        let rows = rows.in_order();
        let column = |all: &Tensor| {
            assemble(all.dtype(), &[rows.len()], rows.iter().map(|&row| element(all, row)))
        };
        Ok([column(keys)?, column(values)?])
    }
}

impl Rows {
    fn len(&self) -> usize {
        match self {
            Rows::Integers(rows) => rows.len(),
            Rows::Strings(rows) => rows.len(),
        }
    }

    fn in_order(&self) -> Vec<usize> {
        let mut rows: Vec<usize> = match self {
            Rows::Integers(rows) => rows.values().copied().collect(),
            Rows::Strings(rows) => rows.values().copied().collect(),
        };
        rows.sort_unstable();
        rows
    }
}
