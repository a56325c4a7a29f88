//! Index maps: where each element of a value lies in a buffer, with symbolic sizes.

use tench_ir::Dim;

/// Strides and the offset count elements. An axis of the constant size 1 has stride 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub dims: Vec<Dim>,
    pub strides: Vec<Dim>,
    pub offset: Dim,
}

/// Neighbouring axes that step through memory as one.
pub struct Run {
    pub size: Dim,
    pub stride: Dim,
}

impl Layout {
    pub fn new(dims: &[Dim], strides: impl IntoIterator<Item = Dim>, offset: Dim) -> Layout {
        let normal = |(size, stride): (&Dim, Dim)| if size.is(1) { Dim::ZERO } else { stride };
        Layout {
            dims: dims.to_vec(),
            strides: dims.iter().zip(strides).map(normal).collect(),
            offset,
        }
    }

    /// Row-major, from the start of the buffer.
    pub fn dense(dims: &[Dim]) -> Layout {
        let mut strides = vec![Dim::ONE; dims.len()];
        for axis in (1..dims.len()).rev() {
            strides[axis - 1] = &strides[axis] * &dims[axis];
        }
        Layout::new(dims, strides, Dim::ZERO)
    }

    pub fn count(&self) -> Dim {
        Dim::product(&self.dims)
    }

    /// From the innermost outwards.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for (size, stride) in
            self.dims.iter().zip(&self.strides).rev().filter(|(size, _)| !size.is(1))
        {
            match runs.last_mut() {
                Some(inner) if &inner.size * &inner.stride == *stride => {
                    inner.size = &inner.size * size
                }
                _ => runs.push(Run { size: size.clone(), stride: stride.clone() }),
            }
        }
        runs
    }

    /// Whether the elements follow each other with no gaps, from any offset.
    pub fn is_contiguous(&self) -> bool {
        match &self.runs()[..] {
            [] => true,
            [only] => only.stride.is(1),
            _ => false,
        }
    }

    /// Whether vector code can read along the innermost run: it is consecutive or all one element.
    pub fn suits_vectors(&self) -> bool {
        self.runs().first().is_none_or(|inner| inner.stride.is(0) || inner.stride.is(1))
    }

    pub fn repeats_elements(&self) -> bool {
        self.runs().iter().any(|run| run.stride.is(0))
    }

    pub fn broadcast(&self, axes: &[usize], dims: &[Dim]) -> Layout {
        let mut strides = vec![Dim::ZERO; dims.len()];
        for (&axis, stride) in axes.iter().zip(&self.strides) {
            strides[axis] = stride.clone();
        }
        Layout::new(dims, strides, self.offset.clone())
    }

    /// Each element repeated along a new last axis.
    pub fn spread(&self, columns: &Dim) -> Layout {
        let axes: Vec<usize> = (0..self.dims.len()).collect();
        self.broadcast(&axes, &[&self.dims[..], std::slice::from_ref(columns)].concat())
    }

    pub fn transpose(&self, order: &[usize]) -> Layout {
        let pick = |from: &[Dim]| order.iter().map(|&axis| from[axis].clone()).collect();
        Layout { dims: pick(&self.dims), strides: pick(&self.strides), offset: self.offset.clone() }
    }

    pub fn slice(&self, starts: &[Dim], steps: &[i64], dims: &[Dim]) -> Layout {
        let skips = starts.iter().zip(&self.strides);
        let offset =
            skips.fold(self.offset.clone(), |offset, (start, stride)| offset + start * stride);
        Layout::new(
            dims,
            self.strides.iter().zip(steps).map(|(stride, &step)| stride * step),
            offset,
        )
    }

    /// The same strides over fewer elements, for a start that is added at run time.
    pub fn window(&self, dims: &[Dim]) -> Layout {
        Layout::new(dims, self.strides.iter().cloned(), Dim::ZERO)
    }

    /// The same elements in the same order, if strides can say so.
    pub fn reshape(&self, dims: &[Dim]) -> Option<Layout> {
        let mut runs = self.runs();
        if runs.len() <= 1 {
            let step = runs.pop().map_or(Dim::ONE, |run| run.stride);
            let strides = Layout::dense(dims).strides.into_iter().map(|stride| stride * &step);
            return Some(Layout::new(dims, strides, self.offset.clone()));
        }
        runs.reverse();
        let mut strides = vec![Dim::ZERO; dims.len()];
        for (size, stride) in dims.iter().zip(&mut strides).rev().filter(|(size, _)| !size.is(1)) {
            let run = runs.pop()?;
            if run.size != *size {
                runs.push(Run { size: run.size.exact_div(size)?, stride: &run.stride * size });
            }
            *stride = run.stride;
        }
        runs.is_empty().then(|| Layout::new(dims, strides, self.offset.clone()))
    }

    /// Splits the axes of `domain` further, until each lies within one of this layout's runs.
    pub fn refine(&self, domain: &[Dim]) -> Option<Vec<Dim>> {
        let mut runs: Vec<Dim> = self.runs().into_iter().rev().map(|run| run.size).collect();
        let (mut left, mut refined) = (domain.to_vec(), Vec::new());
        // The outermost run takes whatever is left.
        while runs.len() > 1 {
            let (axis, run) = (left.pop()?, runs.pop()?);
            if axis == run {
                refined.push(axis);
            } else if let Some(rest) = axis.exact_div(&run) {
                left.push(rest);
                refined.push(run);
            } else {
                runs.push(run.exact_div(&axis)?);
                refined.push(axis);
            }
        }
        left.extend(refined.into_iter().rev());
        Some(left)
    }
}
