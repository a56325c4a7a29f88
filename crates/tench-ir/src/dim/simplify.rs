//! Division, minimum and maximum, in their simplest forms.

use super::{Atom, Dim, Function, Operands, Term};

/// Long division gives up after this many terms.
const MAX_QUOTIENT_TERMS: usize = 64;

/// Rounds down. Dividing by zero gives zero, and overflow gives `None`.
pub(super) fn floor_quotient(a: i64, b: i64) -> Option<i64> {
    if b == 0 {
        return Some(0);
    }
    let quotient = a.checked_div(b)?;
    Some(quotient - i64::from(a % b != 0 && (a < 0) != (b < 0)))
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn call(function: Function, a: Dim, b: Dim) -> Dim {
    Atom::Call(function, Operands(a, b).into()).into()
}

impl Term {
    fn exact_div(&self, divisor: &Term) -> Option<Term> {
        let mut factors = self.factors.clone();
        for atom in &divisor.factors {
            factors.remove(factors.iter().position(|factor| factor == atom)?);
        }
        (self.coefficient.checked_rem(divisor.coefficient)? == 0)
            .then(|| Term { factors, coefficient: self.coefficient / divisor.coefficient })
    }
}

impl Dim {
    /// The `q` for which `q * divisor` is this very polynomial.
    pub fn exact_div(&self, divisor: &Dim) -> Option<Dim> {
        let leading = divisor.all_terms().next()?;
        let (mut quotient, mut remainder) = (Dim::ZERO, self.clone());
        for _ in 0..MAX_QUOTIENT_TERMS {
            let Some(term) = remainder.all_terms().next() else { return Some(quotient) };
            let part = Dim::from_terms(vec![term.exact_div(&leading)?], 0);
            remainder = remainder - &part * divisor;
            quotient = quotient + part;
        }
        None
    }

    /// The quotient, rounded down. Where the divisor is zero the value is arbitrary.
    pub fn floor_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        match (self.as_const(), divisor.as_const()) {
            (Some(a), Some(b)) => floor_quotient(a, b).unwrap_or(i64::MAX).into(),
            (_, Some(0)) => Dim::ZERO,
            (_, Some(b @ 1..)) => self.floor_div_positive(b),
            (_, Some(b)) => (-self).floor_div_positive(b.saturating_neg()),
            (_, None) => self
                .exact_div(&divisor)
                .unwrap_or_else(|| call(Function::FloorDiv, self.clone(), divisor)),
        }
    }

    /// The quotient, rounded up.
    pub fn ceil_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        match divisor.as_const() {
            // The usual spelling, so that it meets sizes that were computed that way.
            Some(small @ 1..=0xffff_ffff) if self.as_const().is_none() => {
                (self + (small - 1)).floor_div(small)
            }
            _ => -(-self).floor_div(divisor),
        }
    }

    /// What `floor_div` leaves. It has the divisor's sign.
    pub fn floor_mod(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        self - self.floor_div(&divisor) * divisor
    }

    fn floor_div_positive(&self, divisor: i64) -> Dim {
        // Whole multiples move out, which leaves every coefficient in `0..divisor`.
        let whole = self.map_coefficients(|c| c.div_euclid(divisor));
        let rest = self.map_coefficients(|c| c.rem_euclid(divisor));
        let (low, high) = rest.bounds();
        if low >= 0 && high < i128::from(divisor) {
            return whole;
        }
        let common = rest.terms().iter().fold(divisor, |g, term| gcd(g, term.coefficient));
        let (rest, divisor) = (rest.map_coefficients(|c| c / common), divisor / common);
        let nested = rest.linear_terms().find_map(|(atom, coefficient, others)| {
            let (Atom::Call(Function::FloorDiv, inner), 1) = (atom, coefficient) else {
                return None;
            };
            let inner_divisor = inner.1.as_const()?;
            let both = inner_divisor.checked_mul(divisor)?;
            Some((&inner.0 + others * inner_divisor).floor_div_positive(both))
        });
        whole + nested.unwrap_or_else(|| call(Function::FloorDiv, rest, divisor.into()))
    }

    fn map_coefficients(&self, map: impl Fn(i64) -> i64) -> Dim {
        let terms = self.all_terms().map(|t| Term { coefficient: map(t.coefficient), ..t });
        Dim::from_terms(terms.collect(), 0)
    }

    pub fn min(&self, other: impl Into<Dim>) -> Dim {
        extreme(Function::Min, self, &other.into())
    }

    pub fn max(&self, other: impl Into<Dim>) -> Dim {
        extreme(Function::Max, self, &other.into())
    }
}

fn extreme(function: Function, a: &Dim, b: &Dim) -> Dim {
    let beats = |a: &Dim, b: &Dim| match function {
        Function::Min => a.is_surely_at_most(b),
        _ => b.is_surely_at_most(a),
    };
    if beats(a, b) {
        return a.clone();
    }
    if beats(b, a) {
        return b.clone();
    }
    // In `max(max(p, q) + r, c)`, a `q + r` that `c` beats never matters.
    for (outer, other) in [(a, b), (b, a)] {
        for (atom, coefficient, rest) in outer.linear_terms() {
            let Atom::Call(inner @ (Function::Min | Function::Max), of) = atom else { continue };
            if (*inner == function) != (coefficient > 0) {
                continue;
            }
            let (p, q) = (&of.0 * coefficient + &rest, &of.1 * coefficient + &rest);
            for (kept, dropped) in [(&p, &q), (&q, &p)] {
                if beats(other, dropped) {
                    return extreme(function, kept, other);
                }
            }
        }
    }
    let (first, second) = if a.key() <= b.key() { (a, b) } else { (b, a) };
    call(function, first.clone(), second.clone())
}
