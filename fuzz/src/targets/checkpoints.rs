//! Checkpoints. The files are made from the input with right checksums, so that damage gets past them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crc32c::{crc32c, crc32c_append};
use prost::encoding::{decode_varint, encode_varint};
use tench_formats::proto::{BundleEntryProto, BundleHeaderProto, Described, Field, Form, Message};
use tench_formats::{Checkpoint, DataType, Files, Slice};
use tench_tensor::DType;

use crate::work;

const FOOTER_BYTES: usize = 48;
const MAGIC: u64 = 0xdb47_7524_8b80_fb57;
const ROWS_PER_BLOCK: usize = 4;

#[derive(prost::Message)]
#[prost(skip_debug)]
pub struct Bundle {
    #[prost(message, optional, tag = 1)]
    header: Option<BundleHeaderProto>,
    #[prost(message, repeated, tag = 2)]
    rows: Vec<Row>,
    #[prost(bytes = "vec", repeated, tag = 3)]
    shards: Vec<Vec<u8>>,
    /// What a saver asks for, such as `3 100 0,1:-`.
    #[prost(string, repeated, tag = 4)]
    slices: Vec<String>,
    /// Groups of a block's number, an offset and a new byte. The last number is the footer's.
    #[prost(bytes = "vec", tag = 5)]
    damage: Vec<u8>,
    /// The byte that names each block's compression. 1 is Snappy.
    #[prost(uint32, tag = 6)]
    compression: u32,
}

#[derive(prost::Message)]
#[prost(skip_debug)]
struct Row {
    #[prost(bytes = "vec", tag = 1)]
    key: Vec<u8>,
    #[prost(message, optional, tag = 2)]
    entry: Option<BundleEntryProto>,
}

impl Described for Bundle {
    const FORM: Form = Form::Message(|| {
        const ROW: &[Field] = &[
            Field { name: "key", number: 1, form: Form::String },
            Field { name: "entry", number: 2, form: BundleEntryProto::FORM },
        ];
        &[
            Field { name: "header", number: 1, form: BundleHeaderProto::FORM },
            Field { name: "rows", number: 2, form: Form::Message(|| ROW) },
            Field { name: "shards", number: 3, form: Form::String },
            Field { name: "slices", number: 4, form: Form::String },
            Field { name: "damage", number: 5, form: Form::String },
            Field { name: "compression", number: 6, form: Form::Integer },
        ]
    });
}

pub fn run(input: &[u8]) {
    let Ok(bundle) = Bundle::decode(input) else { return };
    let mut files = BTreeMap::from([(PathBuf::from("c.index"), bundle.index().into())]);
    for (number, shard) in bundle.shards.iter().enumerate() {
        let name = format!("c.data-{number:05}-of-{:05}", bundle.shards.len());
        files.insert(name.into(), shard.clone().into());
    }
    let files = Files::Memory(Arc::new(files));
    let Ok(Some(checkpoint)) = Checkpoint::open(&files, Path::new("c")) else { return };
    let slices = Vec::from_iter(bundle.slices.iter().filter_map(|spec| Slice::parse(spec).ok()?));
    for Row { key, entry } in &bundle.rows {
        let dtype = entry.as_ref().and_then(|entry| DataType(entry.dtype).dtype().ok());
        let (Ok(key), Some(dtype)) = (str::from_utf8(key), dtype) else { continue };
        for slice in slices.iter().map(Some).chain([None]) {
            let _ = checkpoint.read(key, dtype, slice);
            let _ = checkpoint.require_same(&checkpoint, key, slice);
        }
    }
}

impl Bundle {
    fn index(&self) -> Vec<u8> {
        let header = self.header.as_ref().map(|header| (&[][..], header.encode_to_vec()));
        let mut rows = Vec::from_iter(header);
        for row in &self.rows {
            let mut entry = row.entry.clone().unwrap_or_default();
            entry.crc32c = masked(self.checksum(&entry).unwrap_or(0));
            rows.push((&row.key, entry.encode_to_vec()));
        }
        let (mut file, mut handles) = (Vec::new(), Vec::new());
        for rows in rows.chunks(ROWS_PER_BLOCK) {
            handles.push((rows[rows.len() - 1].0, self.put_block(handles.len(), rows, &mut file)));
        }
        let mut footer = [vec![0, 0], self.put_block(handles.len(), &handles, &mut file)].concat();
        footer.resize(FOOTER_BYTES - size_of_val(&MAGIC), 0);
        footer.extend(MAGIC.to_le_bytes());
        self.damage(handles.len() + 1, &mut footer);
        [file, footer].concat()
    }

    /// Gives the block's handle.
    fn put_block(&self, number: usize, rows: &[(&[u8], Vec<u8>)], file: &mut Vec<u8>) -> Vec<u8> {
        let (mut block, mut previous) = (Vec::new(), &[][..]);
        for (key, value) in rows {
            let shared = key.iter().zip(previous).take_while(|(a, b)| a == b).count();
            block.extend(varints(&[shared, key.len() - shared, value.len()]));
            block.extend(key[shared..].iter().chain(value));
            previous = key;
        }
        block.extend([0, 1].into_iter().flat_map(u32::to_le_bytes));
        if self.compression == 1 {
            block = snap::raw::Encoder::new().compress_vec(&block).unwrap();
        }
        self.damage(number, &mut block);
        let handle = varints(&[file.len(), block.len()]);
        block.push(self.compression as u8);
        file.extend(block.iter().chain(&masked(crc32c(&block)).to_le_bytes()));
        handle
    }

    fn damage(&self, number: usize, block: &mut [u8]) {
        for &[which, offset, byte] in self.damage.as_chunks().0 {
            if usize::from(which % 8) == number {
                block[usize::from(offset) % block.len()] = byte;
            }
        }
    }

    fn checksum(&self, entry: &BundleEntryProto) -> Option<u32> {
        let shard = self.shards.get(entry.shard_id as usize)?;
        let mut stored = shard.get(entry.offset as usize..)?.get(..entry.size as usize)?;
        let mut crc = 0;
        if DataType(entry.dtype) == DType::String.into() {
            let shape = entry.shape.clone().unwrap_or_default().to_shape().ok()?;
            for _ in 0..tench_tensor::element_count(&shape).ok()? {
                let length = decode_varint(&mut stored).ok()?;
                let width = if u32::try_from(length).is_ok() { 4 } else { 8 };
                crc = crc32c_append(crc, &length.to_le_bytes()[..width]);
            }
        }
        Some(crc32c_append(crc, stored))
    }
}

fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

fn varints(sizes: &[usize]) -> Vec<u8> {
    let mut out = Vec::new();
    sizes.iter().for_each(|&size| encode_varint(size as u64, &mut out));
    out
}

pub fn seeds() -> Vec<Vec<u8>> {
    let bundles = work::fixtures("index").into_iter().filter_map(|index| of_index(&index));
    bundles.map(|bundle| bundle.encode_to_vec()).filter(|seed| seed.len() < 4096).collect()
}

/// Reads an index of one plain block, as TensorFlow writes for a small checkpoint.
fn of_index(path: &Path) -> Option<Bundle> {
    let file = fs::read(path).ok()?;
    let size = |rest: &mut &[u8]| decode_varint(rest).ok().map(|size| size as usize);
    // The block of filters follows the data block and its five bytes of trailer.
    let block = &file[..size(&mut &file[file.len() - FOOTER_BYTES..])? - 5];
    let (block, restarts) = block.split_last_chunk()?;
    let mut rest = &block[..block.len() - 4 * u32::from_le_bytes(*restarts) as usize];
    let slices = ["3 100 0,1:-", "3 100 0,2:60,20", "3 1,2", "2 2 -:1,1"].map(String::from).into();
    let (mut bundle, mut key) =
        (Bundle { slices, damage: vec![7; 3], ..Bundle::default() }, vec![]);
    while !rest.is_empty() {
        key.truncate(size(&mut rest)?);
        let (key_size, value_size) = (size(&mut rest)?, size(&mut rest)?);
        key.extend(rest.split_off(..key_size)?);
        let value = rest.split_off(..value_size)?;
        match key.is_empty() {
            true => bundle.header = Message::decode(value).ok(),
            false => bundle.rows.push(Row { key: key.clone(), entry: Message::decode(value).ok() }),
        }
    }
    let count = bundle.header.as_ref()?.num_shards;
    let shard = |number| fs::read(path.with_extension(format!("data-{number:05}-of-{count:05}")));
    bundle.shards = (0..count).map(|number| shard(number).ok()).collect::<Option<_>>()?;
    Some(bundle)
}
