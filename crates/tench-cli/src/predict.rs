//! `tench predict`: scores files of rows.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use signal_hook::consts::TERM_SIGNALS;
use signal_hook::flag;
use tench::{Code, Result};
use tench_scoring::{Format, Function, Job, Notice, Settings, Summary, needed_placeholders};
use tench_tensor::error;

use crate::console::{self, counted};
use crate::options::{ModelOptions, assignment, chosen_signature, distinct};

const WRONG_COMMAND_LINE: u8 = 2;

/// What shells add to a signal's number to make an exit status.
const KILLED: usize = 128;

/// How long a run gets to stop by itself. One that waits to write to a full pipe never does.
const PATIENCE: Duration = Duration::from_secs(2);

/// Score JSON Lines, CSV, Parquet or TFRecord files, in order and in constant memory
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench predict models/ranker rows.parquet --output scores.parquet --keep id
  tench predict models/ranker rows.csv --output scores.csv --column x=age..income --fill x=NaN
  tench predict models/ranker shards/ --output scores.jsonl --bad-rows bad.jsonl
  cat rows.jsonl | tench predict models/ranker - --output -

Columns feed the inputs, or the tf.Example features, of the same names. A file appears only when
the run has succeeded. The formats are jsonl, csv, tsv, parquet and tfrecord, each also as .gz.")]
pub struct Predict {
    #[command(flatten)]
    model: ModelOptions,

    /// Files or folders of rows, in order, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,

    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,

    /// The format of the input [default: by the extension]
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<Format>,

    /// The format of the output [default: by the extension, and jsonl for -]
    #[arg(long, value_name = "FORMAT")]
    output_format: Option<Format>,

    /// The signature to call [default: serving_default, or the only one]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,

    /// A tensor to compute instead of a signature, as NODE or NODE:1; repeat it or use commas
    #[arg(long, value_name = "TENSOR", value_delimiter = ',', conflicts_with = "signature")]
    fetch: Vec<String>,

    /// Compute and write only these outputs
    #[arg(long, value_name = "OUTPUTS", value_delimiter = ',', conflicts_with = "fetch")]
    select: Vec<String>,

    /// Feed an input or a feature from another column, or from several: A,B,C or A..C
    #[arg(long, value_name = "NAME=COLUMNS", value_parser = assignment)]
    column: Vec<(String, String)>,

    /// What an input or a feature gets where its value is null, empty or absent
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    fill: Vec<(String, String)>,

    /// Copy these columns to the output, such as an id
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    keep: Vec<String>,

    /// The most rows in one call [default: 256, or fewer if they are large]
    #[arg(long, value_name = "ROWS")]
    batch_size: Option<NonZeroUsize>,

    /// Give each row to the model as it is, without adding a batch axis
    #[arg(long, conflicts_with = "batch_size")]
    unbatched: bool,

    /// Set bad rows aside in this JSON Lines file and go on, in place of stopping at the first
    #[arg(long, value_name = "FILE")]
    bad_rows: Option<PathBuf>,

    /// Fail if more rows than this are bad
    #[arg(long, value_name = "N", requires = "bad_rows")]
    max_bad_rows: Option<u64>,

    /// Show no progress bar, notes or summary
    #[arg(long, short)]
    quiet: bool,
}

impl Predict {
    pub fn execute(&self) -> Result<ExitCode> {
        let settings = self.settings();
        if let Err(error) = settings.check() {
            console::error(error);
            return Ok(ExitCode::from(WRONG_COMMAND_LINE));
        }
        let function = self.function()?;
        let start = Instant::now();
        let job = Job::new(function, settings)?;
        let signal =
            catch_signals().map_err(|cause| error!(Internal, "cannot catch signals: {cause}"))?;
        let report = |notice| match notice {
            Notice::Note(_) if self.quiet => {}
            Notice::Note(note) => console::note(note),
            Notice::Warning(warning) => console::warning(warning),
        };
        match job.run(&|| signal.load(Relaxed) != 0, &report) {
            Ok(summary) => {
                if summary.is_whole && !self.quiet {
                    let _ = writeln!(
                        io::stderr(),
                        "{}",
                        console::printable(&self.describe(summary, start))
                    );
                }
                Ok(ExitCode::SUCCESS)
            }
            Err(error) if error.code() == Code::Cancelled && signal.load(Relaxed) != 0 => {
                console::error(error);
                Ok(ExitCode::from((KILLED + signal.load(Relaxed)) as u8))
            }
            Err(error) => Err(error),
        }
    }

    fn settings(&self) -> Settings {
        let prints_rows = self.output.as_os_str() == "-" && io::stdout().is_terminal();
        Settings {
            inputs: self.inputs.clone(),
            input_format: self.input_format,
            output: self.output.clone(),
            output_format: self.output_format,
            columns: self.column.clone(),
            fills: self.fill.clone(),
            keys: self.keep.clone(),
            batch_size: self.batch_size,
            is_unbatched: self.unbatched,
            bad_rows: self.bad_rows.clone(),
            max_bad_rows: self.max_bad_rows,
            shows_progress: !self.quiet && !prints_rows,
        }
    }

    fn function(&self) -> Result<Function> {
        let (model, source) = (self.model.load()?, self.model.source()?);
        let signature = if self.fetch.is_empty() {
            let whole = chosen_signature(&model, self.signature.as_deref())?;
            if self.select.is_empty() { whole.clone() } else { whole.select(&self.select)? }
        } else {
            // A name that is no tensor may be that of a feature.
            let named = self.column.iter().chain(&self.fill).map(|(name, _)| name.clone());
            let named = Vec::from_iter(named.filter(|name| source.graph.find_tensor(name).is_ok()));
            let (fetches, mut feeds) = (distinct(&self.fetch), distinct(&named));
            let others = needed_placeholders(&source.graph, &fetches, &feeds)?;
            feeds.extend(others.iter().map(String::as_str));
            model.subgraph(&fetches, &feeds)?
        };
        Function::new(&source, signature)
    }

    fn describe(&self, summary: Summary, start: Instant) -> String {
        let (rows, seconds) = (summary.scored, start.elapsed().as_secs_f64());
        let rate = rows as f64 / seconds;
        let mut line = format!(
            "scored {} in {seconds:.2} s ({rate:.0} rows/s)",
            counted(rows as usize, "row")
        );
        if let Some(path) = self.bad_rows.as_ref().filter(|_| summary.set_aside > 0) {
            line += &format!(
                "; set aside {} in {}",
                counted(summary.set_aside as usize, "bad row"),
                path.display()
            );
        }
        line
    }
}

/// The number of the signal that has asked the run to stop, or 0. A second one changes nothing,
/// since `timeout` always sends two.
fn catch_signals() -> io::Result<Arc<AtomicUsize>> {
    let number = Arc::<AtomicUsize>::default();
    for &signal in TERM_SIGNALS {
        flag::register_usize(signal, number.clone(), signal as usize)?;
    }
    // Past `ulimit -f`, a write then fails as on a full disk.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    let watched = number.clone();
    thread::Builder::new().spawn(move || {
        while watched.load(Relaxed) == 0 {
            thread::sleep(PATIENCE);
        }
        thread::sleep(PATIENCE);
        process::exit((KILLED + watched.load(Relaxed)) as i32)
    })?;
    Ok(number)
}
