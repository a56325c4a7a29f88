//! A run: its three stages, of which the last is the caller's thread.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tench::Interrupt;
use tench_tensor::{Result, bail, error};

use crate::batch::{Piece, Scored};
use crate::columns::{Feed, Mapping};
use crate::layout::Layout;
use crate::packer::Packer;
use crate::progress::Progress;
use crate::read::{InputFile, Opened};
use crate::rejects::Rejects;
use crate::scorer::Scorer;
use crate::write::{self, Column, Destination, Writer};
use crate::{Function, Settings};

/// How many batches may wait between two stages.
const QUEUE: usize = 4;

/// How soon a request to stop is seen while no rows arrive.
const POLL: Duration = Duration::from_millis(50);

/// As much as a main thread has, since the model is compiled on it.
const SCORER_STACK: usize = 8 << 20;

pub enum Notice {
    Note(String),
    Warning(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub scored: u64,
    pub set_aside: u64,
    /// False if the output is a pipe whose reader left, as `head` does.
    pub is_whole: bool,
}

/// A run that has matched the columns with the inputs, and has written nothing yet.
pub struct Job {
    function: Function,
    settings: Settings,
    /// The first file that is not empty, and those after it.
    first: Option<Opened>,
    others: std::vec::IntoIter<InputFile>,
    bytes: Option<u64>,
    mapping: Mapping,
    columns: Vec<Column>,
    notes: Vec<String>,
}

impl Job {
    /// The settings must have passed [`Settings::check`].
    pub fn new(function: Function, settings: Settings) -> Result<Job> {
        let files = InputFile::list(&settings.inputs)?;
        let bytes = files.iter().map(|file| file.size).sum();
        let (mut others, mut notes) = (files.into_iter(), Vec::new());
        let first =
            others.find_map(|file| file.open(settings.input_format).transpose()).transpose()?;
        let mapping = Mapping::new(&function, &settings, first.as_ref(), &mut notes);
        let mapping = mapping.map_err(|error| match &first {
            Some(file) => error.context(&file.name),
            None => error,
        })?;
        let key =
            |name: &String| Column::key(name, first.as_ref().and_then(|x| x.reader.declared(name)));
        let outputs = function.signature.outputs().iter().map(Column::output);
        let columns = Vec::from_iter(settings.keys.iter().map(key).chain(outputs));
        write::check_distinct(columns.iter().map(|column| &column.name))?;
        Ok(Job { function, settings, first, others, bytes, mapping, columns, notes })
    }

    /// Fails with `CANCELLED` soon after `should_stop` says so. Unless it succeeds, no file changes.
    ///
    /// After a failure the other stages end by themselves, since one may be waiting for its input.
    pub fn run(self, should_stop: &dyn Fn() -> bool, report: &dyn Fn(Notice)) -> Result<Summary> {
        let Job { function, settings, first, others, bytes, mapping, columns, notes } = self;
        notes.into_iter().map(Notice::Note).for_each(report);
        let last = LastStage {
            writer: write::writer(settings.format_of_output()?, columns),
            output: Destination::create(&settings.output)?,
            rejects: Rejects::new(&settings)?,
            progress: Progress::new(bytes, settings.shows_progress),
        };

        let is_fed = Vec::from_iter(mapping.feeds.iter().map(Feed::is_fed));
        let layout = Layout::new(&function, &is_fed, settings.is_unbatched);
        let (batch_queue, batches) = mpsc::sync_channel(QUEUE);
        let (answer_queue, answers) = mpsc::sync_channel(QUEUE);
        let signature = function.signature.clone();
        let scorer = Scorer::new(function, &layout, answer_queue);
        let packer = Packer::new(signature, mapping, layout, &settings, batch_queue);
        let format = settings.input_format;
        let files =
            first.map(Ok).into_iter().chain(others.filter_map(move |x| x.open(format).transpose()));
        let interrupt = Interrupt::new();
        let watched = interrupt.clone();
        let stage = |name: &str| thread::Builder::new().name(format!("tench-{name}"));
        let failed = |cause| error!(ResourceExhausted, "cannot start a thread: {cause}");
        stage("read").spawn(move || packer.run(files)).map_err(failed)?;
        let scoring = stage("score").stack_size(SCORER_STACK);
        scoring.spawn(move || watched.watch(|| scorer.run(batches))).map_err(failed)?;

        let summary = last.run(answers, should_stop, report);
        interrupt.cancel();
        summary
    }
}

struct LastStage {
    writer: Box<dyn Writer>,
    output: Destination,
    rejects: Rejects,
    progress: Progress,
}

impl LastStage {
    fn run(
        mut self,
        answers: Receiver<Piece<Scored>>,
        should_stop: &dyn Fn() -> bool,
        report: &dyn Fn(Notice),
    ) -> Result<Summary> {
        let (mut scored, mut bytes_read, mut encoded) = (0, 0, Vec::new());
        let check = |scored| match should_stop() {
            true => Err(error!(Cancelled, "interrupted after {scored} rows; no file was changed")),
            false => Ok(()),
        };
        while !self.output.is_abandoned() {
            let piece = answers.recv_timeout(POLL);
            check(scored)?;
            match piece {
                Ok(Piece::Rows(rows)) => {
                    (scored, bytes_read) = (scored + rows.count() as u64, rows.rows.bytes_read);
                    self.writer.write(rows, &mut encoded)?;
                    self.output.write(&encoded)?;
                    encoded.clear();
                }
                Ok(Piece::Bad(bad)) => {
                    if let Some(warning) = self.rejects.add(bad)? {
                        self.progress.above(|| report(Notice::Warning(warning)));
                    }
                }
                Ok(Piece::Note(note)) => self.progress.above(|| report(Notice::Note(note))),
                Ok(Piece::End(Ok(()))) => break,
                Ok(Piece::End(Err(error))) => return Err(error),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    bail!(Internal, "a thread of the run failed")
                }
            }
            self.progress.update(scored + self.rejects.count, bytes_read);
        }
        let set_aside = self.rejects.count;
        if self.output.is_abandoned() {
            return Ok(Summary { scored, set_aside, is_whole: false });
        }
        if scored == 0 {
            self.rejects.check_none()?;
            self.progress.above(|| report(Notice::Warning("the input has no rows".to_owned())));
        }
        self.writer.finish(&mut encoded)?;
        self.output.write(&encoded)?;
        // A full disk must show before either file takes its name. The output's comes last.
        let mut files = Vec::from_iter(self.rejects.file.into_iter().chain([self.output]));
        files.iter_mut().try_for_each(Destination::flush)?;
        check(scored)?;
        files.into_iter().try_for_each(Destination::commit)?;
        Ok(Summary { scored, set_aside, is_whole: true })
    }
}
