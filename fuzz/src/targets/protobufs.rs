//! The text form, and TFRecord files of prediction logs with their tensors.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use tench_formats::proto::{ListValue, MetaGraphDef, NodeDef};
use tench_formats::{Bytes, ModelFile, RecordReader, text, write_record};
use tench_protocol::messages::PredictionLog;
use tench_protocol::{LoggedCall, LoggedRequest};

use super::kernels;
use crate::mutate::{fields, one_in};
use crate::work;

const MAX_TEXT_SEED_BYTES: usize = 2500;

pub fn read_text(input: &[u8]) {
    let _ = ModelFile::from_bytes(Bytes::copy_from_slice(input));
    let _ = text::parse::<MetaGraphDef>(input);
    let _ = text::parse::<NodeDef>(input);
    let _ = text::parse::<ListValue>(input);
}

pub fn text_seeds() -> Vec<Vec<u8>> {
    let spellings = r#"s: 'a\n' "\x41\101\u00e9\U0001F600"; i: [-1, 0x1F, 017] f: 1e-2f f: -inf
        b: [True, f] type: [DT_INT64, 1] shape < dim { size: -1 } > # A comment.
        tensor { double_val: nan uint64_val: 18446744073709551615 } x { [a.b] { y: 1 } }"#;
    let any = "collection_def { value { any_list { value {
        [type.googleapis.com/tensorflow.AssetFileDef] { filename: 'a' } } } } }";
    let mut seeds = vec![spellings.into(), any.into()];
    let files = work::fixtures("pbtxt").into_iter().map(|file| fs::read(file).unwrap());
    seeds.extend(files.filter(|file| file.len() < MAX_TEXT_SEED_BYTES));
    seeds
}

/// The input is read as a whole file, and as one record with the right checksums.
pub fn read_records(input: &[u8]) {
    let mut file = Vec::new();
    write_record(&mut file, input).unwrap();
    file.extend(input);
    let read = |file| RecordReader::new(Box::new(Cursor::new(file)), Path::new("log"));
    for record in read(input.to_vec()).chain(read(file)).flatten() {
        let Ok(call) = LoggedCall::decode(&record) else { continue };
        let (Ok(_), Ok(Some(outputs))) = (call.request(), call.response()) else { continue };
        if outputs.iter().all(|(_, output)| output.len() < 1 << 16) {
            let written = call.encode_with(Some(&outputs)).unwrap().into();
            assert!(LoggedCall::decode(&written).unwrap().response() == Ok(Some(outputs)));
        }
    }
}

pub fn mutate_record(input: &[u8]) -> Option<Vec<u8>> {
    one_in(2).then(|| fields::mutate::<PredictionLog>(input))?
}

/// A log for one tensor of each dtype and rank in the recorded cases.
pub fn record_seeds() -> Vec<Vec<u8>> {
    let cases = kernels::tables().iter().flat_map(|table| &table.1);
    let mut tensors = Vec::from_iter(cases.flat_map(|case| &case.inputs));
    tensors.sort_by_key(|x| (x.dtype().name(), x.rank(), x.len().abs_diff(4)));
    tensors.dedup_by_key(|x| (x.dtype(), x.rank()));
    let logs = tensors.into_iter().map(|x| {
        let inputs = vec![("x".to_owned(), x.clone())];
        let request = LoggedRequest { inputs, ..LoggedRequest::default() };
        LoggedCall::new(&request).unwrap().encode_with(Some(&request.inputs)).unwrap()
    });
    logs.chain(work::fixtures("tfrecord").iter().map(|file| fs::read(file).unwrap())).collect()
}
