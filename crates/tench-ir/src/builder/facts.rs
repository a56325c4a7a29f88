//! What is known about the symbols: guards, and the substitutions that follow from them.

use rustc_hash::{FxHashMap, FxHashSet};
use tench_tensor::{DType, Result, ensure, error};

use super::Builder;
use crate::dim::{Atom, Function};
use crate::{Dim, Guard, Source, Symbols};

/// A dim with more atoms than this inside its calls is simplified by guards.
const MAX_NESTED_ATOMS: usize = 48;

/// Replacing an atom can expose another one to replace, but seldom twice.
const MAX_RESOLVE_ROUNDS: usize = 8;

#[derive(Default)]
pub(super) struct Facts {
    pub symbols: Symbols,
    /// For each symbol, the number of nodes that came before it.
    births: Vec<usize>,
    substitutions: FxHashMap<Atom, Dim>,
    /// Each change to `substitutions`, with the value that it replaced.
    changes: Vec<(Atom, Option<Dim>)>,
    recorded: FxHashSet<Guard>,
    /// The guarded lower bounds of each dim, the tightest last.
    lower_bounds: FxHashMap<Dim, Vec<i64>>,
}

#[derive(Clone, PartialEq)]
pub(super) struct FactsMark {
    symbols: usize,
    guards: usize,
    changes: usize,
}

/// Moves the symbols of `a ~ b` to the left and the constant to the right.
fn balance(a: &Dim, b: &Dim) -> (Dim, Dim) {
    let difference = a - b;
    let constant = Dim::from(difference.constant_term());
    (difference - &constant, -constant)
}

impl Facts {
    pub fn from_symbols(Symbols { sources, examples, guards }: Symbols) -> Facts {
        let symbols = Symbols { sources, examples, guards: Vec::new() };
        let mut facts = Facts { symbols, ..Facts::default() };
        guards.into_iter().for_each(|guard| facts.record(guard));
        facts
    }

    pub fn mark(&self) -> FactsMark {
        let Symbols { sources, guards, .. } = &self.symbols;
        FactsMark { symbols: sources.len(), guards: guards.len(), changes: self.changes.len() }
    }

    pub fn rollback(&mut self, mark: &FactsMark) {
        self.symbols.sources.truncate(mark.symbols);
        self.symbols.examples.truncate(mark.symbols);
        self.births.truncate(mark.symbols);
        for guard in self.symbols.guards.drain(mark.guards..) {
            self.recorded.remove(&guard);
            if let Guard::AtLeast(dim, _) = &guard {
                self.lower_bounds.get_mut(dim).and_then(Vec::pop);
            }
        }
        for (atom, old) in self.changes.drain(mark.changes..).rev() {
            match old {
                Some(old) => self.substitutions.insert(atom, old),
                None => self.substitutions.remove(&atom),
            };
        }
    }

    pub fn record(&mut self, guard: Guard) {
        if !self.recorded.insert(guard.clone()) {
            return;
        }
        if let Guard::AtLeast(dim, bound) = &guard {
            self.lower_bounds.entry(dim.clone()).or_default().extend(bound.as_const());
        }
        self.symbols.guards.push(guard);
    }

    pub fn example(&self, dim: &Dim) -> i64 {
        dim.eval(&self.symbols.examples)
    }

    pub fn resolve_in_place(&self, dim: &mut Dim) {
        for _ in 0..MAX_RESOLVE_ROUNDS {
            if !dim.any_atom(&mut |atom| self.substitutions.contains_key(atom)) {
                return;
            }
            *dim = dim.substitute(&mut |atom| self.substitutions.get(atom).cloned());
        }
    }

    fn substitute(&mut self, atom: &Atom, value: Dim) {
        let old = self.substitutions.insert(atom.clone(), value);
        self.changes.push((atom.clone(), old));
        let stale = self.substitutions.iter().filter(|(_, value)| value.mentions(atom));
        for (key, mut value) in stale.map(|(k, v)| (k.clone(), v.clone())).collect::<Vec<_>>() {
            self.resolve_in_place(&mut value);
            let old = self.substitutions.insert(key.clone(), value);
            self.changes.push((key, old));
        }
    }

    /// The first node that can hold `atom`.
    fn birth(&self, atom: &Atom) -> usize {
        match atom {
            Atom::Symbol(symbol) => self.births[symbol.index as usize],
            Atom::Call(..) => 0,
        }
    }
}

impl Builder {
    pub(super) fn new_symbol(&self, source: Source, dtype: DType, example: i64) -> Dim {
        let mut facts = self.facts.borrow_mut();
        facts.births.push(self.node_count());
        facts.symbols.add(source, dtype, example)
    }

    /// The value of `dim` in the traced call. It records no guard, so it suits messages and hints.
    pub fn example(&self, dim: &Dim) -> i64 {
        self.facts.borrow().example(dim)
    }

    /// The guards so far.
    pub fn guards(&self) -> Vec<Guard> {
        self.facts.borrow().symbols.guards.clone()
    }

    pub fn examples(&self, dims: &[Dim]) -> Vec<i64> {
        dims.iter().map(|dim| self.example(dim)).collect()
    }

    /// `dim`, with all that the guards have settled since it was read.
    pub fn resolve(&self, dim: impl Into<Dim>) -> Dim {
        let mut dim = dim.into();
        self.facts.borrow().resolve_in_place(&mut dim);
        dim
    }

    /// Whether `a == b` is already known. Records no guard.
    pub fn proves_equal(&self, a: impl Into<Dim>, b: impl Into<Dim>) -> bool {
        let (a, b) = (self.resolve(a), self.resolve(b));
        let recorded = |(a, b)| self.facts.borrow().recorded.contains(&Guard::Equal(a, b));
        a == b
            || self.example(&a) == self.example(&b)
                && (recorded(balance(&a, &b)) || recorded(balance(&b, &a)))
    }

    /// Whether `a <= b` is already known. Records no guard.
    pub fn proves_at_most(&self, a: impl Into<Dim>, b: impl Into<Dim>) -> bool {
        let (a, b) = (self.resolve(a), self.resolve(b));
        if self.example(&a) > self.example(&b) {
            return false;
        }
        a.is_surely_at_most(&b) || {
            let (dim, needed) = balance(&b, &a);
            let facts = self.facts.borrow();
            let known = facts.lower_bounds.get(&dim).and_then(|bounds| bounds.last());
            known.is_some_and(|&known| known >= needed.constant_term())
        }
    }

    /// Whether `a == b`, with a guard either way.
    pub fn is_equal(&self, a: impl Into<Dim>, b: impl Into<Dim>) -> bool {
        let (a, b) = (self.resolve(a), self.resolve(b));
        if self.unify(&a, &b) {
            return true;
        }
        if !self.proves_at_most(&a + 1, &b) && !self.proves_at_most(&b + 1, &a) {
            let (dim, constant) = balance(&a, &b);
            self.guard(Guard::NotEqual(dim, constant));
        }
        false
    }

    /// Whether `a < b`, with a guard either way.
    pub fn is_less(&self, a: impl Into<Dim>, b: impl Into<Dim>) -> bool {
        !self.is_at_most(b, a)
    }

    /// Whether `a <= b`, with a guard either way.
    pub fn is_at_most(&self, a: impl Into<Dim>, b: impl Into<Dim>) -> bool {
        let (a, b) = (self.resolve(a), self.resolve(b));
        let holds = self.example(&a) <= self.example(&b);
        let (low, high) = if holds { (a, b) } else { (b + 1, a) };
        if !self.proves_at_most(&low, &high) {
            let (dim, constant) = balance(&high, &low);
            self.guard(Guard::AtLeast(dim, constant));
        }
        holds
    }

    /// The value of `dim`, to which the program is now restricted.
    pub fn pin(&self, dim: impl Into<Dim>) -> i64 {
        let dim = self.resolve(dim);
        let value = self.example(&dim);
        self.has_pinned.set(self.has_pinned.get() || dim.as_const().is_none());
        self.unify(&dim, value);
        value
    }

    /// Whether [`Builder::pin`] was ever given a dim that could have had other values.
    pub fn has_pinned(&self) -> bool {
        self.has_pinned.get()
    }

    /// Guards that `a == b` if their examples are. Otherwise gives `false` and records nothing,
    /// which suits a caller that then fails.
    pub fn unify(&self, a: impl Into<Dim>, b: impl Into<Dim>) -> bool {
        let (a, b) = (self.resolve(a), self.resolve(b));
        if a == b || self.example(&a) != self.example(&b) {
            return a == b;
        }
        if self.rewriting {
            return true;
        }
        let (dim, constant) = balance(&a, &b);
        self.guard(Guard::Equal(dim, constant));
        if let Some((atom, value)) = (a - b).solve() {
            self.substitute(&atom, value);
        }
        true
    }

    /// [`Builder::unify`] for whole shapes.
    pub fn unify_all(&self, a: &[Dim], b: &[Dim]) -> bool {
        a == b
            || self.examples(a) == self.examples(b)
                && a.iter().zip(b).all(|(a, b)| self.unify(a, b))
    }

    /// Guards that `a <= b` if their examples are so. Otherwise gives `false` and records nothing.
    pub(super) fn require_at_most(&self, a: impl Into<Dim>, b: impl Into<Dim>) -> bool {
        let (a, b) = (a.into(), b.into());
        self.rewriting || self.example(&a) <= self.example(&b) && self.is_at_most(a, b)
    }

    pub(super) fn require_sizes(&self, dims: &[Dim]) -> Result<()> {
        let valid = dims.iter().all(|dim| self.require_at_most(0, dim));
        ensure!(valid, "shape {:?} has a negative size", self.examples(dims));
        Ok(())
    }

    fn guard(&self, guard: Guard) {
        if self.rewriting {
            return self.fail(error!(Internal, "a rewrite asked for the guard {guard:?}"));
        }
        if !guard.holds(&self.facts.borrow().symbols.examples, &[]) {
            return self.fail(error!(InvalidArgument, "a size overflows 64 bits"));
        }
        self.facts.borrow_mut().record(guard);
    }

    /// Guards are left as they were recorded, since they are what makes a substitution true.
    fn substitute(&self, atom: &Atom, value: Dim) {
        let mut facts = self.facts.borrow_mut();
        let first = facts.birth(atom);
        // Its symbols now reach back as far as the atom did.
        value.any_atom(&mut |inner| {
            if let Atom::Symbol(symbol) = inner {
                let birth = &mut facts.births[symbol.index as usize];
                *birth = first.min(*birth);
            }
            false
        });
        facts.substitute(atom, value);
        let mut resolve = |dim: &mut Dim| facts.resolve_in_place(dim);
        self.table.borrow_mut().update_dims(first, &|dim| dim.mentions(atom), &mut resolve);
    }

    /// Settles the innermost calls of an overgrown dim, or a chain of slices would double it at
    /// each link.
    pub(super) fn untangle(&self, dim: &Dim) {
        let mut dim = self.resolve(dim);
        while dim.nested_complexity() > MAX_NESTED_ATOMS {
            let Some(Atom::Call(function, of)) = dim.innermost_call() else { return };
            let call = Dim::from(Atom::Call(function, of.clone()));
            let settled = match function {
                Function::FloorDiv => Dim::from(self.example(&call)),
                _ if self.example(&call) == self.example(&of.0) => of.0.clone(),
                _ => of.1.clone(),
            };
            self.unify(call, settled);
            let simpler = self.resolve(&dim);
            if simpler == dim {
                return;
            }
            dim = simpler;
        }
    }
}
