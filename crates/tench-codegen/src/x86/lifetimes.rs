//! When each variable of a function holds a value that is still needed.

use crate::lir::Inst;

#[derive(Clone, Default)]
pub struct Lifetime {
    /// The instructions that mention the variable, in order.
    pub mentions: Vec<usize>,
    /// The last instruction through which it must survive.
    pub end: usize,
    /// Its mentions, each counted by how deep in loops it lies.
    pub weight: u64,
}

impl Lifetime {
    pub fn start(&self) -> usize {
        self.mentions.first().copied().unwrap_or(0)
    }

    pub fn overlaps(&self, other: &Lifetime) -> bool {
        self.start() <= other.end && other.start() <= self.end
    }
}

/// For each `Enter`, the position of its `Leave`.
pub fn region_ends(insts: &[Inst]) -> Vec<usize> {
    let (mut ends, mut open) = (vec![0; insts.len()], Vec::new());
    for (at, inst) in insts.iter().enumerate() {
        match inst {
            Inst::Enter { .. } => open.push(at),
            Inst::Leave => ends[open.pop().expect("each Leave has an Enter")] = at,
            _ => {}
        }
    }
    ends
}

/// The lifetimes of `count` variables, given the ones that each instruction mentions.
pub fn lifetimes<Mentioned: IntoIterator<Item = usize>>(
    insts: &[Inst],
    count: usize,
    mentioned: impl Fn(usize, &Inst) -> Mentioned,
) -> Vec<Lifetime> {
    let ends = region_ends(insts);
    let (mut lifetimes, mut open) = (vec![Lifetime::default(); count], Vec::new());
    for (at, inst) in insts.iter().enumerate() {
        // A loop's test runs again at its end, so it counts as inside.
        match inst {
            Inst::Enter { .. } => open.push(at),
            Inst::Leave => drop(open.pop()),
            _ => {}
        }
        for variable in mentioned(at, inst) {
            let lifetime = &mut lifetimes[variable];
            lifetime.mentions.push(at);
            // A value from before a region is needed on each of its trips.
            let outermost = open.iter().find(|&&enter| enter > lifetime.start());
            lifetime.end = lifetime.end.max(outermost.map_or(at, |&enter| ends[enter]));
            lifetime.weight += 16u64.pow(open.len() as u32);
        }
    }
    lifetimes
}
