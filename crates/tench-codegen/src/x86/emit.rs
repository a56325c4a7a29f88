//! Instruction selection, in one pass over the loop IR.

use super::encode::{Arithmetic, Assembler, R11, RAX, RDI, RSP, Rm, VectorInst};
use super::lifetimes::region_ends;
use super::opcodes::{self, Form, Overwrites};
use super::vectors::Vectors;
use super::words::{self, Words};
use crate::Isa;
use crate::lir::{
    ARGUMENTS, Address, Cache, Function, Inst, Lane, Reg, Test, Vector, VectorOp, Word, WordOp,
};

// The frame: a staging vector, the caller's stack pointer, spilled words, spilled vectors.
const STAGING: usize = 0;
const CALLER_STACK: usize = 64;
const PAGE: usize = 4096;

/// The constants begin with this many set bytes and as many clear ones, from which masks are cut.
const MASK_TABLE: usize = 64;
const K1: u8 = 1;

/// Machine code that starts with a System V function of one pointer.
pub fn assemble(function: Function) -> Vec<u8> {
    let (isa, insts) = (function.isa, function.insts.into_inner());
    let words = words::allocate(&insts, function.reg_count.get(), CALLER_STACK + 8);
    let mut vectors = Vectors::new(isa, &insts, function.vector_count.get(), words.stack_end);
    let mut constants = [[0xFF; MASK_TABLE], [0; MASK_TABLE]].concat();
    for (vector, bytes) in function.constants.into_inner() {
        vectors.declare_constant(vector, constants.len(), bytes.iter().all(|&byte| byte == 0));
        constants.extend(bytes);
    }

    let mut emitter = Emitter { asm: Assembler::new(isa), words, vectors, regions: Vec::new() };
    let ends = region_ends(&insts);
    for (at, inst) in insts.iter().enumerate() {
        match inst {
            Inst::Enter { test, repeats } => emitter.enter(*test, *repeats, &insts[at..ends[at]]),
            _ => emitter.inst(inst),
        }
        emitter.vectors.advance();
    }
    emitter.epilogue();
    // The frame's size is known only now. All references are relative, so the body can move.
    let mut code = emitter.prologue();
    code.extend(emitter.asm.finish(&constants));
    code
}

struct Region {
    /// The test to repeat on, and where to go back to.
    repeat: Option<(Test, usize)>,
    skip: usize,
    accumulators: Vec<Vector>,
}

struct Emitter {
    asm: Assembler,
    words: Words,
    vectors: Vectors,
    regions: Vec<Region>,
}

impl Emitter {
    fn prologue(&self) -> Vec<u8> {
        let mut asm = Assembler::new(self.asm.isa);
        self.words.to_save.iter().for_each(|&reg| asm.push(reg));
        asm.load(RAX, Rm::Reg(RSP));
        asm.arithmetic_immediate(Arithmetic::And, Rm::Reg(RSP), -64);
        let mut frame = self.vectors.stack_end.next_multiple_of(64);
        // Touching each page keeps a large frame from jumping the stack's guard.
        while frame >= PAGE {
            asm.arithmetic_immediate(Arithmetic::Sub, Rm::Reg(RSP), (PAGE - 64) as i32);
            asm.arithmetic_immediate(Arithmetic::Or, Rm::at(RSP, 0), 0);
            frame -= PAGE - 64;
        }
        asm.arithmetic_immediate(Arithmetic::Sub, Rm::Reg(RSP), frame as i32);
        asm.store(Rm::at(RSP, CALLER_STACK), RAX);
        asm.store(self.home(ARGUMENTS), RDI);
        asm.align(64);
        asm.code
    }

    fn epilogue(&mut self) {
        const VZEROUPPER_RET: [u8; 4] = [0xC5, 0xF8, 0x77, 0xC3];
        self.asm.load(RSP, Rm::at(RSP, CALLER_STACK));
        self.words.to_save.iter().rev().for_each(|&reg| self.asm.pop(reg));
        self.asm.code.extend(VZEROUPPER_RET);
    }

    fn home(&self, reg: Reg) -> Rm {
        self.words.homes[reg.0]
    }

    /// The word in its own register, or loaded into `temporary`.
    fn read(&mut self, reg: Reg, temporary: u8) -> u8 {
        match self.home(reg) {
            Rm::Reg(own) => own,
            slot => {
                self.asm.load(temporary, slot);
                temporary
            }
        }
    }

    /// Writes a word through its own register, or through `r11`.
    fn write(&mut self, reg: Reg, compute: impl FnOnce(&mut Assembler, u8)) {
        let home = self.home(reg);
        let register = if let Rm::Reg(own) = home { own } else { R11 };
        compute(&mut self.asm, register);
        self.asm.store(home, register);
    }

    /// May use `rax`, and leaves `r11` free.
    fn address(&mut self, address: Address) -> Rm {
        let base = self.read(address.base, RAX);
        let temporary = if base == RAX { R11 } else { RAX };
        let index = address.index.map(|(index, scale)| (self.read(index, temporary), scale));
        let memory = Rm::Memory { base, index, offset: address.offset as i32 };
        if !matches!(index, Some((R11, _))) {
            return memory;
        }
        self.asm.address_of(RAX, memory);
        Rm::at(RAX, 0)
    }

    fn inst(&mut self, inst: &Inst) {
        let memory = inst.address().map(|address| self.address(address));
        let memory = || memory.expect("the instruction has an address");
        match *inst {
            Inst::Word { op, to, value } => self.word(op, to, value),
            Inst::AddressOf { to, .. } => self.write(to, |asm, to| asm.address_of(to, memory())),
            Inst::LoadWord { to, .. } => self.write(to, |asm, to| asm.load(to, memory())),
            Inst::LoadByte { to, .. } => {
                self.write(to, |asm, to| asm.general(&[0x0F, 0xB6], to, memory(), &[]));
            }
            Inst::StoreByte { value, .. } => {
                let value = self.read(value, R11);
                self.asm.general(&[0x88], value, memory(), &[]);
            }
            Inst::Staging { to } => {
                self.write(to, |asm, to| asm.address_of(to, Rm::at(RSP, STAGING)))
            }
            Inst::Prefetch { cache, .. } => {
                let hint = if cache == Cache::First { 1 } else { 2 };
                self.asm.general(&[0x0F, 0x18], hint, memory(), &[]);
            }
            Inst::Enter { .. } => unreachable!("`assemble` opens regions"),
            Inst::Leave => self.leave(),
            Inst::Vector { op, to, ref args } => self.vector(op, to, args),
            Inst::LeadingMask { to, bytes } => {
                self.asm.address_of(RAX, Rm::Constant(MASK_TABLE));
                self.asm.arithmetic(Arithmetic::Sub, RAX, self.home(bytes));
                let to = self.vectors.write(&mut self.asm, to, &[]);
                self.asm.plain(opcodes::MOVE, to, 0, Rm::at(RAX, 0));
            }
            Inst::Splat { to, bytes, .. } => {
                let to = self.vectors.write(&mut self.asm, to, &[]);
                self.asm.plain(opcodes::splat(bytes), to, 0, memory());
            }
            Inst::Load { to, bytes, mask, .. } => {
                let mask = mask.map(|mask| self.vectors.read(&mut self.asm, mask));
                let to = self.vectors.write(&mut self.asm, to, &[]);
                let load = self.transfer(to, memory(), bytes, mask);
                self.asm.vector(VectorInst { zeroing: load.masked, ..load });
            }
            Inst::Store { value, bytes, mask, .. } => {
                let mask = mask.map(|mask| self.vectors.read(&mut self.asm, mask));
                let value = self.vectors.read(&mut self.asm, value);
                let load = self.transfer(value, memory(), bytes, mask);
                self.asm.vector(VectorInst { opcode: load.opcode.as_store(), ..load });
            }
        }
    }

    /// A load, which the caller may turn into a store.
    fn transfer(&mut self, register: u8, memory: Rm, bytes: usize, mask: Option<u8>) -> VectorInst {
        let load = self.asm.inst(opcodes::load(bytes), register, 0, memory);
        let load = VectorInst { bytes: bytes.max(16), ..load };
        match mask {
            None => load,
            Some(mask) if self.asm.isa == Isa::Avx512 => {
                self.asm.plain(opcodes::VECTOR_TO_MASK, K1, 0, Rm::Reg(mask));
                VectorInst { masked: true, ..load }
            }
            Some(mask) => VectorInst { opcode: opcodes::MASKED_MOVE, second: mask, ..load },
        }
    }

    fn word(&mut self, op: WordOp, to: Reg, value: Word) {
        let arithmetic = match (op, value) {
            (WordOp::Set, Word::Imm(value)) => {
                return self.asm.general(&[0xC7], 0, self.home(to), &value.to_le_bytes());
            }
            (WordOp::Set, Word::Reg(from)) => {
                let from = self.home(from);
                return self.write(to, |asm, to| asm.load(to, from));
            }
            (WordOp::Add, _) => Arithmetic::Add,
            (WordOp::Sub, _) => Arithmetic::Sub,
            (WordOp::And, _) => Arithmetic::And,
        };
        match value {
            Word::Imm(value) => self.asm.arithmetic_immediate(arithmetic, self.home(to), value),
            Word::Reg(value) => {
                let register = self.read(to, R11);
                self.asm.arithmetic(arithmetic, register, self.home(value));
                self.asm.store(self.home(to), register);
            }
        }
    }

    /// Sets the flags, and returns the condition code under which the test holds.
    fn test(&mut self, test: Test) -> u8 {
        let (condition, left, right) = match test {
            Test::Less(left, right) => (0xC, left, right),
            Test::Greater(left, right) => (0xF, left, right),
        };
        let left = self.read(left, RAX);
        match right {
            Word::Imm(right) => {
                self.asm.arithmetic_immediate(Arithmetic::Compare, Rm::Reg(left), right)
            }
            Word::Reg(right) => self.asm.arithmetic(Arithmetic::Compare, left, self.home(right)),
        }
        condition
    }

    fn enter(&mut self, test: Test, repeats: bool, region: &[Inst]) {
        let accumulators = self.vectors.enter(&mut self.asm, region);
        let fails = self.test(test) ^ 1;
        let skip = self.asm.jump(fails);
        let repeat = repeats.then(|| {
            self.asm.align(16);
            (test, self.asm.code.len())
        });
        self.regions.push(Region { repeat, skip, accumulators });
    }

    fn leave(&mut self) {
        let region = self.regions.pop().expect("each Leave has an Enter");
        if let Some((test, top)) = region.repeat {
            let holds = self.test(test);
            let back = self.asm.jump(holds);
            self.asm.aim(back, top);
        }
        self.asm.aim(region.skip, self.asm.code.len());
        self.vectors.leave(&region.accumulators);
    }

    fn vector(&mut self, op: VectorOp, to: Vector, args: &[Vector]) {
        let (asm, vectors) = (&mut self.asm, &mut self.vectors);
        match (op, args) {
            (VectorOp::Copy, &[from]) => {
                vectors.operand(from);
                let to = vectors.write(asm, to, &[]);
                vectors.copy(asm, to, from);
            }
            (VectorOp::MulAdd(lane), &[a, b, c]) => self.multiply_add(lane, to, [a, b, c]),
            (VectorOp::Select, &[mask, if_set, if_clear]) => {
                let (mask, if_clear) = (vectors.read(asm, mask), vectors.read(asm, if_clear));
                let if_set = vectors.operand(if_set);
                let to = vectors.write(asm, to, args);
                if asm.isa == Isa::Avx512 {
                    asm.plain(opcodes::VECTOR_TO_MASK, K1, 0, Rm::Reg(mask));
                    let blend = asm.inst(opcodes::BLEND_BY_MASK, to, if_clear, if_set);
                    asm.vector(VectorInst { masked: true, ..blend });
                } else {
                    let blend = asm.inst(opcodes::BLEND_BY_VECTOR, to, if_clear, if_set);
                    asm.vector(VectorInst { immediate: Some(mask << 4), ..blend });
                }
            }
            _ => self.single(op, to, args),
        }
    }

    fn single(&mut self, op: VectorOp, to: Vector, args: &[Vector]) {
        let (asm, vectors) = (&mut self.asm, &mut self.vectors);
        let (opcode, form, immediate) = opcodes::single(op, asm.isa.vector_bytes());
        let (second, rm) = match form {
            Form::Unary => (0, vectors.operand(args[0])),
            Form::Commutative if !vectors.is_in_register(args[0]) => {
                (vectors.read(asm, args[1]), vectors.operand(args[0]))
            }
            Form::Binary | Form::Commutative => {
                (vectors.read(asm, args[0]), vectors.operand(args[1]))
            }
            Form::Doubled | Form::Shift(_) => {
                (vectors.read(asm, args[0]), vectors.operand(args[0]))
            }
        };
        let to = vectors.write(asm, to, args);
        let inst = VectorInst { immediate, ..asm.inst(opcode, to, second, rm) };
        match (op, form) {
            (VectorOp::Compare(lane, _), _) if asm.isa == Isa::Avx512 => {
                asm.vector(VectorInst { reg: K1, ..inst });
                asm.plain(opcodes::mask_to_vector(lane), to, 0, Rm::Reg(K1));
            }
            (_, Form::Shift(extension)) => {
                asm.vector(VectorInst { reg: extension, second: to, ..inst })
            }
            _ => asm.vector(inst),
        }
    }

    /// x86 overwrites one operand, so this picks one that is no longer needed, or copies.
    fn multiply_add(&mut self, lane: Lane, to: Vector, [a, b, c]: [Vector; 3]) {
        let (asm, vectors) = (&mut self.asm, &mut self.vectors);
        let (a, b) =
            if vectors.is_expendable(b) || !vectors.is_in_register(a) { (b, a) } else { (a, b) };
        if to != c && !vectors.is_expendable(c) && vectors.is_expendable(a) {
            vectors.operand(a);
            let (b, c) = (vectors.read(asm, b), vectors.operand(c));
            let to = vectors.write(asm, to, &[a]);
            return asm.plain(opcodes::multiply_add(lane, Overwrites::Factor), to, b, c);
        }
        if to == c {
            vectors.read(asm, c);
        }
        vectors.operand(c);
        let (a, b) = (vectors.read(asm, a), vectors.operand(b));
        let in_place = to == c || vectors.is_expendable(c);
        let to = vectors.write(asm, to, &[c]);
        if !in_place {
            vectors.copy(asm, to, c);
        }
        asm.plain(opcodes::multiply_add(lane, Overwrites::Addend), to, a, b);
    }
}
