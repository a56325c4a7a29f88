//! Which calls can share a batch.

use tench::{DType, Signature, Tensor, TensorSpec};

/// The parts of a sparse or ragged tensor have first axes of their own.
const COMPOSITE_PARTS: [&str; 3] = [".indices", ".dense_shape", ".row_splits_0"];

/// Calls with the same one can be joined: it has each input's rank and, unless those are to be
/// padded, its sizes after the first.
#[derive(PartialEq, Eq)]
pub(crate) struct Fit(Vec<usize>);

impl Fit {
    /// With the call's number of rows. `None` if it has to run by itself.
    pub fn of(
        signature: &Signature,
        inputs: &[Option<Tensor>],
        pads: bool,
    ) -> Option<(Fit, usize)> {
        (inputs.len() == signature.inputs().len()).then_some(())?;
        let (mut words, mut rows) = (Vec::new(), None);
        for (input, spec) in inputs.iter().zip(signature.inputs()) {
            let Some(input) = input else {
                words.push(0);
                continue;
            };
            let (&first, rest) = input.shape().split_first()?;
            let is_valid = spec.dtype().is_none_or(|dtype| dtype == input.dtype())
                && spec.shape_warning(input.shape()).is_none();
            let has_rows = may_have_rows(spec) && *rows.get_or_insert(first) == first;
            (is_valid && has_rows && can_be_cut(input.dtype())).then_some(())?;
            words.extend([input.shape().len(), input.dtype() as usize]);
            words.extend(if pads { &[] } else { rest });
        }
        Some((Fit(words), rows.filter(|&rows| rows > 0)?))
    }
}

/// Whether what the signature declares allows batches.
pub(super) fn may_batch(signature: &Signature) -> bool {
    signature.outputs().iter().all(may_have_rows)
}

pub(super) fn can_be_cut(dtype: DType) -> bool {
    dtype.is_plain() || dtype == DType::String
}

fn may_have_rows(spec: &TensorSpec) -> bool {
    matches!(spec.shape(), None | Some([None, ..]))
        && !COMPOSITE_PARTS.iter().any(|part| spec.name().ends_with(part))
}
