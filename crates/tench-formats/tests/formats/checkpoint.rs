use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tench_formats::proto::{self, BundleEntryProto, BundleHeaderProto, TensorShapeProto};
use tench_formats::{Bytes, Checkpoint, DataType, Files, Slice};
use tench_tensor::{Code, DType, Result, Tensor};

use crate::{assert_fails, fixture, strings};

const INDEX: &str = "bundle.index";
const FIRST: &str = "bundle.data-00000-of-00002";
const SECOND: &str = "bundle.data-00001-of-00002";
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";

fn grid(rows: std::ops::Range<i16>, columns: std::ops::Range<i16>) -> Tensor {
    let shape = [rows.len(), columns.len()];
    let values: Vec<i16> = rows.flat_map(|r| columns.clone().map(move |c| r * 100 + c)).collect();
    Tensor::from_slice(&shape, &values).unwrap()
}

fn contents() -> Vec<(&'static str, Tensor)> {
    vec![
        ("floats", Tensor::from_slice(&[2, 2], &[1.5_f32, -2.0, 3.0, 4.0]).unwrap()),
        ("flags", Tensor::from_slice(&[2], &[true, false]).unwrap()),
        ("empty", Tensor::zeros(DType::F64, &[0, 3]).unwrap()),
        ("step", Tensor::scalar(1_i64 << 40)),
        ("texts", strings(&[b"", b"\x00\xff", &[b'x'; 200]])),
        ("words", strings(&[b"a", b"bc", b"d"])),
        ("grid", grid(0..3, 0..100)),
    ]
}

fn in_memory(files: BTreeMap<&str, Vec<u8>>) -> Result<Option<Checkpoint>> {
    let files = files.into_iter().map(|(name, bytes)| (PathBuf::from(name), Bytes::from(bytes)));
    Checkpoint::open(&Files::Memory(Arc::new(files.collect())), Path::new("bundle"))
}

fn edited(edit: impl FnOnce(&mut BTreeMap<&str, Vec<u8>>)) -> Result<Option<Checkpoint>> {
    let mut files = [INDEX, FIRST, SECOND].map(|n| (n, std::fs::read(fixture(n)).unwrap())).into();
    edit(&mut files);
    in_memory(files)
}

/// Fails, or else has read exactly what was saved.
fn read_all(checkpoint: Result<Option<Checkpoint>>) -> Result<()> {
    let checkpoint = checkpoint?.unwrap();
    for (key, expected) in contents() {
        assert_eq!(checkpoint.read(key, expected.dtype(), None)?, expected, "{key}");
    }
    Ok(())
}

#[test]
fn reads_what_tensorflow_wrote() {
    read_all(Checkpoint::open(&Files::Disk, &fixture("bundle"))).unwrap();
    read_all(edited(|_| ())).unwrap();
}

#[test]
fn reads_slices_within_and_across_saved_parts() {
    let checkpoint = edited(|_| ()).unwrap().unwrap();
    let read = |key, dtype, spec| checkpoint.read(key, dtype, Slice::parse(spec)?.as_ref());
    assert_eq!(read("grid", DType::I16, "3 100 1,2:70,30").unwrap(), grid(1..3, 70..100));
    assert_eq!(read("grid", DType::I16, "3 100 -:65,10").unwrap(), grid(0..3, 65..75));
    assert_eq!(read("grid", DType::I16, "3 100 2,0:-").unwrap(), grid(2..2, 0..100));
    assert_eq!(read("words", DType::String, "3 0,2").unwrap(), strings(&[b"a", b"bc"]));
    let column = Tensor::from_slice(&[2, 1], &[-2.0_f32, 4.0]).unwrap();
    assert_eq!(read("floats", DType::F32, "2 2 -:1,1").unwrap(), column);

    assert_fails(read("grid", DType::I16, "3 99 -:-"), Code::InvalidArgument, "[3, 100]");
    for spec in ["3 100 2,2:-", "3 100 -", "3 100 -1,2:-", "junk"] {
        assert_fails(read("grid", DType::I16, spec), Code::InvalidArgument, "not a valid slice");
    }
}

#[test]
fn rule_k_damage_has_tensorflows_codes() {
    let change = |name, change: fn(&mut Vec<u8>)| {
        read_all(edited(|files| change(files.get_mut(name).unwrap())))
    };
    assert_fails(change(FIRST, |bytes| bytes[0] ^= 1), Code::DataLoss, FIRST);
    assert_fails(change(FIRST, |bytes| bytes.truncate(2)), Code::OutOfRange, FIRST);
    assert_fails(change(INDEX, |bytes| bytes[9] ^= 1), Code::DataLoss, INDEX);
    assert_fails(change(INDEX, |bytes| bytes.truncate(99)), Code::DataLoss, "magic");
    for name in [INDEX, SECOND] {
        assert_fails(change(name, |b| *b = LFS_POINTER.to_vec()), Code::DataLoss, "git lfs pull");
    }
    assert_fails(read_all(edited(|files| drop(files.remove(SECOND)))), Code::NotFound, SECOND);
    assert!(edited(|files| drop(files.remove(INDEX))).unwrap().is_none());

    let checkpoint = edited(|_| ()).unwrap().unwrap();
    assert_fails(checkpoint.read("absent", DType::F32, None), Code::NotFound, "'absent'");
    assert_fails(checkpoint.read("step", DType::I32, None), Code::InvalidArgument, "holds int64");
}

#[test]
fn no_flipped_bit_or_cut_gives_a_wrong_value() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in [INDEX, FIRST, SECOND] {
        for at in 0..std::fs::read(fixture(name)).unwrap().len() {
            let bit = 1 << random.u8(..8);
            let flipped = read_all(edited(|files| files.get_mut(name).unwrap()[at] ^= bit));
            // Only the index has bytes that nothing reads.
            assert!(flipped.is_err() || name == INDEX, "{name} at {at}");
            assert!(read_all(edited(|files| files.get_mut(name).unwrap().truncate(at))).is_err());
        }
    }
}

fn masked_crc(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

fn block(entries: &[(&[u8], &[u8])]) -> Vec<u8> {
    let entry = |&(key, value): &(&[u8], &[u8])| {
        [&[0, key.len() as u8, value.len() as u8], key, value].concat()
    };
    entries.iter().flat_map(entry).chain([0, 0, 0, 0, 1, 0, 0, 0]).collect()
}

/// An index with one data block, compressed. Every size must be under 128.
fn compressed_index(data: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut append = |content: &[u8]| {
        let start = file.len();
        file.extend(snap::raw::Encoder::new().compress_vec(content).unwrap());
        let handle = [start as u8, (file.len() - start) as u8];
        file.push(1);
        file.extend(masked_crc(&file[start..]).to_le_bytes());
        handle
    };
    let data = append(data);
    let index = append(&block(&[(b"z", &data)]));
    [&file, &[0, 0][..], &index, &[0; 36], &0xdb47_7524_8b80_fb57_u64.to_le_bytes()].concat()
}

#[test]
fn reads_snappy_blocks_and_survives_nonsense_with_valid_checksums() {
    let header = proto::encode(&BundleHeaderProto { num_shards: 1, ..Default::default() });
    let entry = proto::encode(&BundleEntryProto {
        dtype: DataType::from(DType::U8).0,
        shape: Some(TensorShapeProto::from_sizes(&[3])),
        size: 3,
        crc32c: masked_crc(&[7, 8, 9]),
        ..Default::default()
    });
    let data = block(&[(b"", &header), (b"v", &entry)]);
    let read = |data: &[u8]| {
        let files =
            [(INDEX, compressed_index(data)), ("bundle.data-00000-of-00001", vec![7, 8, 9])];
        in_memory(files.into())?.unwrap().read("v", DType::U8, None)
    };
    assert_eq!(read(&data).unwrap().bytes(), [7, 8, 9]);

    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let mut mutant = data.clone();
        for _ in 0..random.usize(1..4) {
            mutant[random.usize(..data.len())] = random.u8(..);
        }
        if let Ok(tensor) = read(&mutant) {
            assert_eq!(tensor.bytes(), [7, 8, 9]);
        }
    }
}
