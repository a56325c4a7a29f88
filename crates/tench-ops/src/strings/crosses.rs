//! Feature crosses: for each row, every way to pick one feature from each column.

use std::borrow::Cow;

use tench_graph::Attr;
use tench_tensor::Strings;

use super::farmhash::fingerprint64;
use super::hashes::{chain, keyed};
use super::join::push_joined;
use super::{check_growth, row_splits, scalar_text, text_vector, vector};
use crate::host::{integer, sizes_as};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("SparseCross", sparse_cross),
    Op::host("SparseCrossV2", sparse_cross_joined),
    Op::host("SparseCrossHashed", sparse_cross_hashed),
    Op::host("RaggedCross", ragged_cross),
];

const SEPARATOR: &[u8] = b"_X_";

/// Strings or `int64`s, divided into rows.
struct Column<'a> {
    values: &'a Tensor,
    splits: Vec<usize>,
    is_sparse: bool,
}

impl<'a> Column<'a> {
    fn dense(values: &'a Tensor) -> Result<Column<'a>> {
        let &[rows, width] = values.shape() else {
            bail!(InvalidArgument, "a dense input must be a matrix, got {values:?}");
        };
        check_growth(rows.saturating_mul(8))?;
        Ok(Column { values, splits: (0..=rows).map(|row| row * width).collect(), is_sparse: false })
    }

    fn ragged(values: &'a Tensor, splits: &Tensor) -> Result<Column<'a>> {
        ensure!(values.rank() == 1, "ragged values must be a vector, got {values:?}");
        Ok(Column { values, splits: row_splits(splits, values.len())?, is_sparse: false })
    }

    /// As in TensorFlow, entries count only as far as their rows are in order.
    fn sparse(indices: &Tensor, values: &'a Tensor, shape: &Tensor) -> Result<Column<'a>> {
        ensure!(
            values.rank() == 1 && indices.shape() == [values.len(), 2] && shape.shape() == [2],
            "expected a sparse matrix, got indices {indices:?}, values {values:?} and shape {shape:?}"
        );
        let (entries, rows) =
            (indices.as_slice::<i64>()?.as_chunks::<2>().0, shape.as_slice::<i64>()?[0]);
        ensure!(rows >= 0, "a sparse input has {rows} rows");
        check_growth((rows as usize).saturating_mul(8))?;
        let mut end = 0;
        let ends = (0..rows).map(|row| {
            end += entries[end..].iter().take_while(|entry| entry[0] == row).count();
            end
        });
        Ok(Column { values, splits: [0].into_iter().chain(ends).collect(), is_sparse: true })
    }

    fn hashes(
        &self,
        of_text: &dyn Fn(&[u8]) -> u64,
        of_number: &dyn Fn(i64) -> u64,
    ) -> Result<Vec<u64>> {
        Ok(match self.values.dtype() {
            DType::String => self.values.strings()?.iter().map(of_text).collect(),
            _ => self.values.as_slice()?.iter().copied().map(of_number).collect(),
        })
    }

    fn texts(&self) -> Result<Cow<'a, Strings>> {
        Ok(match self.values.dtype() {
            DType::String => Cow::Borrowed(self.values.strings()?),
            _ => Cow::Owned(self.values.as_slice()?.iter().map(i64::to_string).collect()),
        })
    }
}

struct Cross<'a> {
    columns: Vec<Column<'a>>,
    /// Where each row's combinations start.
    splits: Vec<usize>,
}

impl<'a> Cross<'a> {
    fn new(columns: Vec<Column<'a>>) -> Result<Cross<'a>> {
        let rows = columns.first().map_or(0, |column| column.splits.len() - 1);
        if let Some(other) = columns.iter().find(|column| column.splits.len() != rows + 1) {
            bail!(InvalidArgument, "the inputs have {rows} and {} rows", other.splits.len() - 1);
        }
        let (mut splits, mut total) = (Vec::with_capacity(rows + 1), 0usize);
        splits.push(0);
        for row in 0..rows {
            let counts = columns.iter().map(|column| column.splits[row + 1] - column.splits[row]);
            total = total.saturating_add(counts.fold(1, usize::saturating_mul));
            splits.push(total);
        }
        check_growth(total.saturating_mul(16))?;
        Ok(Cross { columns, splits })
    }

    /// The columns of the sparse ops: lists of indices, values and shapes, then dense inputs.
    fn of_sparse_op(cx: &Setup, inputs: &'a [Tensor]) -> Result<Cross<'a>> {
        let count = cx.attr::<usize>("N")?;
        ensure!(count <= inputs.len() / 3, "N is {count}, but there are {} inputs", inputs.len());
        let sparse = (0..count)
            .map(|i| Column::sparse(&inputs[i], &inputs[count + i], &inputs[2 * count + i]));
        Cross::new(
            sparse.chain(inputs[3 * count..].iter().map(Column::dense)).collect::<Result<_>>()?,
        )
    }

    /// Visits each combination as a position in each column. The last column varies fastest.
    fn for_each(&self, mut visit: impl FnMut(&[usize]) -> Result<()>) -> Result<()> {
        let mut picks = vec![0; self.columns.len()];
        for (row, &[start, end]) in self.splits.array_windows().enumerate() {
            picks
                .iter_mut()
                .zip(&self.columns)
                .for_each(|(pick, column)| *pick = column.splits[row]);
            for _ in start..end {
                visit(&picks)?;
                for (pick, column) in picks.iter_mut().zip(&self.columns).rev() {
                    *pick += 1;
                    if *pick < column.splits[row + 1] {
                        break;
                    }
                    *pick = column.splits[row];
                }
            }
        }
        Ok(())
    }

    fn joined(&self, separator: &[u8]) -> Result<Tensor> {
        let texts = self.columns.iter().map(Column::texts).collect::<Result<Vec<_>>>()?;
        let mut out = Strings::default();
        self.for_each(|picks| {
            push_joined(&mut out, texts.iter().zip(picks).map(|(texts, &at)| &texts[at]), separator)
        })?;
        text_vector(out)
    }

    fn hashed(
        &self,
        seed: Option<u64>,
        buckets: i64,
        hash: &dyn Fn(&Column) -> Result<Vec<u64>>,
    ) -> Result<Tensor> {
        let hashes = self.columns.iter().map(hash).collect::<Result<Vec<_>>>()?;
        let buckets = if buckets > 0 { buckets } else { i64::MAX } as u64;
        let mut out = Vec::with_capacity(self.splits[self.splits.len() - 1]);
        self.for_each(|picks| {
            let picked = hashes.iter().zip(picks).map(|(hashes, &at)| hashes[at]);
            out.push((seed.into_iter().chain(picked).reduce(chain).unwrap_or(0) % buckets) as i64);
            Ok(())
        })?;
        vector(&out)
    }

    /// The values of the ops whose attributes say how to hash.
    fn values(&self, cx: &Setup, dtype_attr: &str) -> Result<Tensor> {
        if cx.attr::<DType>(dtype_attr)? == DType::String {
            return self.joined(SEPARATOR);
        }
        let seed = Some(cx.attr::<i64>("hash_key")? as u64);
        self.hashed(seed, cx.attr("num_buckets")?, &|column| {
            column.hashes(&fingerprint64, &|x| x as u64)
        })
    }

    fn sparse_outputs(&self, values: Tensor) -> Result<Tensors> {
        let (mut indices, mut widest) = (Vec::with_capacity(values.len()), 0);
        for (&[start, end], row) in self.splits.array_windows().zip(0i64..) {
            indices.extend((0..(end - start) as i64).map(|column| [row, column]));
            widest = widest.max(end - start);
        }
        let indices = Tensor::from_slice(&[values.len(), 2], indices.as_flattened())?;
        let shape = vector(&[self.splits.len() as i64 - 1, widest as i64])?;
        Ok(Tensors::from_iter([indices, values, shape]))
    }
}

fn sparse_cross(cx: &mut Host) -> Result<Tensors> {
    let cross = Cross::of_sparse_op(cx, cx.all_inputs())?;
    let has_numbers = cross.columns.iter().any(|column| column.values.dtype() != DType::String);
    let wants_text = cx.attr::<DType>("internal_type")? == DType::String;
    ensure!(!(has_numbers && wants_text), "internal_type is string, but an input holds numbers");
    cross.sparse_outputs(cross.values(cx, "out_type")?)
}

fn sparse_cross_joined(cx: &mut Host) -> Result<Tensors> {
    let [inputs @ .., separator] = cx.all_inputs() else {
        bail!(InvalidArgument, "the input sep is missing");
    };
    let cross = Cross::of_sparse_op(cx, inputs)?;
    cross.sparse_outputs(cross.joined(scalar_text("sep", separator)?)?)
}

fn sparse_cross_hashed(cx: &mut Host) -> Result<Tensors> {
    let [inputs @ .., buckets, strong, salt] = cx.all_inputs() else {
        bail!(InvalidArgument, "the inputs num_buckets, strong_hash and salt are missing");
    };
    let &[strong] = strong.as_slice::<bool>()? else {
        bail!(InvalidArgument, "strong_hash must be a scalar, got {strong:?}");
    };
    let (cross, hasher) = (Cross::of_sparse_op(cx, inputs)?, keyed(salt.as_slice()?)?);
    let of_text = |text: &[u8]| if strong { hasher.hash(text) } else { fingerprint64(text) };
    // TensorFlow hashes only the low half of a number, and uses a dense one as it is.
    let of_number = |column: &Column, x: i64| match strong || column.is_sparse {
        true => of_text(&x.to_le_bytes()[..4]),
        false => x as u64,
    };
    let hash = |column: &Column| column.hashes(&of_text, &|x| of_number(column, x));
    cross.sparse_outputs(cross.hashed(None, integer("num_buckets", buckets)?, &hash)?)
}

fn ragged_cross(cx: &mut Host) -> Result<Tensors> {
    let (inputs, order) = (cx.all_inputs(), cx.attr::<&str>("input_order")?);
    let (ragged, sparse) = (order.matches('R').count(), order.matches('S').count());
    ensure!(
        inputs.len() == order.len() + ragged + 2 * sparse
            && cx.attr_or::<&[Attr]>("ragged_values_types", &[])?.len() == ragged,
        "input_order '{order}' does not describe the inputs"
    );
    let (mut next_ragged, mut next_sparse) = (0.., 2 * ragged..);
    let mut next_dense = 2 * ragged + 3 * sparse..;
    let columns = order.chars().map(|kind| match kind {
        'R' => next_ragged.next().map(|i| Column::ragged(&inputs[i], &inputs[i + ragged])),
        'S' => next_sparse
            .next()
            .map(|i| Column::sparse(&inputs[i], &inputs[i + sparse], &inputs[i + 2 * sparse])),
        'D' => next_dense.next().map(|i| Column::dense(&inputs[i])),
        _ => None,
    });
    let unknown = || Err(error!(InvalidArgument, "input_order '{order}' may hold only R, S and D"));
    let cross =
        Cross::new(columns.map(|column| column.unwrap_or_else(unknown)).collect::<Result<_>>()?)?;
    let splits = cross.splits.iter().map(|&split| split as i64);
    let splits = sizes_as(cx.attr("out_row_splits_type")?, &[cross.splits.len()], splits)?;
    cx.outputs([cross.values(cx, "out_values_type")?, splits])
}
