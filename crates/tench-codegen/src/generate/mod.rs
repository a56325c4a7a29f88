//! Writes each kind of kernel in the loop IR. Nothing here knows an instruction's encoding, and
//! the vector width is a parameter.

mod access;
mod epilogue;
mod gemm;
mod lanes;
mod math;
mod outer;
mod rows;
mod terms;
mod window;
mod winograd;

pub use terms::is_native;
pub(crate) use terms::is_native_formula;
pub use winograd::winograd_filter_matrix;

use crate::Isa;
use crate::kernel::Spec;
use crate::lir::Function;

/// The kernel, and the bytes of scratch that it needs for each column.
pub(crate) fn function(spec: &Spec, isa: Isa) -> (Function, usize) {
    let f = Function::new(isa);
    let mut scratch_per_column = 0;
    match spec {
        Spec::Rows(formula) => scratch_per_column = rows::generate(&f, formula, false),
        Spec::ShortRows(formula) => scratch_per_column = rows::generate(&f, formula, true),
        Spec::Gemm(spec) => gemm::generate(&f, spec),
        Spec::ListedRow(spec) => gemm::generate_listed(&f, spec),
        Spec::Outer(spec) => outer::generate(&f, spec),
        Spec::Window(spec) => window::generate(&f, spec),
        Spec::WinogradInput(spec) => winograd::generate_input(&f, spec),
        Spec::WinogradOutput(spec) => winograd::generate_output(&f, spec),
    }
    (f, scratch_per_column)
}
