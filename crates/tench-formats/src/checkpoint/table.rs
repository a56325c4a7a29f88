//! The sorted table in a checkpoint's index file, which has LevelDB's layout.

use std::collections::BTreeMap;

use bytes::Bytes;
use tench_tensor::{Error, Result, bail, error};

use crate::checksum;
use crate::varint::take_varint;

const FOOTER_BYTES: usize = 48;
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();

/// Snappy cannot expand its input more than this.
const MAX_EXPANSION: usize = 32;

/// Keys share prefixes, so without a limit a small file could stand for a huge one.
const MAX_KEY_BYTES: usize = 1 << 30;

pub fn read(file: &Bytes) -> Result<BTreeMap<Vec<u8>, Bytes>> {
    let footer = file.last_chunk::<FOOTER_BYTES>().filter(|footer| footer.ends_with(&MAGIC));
    let Some(mut footer) = footer.map(|footer| &footer[..]) else {
        bail!(DataLoss, "truncated or not a checkpoint index: its magic number is wrong");
    };
    let _filters = Handle::take(&mut footer)?;
    let index = Handle::take(&mut footer)?;

    let mut budget = MAX_KEY_BYTES;
    let mut table = Vec::new();
    let mut covered = 0;
    for (_, handle) in entries(&index.block(file)?, &mut budget)? {
        let handle = Handle::take(&mut &handle[..])?;
        if handle.offset < covered {
            return Err(corrupt());
        }
        table.extend(entries(&handle.block(file)?, &mut budget)?);
        covered = handle.offset + handle.size;
    }
    Ok(table.into_iter().collect())
}

struct Handle {
    offset: usize,
    size: usize,
}

impl Handle {
    fn take(bytes: &mut &[u8]) -> Result<Handle> {
        Ok(Handle { offset: take_size(bytes)?, size: take_size(bytes)? })
    }

    /// The block's content. A byte that names its compression follows it, then a checksum of both.
    fn block(&self, file: &Bytes) -> Result<Bytes> {
        let rest = file.get(self.offset..).and_then(|rest| rest.split_at_checked(self.size));
        let Some((content, &[compression, a, b, c, d, ..])) = rest else { return Err(corrupt()) };
        if [a, b, c, d] != checksum::stored(&file[self.offset..][..=self.size]) {
            bail!(DataLoss, "the block at byte {} does not match its checksum", self.offset);
        }
        let is_plausible = |length| length / MAX_EXPANSION <= content.len();
        match compression {
            0 => Ok(file.slice_ref(content)),
            1 if snap::raw::decompress_len(content).is_ok_and(is_plausible) => {
                let plain = snap::raw::Decoder::new().decompress_vec(content);
                plain.map(Bytes::from).map_err(|_| corrupt())
            }
            _ => Err(corrupt()),
        }
    }
}

/// A block's keys and values. It ends with a list of restart points, which a full scan can ignore.
fn entries(block: &Bytes, budget: &mut usize) -> Result<Vec<(Vec<u8>, Bytes)>> {
    let (rest, restarts) = block.split_last_chunk::<4>().ok_or_else(corrupt)?;
    let restart_bytes = (u32::from_le_bytes(*restarts) as usize).saturating_mul(4);
    let mut rest = &rest[..rest.len().checked_sub(restart_bytes).ok_or_else(corrupt)?];
    let mut entries: Vec<(Vec<u8>, Bytes)> = Vec::new();
    while !rest.is_empty() {
        let shared = take_size(&mut rest)?;
        let (suffix_size, value_size) = (take_size(&mut rest)?, take_size(&mut rest)?);
        let previous = entries.last().map_or(&[][..], |entry| &entry.0);
        let prefix = previous.get(..shared).ok_or_else(corrupt)?;
        let key = [prefix, rest.split_off(..suffix_size).ok_or_else(corrupt)?].concat();
        *budget = budget.checked_sub(key.len()).ok_or_else(|| {
            error!(ResourceExhausted, "the keys are over the limit of {} GiB", MAX_KEY_BYTES >> 30)
        })?;
        entries.push((key, block.slice_ref(rest.split_off(..value_size).ok_or_else(corrupt)?)));
    }
    Ok(entries)
}

fn take_size(bytes: &mut &[u8]) -> Result<usize> {
    take_varint(bytes).and_then(|size| usize::try_from(size).ok()).ok_or_else(corrupt)
}

fn corrupt() -> Error {
    error!(DataLoss, "the checkpoint index is corrupt")
}

/// A table of one data block. The keys must be sorted.
pub fn write(entries: &[(&[u8], Bytes)]) -> Vec<u8> {
    let mut file = Vec::new();
    let data = put_block(entries, &mut file);
    let filters = put_block(&[], &mut file);
    let last_key = entries.last().map_or(&[][..], |entry| entry.0);
    let index = put_block(&[(last_key, data.into())], &mut file);
    let mut footer = [filters, index].concat();
    footer.resize(FOOTER_BYTES - MAGIC.len(), 0);
    [&file[..], &footer[..], &MAGIC[..]].concat()
}

/// Gives the block's handle. No key shares a prefix, so each is a restart point.
fn put_block(entries: &[(&[u8], Bytes)], file: &mut Vec<u8>) -> Vec<u8> {
    let start = file.len();
    let mut restarts = if entries.is_empty() { vec![0] } else { Vec::new() };
    for (key, value) in entries {
        restarts.push((file.len() - start) as u32);
        put_sizes(&[0, key.len(), value.len()], file);
        file.extend_from_slice(key);
        file.extend_from_slice(value);
    }
    restarts.push(restarts.len() as u32);
    file.extend(restarts.into_iter().flat_map(u32::to_le_bytes));
    let mut handle = Vec::new();
    put_sizes(&[start, file.len() - start], &mut handle);
    file.push(0);
    file.extend(checksum::stored(&file[start..]));
    handle
}

fn put_sizes(sizes: &[usize], out: &mut Vec<u8>) {
    sizes.iter().for_each(|&size| prost::encoding::encode_varint(size as u64, out));
}
