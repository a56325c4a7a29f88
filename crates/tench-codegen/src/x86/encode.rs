//! Instruction encoding: legacy, VEX and EVEX.

use super::opcodes::Opcode;
use crate::Isa;

pub const RAX: u8 = 0;
pub const RSP: u8 = 4;
pub const RDI: u8 = 7;
pub const R11: u8 = 11;

/// The operand that may be in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(u8),
    Memory {
        base: u8,
        index: Option<(u8, usize)>,
        offset: i32,
    },
    /// An offset into the constants that follow the code.
    Constant(usize),
}

impl Rm {
    pub fn at(base: u8, offset: usize) -> Rm {
        Rm::Memory { base, index: None, offset: offset as i32 }
    }

    /// The bits that extend its register numbers: `(x, b)`.
    fn extensions(self) -> (u8, u8) {
        match self {
            Rm::Reg(reg) => (reg >> 4, reg >> 3 & 1),
            Rm::Memory { base, index, .. } => (index.map_or(0, |(reg, _)| reg >> 3), base >> 3),
            Rm::Constant(_) => (0, 0),
        }
    }
}

/// A vector instruction. `reg` is usually its destination and `second` its first source.
#[derive(Clone, Copy)]
pub struct VectorInst {
    pub opcode: Opcode,
    pub bytes: usize,
    pub reg: u8,
    pub second: u8,
    pub rm: Rm,
    pub immediate: Option<u8>,
    /// Applies mask register `k1`, which `zeroing` says how.
    pub masked: bool,
    pub zeroing: bool,
}

pub struct Assembler {
    pub isa: Isa,
    pub code: Vec<u8>,
    /// Where a 32-bit distance to a constant goes, where its instruction ends, and which constant.
    constant_uses: Vec<(usize, usize, usize)>,
}

impl Assembler {
    pub fn new(isa: Isa) -> Assembler {
        Assembler { isa, code: Vec::new(), constant_uses: Vec::new() }
    }

    /// A full-width instruction with no mask and no immediate.
    pub fn inst(&self, opcode: Opcode, reg: u8, second: u8, rm: Rm) -> VectorInst {
        let bytes = self.isa.vector_bytes();
        VectorInst {
            opcode,
            bytes,
            reg,
            second,
            rm,
            immediate: None,
            masked: false,
            zeroing: false,
        }
    }

    pub fn plain(&mut self, opcode: Opcode, reg: u8, second: u8, rm: Rm) {
        self.vector(self.inst(opcode, reg, second, rm));
    }

    pub fn vector(&mut self, inst: VectorInst) {
        let VectorInst { opcode, reg, second, rm, .. } = inst;
        let (x, b) = rm.extensions();
        let length = (inst.bytes / 32) as u8;
        let inverted = !((reg >> 3 & 1) << 7 | x << 6 | b << 5) & 0xE0;
        let source = (!second & 15) << 3 | opcode.prefix;
        let evex = self.isa == Isa::Avx512;
        if evex {
            self.code.extend([
                0x62,
                inverted | (!reg & 16) | opcode.map,
                u8::from(opcode.evex_wide) << 7 | source | 4,
                u8::from(inst.zeroing) << 7
                    | length << 5
                    | (!second & 16) >> 1
                    | u8::from(inst.masked),
            ]);
        } else if opcode.map == 1 && !opcode.vex_wide && x == 0 && b == 0 {
            self.code.extend([0xC5, inverted & 0x80 | source | length << 2]);
        } else {
            let last = u8::from(opcode.vex_wide) << 7 | source | length << 2;
            self.code.extend([0xC4, inverted | opcode.map, last]);
        }
        self.code.push(opcode.byte);
        // EVEX scales one-byte offsets by a size that depends on the instruction, so it gets none.
        self.operands(reg, rm, !evex, inst.immediate.as_slice());
    }

    /// An instruction on general registers, 64 bits wide unless its opcode says otherwise.
    pub fn general(&mut self, opcode: &[u8], reg: u8, rm: Rm, immediate: &[u8]) {
        let (x, b) = rm.extensions();
        self.code.push(0x48 | (reg >> 3) << 2 | x << 1 | b);
        self.code.extend(opcode);
        self.operands(reg, rm, true, immediate);
    }

    pub fn load(&mut self, to: u8, from: Rm) {
        if from != Rm::Reg(to) {
            self.general(&[0x8B], to, from, &[]);
        }
    }

    pub fn store(&mut self, to: Rm, from: u8) {
        if to != Rm::Reg(from) {
            self.general(&[0x89], from, to, &[]);
        }
    }

    pub fn address_of(&mut self, to: u8, address: Rm) {
        self.general(&[0x8D], to, address, &[]);
    }

    pub fn arithmetic(&mut self, op: Arithmetic, to: u8, value: Rm) {
        self.general(&[(op as u8) << 3 | 3], to, value, &[]);
    }

    pub fn arithmetic_immediate(&mut self, op: Arithmetic, to: Rm, value: i32) {
        match i8::try_from(value) {
            Ok(short) => self.general(&[0x83], op as u8, to, &short.to_le_bytes()),
            Err(_) => self.general(&[0x81], op as u8, to, &value.to_le_bytes()),
        }
    }

    pub fn push(&mut self, reg: u8) {
        self.code.extend([0x40 | reg >> 3, 0x50 | reg & 7]);
    }

    pub fn pop(&mut self, reg: u8) {
        self.code.extend([0x40 | reg >> 3, 0x58 | reg & 7]);
    }

    /// A conditional jump, to be aimed with [`Self::aim`]. Returns where it ends.
    pub fn jump(&mut self, condition: u8) -> usize {
        self.code.extend([0x0F, 0x80 | condition, 0, 0, 0, 0]);
        self.code.len()
    }

    pub fn aim(&mut self, jump: usize, target: usize) {
        self.patch(jump - 4, jump, target);
    }

    fn patch(&mut self, field: usize, from: usize, target: usize) {
        let distance = (target as isize - from as isize) as i32;
        self.code[field..field + 4].copy_from_slice(&distance.to_le_bytes());
    }

    /// Pads with long no-ops to a multiple of `boundary`.
    pub fn align(&mut self, boundary: usize) {
        const LONGEST: usize = 8;
        let mut gap = self.code.len().next_multiple_of(boundary) - self.code.len();
        while gap >= LONGEST {
            self.code.extend([0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0]);
            gap -= LONGEST;
        }
        if gap >= 4 {
            self.code.extend([0x0F, 0x1F, 0x40, 0]);
            gap -= 4;
        }
        if gap > 0 {
            self.code.extend(std::iter::repeat_n(0x66, gap - 1).chain([0x90]));
        }
    }

    /// The code, followed by the constants that it refers to.
    pub fn finish(mut self, constants: &[u8]) -> Vec<u8> {
        const TRAP: u8 = 0xCC;
        let start = self.code.len().next_multiple_of(64);
        self.code.resize(start, TRAP);
        for (field, end, offset) in std::mem::take(&mut self.constant_uses) {
            self.patch(field, end, start + offset);
        }
        self.code.extend(constants);
        self.code
    }

    /// Writes the ModRM byte and all that follows it.
    fn operands(&mut self, reg: u8, rm: Rm, short_offsets: bool, immediate: &[u8]) {
        let reg = (reg & 7) << 3;
        match rm {
            Rm::Reg(other) => self.code.push(0xC0 | reg | other & 7),
            Rm::Constant(offset) => {
                self.code.push(reg | 5);
                let field = self.code.len();
                self.constant_uses.push((field, field + 4 + immediate.len(), offset));
                self.code.extend([0; 4]);
            }
            Rm::Memory { base, index, offset } => {
                // With no offset, the numbers of rbp and r13 would mean another form.
                let (mode, offset_bytes) = match offset {
                    0 if base & 7 != 5 => (0x00, 0),
                    -128..=127 if short_offsets => (0x40, 1),
                    _ => (0x80, 4),
                };
                match index {
                    None if base & 7 != RSP => self.code.push(mode | reg | base & 7),
                    _ => {
                        let (index, scale) = index.unwrap_or((RSP, 1));
                        let scaled = (scale.ilog2() as u8) << 6 | (index & 7) << 3 | base & 7;
                        self.code.extend([mode | reg | RSP, scaled]);
                    }
                }
                self.code.extend(&offset.to_le_bytes()[..offset_bytes]);
            }
        }
        self.code.extend(immediate);
    }
}

/// Integer operations, numbered as their opcodes are.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Compare = 7,
}
