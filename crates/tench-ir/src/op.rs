//! The IR's operations.
//!
//! An op holds only what its operands and its result type do not say. All but the checks are pure
//! and total, so they may be moved, merged or dropped freely.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tench_scalar::{BinaryOp, CompareOp, UnaryOp};
use tench_tensor::{Code, Tensor};

use crate::{Block, Dim};

/// How a window slides along one axis. The result type gives the number of positions, so the
/// padding after the data is implied.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Tap `t` of position `p` reads element `p * stride + t * dilation - pad_before`.
    pub pad_before: Dim,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The program's input of this number, given on each call.
    Input(usize),
    /// The program's weight of this number. Its shape is static and its value rarely changes.
    Weight(usize),
    /// A part of the state of the enclosing `While`.
    State,
    /// A small literal. Anything large is a `Weight`.
    Const(Tensor),
    /// A small integer or bool tensor of static shape, with these elements in row-major order.
    Dims(Vec<Dim>),
    /// Each element's position along `axis`, as `i32` or `i64`.
    Iota {
        axis: usize,
    },

    // Element-wise. All operands have the result's shape: broadcasts are explicit.
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(CompareOp),
    /// `(condition, if_true, if_false)`.
    Select,
    /// To the result's dtype, as `tench_scalar::convert` does.
    Convert,

    // Index maps.
    /// The same bytes as another dtype. A narrower one adds a last axis; a wider one removes it.
    /// Neither dtype is bool.
    Bitcast,
    /// Operand axis `i` becomes result axis `axes[i]`, and has that size or the constant size 1.
    /// `axes` increases.
    Broadcast {
        axes: Vec<usize>,
    },
    Reshape,
    /// Result axis `i` is operand axis `order[i]`.
    Transpose {
        order: Vec<usize>,
    },
    /// Along each axis, element `i` is the operand's `start + i * step`, which lies inside it.
    /// A negative step reverses.
    Slice {
        starts: Vec<Dim>,
        steps: Vec<i64>,
    },
    /// `(operand, one i32 or i64 scalar start for each of axes)`. Other axes are taken whole.
    /// Starts are clamped so that the slice fits.
    DynamicSlice {
        axes: Vec<usize>,
    },

    // Assembling.
    /// `(operand, update, starts..)`: the operand with a part replaced, placed as `DynamicSlice` is.
    DynamicUpdate {
        axes: Vec<usize>,
    },
    Concat {
        axis: usize,
    },
    /// `(operand, scalar filler)`. Along each axis, operand element `i` lands on
    /// `before + i * step`, which lies inside the result.
    Pad {
        before: Vec<Dim>,
        steps: Vec<usize>,
    },
    /// `(operand [B.., O.., N, S..], indices [B.., J..])` gives `[B.., O.., J.., S..]`, where `N` is
    /// at `axis`. Indices are `i32` or `i64`, and are clamped. With `N` = 0 the result is zeros.
    Gather {
        axis: usize,
        batch_axes: usize,
    },
    /// `(operand [N, S..], indices [J], updates [J, S..])`: the operand with each update, in order,
    /// combined into or replacing its row. An index outside `0..N` drops its update.
    Scatter {
        combine: Option<BinaryOp>,
    },

    // Reductions. Their `op` is one of `Add`, `Mul`, `Max`, `Min`, `And` and `Or`, and the order of
    // its applications is free.
    /// Removes `axes`, which increase. Over no elements it gives the op's identity.
    Reduce {
        op: BinaryOp,
        axes: Vec<usize>,
    },
    /// The inclusive running reduction along `axis`.
    Scan {
        op: BinaryOp,
        axis: usize,
    },
    /// The `i32` positions of the first elements of the last axis in sorted order; the result type
    /// says how many. The sort is stable, NaN is above every number, and -0 equals 0.
    TopK {
        largest: bool,
    },
    /// Reduces a window over each axis between the first and the last of `[N, spatial.., C]`.
    /// Padding counts as the op's identity.
    Pool {
        op: BinaryOp,
        windows: Vec<Window>,
    },
    /// `[B.., M, K]` times `[B.., K, N]` gives `[B.., M, N]`.
    Dot,
    /// `(input [N, spatial.., C], filter [window sizes.., C / groups, F])` gives
    /// `[N, positions.., F]`. Padding is zeros. `C` and `F` are static.
    Conv {
        windows: Vec<Window>,
        groups: usize,
    },
    /// `(image [N, spatial.., C], gradient [N, positions.., F])` gives `[taps.., C, F]`, in `f32`: the
    /// gradient of a `Conv` in one group for its filter. Every window lies inside the image.
    Correlate {
        strides: Vec<usize>,
        dilations: Vec<usize>,
    },
    /// `f32` `[rows, samples]` gives `[2, rows, length / 2 + 1]`: the real and the imaginary parts of
    /// each row's Fourier transform, with zeros after the samples. See [`Op::is_fourier_length`].
    RealFourier {
        length: usize,
    },

    // Effects. They give no value, keep their order, and stay in their block.
    /// Fails the call unless every element of the bool operand is true.
    Check {
        code: Code,
        message: Arc<str>,
    },
    /// Fails the call with `INVALID_ARGUMENT` unless every element of the `i32` or `i64` operand is
    /// in `0..limit`. The message gives `name`, the position and the value.
    CheckRange {
        name: Arc<str>,
        limit: Dim,
    },

    // Control flow. Blocks see every value defined before them in an enclosing block.
    /// `(initial state..)`. `state` lists the `State` nodes, which both blocks read. While the one
    /// bool scalar result of `condition` holds, the results of `body` become the state. Types never
    /// change from trip to trip.
    While {
        state: Vec<crate::Value>,
        condition: Block,
        body: Block,
    },
    /// `(i32 scalar)` runs the branch of that number, or the last one if it is out of range.
    /// All branches give the same types.
    Case {
        branches: Vec<Block>,
    },
    /// `(while or case)`: its result of this number.
    Result(usize),
}

impl Op {
    /// The name in the text form.
    pub fn name(&self) -> &'static str {
        match self {
            Op::Input(_) => "input",
            Op::Weight(_) => "weight",
            Op::State => "state",
            Op::Const(_) => "const",
            Op::Dims(_) => "dims",
            Op::Iota { .. } => "iota",
            Op::Unary(op) => op.name(),
            Op::Binary(op) => op.name(),
            Op::Compare(op) => op.name(),
            Op::Select => "select",
            Op::Convert => "convert",
            Op::Bitcast => "bitcast",
            Op::Broadcast { .. } => "broadcast",
            Op::Reshape => "reshape",
            Op::Transpose { .. } => "transpose",
            Op::Slice { .. } => "slice",
            Op::DynamicSlice { .. } => "dynamic_slice",
            Op::DynamicUpdate { .. } => "dynamic_update",
            Op::Concat { .. } => "concat",
            Op::Pad { .. } => "pad",
            Op::Gather { .. } => "gather",
            Op::Scatter { .. } => "scatter",
            Op::Reduce { .. } => "reduce",
            Op::Scan { .. } => "scan",
            Op::TopK { .. } => "top_k",
            Op::Pool { .. } => "pool",
            Op::Dot => "dot",
            Op::Conv { .. } => "conv",
            Op::Correlate { .. } => "correlate",
            Op::RealFourier { .. } => "real_fourier",
            Op::Check { .. } => "check",
            Op::CheckRange { .. } => "check_range",
            Op::While { .. } => "while",
            Op::Case { .. } => "case",
            Op::Result(_) => "result",
        }
    }

    /// Whether `RealFourier` takes this length. Longer signals are better done one at a time.
    pub fn is_fourier_length(length: usize) -> bool {
        length.is_power_of_two() && (32..=2048).contains(&length)
    }

    /// A loop's condition and body, or a case's branches.
    pub fn blocks(&self) -> SmallVec<[&Block; 2]> {
        match self {
            Op::While { condition, body, .. } => smallvec![condition, body],
            Op::Case { branches } => branches.iter().collect(),
            _ => SmallVec::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> SmallVec<[&mut Block; 2]> {
        match self {
            Op::While { condition, body, .. } => smallvec![condition, body],
            Op::Case { branches } => branches.iter_mut().collect(),
            _ => SmallVec::new(),
        }
    }

    /// Whether this is a check. Control flow that holds one has an effect too.
    pub fn is_effect(&self) -> bool {
        matches!(self, Op::Check { .. } | Op::CheckRange { .. })
    }

    pub fn is_control_flow(&self) -> bool {
        matches!(self, Op::While { .. } | Op::Case { .. })
    }

    pub fn is_elementwise(&self) -> bool {
        matches!(self, Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Convert)
    }
}
