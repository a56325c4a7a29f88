//! Random functions with far more variables than registers, run and compared with an interpreter.
//!
//! Every lane of a vector holds the same float, kept within ±[1, 2) so that no NaN hides a fault.

use fastrand::Rng;
use memmap2::MmapMut;

use crate::Isa;
use crate::lir::Lane::{F32, I32};
use crate::lir::{
    ARGUMENTS, Address, Function, Inst, Reg, Relation, Test, Vector, VectorOp, Word, WordOp,
};
use crate::x86::assemble;
use crate::x86::lifetimes::region_ends;

const INPUTS: usize = 64;
const SIGN_AND_FRACTION: u32 = 0x807F_FFFF;

/// The variables that may be used at some point.
#[derive(Clone)]
struct Scope {
    vectors: Vec<Vector>,
    /// The vectors that may be written again.
    accumulators: Vec<Vector>,
    words: Vec<Reg>,
    /// Copies of the pointer to memory.
    bases: Vec<Reg>,
}

struct Generator<'f> {
    f: &'f Function,
    rng: Rng,
    /// Inputs come first in memory, then a place for each store.
    memory_bytes: usize,
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn place(&mut self, scope: &Scope) -> Address {
        self.memory_bytes += 64;
        self.pick(&scope.bases).at(self.memory_bytes - 64)
    }

    fn block(&mut self, mut scope: Scope, depth: usize) {
        let f = self.f;
        let (keep, one) = (f.constant(&SIGN_AND_FRACTION.to_le_bytes()), scope.vectors[0]);
        for _ in 0..self.rng.usize(..400 >> (2 * depth)) {
            let [a, b, c] = [(); 3].map(|()| {
                let from = self.pick(&[0, scope.vectors.len().saturating_sub(3)]);
                self.pick(&scope.vectors[from..])
            });
            let [p, q] = [(); 2].map(|()| self.pick(&scope.words));
            let (op, args) = match self.rng.u8(..16) {
                0..3 => (VectorOp::MulAdd(F32), vec![a, b, c]),
                3 => (self.pick(&[VectorOp::Add(I32), VectorOp::Sub(I32)]), vec![a, b]),
                4 => (self.pick(&[VectorOp::Copy, VectorOp::ShiftLeft(I32, 1)]), vec![a]),
                5 => {
                    let mask = f.apply(VectorOp::Compare(F32, Relation::Greater), &[a, b]);
                    (VectorOp::Select, vec![mask, c, a])
                }
                6 | 7 => {
                    let index = f.variable(p);
                    f.update(WordOp::And, index, INPUTS - 1);
                    scope.vectors.push(f.splat(self.pick(&scope.bases).indexed(index, 4), 4));
                    continue;
                }
                8 if !scope.accumulators.is_empty() => {
                    let sum = self.pick(&scope.accumulators);
                    f.assign(sum, VectorOp::MulAdd(F32), &[a, b, sum]);
                    f.assign(sum, VectorOp::And, &[keep, sum]);
                    f.assign(sum, VectorOp::Or, &[sum, one]);
                    continue;
                }
                8..11 => {
                    f.store(self.place(&scope), a);
                    f.push(Inst::StoreByte { to: self.place(&scope), value: p });
                    continue;
                }
                11 => {
                    scope.words.push(f.address_of(p.indexed(q, 2).plus(self.rng.usize(..300))));
                    scope.bases.push(f.variable(self.pick(&scope.bases)));
                    continue;
                }
                12 | 13 => {
                    let value = self.pick(&[q.into(), Word::Imm(-77), Word::Imm(1001)]);
                    f.update(self.pick(&[WordOp::Set, WordOp::Add, WordOp::Sub]), p, value);
                    continue;
                }
                _ if depth < 3 && self.rng.u8(..5) == 0 => {
                    let (trips, inner) = (f.variable(self.rng.usize(..4)), scope.clone());
                    match self.rng.bool() {
                        true => f.count_down(trips, 1, || self.block(inner, depth + 1)),
                        false => f.when(Test::Less(p, q.into()), || self.block(inner, depth + 1)),
                    }
                    continue;
                }
                _ => continue,
            };
            let fraction = f.apply(VectorOp::And, &[f.apply(op, &args), keep]);
            let result = f.apply(VectorOp::Or, &[one, fraction]);
            scope.vectors.push(result);
            // The emitter needs four registers beside the accumulators.
            if scope.accumulators.len() + 4 < f.isa.vector_registers() && self.rng.bool() {
                scope.accumulators.push(result);
            }
        }
        for &vector in scope.vectors.iter().rev().take(4) {
            f.store(self.place(&scope), vector);
        }
    }
}

/// Runs the function on memory whose address is zero.
fn interpret(f: &Function, memory: &mut [u8]) {
    let (mut words, mut vectors) = (vec![0i64; f.reg_count.get()], vec![0; f.vector_count.get()]);
    let first = |bytes: &[u8]| bytemuck::pod_read_unaligned::<u32>(&bytes[..4]);
    f.constants.borrow().iter().for_each(|(vector, bytes)| vectors[vector.0] = first(bytes));
    let insts = f.insts.borrow();
    let (ends, mut open, mut at) = (region_ends(&insts), Vec::new(), 0);
    while let Some(inst) = insts.get(at) {
        let word = |word| match word {
            Word::Reg(reg) => words[reg.0],
            Word::Imm(value) => i64::from(value),
        };
        let address = inst.address().map_or(0, |Address { base, index, offset }| {
            let index = index.map_or(0, |(reg, scale)| words[reg.0].wrapping_mul(scale as i64));
            words[base.0].wrapping_add(index).wrapping_add(offset as i64)
        });
        match *inst {
            Inst::Word { op, to, value } => {
                words[to.0] = match op {
                    WordOp::Set => word(value),
                    WordOp::Add => words[to.0].wrapping_add(word(value)),
                    WordOp::Sub => words[to.0].wrapping_sub(word(value)),
                    WordOp::And => words[to.0] & word(value),
                }
            }
            Inst::AddressOf { to, .. } => words[to.0] = address,
            Inst::StoreByte { value, .. } => memory[address as usize] = words[value.0] as u8,
            Inst::Enter { test, repeats } => {
                let holds = match test {
                    Test::Less(left, right) => words[left.0] < word(right),
                    Test::Greater(left, right) => words[left.0] > word(right),
                };
                match holds {
                    true => open.push(repeats.then_some(at)),
                    false => at = ends[at],
                }
            }
            Inst::Leave => at = open.pop().unwrap().map_or(at, |enter| enter - 1),
            Inst::Splat { to, .. } => vectors[to.0] = first(&memory[address as usize..]),
            Inst::Store { value, bytes, .. } => {
                let lanes = vectors[value.0].to_le_bytes().repeat(bytes / 4);
                memory[address as usize..][..bytes].copy_from_slice(&lanes);
            }
            Inst::Vector { op, to, ref args } => {
                let [a, b, c] = [0, 1, 2].map(|n| args.get(n).map_or(0, |arg| vectors[arg.0]));
                let [x, y, z] = [a, b, c].map(f32::from_bits);
                vectors[to.0] = match op {
                    VectorOp::Copy => a,
                    VectorOp::MulAdd(_) => x.mul_add(y, z).to_bits(),
                    VectorOp::Add(_) => a.wrapping_add(b),
                    VectorOp::Sub(_) => a.wrapping_sub(b),
                    VectorOp::ShiftLeft(_, count) => a << count,
                    VectorOp::Compare(..) => u32::from(x > y).wrapping_neg(),
                    VectorOp::Select => a & b | !a & c,
                    VectorOp::And => a & b,
                    VectorOp::Or => a | b,
                    _ => unreachable!("{op:?} is not generated"),
                };
            }
            _ => unreachable!("{inst:?} is not generated"),
        }
        at += 1;
    }
}

#[test]
fn spills_keep_every_value_through_loops_and_branches() {
    let isas = Isa::supported().into_iter().filter(|&isa| isa != Isa::Portable);
    for (isa, seed) in isas.flat_map(|isa| (0..150).map(move |seed| (isa, seed))) {
        let f = Function::new(isa);
        let scope = Scope {
            vectors: [1f32, -1.25].map(|value| f.constant(&value.to_le_bytes())).to_vec(),
            accumulators: Vec::new(),
            words: vec![f.variable(3), f.variable(1000)],
            bases: vec![ARGUMENTS],
        };
        let rng = Rng::with_seed(seed);
        let mut generator = Generator { f: &f, rng, memory_bytes: 4 * INPUTS };
        generator.block(scope, 0);

        let input = |_| (generator.rng.u32(..) & SIGN_AND_FRACTION | 1f32.to_bits()).to_le_bytes();
        let mut got: Vec<u8> = (0..INPUTS).flat_map(input).collect();
        got.resize(generator.memory_bytes, 0);
        let mut wanted = got.clone();
        interpret(&f, &mut wanted);

        let code = assemble(f);
        let mut pages = MmapMut::map_anon(code.len()).unwrap();
        pages.copy_from_slice(&code);
        let pages = pages.make_exec().unwrap();
        // SAFETY: the pages start with a function of this convention for a supported ISA, and the
        // interpreter's bounds checks have shown that it stays inside the memory.
        unsafe {
            type Entry = unsafe extern "sysv64" fn(*mut u8);
            std::mem::transmute::<*const u8, Entry>(pages.as_ptr())(got.as_mut_ptr());
        }
        assert!(got == wanted, "{isa:?}, seed {seed}");
    }
}
