//! CSV and TSV. The `csv` crate cannot tell `""` from an empty cell, and accepts a quote that is
//! never closed, which would make one row of many.

use std::ops::Range;

use tench_tensor::{Result, error};

use super::lines::Lines;
use super::{MAX_ROW_BYTES, Next, Reader, position, too_large};
use crate::value::{Cells, Item, number};

pub struct CsvReader {
    lines: Lines,
    names: Vec<String>,
    /// The position of each chosen column.
    wanted: Vec<usize>,
    record: Record,
    /// Whether `record` is a row that has not been given out yet.
    is_ahead: bool,
    /// With one column, a blank line is an empty cell. These are the ones before `record`.
    blank_lines: Range<u64>,
    /// The blank line that was the last row.
    blank: Option<u64>,
}

#[derive(Default)]
struct Record {
    separator: u8,
    line: u64,
    text: Vec<u8>,
    /// Each cell's place in `text`, within its quotes, and whether it has quotes.
    cells: Vec<(Range<usize>, bool)>,
    has_stray_quote: bool,
    /// The header has a space after each separator, so such spaces belong to no cell.
    is_spaced: bool,
}

impl CsvReader {
    /// `None` if all lines are blank.
    pub fn new(mut lines: Lines, has_tabs: bool) -> Result<Option<CsvReader>> {
        let (mut record, mut declared) = (Record::default(), has_tabs.then_some(b'\t'));
        loop {
            if !record.start(&mut lines)? {
                return Ok(None);
            }
            match record.text.trim_ascii() {
                [] => {}
                &[b's', b'e', b'p', b'=', separator] => declared = Some(separator),
                _ => break,
            }
        }
        if record.text.len() > MAX_ROW_BYTES {
            return Err(lines.locate(too_large().context("the header")));
        }
        record.separator = declared.unwrap_or_else(|| find_separator(&record.text));
        record.split(&mut lines)?;
        let name = |at| record.with_cell(at, |x| String::from_utf8_lossy(x).trim().to_owned());
        let mut names = Vec::from_iter((0..record.cells.len()).map(name));
        let follows_space =
            |(place, _): &(Range<usize>, _)| record.text.get(place.start) == Some(&b' ');
        record.is_spaced = names.len() > 1 && record.cells[1..].iter().all(follows_space);
        let is_ahead = is_data(&names);
        if is_ahead {
            names = (0..names.len()).map(|column| column.to_string()).collect();
        }
        let (wanted, blank_lines, blank) = Default::default();
        Ok(Some(CsvReader { lines, names, wanted, record, is_ahead, blank_lines, blank }))
    }

    /// Reads on to the next line that is not blank.
    fn advance(&mut self) -> Result<bool> {
        let first = self.lines.number + 1;
        while self.record.start(&mut self.lines)? {
            let (text, separator) = (&self.record.text, self.record.separator);
            if !text.trim_ascii().is_empty() || text.contains(&separator) {
                if self.names.len() == 1 {
                    self.blank_lines = first..self.record.line;
                }
                self.record.split(&mut self.lines)?;
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The mark that is most common outside quotes.
fn find_separator(header: &[u8]) -> u8 {
    let unquoted = || header.split(|&byte| byte == b'"').step_by(2).flatten();
    let count = |mark: &u8| unquoted().filter(|&byte| byte == mark).count();
    [b'|', b';', b'\t', b','].into_iter().max_by_key(count).unwrap_or(b',')
}

/// Whether a first line holds only numbers, other than the 0, 1, 2 that pandas names columns by.
fn is_data(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| !cell.is_empty());
    let counts = filled.clone().enumerate().all(|(at, cell)| *cell == at.to_string());
    (!counts || cells.len() == 1) && filled.all(|cell| number(cell.as_bytes()).is_ok())
}

impl Record {
    fn start(&mut self, lines: &mut Lines) -> Result<bool> {
        self.text.clear();
        let exists = lines.read(&mut self.text)?;
        self.line = lines.number;
        Ok(exists)
    }

    /// Finds the cells, and reads further lines while a quote is open.
    fn split(&mut self, lines: &mut Lines) -> Result<()> {
        self.cells.clear();
        self.has_stray_quote = false;
        let mut start = 0;
        while start <= self.text.len() && self.text.len() <= MAX_ROW_BYTES {
            let spaces = self.text[start..].iter().take_while(|&&byte| byte == b' ').count();
            let end = if self.text.get(start + spaces) == Some(&b'"') {
                let closing = self.closing_quote(start + spaces + 1, lines)?;
                self.cells.push((start + spaces + 1..closing, true));
                let end = self.cell_end(closing + 1);
                self.has_stray_quote |= !self.text[closing + 1..end].trim_ascii().is_empty();
                end
            } else {
                let end = self.cell_end(start);
                let skipped = if self.is_spaced && start > 0 { spaces } else { 0 };
                self.cells.push((end.min(start + skipped)..end, false));
                end
            };
            start = end + 1;
        }
        Ok(())
    }

    #[inline]
    fn cell_end(&self, from: usize) -> usize {
        memchr::memchr(self.separator, &self.text[from..]).map_or(self.text.len(), |at| from + at)
    }

    fn closing_quote(&mut self, mut from: usize, lines: &mut Lines) -> Result<usize> {
        loop {
            match memchr::memchr(b'"', &self.text[from..]).map(|at| from + at) {
                Some(at) if self.text.get(at + 1) == Some(&b'"') => from = at + 2,
                Some(at) => return Ok(at),
                None => {
                    from = self.text.len();
                    self.text.extend(lines.ending);
                    if !lines.read(&mut self.text)? || self.text.len() > MAX_ROW_BYTES {
                        let fault = "opens a double quote that is not closed";
                        return Err(lines.locate(error!(DataLoss, "line {} {fault}", self.line)));
                    }
                }
            }
        }
    }

    /// Shows `read` a cell, with one quote for each doubled one.
    #[inline]
    fn with_cell<T>(&self, column: usize, read: impl FnOnce(&[u8]) -> T) -> T {
        let (place, is_quoted) = self.cells[column].clone();
        let text = &self.text[place];
        if !is_quoted || !text.contains(&b'"') {
            return read(text);
        }
        let mut is_second = true;
        let mut is_kept = |byte| {
            is_second = byte != b'"' || !is_second;
            is_second
        };
        read(&Vec::from_iter(text.iter().copied().filter(|&byte| is_kept(byte))))
    }
}

impl Reader for CsvReader {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn select(&mut self, names: &[String]) -> Result<()> {
        let wanted: Result<_> = names.iter().map(|name| position(&self.names, name)).collect();
        self.wanted = wanted.map_err(|error| self.lines.locate(error))?;
        Ok(())
    }

    fn read(&mut self, row: &mut Cells) -> Result<Next> {
        if !self.is_ahead && !self.advance()? {
            return Ok(Next::End);
        }
        self.blank = self.blank_lines.next();
        self.is_ahead = self.blank.is_some();
        if self.is_ahead {
            row.set_element(0, Item::Null);
            return Ok(Next::Row);
        }
        let (record, width) = (&self.record, self.names.len());
        if record.text.len() > MAX_ROW_BYTES {
            return Ok(Next::Bad(too_large()));
        }
        if record.has_stray_quote {
            let fault = "a cell goes on after its closing quote; double each quote within one";
            return Ok(Next::Bad(error!(InvalidArgument, "{fault}")));
        }
        if record.cells.len() != width {
            let count = record.cells.len();
            let fault = error!(
                InvalidArgument,
                "expected {width} cells, as in the first line, got {count}"
            );
            return Ok(Next::Bad(fault));
        }
        for (number, &column) in self.wanted.iter().enumerate() {
            record.with_cell(column, |text| {
                let is_null = text.is_empty() && !record.cells[column].1;
                row.set_element(number, if is_null { Item::Null } else { Item::Word(text) });
            });
        }
        Ok(Next::Row)
    }

    fn line(&self) -> Option<u64> {
        Some(self.blank.unwrap_or(self.record.line))
    }

    fn text(&self, _: &Cells, out: &mut Vec<u8>) {
        if self.blank.is_none() {
            out.extend(&self.record.text);
        }
    }
}
