//! The element-wise operations. Each is total: none traps or panics on any value.

macro_rules! named_ops {
    ($(#[$doc:meta])* $kind:ident { $($(#[$note:meta])* $variant:ident $name:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $($(#[$note])* $variant,)+
        }

        impl $kind {
            pub const ALL: &[$kind] = &[$($kind::$variant,)+];

            /// The name in the IR's text form.
            pub fn name(self) -> &'static str {
                match self {
                    $($kind::$variant => $name,)+
                }
            }
        }
    };
}

named_ops! {
    /// An operation on one element. Integers wrap.
    UnaryOp {
        Neg "neg",
        /// Of a complex number, its real magnitude.
        Abs "abs",
        /// -1, 0 or 1. NaN stays NaN; a complex number is divided by its magnitude.
        Sign "sign",
        /// Logical for bools, bitwise for integers.
        Not "not",
        PopCount "popcount",
        Floor "floor",
        Ceil "ceil",
        /// Ties go to the even neighbour.
        Round "round",
        Sqrt "sqrt",
        Rsqrt "rsqrt",
        Exp "exp",
        Expm1 "expm1",
        Log "log",
        Log1p "log1p",
        Logistic "logistic",
        Tanh "tanh",
        Erf "erf",
        Erfc "erfc",
        Sin "sin",
        Cos "cos",
        Tan "tan",
        Asin "asin",
        Acos "acos",
        Atan "atan",
        Sinh "sinh",
        Cosh "cosh",
        Asinh "asinh",
        Acosh "acosh",
        Atanh "atanh",
        Real "real",
        Imag "imag",
    }
}

named_ops! {
    /// An operation on two elements of one dtype. Integers wrap.
    BinaryOp {
        Add "add",
        Sub "sub",
        Mul "mul",
        /// Integers round towards zero. Dividing by zero gives all ones, and `MIN / -1` gives `MIN`.
        Div "div",
        /// Has the sign of the dividend. An integer `x % 0` is `x`.
        Rem "rem",
        /// An integer to a negative power is 0, unless the base is 1 or -1.
        Pow "pow",
        /// NaN if either operand is. Either zero may stand for the larger of -0 and 0.
        Max "max",
        /// NaN if either operand is.
        Min "min",
        And "and",
        Or "or",
        Xor "xor",
        /// A count that is negative or past the width shifts every bit out.
        ShiftLeft "shl",
        /// Arithmetic for signed integers, logical for unsigned ones. Counts as for `ShiftLeft`.
        ShiftRight "shr",
        Atan2 "atan2",
        /// The complex number with these real and imaginary parts.
        Complex "complex",
    }
}

named_ops! {
    /// A comparison, which gives a bool. With a NaN, only `Ne` holds.
    CompareOp {
        Eq "eq",
        Ne "ne",
        Lt "lt",
        Le "le",
        Gt "gt",
        Ge "ge",
    }
}
