//! Symbolic integers in a canonical form, so that equal sizes are usually equal structures.

mod bounds;
mod simplify;
mod stored;

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

/// An integer that each call supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Symbol {
    pub index: u32,
    pub range: SymbolRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum SymbolRange {
    /// From 0 to `i32::MAX`.
    Size,
    I32,
    I64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Function {
    FloorDiv,
    Min,
    Max,
}

/// What a polynomial cannot look into.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Atom {
    Symbol(Symbol),
    Call(Function, Arc<Operands>),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operands(pub Dim, pub Dim);

// `Dim` itself has no `Ord`, whose `min` and `max` would shadow the symbolic ones.
impl Ord for Operands {
    fn cmp(&self, other: &Operands) -> Ordering {
        (self.0.key(), self.1.key()).cmp(&(other.0.key(), other.1.key()))
    }
}

impl PartialOrd for Operands {
    fn partial_cmp(&self, other: &Operands) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

type Factors = SmallVec<[Atom; 2]>;

/// A coefficient times sorted atoms.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Term {
    factors: Factors,
    coefficient: i64,
}

/// A polynomial over symbols, floor divisions, minima and maxima. A constant allocates nothing.
///
/// Coefficients saturate. No valid size comes near that.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Dim {
    /// Highest degree first. Never empty, and no coefficient is zero.
    terms: Option<Arc<[Term]>>,
    constant: i64,
}

impl Dim {
    pub const ZERO: Dim = Dim { terms: None, constant: 0 };
    pub const ONE: Dim = Dim { terms: None, constant: 1 };

    pub fn as_const(&self) -> Option<i64> {
        self.terms.is_none().then_some(self.constant)
    }

    /// The value of a constant that is not negative.
    pub fn as_usize(&self) -> Option<usize> {
        usize::try_from(self.as_const()?).ok()
    }

    /// Whether this is the constant `value`.
    pub fn is(&self, value: i64) -> bool {
        self.as_const() == Some(value)
    }

    pub fn product<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Dim {
        dims.into_iter().fold(Dim::ONE, |product, dim| product.times(dim))
    }

    pub fn sum<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Dim {
        dims.into_iter().fold(Dim::ZERO, |sum, dim| sum.plus(dim))
    }

    /// The value for these values of the symbols. On overflow it is `i64::MAX`, which no tensor's
    /// size can be.
    #[inline]
    pub fn eval(&self, symbols: &[i64]) -> i64 {
        match self.terms {
            None => self.constant,
            Some(_) => self.checked_eval(symbols).unwrap_or(i64::MAX),
        }
    }

    /// The value, or `None` if it overflows or a symbol has no value.
    pub fn checked_eval(&self, symbols: &[i64]) -> Option<i64> {
        let mut sum = self.constant;
        for term in self.terms() {
            let mut product = term.coefficient;
            for atom in &term.factors {
                product = product.checked_mul(atom.eval(symbols)?)?;
            }
            sum = sum.checked_add(product)?;
        }
        Some(sum)
    }

    /// The number of atoms, nested ones too.
    pub(crate) fn complexity(&self) -> usize {
        let mut count = 0;
        self.any_atom(&mut |_| {
            count += 1;
            false
        });
        count
    }

    /// The number of atoms inside calls.
    pub(crate) fn nested_complexity(&self) -> usize {
        self.complexity() - self.terms().iter().map(|term| term.factors.len()).sum::<usize>()
    }

    /// A call that has no other inside it.
    pub(crate) fn innermost_call(&self) -> Option<Atom> {
        self.terms().iter().flat_map(|term| &term.factors).find_map(|atom| {
            let Atom::Call(_, of) = atom else { return None };
            of.0.innermost_call().or_else(|| of.1.innermost_call()).or_else(|| Some(atom.clone()))
        })
    }

    pub(crate) fn mentions(&self, atom: &Atom) -> bool {
        self.any_atom(&mut |other| other == atom)
    }

    pub(crate) fn constant_term(&self) -> i64 {
        self.constant
    }

    /// The largest magnitude among the constant and the coefficients.
    pub(crate) fn largest_coefficient(&self) -> u64 {
        let coefficients = self.terms().iter().map(|term| term.coefficient.unsigned_abs());
        coefficients.fold(self.constant.unsigned_abs(), u64::max)
    }

    /// Whether `test` holds for some atom, nested ones too.
    pub(crate) fn any_atom(&self, test: &mut dyn FnMut(&Atom) -> bool) -> bool {
        self.terms().iter().flat_map(|term| &term.factors).any(|atom| {
            test(atom)
                || matches!(atom, Atom::Call(_, of) if of.0.any_atom(test) || of.1.any_atom(test))
        })
    }

    /// Replaces each atom for which `replace` answers, and simplifies.
    pub(crate) fn substitute(&self, replace: &mut dyn FnMut(&Atom) -> Option<Dim>) -> Dim {
        let mut sum = Dim::from(self.constant);
        for term in self.terms() {
            let mut product = Dim::from(term.coefficient);
            for atom in &term.factors {
                let replaced = replace(atom).unwrap_or_else(|| atom.substitute_inside(replace));
                product = product.times(&replaced);
            }
            sum = sum.plus(&product);
        }
        sum
    }

    /// Solves `self == 0` for an atom that occurs once. Later symbols go first, so that the oldest
    /// of equal sizes survives.
    pub(crate) fn solve(&self) -> Option<(Atom, Dim)> {
        let solutions = self.linear_terms().filter_map(|(atom, coefficient, rest)| {
            let value = (-rest).exact_div(&Dim::from(coefficient))?;
            (!value.mentions(atom)).then(|| (atom.clone(), value))
        });
        solutions.max_by_key(|(atom, _)| match atom {
            Atom::Symbol(symbol) => (1 + u8::from(symbol.range != SymbolRange::Size), symbol.index),
            Atom::Call(..) => (0, 0),
        })
    }

    /// Each way to write this as `atom * coefficient + rest`.
    fn linear_terms(&self) -> impl Iterator<Item = (&Atom, i64, Dim)> {
        self.terms().iter().enumerate().filter(|(_, term)| term.factors.len() == 1).map(
            |(position, term)| {
                let mut rest = self.terms().to_vec();
                rest.remove(position);
                (&term.factors[0], term.coefficient, Dim::from_terms(rest, self.constant))
            },
        )
    }

    fn terms(&self) -> &[Term] {
        self.terms.as_deref().unwrap_or_default()
    }

    fn key(&self) -> (bool, &[Term], i64) {
        (self.terms.is_none(), self.terms(), self.constant)
    }

    fn from_terms(mut terms: Vec<Term>, mut constant: i64) -> Dim {
        terms.sort_unstable_by(|a, b| {
            b.factors.len().cmp(&a.factors.len()).then_with(|| a.factors.cmp(&b.factors))
        });
        terms.dedup_by(|next, kept| {
            let alike = next.factors == kept.factors;
            if alike {
                kept.coefficient = kept.coefficient.saturating_add(next.coefficient);
            }
            alike
        });
        if let Some(term) = terms.pop_if(|term| term.factors.is_empty()) {
            constant = constant.saturating_add(term.coefficient);
        }
        terms.retain(|term| term.coefficient != 0);
        Dim { terms: (!terms.is_empty()).then(|| terms.into()), constant }
    }

    /// The terms, with the constant as a last one that has no factors.
    fn all_terms(&self) -> impl Iterator<Item = Term> {
        let constant = Term { factors: Factors::new(), coefficient: self.constant };
        self.terms().iter().cloned().chain((self.constant != 0).then_some(constant))
    }

    fn plus(&self, other: &Dim) -> Dim {
        let constant = self.constant.saturating_add(other.constant);
        match (&self.terms, &other.terms) {
            (terms, None) | (None, terms) => Dim { terms: terms.clone(), constant },
            _ => Dim::from_terms([self.terms(), other.terms()].concat(), constant),
        }
    }

    fn minus(&self, other: &Dim) -> Dim {
        if self.terms == other.terms {
            return Dim::from(self.constant.saturating_sub(other.constant));
        }
        self.plus(&other.scaled(-1))
    }

    fn scaled(&self, factor: i64) -> Dim {
        let scale = |term: &Term| Term {
            factors: term.factors.clone(),
            coefficient: term.coefficient.saturating_mul(factor),
        };
        match factor {
            0 => Dim::ZERO,
            1 => self.clone(),
            _ => Dim {
                terms: self.terms.as_ref().map(|terms| terms.iter().map(scale).collect()),
                constant: self.constant.saturating_mul(factor),
            },
        }
    }

    fn times(&self, other: &Dim) -> Dim {
        match (self.as_const(), other.as_const()) {
            (Some(factor), _) => return other.scaled(factor),
            (_, Some(factor)) => return self.scaled(factor),
            _ => {}
        }
        let mut terms = Vec::new();
        for left in self.all_terms() {
            for Term { mut factors, coefficient } in other.all_terms() {
                factors.extend(left.factors.iter().cloned());
                factors.sort_unstable();
                let coefficient = coefficient.saturating_mul(left.coefficient);
                terms.push(Term { factors, coefficient });
            }
        }
        Dim::from_terms(terms, 0)
    }
}

impl Atom {
    #[inline]
    fn eval(&self, symbols: &[i64]) -> Option<i64> {
        match self {
            Atom::Symbol(symbol) => symbols.get(symbol.index as usize).copied(),
            Atom::Call(function, of) => {
                let (a, b) = (of.0.checked_eval(symbols)?, of.1.checked_eval(symbols)?);
                match function {
                    Function::FloorDiv => simplify::floor_quotient(a, b),
                    Function::Min => Some(a.min(b)),
                    Function::Max => Some(a.max(b)),
                }
            }
        }
    }

    fn substitute_inside(&self, replace: &mut dyn FnMut(&Atom) -> Option<Dim>) -> Dim {
        let Atom::Call(function, of) = self else { return self.clone().into() };
        let (a, b) = (of.0.substitute(replace), of.1.substitute(replace));
        if a == of.0 && b == of.1 { self.clone().into() } else { function.apply(&a, &b) }
    }
}

impl Function {
    pub(crate) const ALL: [Function; 3] = [Function::FloorDiv, Function::Min, Function::Max];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Function::FloorDiv => "div",
            Function::Min => "min",
            Function::Max => "max",
        }
    }

    pub(crate) fn apply(self, a: &Dim, b: &Dim) -> Dim {
        match self {
            Function::FloorDiv => a.floor_div(b),
            Function::Min => a.min(b),
            Function::Max => a.max(b),
        }
    }
}

impl From<Atom> for Dim {
    fn from(atom: Atom) -> Dim {
        let term = Term { factors: smallvec![atom], coefficient: 1 };
        Dim { terms: Some(Arc::new([term])), constant: 0 }
    }
}

impl From<i64> for Dim {
    fn from(constant: i64) -> Dim {
        Dim { terms: None, constant }
    }
}

impl From<i32> for Dim {
    fn from(constant: i32) -> Dim {
        Dim::from(i64::from(constant))
    }
}

impl From<usize> for Dim {
    fn from(constant: usize) -> Dim {
        Dim::from(i64::try_from(constant).unwrap_or(i64::MAX))
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Dim {
        dim.clone()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $function:ident,)+) => {$(
        impl<T: Into<Dim>> $operator<T> for Dim {
            type Output = Dim;
            fn $method(self, other: T) -> Dim {
                self.$function(&other.into())
            }
        }
        impl<T: Into<Dim>> $operator<T> for &Dim {
            type Output = Dim;
            fn $method(self, other: T) -> Dim {
                self.$function(&other.into())
            }
        }
        impl $operator<Dim> for i64 {
            type Output = Dim;
            fn $method(self, other: Dim) -> Dim {
                Dim::from(self).$function(&other)
            }
        }
        impl $operator<&Dim> for i64 {
            type Output = Dim;
            fn $method(self, other: &Dim) -> Dim {
                Dim::from(self).$function(other)
            }
        }
    )+};
}

operators! {
    Add add plus,
    Sub sub minus,
    Mul mul times,
}

impl Neg for &Dim {
    type Output = Dim;
    fn neg(self) -> Dim {
        self.scaled(-1)
    }
}

impl Neg for Dim {
    type Output = Dim;
    fn neg(self) -> Dim {
        self.scaled(-1)
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Atom::Symbol(Symbol { index, range: SymbolRange::Size }) => write!(f, "s{index}"),
            Atom::Symbol(Symbol { index, .. }) => write!(f, "e{index}"),
            Atom::Call(function, of) => write!(f, "{}({}, {})", function.name(), of.0, of.1),
        }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is(0) {
            return f.write_str("0");
        }
        for (position, Term { factors, coefficient }) in self.all_terms().enumerate() {
            if coefficient < 0 || position > 0 {
                f.write_str(if coefficient < 0 { "-" } else { "+" })?;
            }
            let mut separator = "";
            if coefficient.unsigned_abs() != 1 || factors.is_empty() {
                write!(f, "{}", coefficient.unsigned_abs())?;
                separator = "*";
            }
            for atom in factors {
                write!(f, "{separator}{atom}")?;
                separator = "*";
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
