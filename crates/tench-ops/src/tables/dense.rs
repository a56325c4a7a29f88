//! A mutable table with open addressing.
//!
//! A checkpoint holds its buckets as they are, so the hash and the probing are TensorFlow's.

use std::sync::{PoisonError, RwLock};

use tench_tensor::{Charge, Strings, byte_size};

use super::Lookup;
use super::entries::{Layout, assemble, found_or, row};
use crate::Resource;
use crate::prelude::*;
use crate::strings::{check_growth, murmur};

pub(super) struct DenseTable {
    pub layout: Layout,
    empty_key: Strings,
    deleted_key: Option<Strings>,
    max_load: f32,
    buckets: RwLock<Buckets>,
}

impl Resource for DenseTable {
    const KIND: &str = "dense lookup table";
}

#[derive(Clone)]
enum Bucket {
    Empty,
    Deleted,
    Full(Box<Entry>),
}

#[derive(Clone)]
struct Entry {
    key: Strings,
    value: Strings,
    _charge: Charge,
}

struct Buckets {
    /// A power of two.
    count: usize,
    /// Empty until the first insertion.
    all: Vec<Bucket>,
    used: usize,
}

fn check_count(count: usize) -> Result<()> {
    ensure!(
        count >= 4 && count.is_power_of_two(),
        "{count} buckets are no power of 2 of at least 4"
    );
    check_growth(count.saturating_mul(size_of::<Bucket>()))
}

impl DenseTable {
    pub fn new(cx: &Host) -> Result<DenseTable> {
        let Some((empty, rest)) = cx.all_inputs().split_first() else {
            bail!(InvalidArgument, "the input empty_key is missing");
        };
        let layout = Layout::of(cx, empty.shape())?;
        let elements = |key: &Tensor| {
            ensure!(key.shape() == empty.shape(), "the empty and deleted keys must have one shape");
            layout.check_keys(key).map(|_| row(key, key.len(), 0).collect::<Strings>())
        };
        let (empty_key, deleted_key) = (elements(empty)?, rest.first().map(elements).transpose()?);
        ensure!(deleted_key.as_ref() != Some(&empty_key), "the empty and deleted keys must differ");
        let max_load = cx.attr_or("max_load_factor", 0.8f32)?;
        ensure!(
            max_load > 0.0 && max_load < 1.0,
            "max_load_factor must be in (0, 1), got {max_load}"
        );
        let count = cx.attr_or("initial_num_buckets", 1 << 17)?;
        check_count(count)?;
        let buckets = RwLock::new(Buckets { count, all: Vec::new(), used: 0 });
        Ok(DenseTable { layout, empty_key, deleted_key, max_load, buckets })
    }

    /// The bucket that a key stands for, if it is one of the two marks.
    fn mark<'a>(&self, key: impl Iterator<Item = &'a [u8]> + Clone) -> Option<Bucket> {
        let is = |mark: &Strings| mark.iter().eq(key.clone());
        let deleted = self.deleted_key.as_ref().is_some_and(is).then_some(Bucket::Deleted);
        is(&self.empty_key).then_some(Bucket::Empty).or(deleted)
    }

    fn check_usable(&self, keys: &Tensor, count: usize) -> Result<()> {
        let rows = keys.shape().first().copied().unwrap_or(1);
        ensure!(rows == count, "expected a list of keys, got {keys:?}");
        let is_mark = |at| self.mark(row(keys, self.layout.key_width(), at)).is_some();
        ensure!(
            !(0..count).any(is_mark),
            "the table's empty and deleted keys cannot be used as keys"
        );
        Ok(())
    }

    /// The bucket that holds the key, or else the first where it could go.
    fn locate<'a>(
        &self,
        all: &[Bucket],
        key: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> Result<usize, Option<usize>> {
        let hashes = key.clone().map(|part| match (self.layout.key_dtype, part) {
            (DType::String, _) => murmur(part),
            (_, &[a, b, c, d]) => i32::from_le_bytes([a, b, c, d]) as u64,
            _ => part.try_into().map_or(0, u64::from_le_bytes),
        });
        let combine = |a: u64, b: u64| {
            a ^ b.wrapping_add(0x9E37_79B9_7F4A_7800).wrapping_add(a << 10).wrapping_add(a >> 4)
        };
        let hash =
            if self.layout.key_width() == 1 { hashes.sum() } else { hashes.fold(0, combine) };
        let (mut at, mut free) = (hash as usize, None);
        for step in 0..all.len() {
            at = at.wrapping_add(step) & (all.len() - 1);
            match &all[at] {
                Bucket::Full(entry) if entry.key.iter().eq(key.clone()) => return Ok(at),
                Bucket::Full(_) => {}
                Bucket::Deleted => free = free.or(Some(at)),
                Bucket::Empty => return Err(free.or(Some(at))),
            }
        }
        Err(free)
    }

    fn put(&self, buckets: &mut Buckets, entry: Box<Entry>) -> Result<()> {
        let place = self.locate(&buckets.all, entry.key.iter());
        let (Ok(at) | Err(Some(at))) = place else { bail!(Internal, "the table is full") };
        buckets.used += usize::from(place.is_err());
        buckets.all[at] = Bucket::Full(entry);
        Ok(())
    }

    fn entry(&self, keys: &Tensor, values: &Tensor, at: usize) -> Result<Box<Entry>> {
        let (key, value) =
            (row(keys, self.layout.key_width(), at), row(values, self.layout.value_width(), at));
        let (key, value) = (Strings::from_iter(key), Strings::from_iter(value));
        let bytes = |part: &Strings| part.bytes().len() + part.len() * size_of::<usize>();
        let _charge = Charge::new(bytes(&key) + bytes(&value) + 2 * size_of::<Entry>())?;
        Ok(Box::new(Entry { key, value, _charge }))
    }
}

impl Lookup for DenseTable {
    fn size(&self) -> usize {
        self.buckets.read().unwrap_or_else(PoisonError::into_inner).used
    }

    fn find(&self, keys: &Tensor, default: &Tensor) -> Result<Tensor> {
        let (count, shape) = self.layout.check_pairs(keys, default, true)?;
        self.check_usable(keys, count)?;
        let buckets = self.buckets.read().unwrap_or_else(PoisonError::into_inner);
        let value = |at| {
            let place = self.locate(&buckets.all, row(keys, self.layout.key_width(), at));
            let found = match place.map(|at| &buckets.all[at]) {
                Ok(Bucket::Full(entry)) => Some(&entry.value),
                _ => None,
            };
            found_or(found, default, self.layout.value_width(), 0)
        };
        assemble(self.layout.value_dtype, &shape, (0..count).flat_map(value))
    }

    fn insert(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let (added, _) = self.layout.check_pairs(keys, values, false)?;
        self.check_usable(keys, added)?;
        let mut buckets = self.buckets.write().unwrap_or_else(PoisonError::into_inner);
        let mut count = buckets.count;
        while (buckets.used + added) as f32 > count as f32 * self.max_load {
            count *= 2;
            check_count(count)?;
        }
        if count != buckets.all.len() {
            let larger = Buckets { count, all: vec![Bucket::Empty; count], used: 0 };
            for bucket in std::mem::replace(&mut *buckets, larger).all {
                if let Bucket::Full(entry) = bucket {
                    self.put(&mut buckets, entry)?;
                }
            }
        }
        (0..added).try_for_each(|at| self.put(&mut buckets, self.entry(keys, values, at)?))
    }

    fn remove(&self, keys: &Tensor) -> Result<()> {
        let (count, _) = self.layout.check_keys(keys)?;
        self.check_usable(keys, count)?;
        ensure!(self.deleted_key.is_some(), "the table has no deleted key");
        let mut buckets = self.buckets.write().unwrap_or_else(PoisonError::into_inner);
        for index in 0..count {
            if let Ok(at) = self.locate(&buckets.all, row(keys, self.layout.key_width(), index)) {
                buckets.all[at] = Bucket::Deleted;
                buckets.used -= 1;
            }
        }
        Ok(())
    }

    fn import(&self, keys: Tensor, values: Tensor) -> Result<()> {
        let (layout, count) = (&self.layout, keys.shape().first().copied().unwrap_or(0));
        ensure!(
            (keys.dtype(), keys.shape()) == (layout.key_dtype, &[count, layout.key_width()][..])
                && (values.dtype(), values.shape())
                    == (layout.value_dtype, &[count, layout.value_width()][..]),
            "{keys:?} and {values:?} are not this table's buckets"
        );
        check_count(count)?;
        let bucket = |at| {
            let mark = self.mark(row(&keys, layout.key_width(), at));
            mark.map_or_else(|| self.entry(&keys, &values, at).map(Bucket::Full), Ok)
        };
        let all = (0..count).map(bucket).collect::<Result<Vec<_>>>()?;
        let used = all.iter().filter(|bucket| matches!(bucket, Bucket::Full(_))).count();
        *self.buckets.write().unwrap_or_else(PoisonError::into_inner) =
            Buckets { count, all, used };
        Ok(())
    }

    fn export(&self) -> Result<[Tensor; 2]> {
        let buckets = self.buckets.read().unwrap_or_else(PoisonError::into_inner);
        let (layout, count, width) = (&self.layout, buckets.count, self.layout.value_width());
        check_growth(byte_size(layout.value_dtype, &[count, width])?)?;
        let zeros: Strings = row(&Tensor::zeros(layout.value_dtype, &[width])?, width, 0).collect();
        let entries = (0..count).map(|at| match (buckets.all.get(at), &self.deleted_key) {
            (Some(Bucket::Full(entry)), _) => [&entry.key, &entry.value],
            (Some(Bucket::Deleted), Some(mark)) => [mark, &zeros],
            _ => [&self.empty_key, &zeros],
        });
        let keys = entries.clone().flat_map(|[key, _]| key.iter());
        let keys = assemble(layout.key_dtype, &[count, layout.key_width()], keys)?;
        Ok([
            keys,
            assemble(
                layout.value_dtype,
                &[count, width],
                entries.flat_map(|[_, value]| value.iter()),
            )?,
        ])
    }
}
