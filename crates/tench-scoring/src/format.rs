//! The file formats, and their names.

use std::path::Path;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    JsonLines,
    Csv,
    Tsv,
    Parquet,
    TfRecord,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Format, &'static str> {
        match name.to_ascii_lowercase().as_str() {
            "jsonl" | "ndjson" | "json" => Ok(Format::JsonLines),
            "csv" => Ok(Format::Csv),
            "tsv" => Ok(Format::Tsv),
            "parquet" | "parq" | "pq" => Ok(Format::Parquet),
            "tfrecord" | "tfrecords" | "tfrec" | "tfr" => Ok(Format::TfRecord),
            _ => Err("the formats are jsonl, csv, tsv, parquet and tfrecord"),
        }
    }
}

impl Format {
    /// By the extension, as in `rows.csv`, `rows.csv.gz` and `rows.csv-00000-of-00002`.
    pub fn of(path: &Path) -> Option<Format> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let (_, extension) = name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?;
        extension.split('-').next()?.parse().ok()
    }

    /// Whether every row has the columns of the first.
    pub(crate) fn has_header(self) -> bool {
        matches!(self, Format::Csv | Format::Tsv | Format::Parquet)
    }
}
