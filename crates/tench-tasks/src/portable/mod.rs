//! Kernels in plain Rust, for other CPUs and for the operations that are not generated.

mod gemm;
mod interpreter;
mod number;
mod outer;
mod window;

use tench_tensor::{DType, bf16};

use crate::spec::{GemmSpec, OuterSpec, RowArgs, WindowSpec};
use crate::wire::wire;
pub(crate) use gemm::TILE_ROWS;
pub use interpreter::Interpreter;
pub use number::Number;

pub enum Kernel {
    Rows(Interpreter),
    Gemm(GemmSpec, Interpreter),
    Outer(OuterSpec),
    Window(WindowSpec, Interpreter),
}

wire!(enum Kernel {
    0 => Rows(formula),
    1 => Gemm(spec, epilogue),
    2 => Outer(spec),
    3 => Window(spec, epilogue)
});

impl Kernel {
    pub fn scratch_bytes(&self, columns: usize) -> usize {
        match self {
            Kernel::Rows(formula) | Kernel::Gemm(_, formula) | Kernel::Window(_, formula) => {
                formula.scratch_bytes(columns)
            }
            Kernel::Outer(_) => 0,
        }
    }

    /// # Safety
    /// `args` points at the argument block of this kind of kernel, which is valid for it.
    pub unsafe fn call(&self, args: *const u8) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Kernel::Rows(interpreter) => {
                    let args = &*args.cast::<RowArgs>();
                    for row in 0..args.rows {
                        interpreter.row(args.operands, args.scratch, row, args.columns);
                    }
                }
                Kernel::Gemm(spec, epilogue) => {
                    let run = match spec.stored {
                        DType::F64 => gemm::run::<f64, f64, 4>,
                        DType::BF16 => gemm::run::<f32, bf16, 8>,
                        DType::I8 => gemm::run::<f32, i8, 8>,
                        _ => gemm::run::<f32, f32, 8>,
                    };
                    run(spec, epilogue, &*args.cast());
                }
                Kernel::Outer(spec) => outer::run(spec, &*args.cast()),
                Kernel::Window(spec, epilogue) => window::run(spec, epilogue, &*args.cast()),
            }
        }
    }
}
