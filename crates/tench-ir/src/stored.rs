//! The binary form of programs, which the disk cache keeps. Unlike the text form it is exact.

use tench_codec::stored;

use crate::{Block, Guard, Node, Op, Program, Source, Symbols, Type, Value, Window};

stored!(struct Program { nodes, root, inputs, weights, symbols });
stored!(struct Node { op, args, ty, origin });
stored!(struct Block { nodes, results });
stored!(struct Type { dtype, dims });
stored!(tuple Value { number });
stored!(struct Window { size, stride, dilation, pad_before });
stored!(struct Symbols { sources, examples, guards });
stored!(enum Source { 0 Axis { input, axis }, 1 Element { input, position } });
stored!(enum Guard { 0 Equal(a, b), 1 NotEqual(a, b), 2 AtLeast(a, b), 3 Pinned { input, value } });

stored!(enum Op {
    0 Input(number),
    1 Weight(number),
    2 State,
    3 Const(tensor),
    4 Dims(dims),
    5 Iota { axis },
    6 Unary(op),
    7 Binary(op),
    8 Compare(op),
    9 Select,
    10 Convert,
    11 Bitcast,
    12 Broadcast { axes },
    13 Reshape,
    14 Transpose { order },
    15 Slice { starts, steps },
    16 DynamicSlice { axes },
    17 DynamicUpdate { axes },
    18 Concat { axis },
    19 Pad { before, steps },
    20 Gather { axis, batch_axes },
    21 Scatter { combine },
    22 Reduce { op, axes },
    23 Scan { op, axis },
    24 TopK { largest },
    25 Pool { op, windows },
    26 Dot,
    27 Conv { windows, groups },
    28 Check { code, message },
    29 CheckRange { name, limit },
    30 While { state, condition, body },
    31 Case { branches },
    32 Result(number),
    33 Correlate { strides, dilations },
    34 RealFourier { length },
});
