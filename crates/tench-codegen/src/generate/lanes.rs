//! Vector arithmetic with operators, on a few vectors at once so that their latencies overlap.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

use crate::lir::{Function, Lane, Relation, Vector, VectorOp};

pub const MOST_VECTORS: usize = 4;

/// Up to [`MOST_VECTORS`] vectors of one lane type. A single vector pairs with each of several.
#[derive(Clone, Copy)]
pub struct Lanes<'f> {
    pub f: &'f Function,
    pub lane: Lane,
    vectors: [Vector; MOST_VECTORS],
    count: usize,
}

/// Lanes, or a literal to repeat in the lane type of the other operand.
pub trait Operand<'f>: Copy {
    fn beside(self, other: Lanes<'f>) -> Lanes<'f>;
}

impl<'f> Operand<'f> for Lanes<'f> {
    fn beside(self, _: Lanes<'f>) -> Lanes<'f> {
        self
    }
}

impl<'f> Operand<'f> for f64 {
    fn beside(self, other: Lanes<'f>) -> Lanes<'f> {
        match other.lane {
            Lane::F32 => other.repeating(&(self as f32).to_le_bytes()),
            Lane::F64 => other.repeating(&self.to_le_bytes()),
            Lane::I32 | Lane::I64 => other.bits(self as i64),
        }
    }
}

impl<'f> Lanes<'f> {
    pub fn new(
        f: &'f Function,
        lane: Lane,
        vectors: impl IntoIterator<Item = Vector>,
    ) -> Lanes<'f> {
        let mut lanes = Lanes { f, lane, vectors: [Vector(0); MOST_VECTORS], count: 0 };
        for vector in vectors {
            lanes.vectors[lanes.count] = vector;
            lanes.count += 1;
        }
        lanes
    }

    pub fn vector(self, index: usize) -> Vector {
        self.vectors[if self.count == 1 { 0 } else { index }]
    }

    /// The same bits as another lane type.
    pub fn cast(self, lane: Lane) -> Lanes<'f> {
        Lanes { lane, ..self }
    }

    pub fn repeating(self, pattern: &[u8]) -> Lanes<'f> {
        Lanes::new(self.f, self.lane, [self.f.constant(pattern)])
    }

    pub fn literal(self, value: f64) -> Lanes<'f> {
        value.beside(self)
    }

    /// A constant with these low bits in each lane.
    pub fn bits(self, bits: i64) -> Lanes<'f> {
        self.repeating(&bits.to_le_bytes()[..self.lane.bytes()])
    }

    /// Applies `op` to `args`, and gives the result this lane type.
    pub fn apply(self, op: VectorOp, args: &[Lanes<'f>]) -> Lanes<'f> {
        let count = args.iter().map(|arg| arg.count).max().unwrap_or(1);
        let each = |index| {
            let args: smallvec::SmallVec<[_; 3]> =
                args.iter().map(|arg| arg.vector(index)).collect();
            self.f.apply(op, &args)
        };
        Lanes::new(self.f, self.lane, (0..count).map(each))
    }

    pub fn unary(self, op: VectorOp) -> Lanes<'f> {
        self.apply(op, &[self])
    }

    pub fn binary(self, op: VectorOp, other: impl Operand<'f>) -> Lanes<'f> {
        self.apply(op, &[self, other.beside(self)])
    }

    pub fn mul_add(self, factor: impl Operand<'f>, addend: impl Operand<'f>) -> Lanes<'f> {
        self.apply(VectorOp::MulAdd(self.lane), &[self, factor.beside(self), addend.beside(self)])
    }

    /// A mask as wide as the lanes.
    pub fn is(self, relation: Relation, other: impl Operand<'f>) -> Lanes<'f> {
        self.binary(VectorOp::Compare(self.lane, relation), other)
    }

    pub fn is_below(self, other: impl Operand<'f>) -> Lanes<'f> {
        other.beside(self).is(Relation::Greater, self)
    }

    /// `replacement` where the mask is set, and `self` elsewhere.
    pub fn unless(self, mask: Lanes<'f>, replacement: impl Operand<'f>) -> Lanes<'f> {
        self.apply(VectorOp::Select, &[mask, replacement.beside(self), self])
    }

    /// NaN passes through this and `at_least`.
    pub fn at_most(self, limit: f64) -> Lanes<'f> {
        self.literal(limit).binary(VectorOp::Min(self.lane), self)
    }

    pub fn at_least(self, limit: f64) -> Lanes<'f> {
        self.literal(limit).binary(VectorOp::Max(self.lane), self)
    }

    pub fn sign_bit(self) -> Lanes<'f> {
        self.bits(1 << (8 * self.lane.bytes() - 1))
    }

    /// Of floats.
    pub fn magnitude(self) -> Lanes<'f> {
        self & self.bits(!(1 << (8 * self.lane.bytes() - 1)))
    }

    pub fn inverted(self) -> Lanes<'f> {
        self ^ self.bits(-1)
    }

    pub fn convert(self, to: Lane) -> Lanes<'f> {
        self.unary(VectorOp::Convert(self.lane, to)).cast(to)
    }

    /// The 32-bit lanes at these positions, which repeat to fill the vector.
    pub fn permute(self, positions: &[i32]) -> Lanes<'f> {
        let positions = self.repeating(bytemuck::cast_slice(positions));
        self.apply(VectorOp::Permute, &[positions, self]).cast(Lane::I32)
    }

    /// The low 32 bits of each 64, packed together.
    pub fn low_halves(self) -> Lanes<'f> {
        self.permute(&[0, 2, 4, 6, 8, 10, 12, 14])
    }

    /// Whether it is a float constant, which is then known not to be NaN.
    pub fn is_known_number(self) -> bool {
        let constants = self.f.constants.borrow();
        let found = constants.iter().find(|(vector, _)| *vector == self.vectors[0]);
        found.is_some_and(|(_, bytes)| match self.lane {
            Lane::F32 => !bytemuck::pod_read_unaligned::<f32>(&bytes[..4]).is_nan(),
            _ => !bytemuck::pod_read_unaligned::<f64>(&bytes[..8]).is_nan(),
        })
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:expr,)+) => {$(
        impl<'f, T: Operand<'f>> $name<T> for Lanes<'f> {
            type Output = Lanes<'f>;

            fn $method(self, other: T) -> Lanes<'f> {
                self.binary($op(self.lane), other)
            }
        }
    )+};
}

operators! {
    Add add VectorOp::Add,
    Sub sub VectorOp::Sub,
    Mul mul VectorOp::Mul,
    Div div VectorOp::Div,
    BitAnd bitand |_| VectorOp::And,
    BitOr bitor |_| VectorOp::Or,
    BitXor bitxor |_| VectorOp::Xor,
}
