//! Ragged tensors as sparse or padded dense ones.

use super::{Ragged, checked_splits};
use crate::irregular::kit::*;
use crate::irregular::sparse::assembled;

pub(crate) const OPS: &[Op] =
    &[Op::host("RaggedTensorToSparse", to_sparse), Op::built("RaggedTensorToTensor", to_dense)];

fn to_sparse(cx: &mut Host) -> Result<Tensors> {
    let x = Ragged::new(cx.all_inputs(), checked_splits)?;
    ensure!(!x.levels.is_empty(), "there must be at least one level of splits");
    // Each level's indices extend those of the level above.
    let mut shape = vec![x.row_count()? as i64];
    let mut indices = Vec::from_iter(0..shape[0]);
    for splits in &x.levels {
        let (mut deeper, mut widest) = (reserved(splits[splits.len() - 1] * (shape.len() + 1))?, 0);
        for (parent, row) in indices.chunks_exact(shape.len()).zip(splits.windows(2)) {
            let length = (row[1] - row[0]) as i64;
            widest = widest.max(length);
            for column in 0..length {
                deeper.extend_from_slice(parent);
                deeper.push(column);
            }
        }
        indices = deeper;
        shape.push(widest);
    }
    if let inner @ [_, ..] = &x.values.shape()[1..] {
        let mut deeper = reserved(x.values.len() * (shape.len() + inner.len()))?;
        for parent in indices.chunks_exact(shape.len()) {
            for position in 0..row_width(&x.values) {
                deeper.extend_from_slice(parent);
                push_index(&mut deeper, position, inner);
            }
        }
        indices = deeper;
        shape.extend(inner.iter().map(|&size| size as i64));
    }
    cx.outputs(assembled(&indices, joined([&x.values])?, &shape)?)
}

/// How a level says which row each of its items is in.
#[derive(Clone, Copy)]
enum Partition {
    RowSplits,
    RowIds,
}

impl Partition {
    /// Calls `visit` with each row that has items and their number, in order.
    fn visit_rows(
        self,
        entries: &[i64],
        visit: &mut dyn FnMut(i64, usize) -> Result<()>,
    ) -> Result<()> {
        match self {
            Partition::RowIds => {
                entries.chunk_by(|a, b| a == b).try_for_each(|run| visit(run[0], run.len()))
            }
            Partition::RowSplits => {
                let rises = entries.is_sorted() && entries.first() == Some(&0);
                ensure!(rises, "the row splits must rise from 0");
                let mut rows = (0..).zip(entries.windows(2)).filter(|(_, row)| row[0] < row[1]);
                rows.try_for_each(|(number, row)| visit(number, (row[1] - row[0]) as usize))
            }
        }
    }
}

fn to_dense(setup: &Setup) -> Result<crate::Kernel> {
    let names: Vec<&str> = setup.attr("row_partition_types")?;
    let has_row_count = names.first() == Some(&"FIRST_DIM_SIZE");
    let partition = |name: &&str| match *name {
        "ROW_SPLITS" => Ok(Partition::RowSplits),
        "VALUE_ROWIDS" if has_row_count => Ok(Partition::RowIds),
        other => bail!(InvalidArgument, "cannot use a row partition of type '{other}' here"),
    };
    let partitions =
        names[has_row_count.into()..].iter().map(partition).collect::<Result<Vec<_>>>()?;
    ensure!(!partitions.is_empty(), "row_partition_types names no level");
    Ok(Box::new(move |cx| {
        let expected = 3 + usize::from(has_row_count) + partitions.len();
        let inputs = cx.all_inputs();
        ensure!(inputs.len() == expected, "expected {expected} inputs, got {}", inputs.len());
        let rows = match has_row_count {
            true => size("the number of rows", &inputs[3])?,
            false => row_count("the row splits", &inputs[3])?.saturating_sub(1),
        };
        let levels = partitions.iter().zip(&inputs[expected - partitions.len()..]);
        let levels = levels.map(|(&partition, x)| Ok((partition, ints("a row partition", x)?)));
        let levels = levels.collect::<Result<Vec<_>>>()?;
        let shape = padded_shape(&inputs[0], rows, &levels, &inputs[1])?;
        cx.outputs([padded(&shape, rows, &levels, &inputs[1], &inputs[2])?])
    }))
}

type Level<'a> = (Partition, std::borrow::Cow<'a, [i64]>);

/// The sizes that were asked for, and for the unknown ones those that hold everything.
fn padded_shape(asked: &Tensor, rows: usize, levels: &[Level], values: &Tensor) -> Result<Shape> {
    row_count("the values", values)?;
    let mut shape = Shape::from_slice(&[rows]);
    for (partition, entries) in levels {
        let mut widest = 0;
        partition.visit_rows(entries, &mut |_, length| {
            widest = length.max(widest);
            Ok(())
        })?;
        shape.push(widest);
    }
    let (mut shape, sizes) = (with_rows(&shape, values), ints("the shape", asked)?);
    if asked.rank() == 0 && sizes[0] == -1 {
        return Ok(shape);
    }
    expect_shape("the shape", asked, &[shape.len()])?;
    for (axis, &size) in sizes.iter().enumerate().filter(|&(_, &size)| size != -1) {
        let fits = size >= 0 && (axis <= levels.len() || shape[axis] == size as usize);
        ensure!(fits, "shape {sizes:?} does not suit the values {values:?}");
        shape[axis] = size as usize;
    }
    Ok(shape)
}

fn padded(
    shape: &[usize],
    rows: usize,
    levels: &[Level],
    values: &Tensor,
    default: &Tensor,
) -> Result<Tensor> {
    let (outer, inner) = shape.split_at(levels.len() + 1);
    let fits = |(&size, &whole): (&usize, &usize)| size == 1 || size == whole;
    ensure!(
        default.rank() <= inner.len()
            && default.shape().iter().rev().zip(inner.iter().rev()).all(fits),
        "default_value {default:?} does not broadcast to shape {inner:?}"
    );
    if element_count(shape)? == 0 {
        return take(values, 0, &[], shape);
    }
    // The place of each item of a level in the padded tensor, or `NONE` if it is cut off.
    let mut places = reserved(rows)?;
    places.extend((0..rows).map(|row| if row < outer[0] { row } else { NONE }));
    for ((partition, entries), &width) in levels.iter().zip(&outer[1..]) {
        let mut deeper = Vec::new();
        let limit = levels.iter().map(|level| level.1.len()).fold(values.shape()[0], usize::max);
        partition.visit_rows(entries, &mut |row, length| {
            let parent = places[index("the rows", deeper.len(), row, places.len())?];
            ensure!(length <= limit - deeper.len(), "the rows hold more items than there are");
            let is_kept = |column| parent != NONE && column < width;
            deeper
                .extend((0..length).map(|at| if is_kept(at) { parent * width + at } else { NONE }));
            Ok(())
        })?;
        places = deeper;
    }
    ensure!(places.len() <= values.shape()[0], "the rows hold more items than {values:?}");
    let mut picks = repeated(NONE, element_count(outer)?)?;
    for (item, &place) in places.iter().enumerate().filter(|&(_, &place)| place != NONE) {
        picks[place] = item;
    }
    take_or(values, &broadcast(default, inner)?, picks, shape)
}

fn broadcast(x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let count = element_count(shape)?;
    let (mut index, mut picks) = (Vec::new(), reserved(count)?);
    for position in 0..count {
        index.clear();
        push_index(&mut index, position, shape);
        let own = index[shape.len() - x.rank()..].iter().zip(x.shape());
        picks.push(own.fold(0, |sum, (&at, size)| sum * size + at as usize % size));
    }
    take(x, 1, &picks, shape)
}
