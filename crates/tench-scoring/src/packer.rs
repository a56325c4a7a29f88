//! The first stage: reads rows, and packs neighbours of equal shape into batches.

use std::mem;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use tench::{Signature, TensorSpec};
use tench_tensor::{Error, Result, Shape, error};
use tench_values::{Elements, Scalar};

use crate::Settings;
use crate::batch::{BadRow, Batch, Input, Piece, Place, Rows};
use crate::columns::{Feed, Mapping};
use crate::example::ExampleWriter;
use crate::field::Scratch;
use crate::layout::{Layout, Placement};
use crate::read::{MAX_ROW_BYTES, Next, Opened};
use crate::value::{Cells, Value};

/// A batch ends at this many rows, or at this many bytes of inputs and outputs.
const DEFAULT_BATCH: (usize, usize) = (256, 4 << 20);

/// The bytes that end a batch whose rows the user has chosen.
const MAX_BATCH_BYTES: usize = 256 << 20;

/// The most of a bad row's text that is kept, when its size is what is wrong with it.
const CUT_TEXT_BYTES: usize = 1 << 10;

pub struct Packer {
    signature: Signature,
    mapping: Mapping,
    layout: Layout,
    most_rows: usize,
    most_bytes: usize,
    /// What the outputs of one row take at least.
    output_bytes: usize,
    keeps_text: bool,
    queue: SyncSender<Piece<Batch>>,

    rows: Rows,
    /// For each input, the elements of the batch so far, and where those of a row go.
    elements: Vec<Elements>,
    placements: Vec<Option<Placement>>,

    /// Those of the row that is being added.
    new_placements: Vec<Option<Placement>>,
    scratch: Scratch,
    example: ExampleWriter,
}

/// What a stage meets once the next one has ended, which then has a better error to tell.
pub fn abandoned<T>(_: T) -> Error {
    error!(Cancelled, "the run has ended")
}

impl Packer {
    pub fn new(
        signature: Signature,
        mapping: Mapping,
        layout: Layout,
        settings: &Settings,
        queue: SyncSender<Piece<Batch>>,
    ) -> Packer {
        let (most_rows, most_bytes) = match (layout.fixed_rows, settings.batch_size) {
            (Some(rows), _) => (rows, MAX_BATCH_BYTES),
            (None, Some(rows)) => (rows.get(), MAX_BATCH_BYTES),
            (None, None) => DEFAULT_BATCH,
        };
        let row_bytes = |spec: &TensorSpec| {
            let sizes = spec.shape().unwrap_or_default().iter().skip(1).flatten();
            sizes.fold(4usize, |bytes, &size| bytes.saturating_mul(size)).min(MAX_BATCH_BYTES)
        };
        let elements = signature.inputs().iter().filter_map(TensorSpec::dtype).map(Elements::new);
        Packer {
            elements: elements.collect(),
            output_bytes: signature.outputs().iter().map(row_bytes).sum(),
            keeps_text: settings.bad_rows.is_some(),
            signature,
            mapping,
            layout,
            most_rows,
            most_bytes,
            queue,
            rows: Rows::default(),
            placements: Vec::new(),
            new_placements: Vec::new(),
            scratch: Scratch::default(),
            example: ExampleWriter::new(),
        }
    }

    pub fn run(mut self, files: impl Iterator<Item = Result<Opened>>) {
        let mut bytes_before = 0;
        let outcome = files.into_iter().try_for_each(|file| {
            let mut file = file?;
            let outcome = self.read(&mut file, bytes_before);
            bytes_before += file.bytes_read();
            // The rows before a damaged place may hold an earlier fault.
            self.flush().and(outcome)
        });
        let _ = self.queue.send(Piece::End(outcome));
    }

    fn read(&mut self, file: &mut Opened, bytes_before: u64) -> Result<()> {
        file.reader.select(&self.mapping.columns)?;
        let (mut row, mut text) = (Cells::default(), Vec::new());
        for number in 1.. {
            row.clear();
            text.clear();
            let mut packed = match file.reader.read(&mut row)? {
                Next::End => break,
                Next::Bad(cause) => Err(cause),
                Next::Row => self.pack(&row),
            };
            if packed.is_ok() && self.rows.count > 0 && self.new_placements != self.placements {
                self.flush()?;
                packed = self.pack(&row);
            }
            if self.keeps_text {
                file.reader.text(&row, &mut text);
            }
            let line = file.reader.line();
            match packed {
                Ok(()) => {
                    if self.rows.count == 0 {
                        (self.rows.file, self.rows.first) = (file.name.clone(), number);
                    }
                    self.rows.lines.extend(line);
                    self.rows.bytes_read = bytes_before + file.bytes_read();
                    self.accept(&row, &text)?;
                }
                Err(cause) => {
                    self.flush()?;
                    if text.len() > MAX_ROW_BYTES {
                        text.truncate(CUT_TEXT_BYTES);
                    }
                    let place = Place { file: file.name.clone(), row: number, line };
                    let bad = BadRow { place, cause, text: mem::take(&mut text) };
                    self.queue.send(Piece::Bad(bad)).map_err(abandoned)?;
                }
            }
        }
        Ok(())
    }

    /// Adds a row's elements after those of the batch.
    fn pack(&mut self, row: &Cells) -> Result<()> {
        let Packer { scratch, example, .. } = self;
        self.new_placements.clear();
        for (position, feed) in self.mapping.feeds.iter().enumerate() {
            let (spec, elements) =
                (&self.signature.inputs()[position], &mut self.elements[position]);
            let shape = match feed {
                Feed::Direct(field) => field.read(row, scratch, elements)?,
                Feed::Example(features) => {
                    example.start();
                    for feature in features {
                        if feature.read(row, scratch, example.feature(feature.dtype))?.is_some() {
                            example.end_feature(&feature.name);
                        }
                    }
                    elements.push(Scalar::Text(example.finish()))?;
                    Some(Shape::new())
                }
            };
            let placed = shape.map(|shape| self.layout.place(position, spec, &shape)).transpose();
            let placed =
                placed.map_err(|error| error.context(format_args!("input '{}'", spec.name())));
            self.new_placements.push(placed?);
        }
        Ok(())
    }

    /// Makes the row that was just packed a part of the batch.
    fn accept(&mut self, row: &Cells, text: &[u8]) -> Result<()> {
        mem::swap(&mut self.placements, &mut self.new_placements);
        for &key in &self.mapping.keys {
            self.rows.keys.append(row.get(key).unwrap_or(Value::NULL));
        }
        if self.keeps_text {
            self.rows.texts.push(text);
        }
        self.rows.count += 1;
        let inputs: usize = self.elements.iter().map(Elements::byte_size).sum();
        let bytes = inputs + self.rows.count * self.output_bytes + self.rows.bytes();
        let mut given = self.placements.iter().flatten().peekable();
        let can_grow = given.peek().is_some() && given.all(|placement| placement.is_slice);
        let is_full = self.rows.count == self.most_rows || bytes >= self.most_bytes;
        if is_full || !can_grow { self.flush() } else { Ok(()) }
    }

    /// Sends the batch, and drops the elements of a row that did not join it.
    fn flush(&mut self) -> Result<()> {
        let rows = Rows { key_count: self.mapping.keys.len(), ..mem::take(&mut self.rows) };
        let fresh =
            |elements: &mut Elements| mem::replace(elements, Elements::new(elements.dtype()));
        let elements = Vec::from_iter(self.elements.iter_mut().map(fresh));
        if rows.count == 0 {
            return Ok(());
        }
        let input = |(mut elements, placement): (Elements, &Option<Placement>)| {
            let Some(Placement { shape, is_slice }) = placement else { return Ok(None) };
            let shape =
                Shape::from_iter(is_slice.then_some(rows.count).into_iter().chain(shape.clone()));
            elements.truncate(shape.iter().product());
            Ok(Some(Input { tensor: elements.into_tensor(&shape)?, has_rows: *is_slice }))
        };
        let inputs =
            elements.into_iter().zip(&self.placements).map(input).collect::<Result<_>>()?;
        self.queue.send(Piece::Rows(Batch { rows: Arc::new(rows), inputs })).map_err(abandoned)
    }
}
