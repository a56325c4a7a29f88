//! The binary form of dimensions.

use tench_codec::stored;

use super::{Atom, Dim, Function, Operands, Symbol, SymbolRange, Term};

stored!(struct Dim { terms, constant });
stored!(struct Term { factors, coefficient });
stored!(enum Atom { 0 Symbol(symbol), 1 Call(function, operands) });
stored!(tuple Operands { first, second });
stored!(enum Function { 0 FloorDiv, 1 Min, 2 Max });
stored!(struct Symbol { index, range });
stored!(enum SymbolRange { 0 Size, 1 I32, 2 I64 });
