//! Parquet files, a few rows at a time, so that memory holds one page of each chosen column.

mod column;
mod pages;
mod schema;

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use tench_tensor::{Error, Result, bail, error};

use self::column::Column;
use self::schema::Leaf;
use super::{MAX_ROW_BYTES, Next, Reader, position, too_large};
use crate::value::{Cells, Kind, Value};
use crate::write::json;

/// The rows that are decoded together, and about the memory that they may take.
const STRETCH: (usize, usize) = (512, 1 << 20);

pub struct ParquetReader {
    file: Arc<File>,
    path: PathBuf,
    metadata: ParquetMetaData,
    names: Vec<String>,
    leaves: Vec<Leaf>,
    /// The positions of the chosen columns.
    wanted: Vec<usize>,
    columns: Vec<Column>,
    next_group: usize,
    /// Rows of the current row group that are not decoded yet.
    undecoded: usize,
    /// Rows that are decoded and not given out yet.
    decoded: usize,
    /// How many to decode next. It starts small, since one row may be a large image.
    stretch: usize,
    rows_read: u64,
}

impl ParquetReader {
    pub fn new(file: File, path: &Path) -> Result<ParquetReader> {
        let metadata =
            guarded(|| ParquetMetaDataReader::new().parse_and_finish(&file).map_err(fault))
                .map_err(|error| error.context(path.display()))?;
        let (names, leaves) = schema::leaves(metadata.file_metadata().schema_descr());
        Ok(ParquetReader {
            file: Arc::new(file),
            path: path.to_owned(),
            metadata,
            names,
            leaves,
            wanted: Vec::new(),
            columns: Vec::new(),
            next_group: 0,
            undecoded: 0,
            decoded: 0,
            stretch: 1,
            rows_read: 0,
        })
    }

    /// Decodes some more rows, unless the file has no more.
    fn decode(&mut self) -> Result<()> {
        while self.undecoded == 0 {
            self.columns.iter_mut().try_for_each(|column| column.check_end())?;
            self.columns.clear();
            let Some(group) = self.metadata.row_groups().get(self.next_group) else {
                let expected = self.metadata.file_metadata().num_rows();
                if expected != self.rows_read as i64 {
                    bail!(DataLoss, "the file says {expected} rows, and has {}", self.rows_read);
                }
                return Ok(());
            };
            self.next_group += 1;
            self.undecoded =
                usize::try_from(group.num_rows()).map_err(|cause| fault(cause.into()))?;
            for &at in self.wanted.iter().filter(|_| self.undecoded > 0) {
                let pages = pages::open(&self.file, group.column(at), self.undecoded)?;
                let descriptor = group.column(at).column_descr_ptr();
                self.columns.push(Column::new(descriptor, self.leaves[at].clone(), pages));
            }
        }
        let rows = self.stretch.min(self.undecoded);
        let bytes =
            self.columns.iter_mut().map(|column| column.decode(rows)).sum::<Result<usize>>()?;
        self.stretch = (rows * STRETCH.1 / bytes.max(1)).clamp(1, STRETCH.0.min(2 * self.stretch));
        (self.decoded, self.undecoded) = (rows, self.undecoded - rows);
        Ok(())
    }
}

impl Reader for ParquetReader {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn declared(&self, name: &str) -> Option<(Kind, usize)> {
        let leaf = &self.leaves[position(&self.names, name).ok()?];
        Some((leaf.kind?, leaf.lists.len()))
    }

    fn select(&mut self, names: &[String]) -> Result<()> {
        let find = |name: &String| {
            let at = position(&self.names, name)?;
            if let Some(kind) = self.leaves[at].unsupported {
                bail!(Unimplemented, "column '{name}' holds {kind}");
            }
            Ok(at)
        };
        let wanted: Result<_> = names.iter().map(find).collect();
        self.wanted = wanted.map_err(|error| error.context(self.path.display()))?;
        Ok(())
    }

    fn read(&mut self, row: &mut Cells) -> Result<Next> {
        if self.decoded == 0 {
            guarded(|| self.decode()).map_err(|error| {
                error.context(format_args!("{}: after row {}", self.path.display(), self.rows_read))
            })?;
        }
        if self.decoded == 0 {
            return Ok(Next::End);
        }
        (self.decoded, self.rows_read) = (self.decoded - 1, self.rows_read + 1);
        let (mut next, mut room) = (Next::Row, MAX_ROW_BYTES);
        for (number, column) in self.columns.iter_mut().enumerate() {
            // After a fault the other columns still have to pass this row.
            let entries = column.next_row();
            if let Next::Row = next {
                let Some(left) = room.checked_sub(column.bytes_of(&entries)) else {
                    next = Next::Bad(too_large());
                    continue;
                };
                room = left;
                if let Err(error) = column.tell(entries, row, number) {
                    let name = &self.names[self.wanted[number]];
                    next = Next::Bad(error.context(format_args!("column '{name}'")));
                }
            }
        }
        Ok(next)
    }

    /// The chosen columns, as JSON.
    fn text(&self, row: &Cells, out: &mut Vec<u8>) {
        let named = |(number, &at): (usize, &usize)| Some((&*self.names[at], row.get(number)?));
        let entries: Vec<(&str, Value)> =
            self.wanted.iter().enumerate().filter_map(named).collect();
        json::object(out, entries);
    }

    fn share_read(&self) -> Option<f64> {
        Some(self.rows_read as f64 / self.metadata.file_metadata().num_rows().max(1) as f64)
    }
}

fn fault(cause: ParquetError) -> Error {
    match cause {
        ParquetError::NYI(what) => error!(Unimplemented, "{what}"),
        ParquetError::General(what) if what.contains("encrypt") => error!(Unimplemented, "{what}"),
        other => error!(DataLoss, "not a Parquet file, or a damaged one: {other}"),
    }
}

/// The `parquet` crate panics on some damaged files. Here that is an error, and prints nothing.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |about| {
            if !IS_GUARDED.get() {
                print(about);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(payload.downcast_ref().copied()).unwrap_or("it cannot be decoded");
        Err(fault(ParquetError::General(cause.to_owned())))
    })
}
