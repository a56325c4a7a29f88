//! Vector registers, handed out while the code is written.
//!
//! In straight-line code, the value whose next use is furthest away makes room. A region (a loop or
//! a branch) locks the accumulators that it writes in their registers, and finds all else in memory
//! at both its ends, so that every way in and out agrees.

use super::encode::{Assembler, RSP, Rm};
use super::lifetimes::{Lifetime, lifetimes};
use super::opcodes::{MOVE, XOR};
use crate::Isa;
use crate::lir::{Inst, Vector};

#[derive(Clone, Default)]
struct State {
    register: Option<u8>,
    /// Its place among the constants or on the stack.
    home: Option<Rm>,
    /// Whether the register is newer than the home.
    unsaved: bool,
    is_zero: bool,
    /// How many open regions hold it in its register.
    locks: usize,
}

pub struct Vectors {
    lifetimes: Vec<Lifetime>,
    states: Vec<State>,
    tenants: Vec<Option<Vector>>,
    /// The variables that each instruction is the last to need.
    dying: Vec<Vec<Vector>>,
    free_slots: Vec<Rm>,
    slot_bytes: usize,
    pub stack_end: usize,
    now: usize,
    /// Registers that the current instruction uses, as bits.
    busy: u32,
}

impl Vectors {
    pub fn new(isa: Isa, insts: &[Inst], count: usize, stack_start: usize) -> Vectors {
        let lifetimes = lifetimes(insts, count, |_, inst| {
            inst.vectors_read().into_iter().chain(inst.vector_written()).map(|vector| vector.0)
        });
        let mut dying = vec![Vec::new(); insts.len()];
        for (vector, lifetime) in lifetimes.iter().enumerate() {
            dying[lifetime.end].push(Vector(vector));
        }
        Vectors {
            lifetimes,
            states: vec![State::default(); count],
            tenants: vec![None; isa.vector_registers()],
            dying,
            free_slots: Vec::new(),
            slot_bytes: isa.vector_bytes(),
            stack_end: stack_start.next_multiple_of(64),
            now: 0,
            busy: 0,
        }
    }

    pub fn declare_constant(&mut self, vector: Vector, offset: usize, is_zero: bool) {
        self.states[vector.0] =
            State { home: Some(Rm::Constant(offset)), is_zero, ..State::default() };
    }

    /// Ends the current instruction.
    pub fn advance(&mut self) {
        for vector in std::mem::take(&mut self.dying[self.now]) {
            self.vacate(vector);
            if let Some(slot @ Rm::Memory { .. }) = self.states[vector.0].home {
                self.free_slots.push(slot);
            }
        }
        self.now += 1;
        self.busy = 0;
    }

    pub fn is_in_register(&self, vector: Vector) -> bool {
        self.states[vector.0].register.is_some()
    }

    /// Whether the current instruction may overwrite the register that holds `vector`.
    pub fn is_expendable(&self, vector: Vector) -> bool {
        self.is_in_register(vector) && self.lifetimes[vector.0].end == self.now
    }

    /// Wherever it is now.
    pub fn operand(&mut self, vector: Vector) -> Rm {
        let state = &self.states[vector.0];
        match state.register {
            Some(register) => {
                self.busy |= 1 << register;
                Rm::Reg(register)
            }
            None => state.home.expect("a vector is written before it is read"),
        }
    }

    /// In a register, loaded if need be.
    pub fn read(&mut self, asm: &mut Assembler, vector: Vector) -> u8 {
        if let Rm::Reg(register) = self.operand(vector) {
            return register;
        }
        let register = self.make_room(asm);
        self.copy(asm, register, vector);
        self.occupy(register, vector);
        register
    }

    pub fn copy(&mut self, asm: &mut Assembler, to: u8, from: Vector) {
        match self.operand(from) {
            Rm::Reg(register) if register == to => {}
            _ if self.states[from.0].is_zero => asm.plain(XOR, to, to, Rm::Reg(to)),
            source => asm.plain(MOVE, to, 0, source),
        }
    }

    /// The register to write `vector` to: its own, that of one of `reusable`, or a fresh one.
    pub fn write(&mut self, asm: &mut Assembler, vector: Vector, reusable: &[Vector]) -> u8 {
        let register = match self.states[vector.0].register {
            Some(own) => own,
            None => match reusable.iter().find(|&&other| self.is_expendable(other)) {
                Some(&other) => self.vacate(other).expect("it is in a register"),
                None => self.make_room(asm),
            },
        };
        self.occupy(register, vector);
        self.states[vector.0].unsaved = true;
        register
    }

    /// Begins a region, and returns the accumulators to hand to [`Self::leave`].
    pub fn enter(&mut self, asm: &mut Assembler, region: &[Inst]) -> Vec<Vector> {
        let mut accumulators = Vec::new();
        for vector in region.iter().filter_map(Inst::vector_written) {
            if self.lifetimes[vector.0].start() < self.now && !accumulators.contains(&vector) {
                accumulators.push(vector);
                self.states[vector.0].locks += 1;
            }
        }
        self.evict_unlocked(asm);
        for &vector in &accumulators {
            self.read(asm, vector);
            self.states[vector.0].unsaved = true;
        }
        accumulators
    }

    pub fn leave(&mut self, accumulators: &[Vector]) {
        for vector in self.unlocked() {
            self.vacate(vector);
        }
        accumulators.iter().for_each(|vector| self.states[vector.0].locks -= 1);
    }

    fn unlocked(&self) -> Vec<Vector> {
        let tenants = self.tenants.iter().flatten().copied();
        tenants.filter(|vector| self.states[vector.0].locks == 0).collect()
    }

    fn evict_unlocked(&mut self, asm: &mut Assembler) {
        for vector in self.unlocked() {
            self.evict(asm, vector);
        }
    }

    fn make_room(&mut self, asm: &mut Assembler) -> u8 {
        let is_idle = |register: u8| self.busy >> register & 1 == 0;
        let mut registers = 0..self.tenants.len() as u8;
        if let Some(free) = registers.find(|&r| is_idle(r) && self.tenants[r as usize].is_none()) {
            return free;
        }
        let candidates = self.unlocked().into_iter();
        let victim = candidates
            .filter(|vector| self.states[vector.0].register.is_some_and(is_idle))
            // One that is in memory already leaves for free.
            .max_by_key(|vector| (!self.states[vector.0].unsaved, self.next_use(*vector)))
            .expect("accumulators leave some registers over");
        self.evict(asm, victim)
    }

    fn next_use(&self, vector: Vector) -> usize {
        let mentions = &self.lifetimes[vector.0].mentions;
        mentions.get(mentions.partition_point(|&at| at < self.now)).copied().unwrap_or(usize::MAX)
    }

    fn evict(&mut self, asm: &mut Assembler, vector: Vector) -> u8 {
        let register = self.vacate(vector).expect("only tenants are evicted");
        if std::mem::take(&mut self.states[vector.0].unsaved) {
            let home = self.states[vector.0].home.or_else(|| self.free_slots.pop());
            let home = home.unwrap_or_else(|| {
                self.stack_end += self.slot_bytes;
                Rm::at(RSP, self.stack_end - self.slot_bytes)
            });
            self.states[vector.0].home = Some(home);
            asm.plain(MOVE.as_store(), register, 0, home);
        }
        register
    }

    fn occupy(&mut self, register: u8, vector: Vector) {
        self.tenants[register as usize] = Some(vector);
        self.states[vector.0].register = Some(register);
        self.busy |= 1 << register;
    }

    fn vacate(&mut self, vector: Vector) -> Option<u8> {
        let register = self.states[vector.0].register.take()?;
        self.tenants[register as usize] = None;
        Some(register)
    }
}
