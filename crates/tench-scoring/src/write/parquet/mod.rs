//! Parquet with snappy, in row groups small enough to hold in memory. The first row group settles
//! each type that nothing declares.

mod chunk;
mod schema;

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use tench_tensor::{Error, Result, error};

use self::chunk::Chunk;
use super::{Column, Writer};
use crate::batch::Scored;
use crate::value::Value;

/// A row group ends at this many rows, or when they take this much memory.
const GROUP: (usize, usize) = (1 << 16, 4 << 20);

/// It writes to memory, which is emptied after each row group.
type File = SerializedFileWriter<Vec<u8>>;

pub struct ParquetWriter {
    columns: Vec<Column>,
    file: Option<File>,
    group: Vec<Scored>,
    /// The rows and the bytes of `group`.
    size: (usize, usize),
}

impl ParquetWriter {
    pub fn new(columns: Vec<Column>) -> ParquetWriter {
        ParquetWriter { columns, file: None, group: Vec::new(), size: (0, 0) }
    }

    fn start(&mut self) -> Result<File, ParquetError> {
        let mut fields = Vec::new();
        for (at, column) in self.columns.iter_mut().enumerate() {
            let rows = self.group.iter().flat_map(|rows| (0..rows.count()).map(move |x| (rows, x)));
            let values = rows.map(|(rows, row)| rows.value(row, at)).filter(|x| !x.is_null());
            column.rank = values.clone().map(|x| x.shape.len()).max().unwrap_or(column.rank);
            let mut elements = values.flat_map(Value::elements);
            let kind = *column.kind.get_or_insert_with(|| schema::kind_for(&mut elements));
            fields.push(schema::field(&column.name, kind, column.rank)?);
        }
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            // Page indexes would wait in memory until the file ends.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        File::new(Vec::new(), Arc::new(schema), Arc::new(properties.build()))
    }

    fn write_group(&mut self) -> Result<&mut File> {
        let file = self.file.take().map_or_else(|| self.start().map_err(fault), Ok)?;
        let file = self.file.insert(file);
        if !self.group.is_empty() {
            let mut group = file.next_row_group().map_err(fault)?;
            for (at, column) in self.columns.iter().enumerate() {
                let mut chunk = group.next_column().map_err(fault)?.expect("the schema has it");
                Chunk { column, at, group: &self.group }.write(chunk.untyped())?;
                chunk.close().map_err(fault)?;
            }
            group.close().map_err(fault)?;
        }
        self.group.clear();
        self.size = (0, 0);
        Ok(file)
    }
}

impl Writer for ParquetWriter {
    fn write(&mut self, rows: Scored, out: &mut Vec<u8>) -> Result<()> {
        self.size = (self.size.0 + rows.count(), self.size.1 + rows.bytes());
        self.group.push(rows);
        if self.size.0 >= GROUP.0 || self.size.1 >= GROUP.1 {
            out.append(self.write_group()?.inner_mut());
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let file = self.write_group()?;
        file.finish().map_err(fault)?;
        out.append(file.inner_mut());
        Ok(())
    }
}

fn fault(cause: ParquetError) -> Error {
    error!(Internal, "cannot write Parquet: {cause}")
}
