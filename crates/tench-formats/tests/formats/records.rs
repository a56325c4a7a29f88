use std::io::Cursor;
use std::path::Path;

use tench_formats::{Bytes, RecordReader, write_record};
use tench_tensor::{Code, Result};

use crate::{assert_fails, fixture};

const RECORDS: [&[u8]; 3] = [b"one", b"", b"three"];

fn read(bytes: &[u8]) -> Result<Vec<Bytes>> {
    RecordReader::new(Box::new(Cursor::new(bytes.to_vec())), Path::new("log")).collect()
}

#[test]
fn reads_and_writes_tensorflows_bytes() {
    let path = fixture("three.tfrecord");
    let records: Result<Vec<Bytes>> = RecordReader::open(&path).unwrap().collect();
    assert_eq!(records.unwrap(), RECORDS);
    let mut written = Vec::new();
    RECORDS.iter().for_each(|record| write_record(&mut written, record).unwrap());
    assert_eq!(written, std::fs::read(path).unwrap());
}

#[test]
fn any_damage_is_data_loss() {
    let file = std::fs::read(fixture("three.tfrecord")).unwrap();
    for at in 0..file.len() {
        let mut flipped = file.clone();
        flipped[at] ^= 0x40;
        assert_fails(read(&flipped), Code::DataLoss, "log: ");
        match [0, 19, 35].iter().position(|&boundary| boundary == at) {
            Some(count) => assert_eq!(read(&file[..at]).unwrap(), RECORDS[..count]),
            None => assert_fails(read(&file[..at]), Code::DataLoss, "log: "),
        }
    }
    assert_fails(read(&file[..40]), Code::DataLoss, "record 3 is cut short");
    assert_fails(read(b"\x1f\x8b\x08 and the rest"), Code::DataLoss, "gunzip");
    assert_fails(RecordReader::open(&fixture("absent")), Code::NotFound, "absent");
}

#[test]
fn a_huge_length_is_refused_unread() {
    let length = (1_u64 << 40).to_le_bytes();
    // The checksum that follows a record's data is also the one that a length would have.
    let mut framed = Vec::new();
    write_record(&mut framed, &length).unwrap();
    assert_fails(read(&framed[12..]), Code::ResourceExhausted, "over the limit");
}
