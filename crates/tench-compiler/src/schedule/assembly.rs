//! Steps for concatenations and gathers. A gather that is only concatenated writes in place.

use tench_ir::{Dim, Op, Value};
use tench_tensor::Result;

use super::Scheduler;
use crate::layout::Layout;
use crate::memory::View;
use crate::steps::{Assembly, Part};

impl Scheduler<'_> {
    pub(super) fn concat(&mut self, value: Value, axis: usize, group: usize) -> Result<()> {
        let whole = self.write(value);
        let dims = whole.layout.dims.clone();
        let (rows, inner) = (Dim::product(&dims[..axis]), Dim::product(&dims[axis + 1..]));
        let (mut starts, mut parts) = (vec![Dim::ZERO; dims.len()], Vec::new());
        for &arg in &self.program[value].args {
            let (base, sizes) = (self.sources[arg].base, &self.program[arg].ty.dims);
            let shape = [rows.clone(), &sizes[axis] * &inner];
            let is_absorbed = self.fusion.group_of[base.index()] == Some(group);
            let mut part = if is_absorbed { self.lookup(base, &shape) } else { None };
            if part.is_none() {
                if is_absorbed {
                    self.single(base, group)?;
                }
                let from = self.read(arg);
                part = as_rows(&from, &shape).map(Part::Copy);
                if part.is_none() {
                    let place = whole.layout.slice(&starts, &vec![1; dims.len()], sizes);
                    self.copy(from, whole.with(place));
                }
            }
            parts.extend(part.map(|part| (&starts[axis] * &inner, part)));
            starts[axis] = &starts[axis] + &sizes[axis];
        }
        if !parts.is_empty() {
            let to = whole.with(Layout::dense(&[rows, &dims[axis] * inner]));
            self.push(Assembly { to, parts });
        }
        Ok(())
    }

    /// Schedules a gather, unless its table has batch axes and then more before the indexed one.
    pub(super) fn try_gather(&mut self, value: Value, axis: usize) -> bool {
        let node = &self.program[value];
        let (table, indices) = (&self.program[node.args[0]].ty, &self.program[node.args[1]].ty);
        let rows = Dim::product(&table.dims[..axis]);
        let shape = match rows.is(1) {
            true => [indices.element_count(), Dim::product(&table.dims[axis + 1..])],
            false => [rows, Dim::product(&node.ty.dims[axis..])],
        };
        let Some(part) = self.lookup(value, &shape) else { return false };
        let to = self.write(value).with(Layout::dense(&shape));
        self.push(Assembly { to, parts: vec![(Dim::ZERO, part)] });
        true
    }

    /// A gather as the part that gives its elements in this shape.
    fn lookup(&mut self, value: Value, [rows, width]: &[Dim; 2]) -> Option<Part> {
        let node = &self.program[value];
        let Op::Gather { axis, batch_axes } = node.op else { return None };
        let dims = &self.program[node.args[0]].ty.dims;
        let (tables, size) = (Dim::product(&dims[..axis]), Dim::product(&dims[axis + 1..]));
        let batches = Dim::product(&dims[..batch_axes]);
        let picks = width.exact_div(&size)?;
        let (table_rows, index_rows) = match () {
            _ if tables.is(1) => (Dim::ONE, rows.clone()),
            _ if tables == *rows && (batches.is(1) || batches == *rows) => (tables, batches),
            _ => return None,
        };
        let table = self.repeated_rows(node.args[0], rows, &[table_rows, dims[axis].clone(), size]);
        let indices = self.repeated_rows(node.args[1], rows, &[index_rows, picks]);
        Some(Part::Lookup { table, indices })
    }

    /// The value in the shape `dims`, with any third axis contiguous. One row is repeated.
    fn repeated_rows(&mut self, value: Value, rows: &Dim, dims: &[Dim]) -> View {
        let mut view = self.read(value);
        let suits = |layout: &Layout| dims.len() < 3 || dims[2].is(1) || layout.strides[2].is(1);
        let mut layout = view.layout.reshape(dims).filter(suits).unwrap_or_else(|| {
            view = self.densify(view.clone());
            Layout::dense(dims)
        });
        layout.dims[0] = rows.clone();
        view.with(layout)
    }
}

/// The view as a matrix, unless that would be read across its rows.
fn as_rows(view: &View, shape: &[Dim; 2]) -> Option<View> {
    let layout = view.layout.reshape(shape)?;
    (layout.strides[1].is(0) || layout.strides[1].is(1)).then(|| view.with(layout))
}
