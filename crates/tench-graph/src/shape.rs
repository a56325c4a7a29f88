//! Shapes as a graph declares them.

use std::fmt;

use tench_formats::proto::TensorShapeProto;
use tench_tensor::Shape;

/// A shape whose rank, or some of whose sizes, may be unknown. The default has an unknown rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PartialShape(pub Option<Vec<Option<usize>>>);

impl PartialShape {
    pub const UNKNOWN: PartialShape = PartialShape(None);

    pub fn known(sizes: &[usize]) -> PartialShape {
        PartialShape(Some(sizes.iter().copied().map(Some).collect()))
    }

    /// The size of each axis, or `None` if the rank is unknown.
    pub fn dims(&self) -> Option<&[Option<usize>]> {
        self.0.as_deref()
    }

    pub fn rank(&self) -> Option<usize> {
        self.dims().map(<[_]>::len)
    }

    /// The shape, if all of it is known.
    pub fn to_shape(&self) -> Option<Shape> {
        self.dims()?.iter().copied().collect()
    }

    /// Whether `shape` agrees with all that is known.
    pub fn accepts(&self, shape: &[usize]) -> bool {
        self.dims().is_none_or(|dims| {
            dims.len() == shape.len()
                && dims.iter().zip(shape).all(|(dim, &size)| dim.is_none_or(|dim| dim == size))
        })
    }
}

impl From<&TensorShapeProto> for PartialShape {
    fn from(proto: &TensorShapeProto) -> PartialShape {
        let dims = proto.dim.iter().map(|dim| usize::try_from(dim.size).ok());
        PartialShape((!proto.unknown_rank).then(|| dims.collect()))
    }
}

/// `[?, 224, 224, 3]`, or `[...]` for an unknown rank.
impl fmt::Display for PartialShape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(dims) = self.dims() else { return f.pad("[...]") };
        let size = |dim: &Option<usize>| dim.map_or("?".into(), |size| size.to_string());
        f.pad(&format!("[{}]", dims.iter().map(size).collect::<Vec<_>>().join(", ")))
    }
}
