//! Inequalities that hold for every value of the symbols.

use super::{Atom, Dim, Function, SymbolRange};

/// A proof gives up after this many case splits.
const PROOF_STEPS: u32 = 48;

/// Stands for infinity. Sums of such bounds stay far inside `i128`.
const UNBOUNDED: i128 = 1 << 100;

type Bounds = (i128, i128);

fn product((a, b): Bounds, (c, d): Bounds) -> Bounds {
    let corners = [(a, c), (a, d), (b, c), (b, d)]
        .map(|(x, y)| x.saturating_mul(y).clamp(-UNBOUNDED, UNBOUNDED));
    corners.into_iter().fold((UNBOUNDED, -UNBOUNDED), |(low, high), x| (low.min(x), high.max(x)))
}

impl Atom {
    fn bounds(&self) -> Bounds {
        let (function, of) = match self {
            Atom::Call(function, of) => (function, of),
            Atom::Symbol(symbol) => {
                return match symbol.range {
                    SymbolRange::Size => (0, i32::MAX.into()),
                    SymbolRange::I32 => (i32::MIN.into(), i32::MAX.into()),
                    SymbolRange::I64 => (i64::MIN.into(), i64::MAX.into()),
                };
            }
        };
        let ((a, b), (c, d)) = (of.0.bounds(), of.1.bounds());
        match function {
            Function::Min => (a.min(c), b.min(d)),
            Function::Max => (a.max(c), b.max(d)),
            Function::FloorDiv if c == d && c > 0 && a.abs().max(b.abs()) < UNBOUNDED / 2 => {
                (a.div_euclid(c), b.div_euclid(c))
            }
            Function::FloorDiv if c >= 0 => (a.min(0), b.max(0)),
            Function::FloorDiv => (a.min(-b), b.max(-a)),
        }
    }
}

impl Dim {
    /// The least and the greatest value, by interval arithmetic.
    pub(crate) fn bounds(&self) -> Bounds {
        self.terms().iter().fold((self.constant.into(), self.constant.into()), |sum, term| {
            let coefficient = (term.coefficient.into(), term.coefficient.into());
            let (low, high) = term.factors.iter().map(Atom::bounds).fold(coefficient, product);
            (sum.0 + low, sum.1 + high)
        })
    }

    /// Whether `self <= other` can be shown for every value of the symbols.
    pub fn is_surely_at_most(&self, other: &Dim) -> bool {
        if self.terms == other.terms {
            return self.constant <= other.constant;
        }
        let ((low, high), (other_low, other_high)) = (self.bounds(), other.bounds());
        if high <= other_low || low > other_high {
            return high <= other_low;
        }
        (other - self).proves_non_negative(&mut { PROOF_STEPS })
    }

    fn proves_non_negative(&self, steps: &mut u32) -> bool {
        // Arithmetic on a larger coefficient may have saturated.
        if self.largest_coefficient() >= 1 << 62 {
            return false;
        }
        let (low, high) = self.bounds();
        if low >= 0 || high < 0 || *steps == 0 {
            return low >= 0;
        }
        *steps -= 1;
        // The outermost call goes first, so that what is nested in it can still cancel.
        let calls = self.linear_terms().filter_map(|(atom, coefficient, rest)| match atom {
            Atom::Call(function, of) => Some((*function, of, coefficient, rest)),
            Atom::Symbol(_) => None,
        });
        let outermost = calls.max_by_key(|(_, of, ..)| of.0.complexity() + of.1.complexity());
        let Some((function, of, coefficient, rest)) = outermost else { return false };
        if function == Function::FloorDiv {
            let Some(divisor) = of.1.as_const() else { return false };
            // `divisor * quotient` lies within `divisor - 1` below the dividend.
            let worst = if coefficient > 0 { &of.0 - (divisor - 1) } else { of.0.clone() };
            let scaled = worst * coefficient + rest * divisor;
            return (scaled + (divisor - 1)).proves_non_negative(steps);
        }
        let mut holds_for = |case: &Dim| (case * coefficient + &rest).proves_non_negative(steps);
        if (function == Function::Max) == (coefficient > 0) {
            holds_for(&of.0) || holds_for(&of.1)
        } else {
            holds_for(&of.0) && holds_for(&of.1)
        }
    }
}
