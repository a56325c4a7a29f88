//! Whether two sets of outputs agree, up to the rounding that another order of operations causes.

use tench_tensor::{DType, Tensor};
use tench_values::{Scalar, position};

/// Rounding errors add up over the layers of a whole model.
pub const WHOLE_MODEL_SLACK: f64 = 10.0;

/// Values near zero are judged by this share of the largest value in their tensor.
const FLOOR: f64 = 0.1;

/// One line for each output that differs from the logged one.
pub fn differences(got: &[(String, Tensor)], want: &[(String, Tensor)], slack: f64) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, want) in want {
        match got.iter().find(|(other, _)| other == name) {
            Some((_, got)) => {
                lines.extend(difference(got, want, slack).map(|how| format!("{name}: {how}")));
            }
            None => lines.push(format!("{name}: the log has this output, and the model does not")),
        }
    }
    let unlogged = got.iter().filter(|(name, _)| want.iter().all(|(other, _)| other != name));
    lines.extend(unlogged.map(|(name, _)| format!("{name}: the log lacks this output")));
    lines
}

/// The largest error of any float, as a share of the largest logged magnitude in its tensor.
/// `None` if there is no float to compare. A logged value that is not finite does not count.
pub fn largest_error(got: &[(String, Tensor)], want: &[(String, Tensor)]) -> Option<f64> {
    let error = |(name, want): &(String, Tensor)| {
        let (_, got) =
            got.iter().find(|(other, got)| other == name && got.shape() == want.shape())?;
        let floats = |tensor| Scalar::all(tensor).filter_map(Scalar::complex);
        let pairs = floats(got).zip(floats(want)).filter(|(_, want)| want.is_finite());
        let (mut error, mut largest) = (0f64, f64::MIN_POSITIVE);
        for (got, want) in pairs {
            error = error.max(if got.is_nan() { f64::INFINITY } else { (got - want).norm() });
            largest = largest.max(want.norm());
        }
        Some(error / largest)
    };
    let is_float = |(_, want): &&(String, Tensor)| tolerance(want.dtype()) > 0.0;
    want.iter().filter(is_float).filter_map(error).reduce(f64::max)
}

fn difference(got: &Tensor, want: &Tensor, slack: f64) -> Option<String> {
    if (got.dtype(), got.shape()) != (want.dtype(), want.shape()) {
        return Some(format!("got {got:?}, logged {want:?}"));
    }
    let tolerance = slack * tolerance(want.dtype());
    let size = |value: tench::Complex64| if value.is_finite() { value.norm() } else { 0.0 };
    let largest = Scalar::all(want).filter_map(Scalar::complex).map(size).fold(0.0, f64::max);
    let agree = |got: Scalar, want: Scalar| {
        got == want
            || got.complex().zip(want.complex()).is_some_and(|(got, want)| {
                let near = (got - want).norm() <= tolerance * (size(want) + FLOOR * largest);
                tolerance > 0.0 && (near || (got.is_nan() && want.is_nan()))
            })
    };
    let pairs = Scalar::all(got).zip(Scalar::all(want)).enumerate();
    let mut differing = pairs.filter(|&(_, (got, want))| !agree(got, want));
    let (index, (first_got, first_want)) = differing.next()?;
    let show = |value| match value {
        Scalar::Float(value) if want.dtype() != DType::F64 => format!("{:?}", value as f32),
        other => other.to_string(),
    };
    Some(format!(
        "{} of {} values differ; at {:?} got {}, logged {}",
        1 + differing.count(),
        want.len(),
        position(want.shape(), index),
        show(first_got),
        show(first_want),
    ))
}

fn tolerance(dtype: DType) -> f64 {
    match dtype.real_part() {
        DType::F16 => 1e-2,
        DType::BF16 => 4e-2,
        DType::F32 => 1e-4,
        DType::F64 => 1e-9,
        _ => 0.0,
    }
}
