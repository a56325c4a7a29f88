//! The parts in which a partitioned variable is saved.

use std::ops::Range;

use tench_tensor::{Result, Shape, error};

use crate::proto::{Extent, TensorSliceProto};

/// A box within a larger tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    pub(super) full_shape: Shape,
    pub(super) ranges: Vec<Range<usize>>,
}

impl Slice {
    /// Parses a saver's `shape_and_slices` entry, such as `10 4 0,5:-`: the full shape, then each
    /// axis as `start,length` or `-` for all. An empty entry means a whole tensor.
    pub fn parse(spec: &str) -> Result<Option<Slice>> {
        if spec.is_empty() {
            return Ok(None);
        }
        let extent = |text: &str| match text.split_once(',') {
            Some((start, length)) => Some((start.parse().ok()?, Some(length.parse().ok()?))),
            None => (text == "-").then_some((0, None)),
        };
        let parsed = spec.rsplit_once(' ').and_then(|(sizes, extents)| {
            let shape =
                sizes.split(' ').map(|size| size.parse().ok()).collect::<Option<Shape>>()?;
            Slice::new(&shape, &extents.split(':').map(extent).collect::<Option<Vec<_>>>()?)
        });
        parsed.map(Some).ok_or_else(|| error!(InvalidArgument, "'{spec}' is not a valid slice"))
    }

    pub(super) fn whole(shape: &[usize]) -> Slice {
        Slice { full_shape: shape.into(), ranges: shape.iter().map(|&size| 0..size).collect() }
    }

    pub(super) fn from_proto(shape: &[usize], proto: &TensorSliceProto) -> Option<Slice> {
        let extents: Vec<_> = proto.extent.iter().map(|axis| (axis.start, axis.length)).collect();
        Slice::new(shape, &extents)
    }

    pub(super) fn to_proto(&self) -> TensorSliceProto {
        let extent = |(range, &size): (&Range<usize>, &usize)| Extent {
            start: range.start as i64,
            length: (range.len() != size).then_some(range.len() as i64),
        };
        TensorSliceProto { extent: self.ranges.iter().zip(&self.full_shape).map(extent).collect() }
    }

    fn new(shape: &[usize], extents: &[(i64, Option<i64>)]) -> Option<Slice> {
        let range = |(&size, &(start, length)): (&usize, &(i64, Option<i64>))| {
            let Some(length) = length else { return Some(0..size) };
            let start = usize::try_from(start).ok()?;
            let end = start.checked_add(usize::try_from(length).ok()?)?;
            (end <= size).then_some(start..end)
        };
        let ranges = shape.iter().zip(extents).map(range).collect::<Option<_>>()?;
        (shape.len() == extents.len()).then(|| Slice { full_shape: shape.into(), ranges })
    }

    pub fn shape(&self) -> Shape {
        self.ranges.iter().map(Range::len).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).product()
    }

    /// The elements in both slices, if there are any.
    pub(super) fn overlap(&self, other: &Slice) -> Option<Slice> {
        let both = self.ranges.iter().zip(&other.ranges);
        let ranges = both.map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect();
        Some(Slice { full_shape: self.full_shape.clone(), ranges }).filter(|both| both.len() > 0)
    }

    /// Where each row of this slice lies among the elements of `outer`, which contains it.
    pub(super) fn rows_in<'a>(&'a self, outer: &'a Slice) -> impl Iterator<Item = Range<usize>> {
        let width = self.ranges.last().map_or(1, Range::len).max(1);
        (0..self.len() / width).map(move |row| {
            let (mut rest, mut stride, mut start) = (row * width, 1, 0);
            for (inner, outer) in self.ranges.iter().zip(&outer.ranges).rev() {
                start += (inner.start - outer.start + rest % inner.len()) * stride;
                rest /= inner.len();
                stride *= outer.len();
            }
            start..start + width
        })
    }
}

/// The index key of one part of a tensor, in the encoding that TensorFlow calls ordered code.
pub(super) fn part_key(name: &str, part: &TensorSliceProto) -> Vec<u8> {
    let mut key = vec![0];
    // Text never holds the byte 0xff, which would need an escape too.
    for &byte in name.as_bytes() {
        key.extend_from_slice(if byte == 0 { &[0, 0xff] } else { std::slice::from_ref(&byte) });
    }
    key.extend([0, 1]);
    match part.extent.len() {
        0 => key.push(0),
        rank => key.extend([1, rank as u8]),
    }
    for axis in &part.extent {
        put_signed(axis.start, &mut key);
        put_signed(axis.length.unwrap_or(-1), &mut key);
    }
    key
}

/// Big-endian in as few bytes as hold seven bits each, with one leading bit flipped for each byte.
fn put_signed(value: i64, key: &mut Vec<u8>) {
    let bits = 64 - (if value < 0 { !value } else { value }).leading_zeros() as usize;
    let length = bits / 7 + 1;
    let marker = ((1_i128 << length) - 1) << (7 * length);
    key.extend_from_slice(&(i128::from(value) ^ marker).to_be_bytes()[16 - length..]);
}
