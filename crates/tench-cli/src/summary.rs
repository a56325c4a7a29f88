//! Tensors for people to read: small ones whole, large ones abridged and with statistics.

use std::io::{self, Write};

use tench_tensor::Tensor;
use tench_values::{Scalar, position};

use crate::console::printable;

/// A tensor is shown whole if it has at most this many rows, and this many elements in a row.
const WHOLE: usize = 16;
/// Otherwise this many are shown at each end.
const EDGE: usize = 3;
const SIGNIFICANT_DIGITS: usize = 6;

pub fn write(out: &mut dyn Write, name: &str, tensor: &Tensor) -> io::Result<()> {
    write!(out, "{}: {tensor:?}", printable(&name))?;
    if Scalar::all(tensor).len() == 0 {
        return writeln!(out);
    }
    let Some((&width, leading)) = tensor.shape().split_last() else {
        return writeln!(out, " = {}", element(Scalar::at(tensor, 0)));
    };
    let height = tensor.len() / width;
    let row = |row: usize| {
        let cell = |column| element(Scalar::at(tensor, row * width + column));
        shown(width).map(|column| column.map_or("...".to_owned(), cell)).collect::<Vec<_>>()
    };
    if height == 1 {
        let (open, close) = ("[".repeat(tensor.rank()), "]".repeat(tensor.rank()));
        writeln!(out, " = {open}{}{close}", row(0).join(", "))?;
    } else {
        let labelled =
            |index| [vec![format!("{:?}", position(leading, index))], row(index)].concat();
        let rows = shown(height).map(|index| index.map_or(vec!["...".to_owned()], labelled));
        writeln!(out)?;
        write_aligned(out, &rows.collect::<Vec<_>>())?;
    }
    match statistics(tensor).filter(|_| width.max(height) > WHOLE) {
        Some(statistics) => writeln!(out, "  {statistics}"),
        None => Ok(()),
    }
}

/// The indices to show along an axis, with `None` for the gap.
fn shown(length: usize) -> impl Iterator<Item = Option<usize>> {
    let (head, tail) = if length > WHOLE { (EDGE, length - EDGE) } else { (length, length) };
    (0..head).map(Some).chain((head < tail).then_some(None)).chain((tail..length).map(Some))
}

/// The first column, which holds the labels, is aligned left and the others right.
fn write_aligned(out: &mut dyn Write, rows: &[Vec<String>]) -> io::Result<()> {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    for row in rows {
        let mut line = format!("  {:1$}", row[0], width(0));
        for (column, cell) in row.iter().enumerate().skip(1) {
            line += &format!("  {cell:>0$}", width(column));
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn element(value: Scalar) -> String {
    match value {
        Scalar::Float(value) => float(value),
        Scalar::Complex(value) => {
            let sign = if value.im.is_sign_negative() { '-' } else { '+' };
            format!("{}{sign}{}j", float(value.re), float(value.im.abs()))
        }
        exact => exact.to_string(),
    }
}

fn float(value: f64) -> String {
    let rounded = format!("{value:.0$e}", SIGNIFICANT_DIGITS - 1);
    format!("{:?}", rounded.parse().unwrap_or(value))
}

/// The extremes with their places, since the largest score is often the answer, and the mean.
fn statistics(tensor: &Tensor) -> Option<String> {
    if let Scalar::Bool(_) = Scalar::at(tensor, 0) {
        let count = Scalar::all(tensor).filter(|&value| value == Scalar::Bool(true)).count();
        return Some(format!("{count} of {} are true", tensor.len()));
    }
    Scalar::at(tensor, 0).real()?;
    let values = Scalar::all(tensor).filter_map(Scalar::real).enumerate();
    let numbers = values.filter(|(_, value)| !value.is_nan());
    let count = numbers.clone().count();
    let extreme = |beats: fn(&f64, &f64) -> bool| {
        let best =
            numbers.clone().reduce(|best, next| if beats(&next.1, &best.1) { next } else { best });
        let (index, _) = best?;
        Some(format!(
            "{} at {:?}",
            element(Scalar::at(tensor, index)),
            position(tensor.shape(), index)
        ))
    };
    let mut parts = Vec::new();
    if let (Some(least), Some(most)) = (extreme(f64::lt), extreme(f64::gt)) {
        let mean = numbers.clone().map(|(_, value)| value).sum::<f64>() / count as f64;
        parts.push(format!("min {least}, max {most}, mean {}", float(mean)));
    }
    if count < tensor.len() {
        parts.push(format!("{} NaN", tensor.len() - count));
    }
    Some(parts.join(", "))
}
