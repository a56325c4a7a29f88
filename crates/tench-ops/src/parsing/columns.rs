//! Turns one feature of a batch of records into dense, sparse or ragged tensors.

use tench_graph::PartialShape;
use tench_tensor::{Error, Shape, byte_size, element_count};

use super::features::Column;
use super::values::Values;
use super::wire;
use crate::host::sizes_as;
use crate::prelude::*;
use crate::strings::{check_growth, quoted, vector};

/// A dense feature. If it is `variable`, a record holds any number of blocks of `shape`.
pub(super) struct Dense {
    pub dtype: DType,
    pub shape: Shape,
    pub variable: bool,
}

/// What a node makes of each key. Keys come in this order.
pub(super) struct Wanted {
    pub sparse: Vec<DType>,
    pub dense: Vec<Dense>,
    /// The dtypes of the values and of the row splits.
    pub ragged: Vec<(DType, DType)>,
}

impl Wanted {
    /// Reads the attributes whose names start with `prefix`.
    pub fn of(cx: &Setup, prefix: &str, dense_types: &str) -> Result<Wanted> {
        let dtypes = |name: &str| {
            let dtypes: Vec<DType> = cx.attr_or(name, Vec::new())?;
            let allowed = |dtype| matches!(dtype, &(DType::F32 | DType::I64 | DType::String));
            ensure!(dtypes.iter().all(allowed), "{name} may be only float32, int64 and string");
            Ok::<_, Error>(dtypes)
        };
        let shapes: Vec<PartialShape> = cx.attr_or(&format!("{prefix}dense_shapes"), Vec::new())?;
        let splits: Vec<DType> = cx.attr_or(&format!("{prefix}ragged_split_types"), Vec::new())?;
        let (dense, ragged) =
            (dtypes(dense_types)?, dtypes(&format!("{prefix}ragged_value_types"))?);
        ensure!(
            dense.len() == shapes.len(),
            "{} dense dtypes have {} shapes",
            dense.len(),
            shapes.len()
        );
        ensure!(ragged.len() == splits.len(), "each ragged feature needs a dtype for its splits");
        let describe = |(dtype, shape): (DType, PartialShape)| {
            let variable = matches!(shape.dims(), Some([None, ..]));
            let sizes = shape
                .dims()
                .and_then(|dims| dims[usize::from(variable)..].iter().copied().collect());
            let Some::<Shape>(sizes) = sizes else {
                bail!(
                    InvalidArgument,
                    "only a dense feature's first size may be unknown, got {shape}"
                );
            };
            check_growth(byte_size(dtype, &sizes)?)?;
            Ok(Dense { dtype, shape: sizes, variable })
        };
        Ok(Wanted {
            sparse: dtypes(&format!("{prefix}sparse_types"))?,
            dense: dense.into_iter().zip(shapes).map(describe).collect::<Result<_>>()?,
            ragged: ragged.into_iter().zip(splits).collect(),
        })
    }

    pub fn check_keys(&self, names: &[&[u8]]) -> Result<()> {
        let count = self.sparse.len() + self.dense.len() + self.ragged.len();
        ensure!(names.len() == count, "expected {count} keys, got {}", names.len());
        Ok(())
    }

    /// The outputs for plain features, in the order that all the parsing ops share.
    pub fn outputs<'a>(
        &self,
        mut columns: impl Iterator<Item = Column<'a>>,
        defaults: &[Tensor],
    ) -> Result<Tensors> {
        let count = self.dense.len();
        ensure!(defaults.len() == count, "expected {count} defaults, got {}", defaults.len());
        let mut out = Tensors::with_capacity(3 * self.sparse.len() + count + 2 * self.ragged.len());
        by_part(&mut out, self.sparse.iter().zip(&mut columns).map(|(&dtype, c)| c.sparse(dtype)))?;
        for ((dense, default), column) in self.dense.iter().zip(defaults).zip(&mut columns) {
            out.push(column.dense(dense, default)?);
        }
        by_part(&mut out, self.ragged.iter().zip(columns).map(|(&dtypes, c)| c.ragged(dtypes)))?;
        Ok(out)
    }
}

/// Appends the first part of each feature, then the second part of each, and so on.
pub(super) fn by_part<const N: usize>(
    out: &mut Tensors,
    features: impl Iterator<Item = Result<[Tensor; N]>>,
) -> Result<()> {
    let mut features: Vec<_> =
        features.map(|parts| Ok(parts?.into_iter())).collect::<Result<_>>()?;
    (0..N).for_each(|_| out.extend(features.iter_mut().filter_map(Iterator::next)));
    Ok(())
}

pub(super) fn splits_as(dtype: DType, splits: &[usize]) -> Result<Tensor> {
    sizes_as(dtype, &[splits.len()], splits.iter().map(|&split| split as i64))
}

impl Column<'_> {
    #[cold]
    pub fn fault(&self, row: usize, what: std::fmt::Arguments) -> Error {
        error!(InvalidArgument, "feature {} of record {row} {what}", quoted(self.name))
    }

    /// Appends the values of an encoded `Feature`, and counts them.
    #[inline]
    pub fn read(&self, row: usize, feature: &[u8], values: &mut Values) -> Result<usize> {
        if feature.is_empty() {
            return Ok(0);
        }
        let (before, wanted) = (values.len(), values.dtype());
        let malformed = || self.fault(row, format_args!("is malformed"));
        let (dtype, list) = wire::feature_list(feature).ok_or_else(malformed)?;
        if dtype != wanted {
            return Err(
                self.fault(row, format_args!("holds {dtype}, but the model wants {wanted}"))
            );
        }
        wire::append_list(list, values).ok_or_else(malformed)?;
        Ok(values.len() - before)
    }

    /// All the values, and where each record's values start.
    fn rows(&self, dtype: DType) -> Result<(Values, Vec<usize>)> {
        let mut values = Values::new(dtype, self.cells.len());
        let mut splits = Vec::with_capacity(self.cells.len() + 1);
        splits.push(0);
        for (row, cell) in self.cells.iter().enumerate() {
            self.read(row, cell.unwrap_or_default(), &mut values)?;
            splits.push(values.len());
        }
        Ok((values, splits))
    }

    fn sparse(&self, dtype: DType) -> Result<[Tensor; 3]> {
        let (values, splits) = self.rows(dtype)?;
        let rank = self.batch.len() + 1;
        let mut indices = Tensor::for_overwrite(DType::I64, &[values.len(), rank])?;
        let (mut entries, mut widest) = (indices.as_mut_slice::<i64>()?.chunks_exact_mut(rank), 0);
        for (&[start, end], row) in splits.array_windows().zip(0..) {
            for (column, entry) in (0..(end - start) as i64).zip(&mut entries) {
                entry[0] = row;
                entry[rank - 1] = column;
            }
            widest = widest.max(end - start);
        }
        let shape = [self.cells.len() as i64, widest as i64];
        Ok([indices, values.into_vector()?, vector(&shape[2 - rank..])?])
    }

    fn ragged(&self, (dtype, split_type): (DType, DType)) -> Result<[Tensor; 2]> {
        let (values, splits) = self.rows(dtype)?;
        let splits = if self.batch.is_empty() { &[][..] } else { &splits };
        Ok([values.into_vector()?, splits_as(split_type, splits)?])
    }

    fn dense(&self, dense: &Dense, default: &Tensor) -> Result<Tensor> {
        let &Dense { dtype, ref shape, variable } = dense;
        let fits = if variable {
            default.len() == 1
        } else {
            default.is_empty() || default.shape() == &shape[..]
        };
        ensure!(
            fits && default.dtype() == dtype,
            "the default {default:?} does not suit feature {} of type {dtype}{shape:?}",
            quoted(self.name)
        );
        let block = element_count(shape)?;
        let mut result = Shape::from_slice(self.batch);
        if variable {
            result.push(self.most_blocks(dtype, block)?);
        }
        let width = result[self.batch.len()..].iter().product::<usize>().saturating_mul(block);
        result.extend_from_slice(shape);
        check_growth(byte_size(dtype, &result)?)?;
        let mut values = Values::new(dtype, self.cells.len() * width);
        for (row, cell) in self.cells.iter().enumerate() {
            let count = self.read(row, cell.unwrap_or_default(), &mut values)?;
            match cell {
                _ if variable => (count..width).for_each(|_| values.extend(default)),
                Some(_) if count == width => {}
                Some(_) => {
                    return Err(self.fault(row, format_args!("has {count} values, not {width}")));
                }
                None if default.is_empty() => {
                    return Err(self.fault(row, format_args!("is missing, and has no default")));
                }
                None => values.extend(default),
            }
        }
        values.into_tensor(&result)
    }

    fn most_blocks(&self, dtype: DType, block: usize) -> Result<usize> {
        let mut most = 0;
        for (row, &[start, end]) in self.rows(dtype)?.1.array_windows().enumerate() {
            let count = end - start;
            if !count.is_multiple_of(block) {
                return Err(
                    self.fault(row, format_args!("has {count} values, no multiple of {block}"))
                );
            }
            most = most.max(count / block.max(1));
        }
        Ok(most)
    }
}
