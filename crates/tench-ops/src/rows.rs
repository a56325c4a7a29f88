//! Moving and grouping rows of any dtype on the host.
//!
//! A row is `width` consecutive elements. A pick is the number of a row, or [`NONE`].

use std::borrow::Cow;
use std::hash::Hash;

use rustc_hash::FxHashMap;
pub(crate) use tench_numerics::converted;
use tench_scalar::{BinaryOp, CompareOp};
use tench_tensor::{Shape, Strings, byte_size, check_room, element_count};

use crate::prelude::*;
use crate::strings::check_growth;

/// A pick of no row, which gives zeros or empty strings.
pub(crate) const NONE: usize = usize::MAX;

/// A vector whose length comes from data: one that is too long is an error, not an abort.
pub(crate) fn reserved<T>(capacity: usize) -> Result<Vec<T>> {
    byte_size(DType::I64, &[capacity])?;
    check_room(capacity.saturating_mul(size_of::<T>()))?;
    let mut items = Vec::new();
    match items.try_reserve_exact(capacity) {
        Ok(()) => Ok(items),
        Err(_) => bail!(ResourceExhausted, "cannot allocate {capacity} elements"),
    }
}

/// As [`reserved`], but full of `value`.
pub(crate) fn repeated<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut items = reserved(count)?;
    items.resize(count, value);
    Ok(items)
}

/// The number of elements in each slice along the first axis.
pub(crate) fn row_width(x: &Tensor) -> usize {
    x.shape().iter().skip(1).product()
}

/// `leading`, followed by the axes of `x` from the second on.
pub(crate) fn with_rows(leading: &[usize], x: &Tensor) -> Shape {
    leading.iter().chain(x.shape().iter().skip(1)).copied().collect()
}

/// The picked slices along the first axis.
pub(crate) fn take_rows(x: &Tensor, picks: &[usize]) -> Result<Tensor> {
    take(x, row_width(x), picks, &with_rows(&[picks.len()], x))
}

/// The picked elements, as a vector.
pub(crate) fn take_elements(x: &Tensor, picks: &[usize]) -> Result<Tensor> {
    take(x, 1, picks, &[picks.len()])
}

/// The picked rows, which must fill `shape`.
pub(crate) fn take(x: &Tensor, width: usize, picks: &[usize], shape: &[usize]) -> Result<Tensor> {
    byte_size(x.dtype(), shape)?;
    debug_assert_eq!(element_count(shape)?, picks.len() * width);
    if x.dtype() == DType::String {
        let (source, mut taken) = (x.strings()?, Strings::default());
        let rows = picks.iter().filter(|&&pick| pick != NONE);
        let elements = rows.flat_map(|pick| pick * width..(pick + 1) * width);
        let bytes = elements.map(|at| source[at].len()).fold(0, usize::saturating_add);
        check_growth(bytes.saturating_sub(source.bytes().len()))?;
        for &pick in picks {
            for column in 0..width {
                taken.push(if pick == NONE { b"" } else { &source[pick * width + column] });
            }
        }
        return Tensor::from_strings(shape, taken);
    }
    if x.dtype() == DType::Variant {
        if picks.contains(&NONE) {
            bail!(Unimplemented, "a variant has no zero to fill a gap with");
        }
        let rows = picks.iter().flat_map(|pick| &x.objects()[pick * width..][..width]);
        return Tensor::from_variants(shape, rows.cloned().collect());
    }
    let mut taken = Tensor::for_overwrite(x.dtype(), shape)?;
    let (source, target) = (x.bytes(), taken.bytes_mut()?);
    // Constant sizes turn the copies of single elements into plain moves.
    match width.saturating_mul(x.dtype().size()) {
        0 => {}
        4 => copy_rows(source, 4, picks, target),
        8 => copy_rows(source, 8, picks, target),
        size => copy_rows(source, size, picks, target),
    }
    Ok(taken)
}

#[inline(always)]
fn copy_rows(source: &[u8], size: usize, picks: &[usize], target: &mut [u8]) {
    for (row, &pick) in target.chunks_exact_mut(size).zip(picks) {
        match pick {
            NONE => row.fill(0),
            _ => row.copy_from_slice(&source[pick * size..][..size]),
        }
    }
}

/// As [`take`], but [`NONE`] picks `filler`, which is one row.
pub(crate) fn take_or(
    x: &Tensor,
    filler: &Tensor,
    mut picks: Vec<usize>,
    shape: &[usize],
) -> Result<Tensor> {
    if x.dtype() == filler.dtype() && x.dtype().is_plain() && filler.bytes().iter().all(|&b| b == 0)
    {
        return take(x, filler.len(), &picks, shape);
    }
    // `NONE` wraps around to the filler.
    picks.iter_mut().for_each(|pick| *pick = pick.wrapping_add(1));
    take(&joined([filler, x])?, filler.len(), &picks, shape)
}

/// The elements of at least one tensor, end to end in a vector.
pub(crate) fn joined<'a>(
    parts: impl IntoIterator<Item = &'a Tensor, IntoIter: Clone>,
) -> Result<Tensor> {
    let parts = parts.into_iter();
    let Some(first) = parts.clone().next() else { bail!(InvalidArgument, "there are no values") };
    let (dtype, shape) = (first.dtype(), [parts.clone().map(Tensor::len).sum()]);
    if let Some(other) = parts.clone().find(|part| part.dtype() != dtype) {
        bail!(InvalidArgument, "expected values of one dtype, got {first:?} and {other:?}");
    }
    match dtype {
        _ if parts.clone().count() == 1 => first.clone().reshaped(&shape),
        DType::String => {
            let strings = parts.filter_map(|part| part.strings().ok()).flat_map(Strings::iter);
            Tensor::from_strings(&shape, strings.collect())
        }
        DType::Variant => {
            Tensor::from_variants(&shape, parts.flat_map(Tensor::objects).cloned().collect())
        }
        _ => {
            let mut whole = Tensor::for_overwrite(dtype, &shape)?;
            let (target, mut end) = (whole.bytes_mut()?, 0);
            for bytes in parts.map(Tensor::bytes) {
                target[end..][..bytes.len()].copy_from_slice(bytes);
                end += bytes.len();
            }
            Ok(whole)
        }
    }
}

/// Items sorted into classes of equal ones, which are numbered as they first appear.
pub(crate) struct Classes {
    /// Each item's class.
    pub of: Vec<usize>,
    /// Each class's first item.
    pub firsts: Vec<usize>,
}

impl Classes {
    /// An item with no key equals nothing.
    pub fn by_key<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = Option<K>>) -> Classes {
        let mut known = FxHashMap::with_capacity_and_hasher(keys.len(), Default::default());
        let mut firsts = Vec::new();
        let classify = |(item, key): (usize, Option<K>)| {
            let fresh = firsts.len();
            let class = key.map_or(fresh, |key| *known.entry(key).or_insert(fresh));
            if class == fresh {
                firsts.push(item);
            }
            class
        };
        Classes { of: keys.enumerate().map(classify).collect(), firsts }
    }

    /// As `==` has it: the zeros are equal, and a NaN equals nothing.
    pub fn of_elements(x: &Tensor) -> Result<Classes> {
        if x.dtype() == DType::String {
            return Ok(Classes::by_key(x.strings()?.iter().map(Some)));
        }
        if x.dtype().is_integer() {
            return Ok(Classes::by_key(ints("the input", x)?.iter().map(Some)));
        }
        let is_number = compared(CompareOp::Eq, x, x)?;
        let x = match x.dtype() {
            DType::Bool => x.clone(),
            dtype => combined(BinaryOp::Add, x, &Tensor::zeros(dtype, x.shape())?)?,
        };
        let elements = x.bytes().chunks_exact(x.dtype().size()).zip(is_number.bytes());
        Ok(Classes::by_key(elements.map(|(bytes, &is_number)| (is_number != 0).then_some(bytes))))
    }
}

/// The elements of an integer tensor.
pub(crate) fn ints<'a>(name: &str, x: &'a Tensor) -> Result<Cow<'a, [i64]>> {
    Ok(match x.dtype() {
        DType::I64 => Cow::Borrowed(x.as_slice()?),
        DType::I32 => x.as_slice::<i32>()?.iter().map(|&value| value.into()).collect(),
        _ => crate::host::integers(name, x)?.collect(),
    })
}

pub(crate) fn defined<T>(found: Option<T>, name: &str, dtype: DType) -> Result<T> {
    found.ok_or_else(|| error!(InvalidArgument, "{name} is not defined for {dtype}"))
}

pub(crate) fn mapped(op: tench_scalar::UnaryOp, x: &Tensor) -> Result<Tensor> {
    let found = tench_scalar::unary(op, x.dtype()).zip(op.result(x.dtype()));
    let (run, dtype) = defined(found, op.name(), x.dtype())?;
    written(dtype, x.shape(), &|out| run(x.bytes(), out))
}

/// `op` on the pairs of elements of two equally long tensors.
pub(crate) fn combined(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let found = tench_scalar::binary(op, x.dtype()).zip(op.result(x.dtype()));
    let (run, dtype) = defined(found, op.name(), x.dtype())?;
    pairwise(run, dtype, x, y)
}

pub(crate) fn compared(op: CompareOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    pairwise(
        defined(tench_scalar::compare(op, x.dtype()), op.name(), x.dtype())?,
        DType::Bool,
        x,
        y,
    )
}

fn pairwise(run: tench_scalar::BinaryLoop, dtype: DType, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    ensure!((x.dtype(), x.len()) == (y.dtype(), y.len()), "{x:?} does not match {y:?}");
    written(dtype, x.shape(), &|out| run(x.bytes(), y.bytes(), out))
}

fn written(dtype: DType, shape: &[usize], write: &dyn Fn(&mut [u8])) -> Result<Tensor> {
    let mut tensor = Tensor::for_overwrite(dtype, shape)?;
    if !tensor.is_empty() {
        write(tensor.bytes_mut()?);
    }
    Ok(tensor)
}
