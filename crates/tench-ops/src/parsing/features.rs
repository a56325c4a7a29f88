//! Finds the wanted features in a batch of records.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::wire;
use crate::prelude::*;
use crate::strings::quoted;

/// Numbers the wanted names. A name that is asked for twice has one number.
pub(super) struct Keys {
    names: Vec<Box<[u8]>>,
    numbers: FxHashMap<Box<[u8]>, usize>,
    number_of_each: Vec<usize>,
}

impl Keys {
    fn new(names: &[&[u8]]) -> Keys {
        let mut numbers = FxHashMap::default();
        let number = |(index, &name): (usize, &&[u8])| *numbers.entry(name.into()).or_insert(index);
        let number_of_each = names.iter().enumerate().map(number).collect();
        Keys { names: names.iter().map(|&name| name.into()).collect(), numbers, number_of_each }
    }

    pub fn has_repeats(&self) -> bool {
        self.numbers.len() < self.names.len()
    }
}

/// The keys of a node's first call. They are inputs, but nearly always constant.
#[derive(Default)]
pub(super) struct KeyCache(OnceLock<Arc<Keys>>);

impl KeyCache {
    pub fn get(&self, names: &[&[u8]]) -> Arc<Keys> {
        let first = self.0.get_or_init(|| Keys::new(names).into());
        let same = first.names.iter().map(|name| &**name).eq(names.iter().copied());
        if same { first.clone() } else { Keys::new(names).into() }
    }
}

/// The field of a record that holds a map.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Map {
    /// An `Example`'s, where a feature of no kind counts as missing.
    Features,
    Context,
    FeatureLists,
}

/// The encoded value of each key in each record.
pub(super) struct Found<'a> {
    keys: &'a Keys,
    records: &'a Tensor,
    /// Key after key.
    cells: Vec<Option<&'a [u8]>>,
}

/// One key's value in each record.
#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pub name: &'a [u8],
    pub cells: &'a [Option<&'a [u8]>],
    /// `[records]`, or `[]` for a lone one.
    pub batch: &'a [usize],
}

impl<'a> Found<'a> {
    pub fn scan(records: &'a Tensor, keys: &'a Keys, map: Map) -> Result<Found<'a>> {
        ensure!(records.rank() <= 1, "serialized must be a scalar or a vector, got {records:?}");
        let count = records.len();
        crate::strings::check_growth(count.saturating_mul(keys.names.len()))?;
        let mut cells = vec![None; count * keys.names.len()];
        let field = if map == Map::FeatureLists { 2 } else { 1 };
        for (row, record) in records.strings()?.iter().enumerate() {
            let read = wire::entries(record, field, |name, value| {
                // The last entry for a name wins.
                let counts = map != Map::Features || !value.is_empty();
                if let Some(number) = keys.numbers.get(name).filter(|_| counts) {
                    cells[number * count + row] = Some(value);
                }
            });
            ensure!(read.is_some(), "record {row} is not a serialized example: {}", quoted(record));
        }
        Ok(Found { keys, records, cells })
    }

    /// The columns, in the order of the keys.
    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        let (count, batch) = (self.records.len(), self.records.shape());
        self.keys.names.iter().zip(&self.keys.number_of_each).map(move |(name, number)| Column {
            name,
            cells: &self.cells[number * count..][..count],
            batch,
        })
    }
}

/// The strings of some tensors, in one list.
pub(super) fn names_in(tensors: &[Tensor]) -> Result<Vec<&[u8]>> {
    let mut names = Vec::with_capacity(tensors.iter().map(Tensor::len).sum());
    for tensor in tensors {
        ensure!(tensor.rank() <= 1, "keys must be scalars or vectors, got {tensor:?}");
        names.extend(tensor.strings()?.iter());
    }
    Ok(names)
}

/// The records' names, which serve only for messages, must be none or one for each.
pub(super) fn check_names(records: &Tensor, names: &Tensor) -> Result<()> {
    let fits = names.rank() <= 1 && (names.is_empty() || names.len() == records.len());
    ensure!(fits, "the names, {names:?}, do not match the records, {records:?}");
    Ok(())
}
