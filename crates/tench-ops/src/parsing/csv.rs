//! Splits lines of CSV into columns, as strictly as TensorFlow does.

use tench_tensor::Strings;

use super::values::Values;
use crate::Kernel;
use crate::prelude::*;
use crate::strings::numbers::parse_into;

pub(super) const OPS: &[Op] = &[Op::built("DecodeCSV", decode)];

struct Dialect {
    delimiter: u8,
    has_quotes: bool,
    /// The positions of the wanted fields. If there are none, all are wanted.
    selected: Vec<usize>,
}

impl Dialect {
    /// Appends the wanted fields of a line, and reads no further than the last of them.
    fn split(&self, line: &[u8], fields: &mut Strings) -> Result<()> {
        let (mut rest, mut position, mut taken) = (line, 0, 0);
        let is_wanted = |position, taken| self.selected.get(taken).is_none_or(|&at| at == position);
        while let [first, after @ ..] = rest {
            if matches!(first, b'\n' | b'\r') {
                rest = after;
                continue;
            }
            let wanted = is_wanted(position, taken);
            let mut keep = |part: &[u8]| fields.extend_open(if wanted { part } else { &[] });
            rest = match self.has_quotes && *first == b'"' {
                true => self.quoted_field(after, &mut keep)?,
                false => self.plain_field(rest, &mut keep)?,
            };
            position += 1;
            if wanted {
                fields.close();
                taken += 1;
                if taken == self.selected.len() {
                    return Ok(());
                }
            }
        }
        if line.last() == Some(&self.delimiter) && is_wanted(position, taken) {
            fields.close();
        }
        Ok(())
    }

    /// Gives what follows the field and its delimiter.
    fn plain_field<'a>(&self, text: &'a [u8], keep: &mut dyn FnMut(&[u8])) -> Result<&'a [u8]> {
        let field = &text[..memchr::memchr(self.delimiter, text).unwrap_or(text.len())];
        let is_special =
            |&byte: &u8| matches!(byte, b'\n' | b'\r') || self.has_quotes && byte == b'"';
        ensure!(
            !field.iter().any(is_special),
            "a field with a quote or a line break must be quoted"
        );
        keep(field);
        Ok(text.get(field.len() + 1..).unwrap_or_default())
    }

    fn quoted_field<'a>(
        &self,
        mut text: &'a [u8],
        keep: &mut dyn FnMut(&[u8]),
    ) -> Result<&'a [u8]> {
        while let Some(quote) = memchr::memchr(b'"', text) {
            keep(&text[..quote]);
            match &text[quote + 1..] {
                [] => return Ok(&[]),
                [next, rest @ ..] if *next == self.delimiter => return Ok(rest),
                [b'"', rest @ ..] => text = rest,
                _ => bail!(InvalidArgument, "a quote inside a quoted field must be doubled"),
            }
            keep(b"\"");
        }
        bail!(InvalidArgument, "a quoted field is not closed")
    }
}

fn decode(cx: &Setup) -> Result<Kernel> {
    let &[delimiter] = cx.attr_or::<&[u8]>("field_delim", b",")? else {
        bail!(InvalidArgument, "field_delim must be one character");
    };
    let selected: Vec<usize> = cx.attr_or("select_cols", Vec::new())?;
    ensure!(selected.is_sorted_by(|a, b| a < b), "select_cols must rise, got {selected:?}");
    let dialect = Dialect { delimiter, has_quotes: cx.attr_or("use_quote_delim", true)?, selected };
    let absent = cx.attr_or::<&[u8]>("na_value", b"")?.to_vec();
    Ok(Box::new(move |cx| {
        let [records, defaults @ ..] = cx.all_inputs() else {
            bail!(InvalidArgument, "the input records is missing");
        };
        let (width, selected) = (defaults.len(), dialect.selected.len());
        ensure!(selected == 0 || selected == width, "{selected} columns have {width} defaults");
        let mut fields = Strings::with_capacity(records.len(), records.strings()?.bytes().len());
        for (row, line) in records.strings()?.iter().enumerate() {
            dialect
                .split(line, &mut fields)
                .map_err(|e| e.context(format_args!("record {row}")))?;
            let count = fields.len() - row * width;
            ensure!(count == width, "record {row} has {count} fields, not {width}");
        }
        let column = |(index, default): (usize, &Tensor)| {
            let cells = (0..records.len()).map(|row| &fields[row * width + index]);
            let values =
                read_column(cells.map(|cell| if cell == absent { &[] } else { cell }), default);
            values
                .map_err(|e| e.context(format_args!("field {index}")))?
                .into_tensor(records.shape())
        };
        defaults.iter().enumerate().map(column).collect()
    }))
}

fn read_column<'a>(
    cells: impl ExactSizeIterator<Item = &'a [u8]>,
    default: &Tensor,
) -> Result<Values> {
    ensure!(
        default.rank() <= 1 && default.len() <= 1,
        "expected at most one default, got {default:?}"
    );
    let dtype = default.dtype();
    let allowed =
        matches!(dtype, DType::F32 | DType::F64 | DType::I32 | DType::I64 | DType::String);
    ensure!(allowed, "a field cannot be read as {dtype}");
    let (mut values, number) = (Values::new(dtype, cells.len()), &mut [0; 8][..dtype.size()]);
    for (row, cell) in cells.enumerate() {
        if cell.is_empty() {
            ensure!(!default.is_empty(), "record {row} has no value, and there is no default");
            values.extend(default);
        } else if dtype == DType::String {
            values.push(cell);
        } else {
            parse_into(cell, dtype, number).map_err(|e| e.context(format_args!("record {row}")))?;
            values.push(number);
        }
    }
    Ok(values)
}
