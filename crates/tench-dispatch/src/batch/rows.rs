//! Joins and cuts tensors along their first axis.

use tench::{DType, Result, Tensor};
use tench_tensor::{Strings, Tensor as Raw, element_count, ensure};

use super::fit::can_be_cut;

/// The parts one after another. Where their other sizes differ, they are padded with zeros or
/// empty strings.
pub(super) fn join(parts: &[&Tensor]) -> Result<Tensor> {
    let (dtype, rank) = (parts[0].dtype(), parts[0].shape().len());
    let is_alike = |part: &&Tensor| part.dtype() == dtype && part.shape().len() == rank;
    ensure!(parts.iter().all(is_alike), "the parts of a batch differ in dtype or rank");
    let shape = joined_shape(parts);
    if dtype == DType::String {
        return join_strings(parts, &shape);
    }
    let mut joined = Raw::for_overwrite(dtype, &shape)?;
    let mut rest = joined.bytes_mut()?;
    for part in parts {
        let mut source = part.as_bytes();
        lay_out(part.shape(), &shape[1..], &mut |own, padding| {
            let (own, padding) = (own * dtype.size(), padding * dtype.size());
            let target = rest.split_off_mut(..own + padding).expect("the sizes add up");
            target[..own].copy_from_slice(source.split_off(..own).expect("the sizes add up"));
            target[own..].fill(0);
        });
    }
    Ok(joined.into())
}

pub(super) fn joined_shape(parts: &[&Tensor]) -> Vec<usize> {
    let mut shape = parts[0].shape().to_vec();
    for part in &parts[1..] {
        shape[0] += part.shape()[0];
        let sizes = shape.iter_mut().zip(part.shape()).skip(1);
        sizes.for_each(|(size, &own)| *size = own.max(*size));
    }
    shape
}

fn join_strings(parts: &[&Tensor], shape: &[usize]) -> Result<Tensor> {
    let count = element_count(shape)?;
    tench_tensor::check_room(count.saturating_mul(size_of::<usize>()))?;
    let mut joined = Strings::with_capacity(count, 0);
    for part in parts {
        let mut source = part.strings()?;
        lay_out(part.shape(), &shape[1..], &mut |own, padding| {
            source.by_ref().take(own).for_each(|string| joined.push(string));
            (0..padding).for_each(|_| joined.push(b""));
        });
    }
    Ok(Raw::from_strings(shape, joined)?.into())
}

/// Walks a tensor whose sizes after the first are raised to `padded`. Each step is a run of its
/// own elements, and then a run of padding.
fn lay_out(shape: &[usize], padded: &[usize], step: &mut dyn FnMut(usize, usize)) {
    if shape[1..] == *padded {
        return step(shape.iter().product(), 0);
    }
    let padding = (padded[0] - shape[1]) * padded[1..].iter().product::<usize>();
    for _ in 0..shape[0] {
        lay_out(&shape[1..], &padded[1..], step);
        step(0, padding);
    }
}

/// Parts with these numbers of rows. `None` unless that is all of the tensor.
pub(super) fn cut(whole: &Tensor, rows: &[usize]) -> Result<Option<Vec<Tensor>>> {
    let (dtype, mut shape) = (whole.dtype(), whole.shape().to_vec());
    if shape.first() != Some(&rows.iter().sum()) || !can_be_cut(dtype) {
        return Ok(None);
    }
    let width: usize = shape[1..].iter().product();
    let mut strings = if dtype == DType::String { Some(whole.strings()?) } else { None };
    let mut start = 0;
    let next = |&rows: &usize| {
        shape[0] = rows;
        if let Some(strings) = &mut strings {
            return Tensor::from_strings(&shape, strings.by_ref().take(rows * width));
        }
        let bytes = &whole.as_bytes()[start..][..rows * width * dtype.size()];
        start += bytes.len();
        Tensor::from_bytes(dtype, &shape, bytes)
    };
    rows.iter().map(next).collect::<Result<_>>().map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_axis_after_the_first_is_padded() {
        let a = Tensor::new(&[1, 2, 1], &[1, 2]).unwrap();
        let b = Tensor::new(&[2, 1, 2], &[3, 4, 5, 6]).unwrap();
        let empty = Tensor::new::<i32>(&[1, 0, 2], &[]).unwrap();
        let values = [1, 0, 2, 0, 3, 4, 0, 0, 5, 6, 0, 0, 0, 0, 0, 0];
        assert_eq!(join(&[&a, &b, &empty]).unwrap(), Tensor::new(&[4, 2, 2], &values).unwrap());

        let words = |shape: &[usize], words: &[&str]| Tensor::from_strings(shape, words).unwrap();
        let joined = join(&[&words(&[1, 1], &["a"]), &words(&[1, 2], &["b", "c"])]).unwrap();
        assert_eq!(joined, words(&[2, 2], &["a", "", "b", "c"]));
    }

    #[test]
    fn cutting_undoes_joining() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let width = random.usize(0..4);
            let rows = Vec::from_iter((0..random.usize(1..5)).map(|_| random.usize(1..4)));
            let part = |&rows: &usize| {
                let values = Vec::from_iter((0..rows * width).map(|_| random.i16(..)));
                Tensor::new(&[rows, width], &values).unwrap()
            };
            let parts = Vec::from_iter(rows.iter().map(part));
            let joined = join(&Vec::from_iter(&parts)).unwrap();
            assert_eq!(cut(&joined, &rows).unwrap(), Some(parts));
            assert_eq!(cut(&joined, &rows[1..]).unwrap(), None);
        }
    }
}
