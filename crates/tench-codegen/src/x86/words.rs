//! Homes for pointers and counts: the busiest get general registers, the rest the stack.

use super::encode::{RSP, Rm};
use super::lifetimes::lifetimes;
use crate::lir::{ARGUMENTS, Inst};

/// All but `rsp` and the temporaries `rax` and `r11`. Those that need no saving come first.
const ALLOCATABLE: [u8; 13] = [7, 6, 2, 1, 8, 9, 10, 3, 5, 12, 13, 14, 15];
const NEED_NO_SAVING: usize = 7;

pub struct Words {
    pub homes: Vec<Rm>,
    /// The registers in use that the caller expects back.
    pub to_save: Vec<u8>,
    pub stack_end: usize,
}

pub fn allocate(insts: &[Inst], count: usize, stack_start: usize) -> Words {
    let lifetimes = lifetimes(insts, count, |at, inst| {
        inst.regs().into_iter().chain((at == 0).then_some(ARGUMENTS)).map(|reg| reg.0)
    });
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|&reg| std::cmp::Reverse(lifetimes[reg].weight));

    let mut tenants: [Vec<usize>; ALLOCATABLE.len()] = Default::default();
    let (mut homes, mut stack_end) = (vec![Rm::Reg(0); count], stack_start);
    for reg in order {
        let clashes = |&other: &usize| lifetimes[reg].overlaps(&lifetimes[other]);
        match tenants.iter().position(|others| !others.iter().any(clashes)) {
            Some(free) => {
                tenants[free].push(reg);
                homes[reg] = Rm::Reg(ALLOCATABLE[free]);
            }
            None => {
                homes[reg] = Rm::at(RSP, stack_end);
                stack_end += 8;
            }
        }
    }
    let used = ALLOCATABLE.iter().zip(&tenants).skip(NEED_NO_SAVING);
    let to_save = used.filter(|(_, tenants)| !tenants.is_empty()).map(|(&reg, _)| reg).collect();
    Words { homes, to_save, stack_end }
}
