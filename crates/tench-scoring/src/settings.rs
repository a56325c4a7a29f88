//! What the user asks of a run.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use tench_tensor::{Result, bail, ensure};

use crate::Format;
use crate::read::{InputFile, is_standard_stream};

#[derive(Clone, Debug)]
pub struct Settings {
    /// Files and folders. `-` is standard input.
    pub inputs: Vec<PathBuf>,
    pub input_format: Option<Format>,
    /// `-` is standard output.
    pub output: PathBuf,
    pub output_format: Option<Format>,
    /// For an input or a feature, the column or columns that hold it.
    pub columns: Vec<(String, String)>,
    /// For an input or a feature, what stands for a missing value.
    pub fills: Vec<(String, String)>,
    /// Columns to copy to the output.
    pub keys: Vec<String>,
    pub batch_size: Option<NonZeroUsize>,
    /// Each row holds the whole inputs of one call.
    pub is_unbatched: bool,
    /// Where bad rows are set aside. Without it, the first one stops the run.
    pub bad_rows: Option<PathBuf>,
    pub max_bad_rows: Option<u64>,
    pub shows_progress: bool,
}

impl Settings {
    /// Refuses what is wrong whatever the model and the rows, such as writing over an input.
    pub fn check(&self) -> Result<()> {
        self.format_of_output()?;
        let piped = self.inputs.iter().filter(|path| is_standard_stream(path));
        ensure!(piped.count() <= 1, "standard input can be read only once");
        // An input that cannot be listed is reported when it is opened.
        let files = InputFile::list(&self.inputs).unwrap_or_default();
        let written = [("--output", Some(&self.output)), ("--bad-rows", self.bad_rows.as_ref())];
        for (flag, path) in written.into_iter().filter_map(|(flag, path)| Some((flag, path?))) {
            ensure!(!path.is_dir(), "{flag} names a folder, {}; name a file", path.display());
            let existing = identity(path, "/dev/stdout");
            let is_it = |file: &&InputFile| identity(&file.path, "/dev/stdin") == existing;
            if let Some(file) = existing.as_ref().and_then(|_| files.iter().find(is_it)) {
                bail!(InvalidArgument, "{flag} would write over the input {}", file.path.display());
            }
            let mut folders = self.inputs.iter().filter_map(|input| input.canonicalize().ok());
            let place = resolved(path);
            if let Some(folder) = folders.find(|input| input.is_dir() && place.starts_with(input)) {
                let folder = folder.display();
                bail!(InvalidArgument, "{flag} is in {folder}, where the next run would read it");
            }
        }
        let is_shared = self.bad_rows.as_ref().is_some_and(|path| {
            resolved(path) == resolved(&self.output) && (path.is_file() || !path.exists())
        });
        ensure!(!is_shared, "--bad-rows and --output name the same file");
        Ok(())
    }

    pub(crate) fn format_of_output(&self) -> Result<Format> {
        let is_device = fs::metadata(&self.output).is_ok_and(|about| !about.is_file());
        match self.output_format.or_else(|| Format::of(&self.output)) {
            Some(format) => Ok(format),
            None if is_device || is_standard_stream(&self.output) => Ok(Format::JsonLines),
            None => bail!(
                InvalidArgument,
                "{}: end the name in .jsonl, .csv, .tsv, .parquet or .tfrecord, or give --output-format",
                self.output.display()
            ),
        }
    }
}

/// Without links and `..`, even if the file does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || {
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    match is_standard_stream(path) {
        true => path.to_owned(),
        false => path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned()),
    }
}

/// What every name of one regular file has in common. `-` stands for `stream`.
fn identity(path: &Path, stream: &str) -> Option<impl PartialEq + use<>> {
    let path = if is_standard_stream(path) { Path::new(stream) } else { path };
    let about = fs::metadata(path).ok()?;
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (about.dev(), about.ino())
    };
    #[cfg(not(unix))]
    let identity = path.canonicalize().ok()?;
    about.is_file().then_some(identity)
}
