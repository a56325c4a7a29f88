//! C's formats for floats.

use std::fmt::Write;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notation {
    /// `%f`
    Fixed,
    /// `%e`
    Scientific,
    /// `%g`
    Shortest,
}

/// Enough for every digit of any `f64`, and within what Rust formats.
const MAX_DIGITS: usize = 1100;

/// Appends `x`. `alternate` is C's `#` flag, which keeps the point and trailing zeros.
pub(super) fn float(out: &mut String, x: f64, style: Notation, precision: usize, alternate: bool) {
    if !x.is_finite() {
        out.push_str(if x.is_sign_negative() { "-" } else { "" });
        return out.push_str(if x.is_nan() { "nan" } else { "inf" });
    }
    let start = out.len();
    let mut decimals = precision.saturating_sub(usize::from(style == Notation::Shortest));
    let mut exponent = None;
    if style != Notation::Fixed {
        let _ = write!(out, "{x:.*e}", decimals.min(MAX_DIGITS));
        let mark = out.rfind('e').unwrap_or(start);
        let power: i64 = out[mark + 1..].parse().unwrap_or(0);
        if style == Notation::Shortest && (-4..=decimals as i64).contains(&power) {
            decimals = (decimals as i64 - power) as usize;
            out.truncate(start);
        } else {
            exponent = Some(power);
            out.truncate(mark);
        }
    }
    if exponent.is_none() {
        let _ = write!(out, "{x:.*}", decimals.min(MAX_DIGITS));
    }
    out.extend(std::iter::repeat_n('0', decimals.saturating_sub(MAX_DIGITS)));
    if alternate && decimals == 0 {
        out.push('.');
    } else if !alternate && decimals > 0 && style == Notation::Shortest {
        out.truncate(out.trim_end_matches('0').trim_end_matches('.').len());
    }
    if let Some(power) = exponent {
        let _ = write!(out, "e{power:+03}");
    }
}
