//! Comparing and fitting sequences.

use super::kit::*;
use super::sparse::{Sparse, position};

pub(super) const OPS: &[Op] =
    &[Op::host("EditDistance", edit_distance), Op::host("IsotonicRegression", isotonic)];

fn edit_distance(cx: &mut Host) -> Result<Tensors> {
    let [hi, hv, h_shape, ti, tv, t_shape] = cx.inputs()?;
    let guesses = Sparse::new(&hi, &hv, &h_shape)?.of_rank_from(2)?;
    let truths = Sparse::new(&ti, &tv, &t_shape)?;
    ensure!(guesses.rank == truths.rank, "the hypothesis and the truth differ in rank");
    let sizes = guesses.dense_shape()?.into_iter().zip(truths.dense_shape()?);
    let shape = Shape::from_iter(sizes.map(|(a, b)| a.max(b)).take(truths.rank - 1));
    let count = element_count(&shape)?;
    ensure!(count > 0, "there is no sequence in shape {shape:?}");
    let symbols = Classes::of_elements(&joined([&hv, &tv])?)?.of;
    let sequences = |x: &Sparse, symbols: &[usize]| {
        let mut owners = Vec::with_capacity(x.count);
        for (entry, at) in x.all().enumerate() {
            at.iter()
                .zip(&shape)
                .try_for_each(|(&at, &size)| index("indices", entry, at, size).map(drop))?;
            owners.push(position(at, &shape));
        }
        let (starts, order) = order_by_group(&owners, count)?;
        Result::<_>::Ok((starts, Vec::from_iter(order.into_iter().map(|entry| symbols[entry]))))
    };
    let (guess_starts, guessed) = sequences(&guesses, &symbols)?;
    let (truth_starts, wanted) = sequences(&truths, &symbols[guesses.count..])?;
    let (normalizes, mut scratch) = (cx.attr_or("normalize", true)?, Vec::new());
    let distance = |(guess, truth): (&[usize], &[usize])| {
        let truth = &wanted[truth[0]..truth[1]];
        let edits = levenshtein(&guessed[guess[0]..guess[1]], truth, &mut scratch) as f32;
        if normalizes && edits > 0.0 { edits / truth.len() as f32 } else { edits }
    };
    let distances = guess_starts.windows(2).zip(truth_starts.windows(2)).map(distance);
    cx.outputs([Tensor::from_slice(&shape, &Vec::from_iter(distances))?])
}

fn levenshtein(a: &[usize], b: &[usize], row: &mut Vec<usize>) -> usize {
    row.clear();
    row.extend(0..=b.len());
    for (i, x) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.iter().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[j].min(row[j + 1]) + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}

/// The nearest rows that never rise, by pooling neighbours; and each element's pool.
fn isotonic(cx: &mut Host) -> Result<Tensors> {
    let [x] = cx.inputs()?;
    row_count("the input", &x)?;
    let (wide, width) = (converted(&x, DType::F64)?, x.shape()[x.rank() - 1]);
    let (mut fitted, mut numbers) = (Vec::new(), Vec::<i32>::new());
    let mut pools: Vec<(f64, usize)> = Vec::new();
    let mean = |(sum, count): (f64, usize)| sum / count as f64;
    for row in wide.as_slice::<f64>()?.chunks_exact(width.max(1)) {
        for &value in row {
            let mut pool = (value, 1);
            while let Some(last) = pools.pop_if(|&mut last| mean(last) < mean(pool)) {
                pool = (last.0 + pool.0, last.1 + pool.1);
            }
            pools.push(pool);
        }
        for (number, pool) in (0..).zip(pools.drain(..)) {
            fitted.resize(fitted.len() + pool.1, mean(pool));
            numbers.resize(fitted.len(), number);
        }
    }
    let dtype = cx.attr_or("output_dtype", DType::F32)?;
    let fitted = converted(&Tensor::from_slice(x.shape(), &fitted)?, dtype)?;
    cx.outputs([fitted, Tensor::from_slice(x.shape(), &numbers)?])
}
