//! TFRecord files, whose records are taken whole or as `tf.Example` messages.

use std::collections::VecDeque;
use std::path::Path;

use tench_formats::Bytes;
use tench_formats::proto::{self, Example, Feature, FeatureEntry};
use tench_tensor::{Result, error};

use super::frames::{Frame, Frames};
use super::stream::Stream;
use super::{Next, Numbers, Reader, SAMPLE, WHOLE_ROW, distinct, numbers};
use crate::value::{Cells, Element, Item};

pub struct ExampleReader {
    frames: Frames,
    names: Vec<String>,
    features: Numbers,
    /// The number of the column that is the record itself.
    whole: Option<usize>,
    /// The records that were read for their names.
    sample: VecDeque<Result<Frame>>,
    record: Bytes,
}

impl ExampleReader {
    pub fn new(stream: Stream, path: &Path) -> Result<ExampleReader> {
        let mut frames = Frames::new(stream, path)?;
        let (mut names, mut sample, mut bytes) = (Vec::new(), VecDeque::new(), 0);
        while sample.len() < SAMPLE.0 && bytes < SAMPLE.1 {
            let Some(frame) = frames.read().transpose() else { break };
            // Damage waits its turn, since an earlier row may be bad.
            let Some(Frame { record, fault }) = sample.push_back_mut(frame).as_ref().ok() else {
                break;
            };
            bytes += record.len();
            let found = features(record).ok().filter(|_| fault.is_none());
            names.extend(found.into_iter().flatten().map(|feature| feature.key));
        }
        // Features are a map, which each record may write in another order.
        let mut names = distinct(names);
        names.sort();
        let (features, whole, record) = Default::default();
        Ok(ExampleReader { frames, names, features, whole, sample, record })
    }

    fn fill(&self, row: &mut Cells) -> Result<()> {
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
        let Some(frame) = self.sample.pop_front().or_else(|| self.frames.read().transpose()) else {
            return Ok(Next::End);
        };
        let Frame { record, fault } = frame?;
        self.record = record;
        Ok(fault.map_or_else(|| self.fill(row), Err).map_or_else(Next::Bad, |()| Next::Row))
    }

    fn text(&self, _: &Cells, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.record);
    }
}
