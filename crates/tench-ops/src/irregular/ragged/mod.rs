//! Ragged tensors: dense values under levels of row splits.

pub(super) mod conversions;
pub(super) mod rows;
pub(super) mod variants;

use super::kit::*;

/// Splits that rise, and stay within `items`.
fn loose_splits(splits: &Tensor, items: usize) -> Result<Vec<usize>> {
    let splits =
        indices_below("the row splits", &int_vector("the row splits", splits)?, items + 1)?;
    ensure!(!splits.is_empty(), "the row splits must not be empty");
    ensure!(splits.is_sorted(), "the row splits must be sorted");
    Ok(splits)
}

/// Splits that rise from 0 to `items`.
pub(super) fn checked_splits(splits: &Tensor, items: usize) -> Result<Vec<usize>> {
    let splits = loose_splits(splits, items)?;
    let (first, last) = (splits[0], splits[splits.len() - 1]);
    ensure!((first, last) == (0, items), "the row splits span {first}..{last}, not 0..{items}");
    Ok(splits)
}

struct Ragged {
    /// Outermost first. Each level's splits lie within the next one's rows.
    levels: Vec<Vec<usize>>,
    values: Tensor,
}

impl Ragged {
    /// From the splits of each level, and then the values.
    fn new(inputs: &[Tensor], read: fn(&Tensor, usize) -> Result<Vec<usize>>) -> Result<Ragged> {
        let Some((values, splits)) = inputs.split_last() else {
            bail!(InvalidArgument, "a ragged tensor needs values");
        };
        let mut ragged = Ragged { levels: Vec::new(), values: values.clone() };
        for splits in splits.iter().rev() {
            ragged.levels.insert(0, read(splits, ragged.row_count()?)?);
        }
        Ok(ragged)
    }

    fn row_count(&self) -> Result<usize> {
        let outer = self.levels.first().map(|splits| Ok(splits.len() - 1));
        outer.unwrap_or_else(|| row_count("the values", &self.values))
    }

    /// The picked rows of the level at `depth`, or of the values if that is past the last level.
    fn take(&self, depth: usize, mut picks: Vec<usize>) -> Result<Ragged> {
        let mut levels = Vec::new();
        for splits in &self.levels[depth..] {
            let items = |&row: &usize| splits[row]..splits[row + 1];
            let taken = splits_of(picks.iter().map(|row| items(row).len()));
            let mut inner = reserved(taken[picks.len()])?;
            picks.iter().for_each(|row| inner.extend(items(row)));
            levels.push(taken);
            picks = inner;
        }
        Ok(Ragged { levels, values: take_rows(&self.values, &picks)? })
    }

    fn into_tensors(self, splits_dtype: DType) -> Result<Tensors> {
        let splits = self.levels.iter().map(|splits| splits_tensor(splits_dtype, splits));
        splits.chain([Ok(self.values)]).collect()
    }
}

fn splits_of(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut splits = vec![0usize];
    lengths.for_each(|length| splits.push(splits[splits.len() - 1].saturating_add(length)));
    splits
}

fn splits_tensor(dtype: DType, splits: &[usize]) -> Result<Tensor> {
    let fits = |&end: &usize| dtype == DType::I64 || end <= i32::MAX as usize;
    ensure!(splits.last().is_none_or(fits), "the row splits do not fit {dtype}");
    index_vector(dtype, splits)
}

/// The levels that divide a dense shape, one for each axis after the first.
fn uniform_levels(shape: &[usize]) -> Result<Vec<Vec<usize>>> {
    let level = |axis: usize| {
        let rows: usize = shape[..axis].iter().product();
        let mut splits = reserved(rows + 1)?;
        splits.extend((0..=rows).map(|row| row * shape[axis]));
        Ok(splits)
    };
    (1..shape.len()).map(level).collect()
}
