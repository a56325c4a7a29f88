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
    let rows = Vec::from_iter(flat.iter().step_by(rank).copied());
    let (starts, order) = order_by_group(&indices_below("indices", &rows, count)?, count)?;
    let was_empty = Vec::from_iter(starts.windows(2).map(|row| row[0] == row[1]));
    let added = was_empty.iter().filter(|&&empty| empty).count();
    let (indices, values, places) = if added == 0 && rows.is_sorted() {
        (indices.clone(), values.clone(), order)
    } else {
        let (mut picks, mut places) = (reserved(order.len() + added)?, vec![0; order.len()]);
        let mut filled = reserved((order.len() + added).saturating_mul(rank))?;
        for row in 0..count {
            if was_empty[row] {
                picks.push(NONE);
                filled.push(row as i64);
                filled.resize(picks.len() * rank, 0);
            }
            for &entry in &order[starts[row]..starts[row + 1]] {
                places[entry] = picks.len();
                picks.push(entry);
                filled.extend_from_slice(&flat[entry * rank..][..rank]);
            }
        }
        let shape = [picks.len()];
        let indices = Tensor::from_slice(&with_rows(&shape, indices), &filled)?;
        (indices, take_or(values, default, picks, &shape)?, places)
    };
    Ok(Tensors::from_iter([
        indices,
        values,
        vector(&was_empty)?,
        index_vector(DType::I64, &places)?,
    ]))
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
