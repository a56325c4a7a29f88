//! Kernels: the innermost loops of a program, for whichever CPU is there.
//!
//! A kernel is described by a small spec and called with a block of pointers and sizes. For AVX2
//! and AVX-512 the spec is written out in the loop IR (`generate`, `lir`) and encoded (`x86`).
//! Everything else runs in Rust (`portable`).

mod book;
mod formula;
mod fourier;
mod generate;
mod isa;
mod kernel;
mod lir;
mod portable;
mod spec;
mod x86;

pub use book::{CodeBook, Listing};
pub use formula::{Formula, Operand, Term, TermOp};
pub use fourier::{FourierArgs, RealFourier};
pub use generate::{is_native, winograd_filter_matrix};
pub use isa::Isa;
pub use kernel::{Kernel, KernelCache};
pub use spec::{
    Cursor, GemmArgs, GemmSpec, ListedArgs, OuterArgs, OuterSpec, RowArgs, Sweep, Taps, WindowArgs,
    WindowLine, WindowSpec, WinogradArgs, WinogradInputSpec, WinogradOutputSpec,
};
