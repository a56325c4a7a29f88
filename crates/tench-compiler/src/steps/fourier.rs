//! The spectra of rows of real samples.

use std::fmt;
use std::sync::Arc;

use tench_codegen::{Cursor, FourierArgs, RealFourier};
use tench_tensor::Result;

use super::{Binder, Place, Step, Task, share};
use crate::frame::Frame;
use crate::memory::View;

pub struct Spectra {
    pub fourier: Arc<RealFourier>,
    /// `[rows, samples]`, with consecutive samples.
    pub signals: View,
    /// Contiguous `[2, rows, frequencies]`.
    pub spectra: View,
}

struct SpectraTask {
    fourier: Arc<RealFourier>,
    signals: Place,
    spectra: Place,
    rows: usize,
    samples: usize,
    tasks: usize,
}

impl Step for Spectra {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let shape = binder.shape(&self.signals.layout.dims)?;
        let (rows, frequencies) = (shape[0], binder.size(&self.spectra.layout.dims[2]));
        if rows == 0 {
            return Ok(None);
        }
        let calls = rows.div_ceil(self.fourier.rows());
        let cycles = calls.saturating_mul(4 * frequencies * frequencies.ilog2() as usize);
        Ok(Some(Box::new(SpectraTask {
            fourier: self.fourier.clone(),
            signals: binder.place(&self.signals),
            spectra: binder.place(&self.spectra),
            rows,
            samples: shape[1],
            tasks: binder.tasks_for(cycles).min(calls),
        })))
    }
}

impl Task for SpectraTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        frame.share_out(self.tasks, self.fourier.scratch_bytes(), |task, scratch| {
            let most = self.fourier.rows();
            for first in share(self.rows.div_ceil(most), self.tasks, task).map(|call| call * most) {
                let cursor = |start: *mut u8, row_stride: isize| Cursor {
                    first: start.wrapping_offset(first as isize * row_stride),
                    row_stride,
                };
                let part =
                    |part| cursor(self.spectra.part(frame, &[2], part), self.spectra.strides[1]);
                let args = FourierArgs {
                    rows: most.min(self.rows - first),
                    samples: self.samples,
                    signals: cursor(self.signals.start(frame), self.signals.strides[0]),
                    spectra: [part(0), part(1)],
                    scratch,
                };
                // SAFETY: these rows lie in both views, and no other task has them.
                unsafe { self.fourier.call(&args) };
            }
        })
    }
}

impl fmt::Display for Spectra {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "fourier {} -> {}", self.signals, self.spectra)
    }
}
