//! TFRecord files, whose records are taken whole or as `tf.Example` messages.

use std::collections::VecDeque;
use std::path::Path;

use tench_formats::proto::{self, Example, Feature, FeatureEntry};
use tench_formats::{Bytes, RecordReader};
use tench_tensor::{Result, error};

use super::stream::Stream;
use super::{
    MAX_ROW_BYTES, Next, Numbers, Reader, SAMPLE, WHOLE_ROW, distinct, numbers, too_large,
};
use crate::value::{Cells, Element, Item};

pub struct ExampleReader {
    records: RecordReader,
    names: Vec<String>,
    features: Numbers,
    /// The number of the column that is the record itself.
    whole: Option<usize>,
    /// The records that were read for their names.
    sample: VecDeque<Result<Bytes>>,
    record: Bytes,
}

impl ExampleReader {
    pub fn new(stream: Stream, path: &Path) -> Result<ExampleReader> {
        let mut records = stream.records(path);
        let (mut names, mut sample, mut bytes) = (Vec::new(), VecDeque::new(), 0);
        while sample.len() < SAMPLE.0 && bytes < SAMPLE.1 {
            let Some(record) = records.next() else { break };
            match &record {
                Ok(record) => {
                    bytes += record.len();
                    names.extend(features(record).unwrap_or_default().into_iter().map(|x| x.key));
                }
                Err(damage) if sample.is_empty() => return Err(damage.clone()),
                Err(_) => {}
            }
            sample.push_back(record);
        }
        // Features are a map, which each record may write in another order.
        let mut names = distinct(names);
        names.sort();
        let (features, whole, record) = Default::default();
        Ok(ExampleReader { records, names, features, whole, sample, record })
    }

    fn fill(&self, row: &mut Cells) -> Result<()> {
        if self.record.len() > MAX_ROW_BYTES {
            return Err(too_large());
        }
        if let Some(number) = self.whole {
            row.set_element(number, Item::Text(&self.record));
        }
        if self.features.is_empty() {
            return Ok(());
        }
        for FeatureEntry { key, value } in features(&self.record)? {
            let Some(&number) = self.features.get(key.as_bytes()) else { continue };
            match value.unwrap_or_default() {
                Feature { float_list: Some(list), .. } => {
                    set(row, number, list.value.iter().map(|&value| Item::Single(value)))?
                }
                Feature { int64_list: Some(list), .. } => {
                    set(row, number, list.value.iter().map(|&value| Item::Int(value)))?
                }
                Feature { bytes_list: Some(list), .. } => {
                    set(row, number, list.value.iter().map(|value| Item::Text(&value[..])))?
                }
                _ => row.set_element(number, Item::Null),
            }
        }
        Ok(())
    }
}

fn features(record: &Bytes) -> Result<Vec<FeatureEntry>> {
    match proto::decode::<Example>(record) {
        Ok(example) => Ok(example.features.unwrap_or_default().feature),
        Err(_) => Err(error!(InvalidArgument, "the record is not a tf.Example")),
    }
}

/// Every feature is a list, and a list of one is how a single value is written.
fn set<'a>(
    row: &mut Cells,
    number: usize,
    mut list: impl ExactSizeIterator<Item = Element<'a>>,
) -> Result<()> {
    if list.len() == 1 {
        list.for_each(|element| row.set_element(number, element));
        return Ok(());
    }
    row.open()?;
    list.try_for_each(|element| row.push(element))?;
    row.close()?;
    row.finish(number);
    Ok(())
}

impl Reader for ExampleReader {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn select(&mut self, names: &[String]) -> Result<()> {
        self.features = numbers(names);
        self.whole = self.features.remove(WHOLE_ROW.as_bytes());
        Ok(())
    }

    fn read(&mut self, row: &mut Cells) -> Result<Next> {
        let Some(record) = self.sample.pop_front().or_else(|| self.records.next()) else {
            return Ok(Next::End);
        };
        self.record = record?;
        Ok(self.fill(row).map_or_else(Next::Bad, |()| Next::Row))
    }

    fn text(&self, _: &Cells, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.record);
    }
}
