//! Element-wise ops, which broadcast their operands as NumPy does.

use std::ops;

use tench_tensor::{DType, Result, bail};

use super::{Builder, Expr};
use crate::evaluate::defined;
use crate::{BinaryOp, CompareOp, Dim, Op, Type, UnaryOp};

/// The other operand of an op: an expression, or a number or dim that takes the first one's dtype.
pub trait Operand<'b> {
    fn into_expr(self, like: Expr<'b>) -> Expr<'b>;
}

impl<'b> Operand<'b> for Expr<'b> {
    fn into_expr(self, _: Expr<'b>) -> Expr<'b> {
        self
    }
}

macro_rules! operands {
    ($method:ident: $($kind:ty),+) => {$(
        impl<'b> Operand<'b> for $kind {
            fn into_expr(self, like: Expr<'b>) -> Expr<'b> {
                like.builder.$method(like.dtype(), self)
            }
        }
    )+};
}

operands!(scalar: f64, i64, i32, bool);
operands!(dim: usize, Dim, &Dim);

impl Builder {
    /// The shape to which all of `shapes` broadcast.
    pub fn broadcast_dims(&self, shapes: &[&[Dim]]) -> Result<Vec<Dim>> {
        let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
        let mut dims = vec![Dim::ONE; rank];
        for shape in shapes {
            for (common, dim) in dims[rank - shape.len()..].iter_mut().zip(*shape) {
                let dim = self.resolve(dim);
                if dim.is(1) || dim == *common {
                    continue;
                }
                // Equal examples come before ones, so that a batch of one pins nothing.
                if self.resolve(&*common).is(1) {
                    *common = dim;
                } else if self.unify(&*common, &dim) {
                    if dim.as_const().is_some() {
                        *common = dim;
                    }
                } else if self.unify(&*common, 1) {
                    *common = dim;
                } else if !self.unify(&dim, 1) {
                    let shapes: Vec<_> =
                        shapes.iter().map(|shape| format!("{:?}", self.examples(shape))).collect();
                    bail!(InvalidArgument, "incompatible shapes: {}", shapes.join(" vs. "));
                }
            }
        }
        Ok(dims.iter().map(|dim| self.resolve(dim)).collect())
    }

    fn elementwise(&self, op: Op, args: &[Expr], dtype: Result<DType>) -> Expr<'_> {
        let nodes: smallvec::SmallVec<[_; 3]> = args.iter().map(|arg| arg.node()).collect();
        let shapes: smallvec::SmallVec<[_; 3]> = nodes.iter().map(|n| &n.ty.dims[..]).collect();
        let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
        let dtype = match dtype {
            Ok(dtype) => dtype,
            Err(error) => return self.stand_in(error, nodes[args.len() - 1].ty.dtype, rank),
        };
        self.attempt(dtype, rank, || {
            let dims = self.broadcast_dims(&shapes)?;
            let args: smallvec::SmallVec<[_; 3]> =
                args.iter().map(|arg| arg.broadcast_to(&dims)).collect();
            Ok(self.emit(op, &args, Type { dtype, dims }))
        })
    }
}

impl<'b> Expr<'b> {
    pub fn unary(self, op: UnaryOp) -> Expr<'b> {
        let dtype = defined(op.result(self.dtype()), op.name(), self.dtype());
        self.builder.elementwise(Op::Unary(op), &[self], dtype)
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand<'b>) -> Expr<'b> {
        let (other, own) = (other.into_expr(self), self.dtype());
        let dtype = self.expect_same_dtype(other).and(defined(op.result(own), op.name(), own));
        self.builder.elementwise(Op::Binary(op), &[self, other], dtype)
    }

    pub fn compare(self, op: CompareOp, other: impl Operand<'b>) -> Expr<'b> {
        let (other, own) = (other.into_expr(self), self.dtype());
        let result = tench_scalar::compare(op, own).map(|_| DType::Bool);
        let dtype = self.expect_same_dtype(other).and(defined(result, op.name(), own));
        self.builder.elementwise(Op::Compare(op), &[self, other], dtype)
    }

    /// `if_true` where `self` holds, and `if_false` elsewhere.
    pub fn select(self, if_true: Expr<'b>, if_false: impl Operand<'b>) -> Expr<'b> {
        let if_false = if_false.into_expr(if_true);
        let checked = self.expect_dtype("a condition", &[DType::Bool]);
        let dtype = checked.and(if_true.expect_same_dtype(if_false)).map(|()| if_true.dtype());
        self.builder.elementwise(Op::Select, &[self, if_true, if_false], dtype)
    }

    pub fn convert(self, dtype: DType) -> Expr<'b> {
        if dtype == self.dtype() {
            return self;
        }
        self.builder.emit(Op::Convert, &[self], Type { dtype, dims: self.dims() })
    }

    /// `value` as an expression. A number becomes a scalar of this dtype.
    pub fn like(self, value: impl Operand<'b>) -> Expr<'b> {
        value.into_expr(self)
    }

    /// `value`, broadcast to this shape.
    pub fn full_like(self, value: impl Operand<'b>) -> Expr<'b> {
        self.like(value).broadcast_to(&self.dims())
    }

    pub fn clamp(self, low: impl Operand<'b>, high: impl Operand<'b>) -> Expr<'b> {
        self.max(low).min(high)
    }

    pub fn square(self) -> Expr<'b> {
        self * self
    }
}

macro_rules! unary_methods {
    ($($method:ident $op:ident),+) => {
        impl<'b> Expr<'b> {$(
            pub fn $method(self) -> Expr<'b> {
                self.unary(UnaryOp::$op)
            }
        )+}
    };
}

unary_methods! {
    abs Abs, sign Sign, popcount PopCount, floor Floor, ceil Ceil, round Round, sqrt Sqrt,
    rsqrt Rsqrt, exp Exp, expm1 Expm1, log Log, log1p Log1p, logistic Logistic, tanh Tanh, erf Erf,
    erfc Erfc, sin Sin, cos Cos, tan Tan, asin Asin, acos Acos, atan Atan, sinh Sinh, cosh Cosh,
    asinh Asinh, acosh Acosh, atanh Atanh, real Real, imag Imag
}

macro_rules! binary_methods {
    ($general:ident $kind:ident: $($method:ident $op:ident),+) => {
        impl<'b> Expr<'b> {$(
            pub fn $method(self, other: impl Operand<'b>) -> Expr<'b> {
                self.$general($kind::$op, other)
            }
        )+}
    };
}

binary_methods!(binary BinaryOp: pow Pow, max Max, min Min, atan2 Atan2, complex Complex);
binary_methods!(compare CompareOp: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident),+) => {$(
        impl<'b, T: Operand<'b>> ops::$operator<T> for Expr<'b> {
            type Output = Expr<'b>;
            fn $method(self, other: T) -> Expr<'b> {
                self.binary(BinaryOp::$op, other)
            }
        }
        impl<'b> ops::$operator<Expr<'b>> for f64 {
            type Output = Expr<'b>;
            fn $method(self, other: Expr<'b>) -> Expr<'b> {
                other.like(self).binary(BinaryOp::$op, other)
            }
        }
        impl<'b> ops::$operator<Expr<'b>> for i64 {
            type Output = Expr<'b>;
            fn $method(self, other: Expr<'b>) -> Expr<'b> {
                other.like(self).binary(BinaryOp::$op, other)
            }
        }
    )+};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, BitAnd bitand And,
    BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft, Shr shr ShiftRight
}

impl<'b> ops::Neg for Expr<'b> {
    type Output = Expr<'b>;
    fn neg(self) -> Expr<'b> {
        self.unary(UnaryOp::Neg)
    }
}

impl<'b> ops::Not for Expr<'b> {
    type Output = Expr<'b>;
    fn not(self) -> Expr<'b> {
        self.unary(UnaryOp::Not)
    }
}
