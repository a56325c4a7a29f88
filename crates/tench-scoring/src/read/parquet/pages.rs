//! The pages of a column chunk. The `parquet` crate unpacks zstd with a C library, so those pages
//! are read as they are and unpacked here.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use ruzstd::decoding::StreamingDecoder;
use tench_tensor::bail;

use super::fault;

pub fn open(
    file: &Arc<File>,
    chunk: &ColumnChunkMetaData,
    rows: usize,
) -> tench_tensor::Result<Box<dyn PageReader>> {
    let (chunk, zstd_limit) = match chunk.compression() {
        Compression::BROTLI(_) | Compression::LZO => bail!(
            Unimplemented,
            "column {} is compressed with {}; write it with snappy, zstd, gzip or lz4",
            chunk.column_path(),
            chunk.compression_codec()
        ),
        Compression::ZSTD(_) => {
            let plain = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED);
            let limit = chunk.uncompressed_size().clamp(0, i32::MAX.into()) as u64;
            (&plain.build().map_err(fault)?, Some(limit))
        }
        _ => (chunk, None),
    };
    let packed = SerializedPageReader::new(file.clone(), chunk, rows, None).map_err(fault)?;
    Ok(Box::new(Pages { packed, zstd_limit }))
}

struct Pages {
    packed: SerializedPageReader<File>,
    /// For zstd, the size of the whole chunk, which no page can pass.
    zstd_limit: Option<u64>,
}

impl Pages {
    /// pyarrow writes some, and the crate's column reader takes one for the end of the column.
    fn skip_empty_pages(&mut self) -> Result<()> {
        while self.packed.peek_next_page()?.is_some_and(|page| page.num_levels == Some(0)) {
            self.packed.skip_next_page()?;
        }
        Ok(())
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.skip_empty_pages()?;
        let Some(mut page) = self.packed.get_next_page()? else { return Ok(None) };
        if let Some(limit) = self.zstd_limit {
            unpack_zstd(&mut page, limit)?;
        }
        // The crate makes room for as many as a dictionary claims, before it reads any.
        if page.is_dictionary_page() && page.num_values() as usize > 8 * page.buffer().len() {
            return Err(ParquetError::General("a dictionary is cut short".to_owned()));
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.packed.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.packed.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.skip_empty_pages()?;
        self.packed.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

fn unpack_zstd(page: &mut Page, limit: u64) -> Result<()> {
    let (buffer, level_bytes) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    let damaged = |how: &str| ParquetError::General(format!("a zstd page {how}"));
    let (levels, mut frames) =
        buffer.split_at_checked(level_bytes).ok_or_else(|| damaged("is cut short"))?;
    let mut bytes = levels.to_vec();
    while !frames.is_empty() {
        let frame = StreamingDecoder::new(&mut frames)
            .map_err(|cause| damaged(&format!("has a bad header: {cause}")))?;
        frame.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit {
            return Err(damaged("is larger than its column"));
        }
    }
    *buffer = bytes.into();
    Ok(())
}
