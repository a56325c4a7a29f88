//! Inputs whose memory a call may write its results over.

use std::sync::Arc;

use smallvec::SmallVec;
use tench_ir::Program;
use tench_tensor::Tensor;

use crate::memory::BufferId;

/// What a caller allows a program to do with one input. Memory that anything else holds is never
/// written, whatever the offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offer {
    /// It must not be donated.
    Withheld,
    /// Nothing needs it afterwards, even if the call fails.
    Dead,
    /// It may become this result. A call that fails must leave it as it was.
    Variable { result: usize },
}

/// An input and a result that may lie in the same memory.
#[derive(Clone, Copy)]
pub(crate) struct Alias {
    pub input: usize,
    pub result: usize,
    pub buffers: [BufferId; 2],
    /// Whether it is first written after the last step that can fail.
    pub is_atomic: bool,
}

/// Which results a schedule allows over which inputs.
pub(crate) struct Aliasing {
    /// Those that one step makes of the other.
    pub aliases: Vec<Alias>,
    /// For each input, its buffer and the last group that reads it.
    pub last_reads: Vec<Option<(BufferId, usize)>>,
    /// For each result that is first written after the last step that can fail, the same.
    pub safe_writes: Vec<Option<(BufferId, usize)>>,
}

impl Aliasing {
    /// Any result may lie over an input of its type that is dead by the time it is written.
    fn succession(&self, program: &Program, input: usize, result: usize) -> Option<Alias> {
        let (old, read) = (*self.last_reads.get(input)?)?;
        let (new, written) = (*self.safe_writes.get(result)?)?;
        let fits = program.inputs[input] == program[program.root.results[result]].ty;
        let alias = Alias { input, result, buffers: [old, new], is_atomic: true };
        (fits && read < written).then_some(alias)
    }
}

/// The offers that one program has taken up.
pub struct Donations {
    aliasing: Arc<Aliasing>,
    /// In the order of their results, each with whether it is a variable.
    taken: Vec<(Alias, bool)>,
}

/// The donations of one call, each with its memory.
#[derive(Default)]
pub(crate) struct Gifts {
    pub aliases: SmallVec<[(Alias, *mut u8); 8]>,
    pub has_variable: bool,
}

impl Donations {
    /// Gives each result at most one input, and variables first.
    pub(crate) fn new(program: &Program, aliasing: &Arc<Aliasing>, offers: &[Offer]) -> Donations {
        let successions = offers.iter().enumerate().filter_map(|(input, offer)| match *offer {
            Offer::Variable { result } => aliasing.succession(program, input, result),
            _ => None,
        });
        let offered = |alias: &Alias, offer: Offer| offers.get(alias.input) == Some(&offer);
        let aliases = aliasing.aliases.iter().copied();
        let variables = (aliases.clone().chain(successions)).filter(|alias| {
            alias.is_atomic && offered(alias, Offer::Variable { result: alias.result })
        });
        let dead = aliases.filter(|alias| offered(alias, Offer::Dead));
        let mut is_given = vec![false; offers.len()];
        let mut by_result = vec![None; program.root.results.len()];
        for alias in variables.chain(dead) {
            if !is_given[alias.input] && by_result[alias.result].is_none() {
                is_given[alias.input] = true;
                by_result[alias.result] = Some((alias, !offered(&alias, Offer::Dead)));
            }
        }
        Donations { aliasing: aliasing.clone(), taken: by_result.into_iter().flatten().collect() }
    }

    /// The inputs that a call overwrites if nothing else holds them.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.taken.iter().map(|(alias, _)| alias.input)
    }

    pub(crate) fn are_from(&self, aliasing: &Arc<Aliasing>) -> bool {
        Arc::ptr_eq(&self.aliasing, aliasing)
    }

    pub(crate) fn collect(&self, inputs: &mut [Tensor]) -> Gifts {
        let mut gifts = Gifts::default();
        for &(alias, is_variable) in &self.taken {
            if let Some(bytes) = inputs[alias.input].unique_bytes_mut() {
                gifts.aliases.push((alias, bytes.as_mut_ptr()));
                gifts.has_variable |= is_variable;
            }
        }
        gifts
    }
}

impl Gifts {
    #[inline]
    pub fn input_under(&self, result: usize) -> Option<usize> {
        let at = self.aliases.binary_search_by_key(&result, |(alias, _)| alias.result).ok()?;
        Some(self.aliases[at].0.input)
    }
}
