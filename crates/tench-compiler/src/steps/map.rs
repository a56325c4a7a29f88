//! Fused loops: element-wise work and reductions.

use std::fmt;

use tench_codegen::{Kernel, RowArgs};
use tench_ir::Dim;
use tench_tensor::{DType, Result, Shape};

use super::epilogue::{Cursors, Operands};
use super::{Binder, Fused, Step, Task, share};
use crate::frame::Frame;

/// Rows are only cut at multiples of this, so that two threads seldom share a cache line.
const COLUMN_GRAIN: usize = 32;

pub struct Map {
    pub fused: Fused,
    /// `[outer.., rows, columns]`.
    pub domain: Vec<Dim>,
}

struct MapTask {
    kernel: Kernel<RowArgs>,
    operands: Operands,
    outer: Shape,
    rows: usize,
    columns: usize,
    /// Lines are rows, counted through all the outer axes. This many at a time go to one task.
    lines_together: usize,
    units: usize,
    line_tasks: usize,
    column_tasks: usize,
    scratch_bytes: usize,
}

impl Step for Map {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let (formula, shape) = (&self.fused.formula, binder.shape(&self.domain)?);
        let (&columns, line_shape) = shape.split_last().expect("the domain has columns");
        let lines: usize = line_shape.iter().product();
        // Reductions over empty rows still have results.
        if lines == 0 || (columns == 0 && !formula.has_reductions()) {
            return Ok(None);
        }
        let operands = self.fused.bind(binder);
        // Lines that fold into the same result must run in order, on one thread.
        let is_folded = |&axis: &usize| {
            let stays =
                |&(operand, _): &(usize, usize)| operands.places[operand].strides[axis] == 0;
            line_shape[axis] > 1 && formula.stores.iter().any(stays)
        };
        let first_folded = (0..line_shape.len()).find(is_folded).unwrap_or(line_shape.len());
        let lines_together: usize = line_shape[first_folded..].iter().product();

        let vectors =
            lines.saturating_mul(columns.div_ceil(binder.kernels.isa().lanes(DType::F32)) + 2);
        let tasks = binder.tasks_for(vectors.saturating_mul(formula.cost()) / 2);
        let line_tasks = tasks.min(lines / lines_together);
        let column_tasks = match tasks / line_tasks {
            _ if formula.has_reductions() => 1,
            // Many narrow strips would each walk all the rows.
            wanted if lines_together > 1 => wanted.min(binder.threads.div_ceil(line_tasks)),
            wanted => wanted,
        };
        let kernel = binder.kernels.rows(formula.clone())?;
        let (&rows, outer) = line_shape.split_last().expect("the domain has rows");
        Ok(Some(Box::new(MapTask {
            scratch_bytes: kernel.scratch_bytes(columns),
            kernel,
            operands,
            outer: outer.into(),
            rows,
            columns,
            lines_together,
            units: lines / lines_together,
            line_tasks,
            column_tasks: column_tasks.min(columns.div_ceil(COLUMN_GRAIN)).max(1),
        })))
    }
}

impl Task for MapTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        frame.share_out(self.line_tasks * self.column_tasks, self.scratch_bytes, |task, scratch| {
            let units = share(self.units, self.line_tasks, task / self.column_tasks);
            let grains = share(
                self.columns.div_ceil(COLUMN_GRAIN),
                self.column_tasks,
                task % self.column_tasks,
            );
            let span = grains.start * COLUMN_GRAIN..self.columns.min(grains.end * COLUMN_GRAIN);
            let mut lines = units.start * self.lines_together..units.end * self.lines_together;
            let mut cursors = Cursors::new();
            while !lines.is_empty() {
                let (matrix, row) = (lines.start / self.rows, lines.start % self.rows);
                let rows = lines.len().min(self.rows - row);
                cursors.clear();
                cursors.extend(self.operands.cursors(
                    frame,
                    (&self.outer, matrix),
                    row,
                    span.start,
                ));
                let args =
                    RowArgs { rows, columns: span.len(), operands: cursors.as_ptr(), scratch };
                // SAFETY: this rectangle lies in every operand, and no other task writes its results.
                unsafe { self.kernel.call(&args) };
                lines.start += rows;
            }
        })
    }
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sizes: Vec<_> = self.domain.iter().map(Dim::to_string).collect();
        let name = if self.fused.formula.has_reductions() { "rows" } else { "map" };
        write!(f, "{name} [{}] {}", sizes.join(", "), self.fused)
    }
}
