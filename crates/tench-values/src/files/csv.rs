//! Tables, as programs and spreadsheets save them.

use std::borrow::Cow;

use csv::{ByteRecord, ReaderBuilder};
use tench_tensor::{DType, Result, Tensor, bail, ensure, error};

use super::Target;
use super::text::{literal, utf8};
use crate::{Nested, Scalar};

/// The separator and the header are looked for in this many rows.
const TOP_ROWS: usize = 50;

/// What programs write for a missing value. Such a cell is bad data, never a column's name.
const MISSING: &[&str] = &["-", "?", "#n/a", "n/a", "na", "none", "null"];

/// Reads the column named `key`, or the one with the target's name, or else the whole table.
pub fn parse(
    bytes: &[u8],
    key: Option<&str>,
    target: &Target,
    notes: &mut Vec<String>,
) -> Result<Tensor> {
    let takes_text = target.dtype == Some(DType::String);
    let (separator, declaration) = match bytes {
        [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => (*separator, 1),
        _ => (find_separator(bytes, takes_text), 0),
    };
    let all_rows = || rows(bytes, separator).skip(declaration);
    if takes_text {
        utf8(bytes)?;
        check_quotes(bytes, all_rows().last())?;
    }
    let top: Vec<Row> = all_rows().take(TOP_ROWS).collect();
    let layout = match find_column(&top, key, target)? {
        Some(layout) => layout,
        None if takes_text => layout_of_text(&top, notes),
        None => layout_of_numbers(&top, notes)?,
    };

    let mut table = Nested::new(target.dtype);
    let mut numbers = Numbers { separator, ..Numbers::default() };
    let (mut width, mut empty_row, mut gap) = (layout.width, None, None);
    table.open()?;
    for row in all_rows().skip(layout.header_rows) {
        if row.is_bare_separators() {
            empty_row = empty_row.or(Some(row.line));
            continue;
        }
        gap = empty_row;
        let columns = layout.columns(&row, &mut width, takes_text)?;
        table.open()?;
        for column in columns {
            let place = || format!("line {}, column {}", row.line, column + 1);
            let value = match takes_text {
                true => Ok(Scalar::Text(&row.cells[column])),
                false => numbers.read(&row.cell(column)),
            };
            value.and_then(|value| table.push(value)).map_err(|error| error.context(place()))?;
        }
        table.close()?;
    }
    table.close()?;
    let table = table.finish()?;
    ensure!(
        !table.is_empty(),
        "the file has no rows of {}",
        if takes_text { "data" } else { "numbers" }
    );
    numbers.finish(notes)?;
    notes.extend(gap.map(|line| format!("skipped rows of empty cells, first on line {line}")));
    let shape = fit(table.shape()[0], table.shape()[1], target.shape);
    table.reshaped(&shape)
}

struct Row {
    line: usize,
    cells: ByteRecord,
}

impl Row {
    fn cell(&self, column: usize) -> Cow<'_, str> {
        match String::from_utf8_lossy(self.cells.get(column).unwrap_or_default()) {
            Cow::Borrowed(text) => text.trim().into(),
            owned => owned,
        }
    }

    /// The number of cells, without the empty ones that spreadsheets leave at the end.
    fn width(&self) -> usize {
        (0..self.cells.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |at| at + 1)
    }

    fn is_bare_separators(&self) -> bool {
        self.cells.len() > 1 && self.width() == 0
    }

    /// Whether no cell could be a number, not even a misspelt or a missing one.
    fn is_heading(&self) -> bool {
        let is_name = |cell: Cow<str>| {
            let starts_as_word =
                cell.trim_start_matches(['#', ' ']).starts_with(char::is_alphabetic);
            let is_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
            let is_missing = self.width() == 1 && MISSING.contains(&cell.to_lowercase().as_str());
            let is_numeric = !starts_as_word && cell.contains(char::is_numeric);
            literal(&cell).is_none() && !is_numeric && !is_error && !is_missing
        };
        let is_missing_value = self.cells.len() == 1 && self.width() == 0;
        !is_missing_value && (0..self.cells.len()).map(|column| self.cell(column)).all(is_name)
    }

    /// Whether the cells from `first` on are 0, 1, 2.., as pandas names columns by default.
    fn counts_columns(&self, first: usize) -> bool {
        let counts = |column| self.cell(column) == (column - first).to_string();
        self.width() > 1 && (first..self.width()).all(counts)
    }
}

/// The rows that are not blank lines.
fn rows(bytes: &[u8], separator: u8) -> impl Iterator<Item = Row> {
    let mut options = ReaderBuilder::new();
    let reader = options.has_headers(false).flexible(true).delimiter(separator).from_reader(bytes);
    let (mut counted, mut line) = (0, 1);
    // With flexible widths and no decoding, reading from memory cannot fail.
    let rows = reader.into_byte_records().flatten().map(move |cells| {
        // A record's position is before the line ends that precede it, and its line ignores CR.
        let start = cells.position().map_or(0, |position| position.byte() as usize);
        while counted < start || matches!(bytes.get(counted), Some(b'\r' | b'\n')) {
            line += usize::from(match bytes[counted..] {
                [b'\r', b'\n', ..] => false,
                [byte, ..] => byte == b'\n' || byte == b'\r',
                [] => false,
            });
            counted += 1;
        }
        Row { line, cells }
    });
    rows.filter(|row| !(row.cells.len() == 1 && row.width() == 0 && !row.cells[0].is_empty()))
}

/// A quote that is never closed makes one cell of the rest of the file.
fn check_quotes(bytes: &[u8], last: Option<Row>) -> Result<()> {
    let Some(Row { line, cells }) = last else { return Ok(()) };
    let spans_lines = cells.iter().next_back().is_some_and(|cell| cell.contains(&b'\n'));
    let is_closed = bytes.trim_ascii_end().ends_with(b"\"");
    ensure!(is_closed || !spans_lines, "line {line} opens a double quote that is not closed");
    Ok(())
}

/// Numbers hold no tab or semicolon, so one row tells. Text may, so every row must agree.
fn find_separator(bytes: &[u8], takes_text: bool) -> u8 {
    let separates = |&separator: &u8| {
        let mut splits = rows(bytes, separator).take(TOP_ROWS).map(|row| row.cells.len() > 1);
        if takes_text { splits.all(|split| split) } else { splits.last() == Some(true) }
    };
    [b'\t', b';'].into_iter().find(separates).unwrap_or(b',')
}

/// Where the data is in a table.
#[derive(Default)]
struct Layout {
    header_rows: usize,
    /// The cells in a row, if a header tells, and the line that tells it.
    width: Option<(usize, usize)>,
    only_column: Option<usize>,
    /// 1 if the rows have labels.
    first_column: usize,
}

impl Layout {
    /// The columns to read from `row`, which must be as wide as the rows before it.
    fn columns(
        &self,
        row: &Row,
        width: &mut Option<(usize, usize)>,
        takes_text: bool,
    ) -> Result<std::ops::Range<usize>> {
        let own = if takes_text { row.cells.len() } else { row.width().max(1) };
        let (expected, since) = *width.get_or_insert((own, row.line));
        let actual = expected.clamp(row.width(), row.cells.len());
        ensure!(
            actual == expected,
            "line {} has {actual} columns, and line {since} has {expected}; \
             a cell that holds the separator needs double quotes",
            row.line
        );
        Ok(self.only_column.map_or(self.first_column..expected, |column| column..column + 1))
    }
}

/// Finds a header cell that names the wanted column.
fn find_column(top: &[Row], key: Option<&str>, target: &Target) -> Result<Option<Layout>> {
    let takes_one_column = match target.shape {
        Some(shape) => shape.iter().skip(1).all(|&size| size == Some(1)),
        None => true,
    };
    let Some(name) = key.or(takes_one_column.then_some(target.name)) else { return Ok(None) };
    // Further down, text that happens to equal the input's name is data.
    let searched = if key.is_none() && target.dtype == Some(DType::String) { 1 } else { top.len() };
    for (index, row) in top.iter().take(searched).enumerate() {
        let mut named = (0..row.width()).filter(|&at| row.cell(at).eq_ignore_ascii_case(name));
        if let only_column @ Some(_) = named.next() {
            ensure!(named.next().is_none(), "line {} has two columns named {name:?}", row.line);
            let width = Some((row.width(), row.line));
            return Ok(Some(Layout {
                header_rows: index + 1,
                width,
                only_column,
                first_column: 0,
            }));
        }
    }
    if let (Some(key), Some(row)) = (key, top.first()) {
        let names: Vec<_> = (0..row.width()).map(|column| row.cell(column)).collect();
        bail!(NotFound, "no column is named {key:?}; line {} has {names:?}", row.line);
    }
    Ok(None)
}

fn layout_of_text(top: &[Row], notes: &mut Vec<String>) -> Layout {
    if let [first, _, ..] = top {
        notes.push(format!(
            "line {} ({}) is read as data; if it is a header, pick a column as FILE[NAME]",
            first.line,
            Scalar::Text(&first.cells[0])
        ));
    }
    Layout::default()
}

fn layout_of_numbers(top: &[Row], notes: &mut Vec<String>) -> Result<Layout> {
    let one_column = top.last().is_some_and(|row| row.width() <= 1);
    let is_header = |row: &&Row| {
        // With no other cells to go by, `about 5` is more likely bad data than a name.
        let doubtful = one_column && row.cell(0).split(' ').any(|word| literal(word).is_some());
        (row.is_heading() && !doubtful) || (row.cell(0).is_empty() && row.counts_columns(1))
    };
    let header_rows = top.iter().take_while(is_header).count();
    let Some(header) = top[..header_rows].iter().rfind(|row| row.width() > 0) else {
        if let [first, _, ..] = top
            && first.counts_columns(0)
        {
            notes.push(
                "the first row is read as data, although it looks like pandas' header".into(),
            );
        }
        return Ok(Layout { header_rows, ..Layout::default() });
    };
    let first_cell = header.cells.iter().find(|cell| !cell.is_empty()).unwrap_or_default();
    notes.push(format!(
        "skipped the header up to line {} ({}); columns are read by position, not by name",
        header.line,
        Scalar::Text(first_cell)
    ));
    // One cell is a title, which says nothing of the columns.
    let width = (header.width() > 1).then_some((header.width(), header.line));
    let has_labels = width.is_some() && header.cell(0).is_empty();
    if has_labels {
        notes.push("skipped the first column, which has no name, as row labels".into());
    }
    Ok(Layout { header_rows, width, only_column: None, first_column: has_labels.into() })
}

/// Reads cells as numbers, and checks that the file as a whole has one clear decimal mark.
#[derive(Default)]
struct Numbers {
    separator: u8,
    with_point: Option<Example>,
    with_comma: Option<Example>,
}

/// A cell that holds a mark, preferably one where it cannot be separating thousands.
struct Example {
    cell: String,
    may_be_thousands: bool,
}

impl Numbers {
    fn read(&mut self, cell: &str) -> Result<Scalar<'static>> {
        ensure!(!cell.is_empty(), "the cell is empty; write NaN for a missing float");
        let has_decimal_comma = self.separator != b',' && cell.contains(',');
        let value =
            if has_decimal_comma { literal(&cell.replace(',', ".")) } else { literal(cell) };
        let value = value.ok_or_else(|| {
            let cell = Scalar::Text(cell.as_bytes());
            error!(InvalidArgument, "{cell} is not a plain number such as -1234.5 or NaN")
        })?;
        if let Some((whole, fraction)) = cell.trim_start_matches(['-', '+']).split_once(['.', ','])
        {
            let may_be_thousands = (1..=3).contains(&whole.len())
                && !whole.starts_with('0')
                && fraction.len() == 3
                && fraction.bytes().all(|byte| byte.is_ascii_digit());
            let example =
                if has_decimal_comma { &mut self.with_comma } else { &mut self.with_point };
            if example.as_ref().is_none_or(|old| old.may_be_thousands && !may_be_thousands) {
                *example = Some(Example { cell: cell.to_owned(), may_be_thousands });
            }
        }
        Ok(value)
    }

    fn finish(self, notes: &mut Vec<String>) -> Result<()> {
        let fix = "save the numbers with decimal points and no thousands separators";
        match (self.with_point, self.with_comma) {
            (Some(point), Some(comma)) => {
                bail!(InvalidArgument, "{:?} and {:?} use two marks; {fix}", point.cell, comma.cell)
            }
            (None, Some(Example { cell, may_be_thousands: true })) => {
                bail!(
                    InvalidArgument,
                    "the comma in {cell:?} may mark decimals or thousands; {fix}"
                )
            }
            (Some(Example { cell, may_be_thousands: true }), None) if self.separator == b';' => {
                notes.push(format!("the point in {cell:?} is read as marking decimals"));
            }
            _ => {}
        }
        Ok(())
    }
}

/// A table has no rank of its own, so it takes the declared one where it fits that.
fn fit(rows: usize, columns: usize, declared: Option<&[Option<usize>]>) -> Vec<usize> {
    let matches = |shape: &[usize], declared: &[Option<usize>]| {
        shape.len() == declared.len()
            && shape.iter().zip(declared).all(|(&size, hint)| hint.is_none_or(|hint| hint == size))
    };
    match declared {
        Some([]) if rows * columns == 1 => vec![],
        Some([_]) if rows == 1 || columns == 1 => vec![rows * columns],
        // One example, written down a column.
        Some(&[_, Some(features)]) if columns == 1 && rows == features => vec![1, rows],
        Some([_, example @ ..]) if example.len() > 1 => {
            let known: Option<Vec<usize>> = example.iter().copied().collect();
            let fills_a_row =
                |sizes: &Vec<usize>| tench_tensor::element_count(sizes) == Ok(columns);
            match known.filter(fills_a_row) {
                Some(sizes) => [vec![rows], sizes].concat(),
                None if matches(&[rows, columns], example) => vec![1, rows, columns],
                None if matches(&[rows, columns, 1], example) => vec![1, rows, columns, 1],
                None => vec![rows, columns],
            }
        }
        _ => vec![rows, columns],
    }
}
