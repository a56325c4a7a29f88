//! Giving each empty row of a sparse or ragged tensor one default entry.

use super::Sparse;
use crate::irregular::kit::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("SparseFillEmptyRows", sparse),
    Op::host("RaggedFillEmptyRows", ragged),
    Op::host("SparseFillEmptyRowsGrad", gradient),
    Op::host("RaggedFillEmptyRowsGrad", gradient),
];

fn sparse(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape, default] = cx.inputs()?;
    let x = Sparse::new(&indices, &values, &shape)?.of_rank_from(1)?;
    fill(&indices, &values, shape_of("the dense shape", &x.shape[..1])?[0], &default)
}

fn ragged(cx: &mut Host) -> Result<Tensors> {
    let [rows, values, count, default] = cx.inputs()?;
    expect_shape("the values", &values, &sizes::<1>("value_rowids", &rows)?)?;
    fill(&rows, &values, size("nrows", &count)?, &default)
}

/// The indices and values, which rows were empty, and where each old entry went.
fn fill(indices: &Tensor, values: &Tensor, count: usize, default: &Tensor) -> Result<Tensors> {
    expect_shape("default_value", default, &[])?;
    let (rank, flat) = (row_width(indices), indices.as_slice::<i64>()?);
    // Each row's number of entries, and then where its next entry goes.
    let mut next = repeated(0usize, count)?;
    for (entry, old) in flat.chunks_exact(rank).enumerate() {
        next[index("indices", entry, old[0], count)?] += 1;
    }
    let was_empty = Vec::from_iter(next.iter().map(|&entries| entries == 0));
    let mut total = 0;
    next.iter_mut().for_each(|entries| total += std::mem::replace(entries, total).max(1));
    let (mut picks, mut places) = (repeated(NONE, total)?, vec![0i64; values.len()]);
    let filled = Tensor::written(&with_rows(&[total], indices), |filled: &mut [i64]| {
        // Every row starts with a default entry, which its own first one replaces.
        filled.fill(0);
        (0..).zip(&next).for_each(|(row, start)| filled[start * rank] = row);
        for (entry, old) in flat.chunks_exact(rank).enumerate() {
            let place = next[old[0] as usize];
            (next[old[0] as usize], picks[place], places[entry]) = (place + 1, entry, place as i64);
            match (&mut filled[place * rank..][..rank], old) {
                ([row, column], &[i, j]) => (*row, *column) = (i, j),
                (new, _) => new.copy_from_slice(old),
            }
        }
        Ok(())
    })?;
    let values = take_or(values, default, picks, &[total])?;
    Ok(Tensors::from_vec(vec![filled, values, vector(&was_empty)?, vector(&places)?]))
}

fn gradient(cx: &mut Host) -> Result<Tensors> {
    let [places, gradient] = cx.inputs()?;
    let [count] = sizes("grad_values", &gradient)?;
    let places = int_vector("reverse_index_map", &places)?;
    let (places, mut is_old) =
        (indices_below("reverse_index_map", &places, count)?, vec![false; count]);
    places.iter().for_each(|&place| is_old[place] = true);
    let added = Vec::from_iter((0..count).filter(|&i| !is_old[i]).map(|from| Move { from, to: 0 }));
    let of_default = reduce_rows(BinaryOp::Add, &gradient, 1, &added, &[])?;
    cx.outputs([take_elements(&gradient, &places)?, of_default])
}
