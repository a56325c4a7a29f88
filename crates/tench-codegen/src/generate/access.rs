//! Moving elements between memory and vectors, also at the ragged end of a row.

use std::mem::offset_of;

use tench_tensor::DType;

use super::lanes::Lanes;
use super::terms::lane_of;
use crate::formula::Operand;
use crate::lir::{Address, Function, Inst, Lane, Reg, Relation, Test, Vector, VectorOp, Word};
use crate::spec::Cursor;

/// The part of a vector that lies inside the row.
#[derive(Clone, Copy)]
pub struct Tail {
    count: Word,
    narrow_mask: Vector,
    wide_mask: Vector,
}

impl Tail {
    pub fn fixed(f: &Function, count: usize) -> Tail {
        let mask = |bytes: usize| {
            let pattern: Vec<u8> = (0..64).map(|at| if at < bytes { 0xFF } else { 0 }).collect();
            f.constant(&pattern)
        };
        Tail { count: count.into(), narrow_mask: mask(4 * count), wide_mask: mask(8 * count) }
    }

    /// The mask for 64-bit lanes is only right if `wide`.
    pub fn variable(f: &Function, count: Reg, wide: bool) -> Tail {
        let zero = f.variable(0);
        let mask = |size| {
            let bytes = f.address_of(zero.indexed(count, size));
            f.vector(|to| Inst::LeadingMask { to, bytes })
        };
        let narrow_mask = mask(4);
        Tail {
            count: count.into(),
            narrow_mask,
            wide_mask: if wide { mask(8) } else { narrow_mask },
        }
    }

    pub fn mask(self, lane: Lane) -> Vector {
        if lane.bytes() == 4 { self.narrow_mask } else { self.wide_mask }
    }
}

/// Neighbouring vectors along a row.
#[derive(Clone, Copy)]
pub struct Span<'f> {
    pub f: &'f Function,
    /// Elements in each vector.
    pub lanes: usize,
    /// The first element's column is `index + offset`.
    pub index: Option<Reg>,
    pub offset: usize,
    pub vectors: usize,
    /// Only for a span of one vector.
    pub tail: Option<Tail>,
}

impl<'f> Span<'f> {
    /// Calls `body` on single vectors that cover a row of `columns` floats, in a loop if need be.
    pub fn across(f: &'f Function, columns: usize, mut body: impl FnMut(Span<'f>)) {
        let lanes = f.isa.lanes(DType::F32);
        let whole = columns - columns % lanes;
        let span = Span { f, lanes, index: None, offset: 0, vectors: 1, tail: None };
        if whole > 0 {
            let index = f.variable(0);
            f.repeat_while(Test::Less(index, whole.into()), || {
                body(Span { index: Some(index), ..span });
                f.add(index, lanes);
            });
        }
        if whole < columns {
            body(Span { offset: whole, tail: Some(Tail::fixed(f, columns - whole)), ..span });
        }
    }

    /// A new pointer to where this span starts in a row of floats, for use with [`Span::at_start`].
    pub fn start_of(&self, row: Reg) -> Reg {
        self.f.address_of(self.address(row, 0, DType::F32, 0))
    }

    /// The same vectors, at the start of a row.
    pub fn at_start(self) -> Span<'f> {
        Span { index: None, offset: 0, ..self }
    }

    /// Where vector `number` lies in a row that starts `skip` bytes after `row`.
    fn address(&self, row: Reg, skip: usize, dtype: DType, number: usize) -> Address {
        let start = self.index.map_or(row.at(0), |index| row.indexed(index, dtype.size()));
        start.plus(skip + (self.offset + number * self.lanes) * dtype.size())
    }

    pub fn load(&self, row: Reg, skip: usize, dtype: DType) -> Lanes<'f> {
        let (f, bytes) = (self.f, self.lanes * dtype.size());
        let each = |number| {
            let (mut from, mut mask) = (self.address(row, skip, dtype, number), None);
            match self.tail {
                Some(tail) if dtype.size() < 4 => {
                    let staging = f.reg(|to| Inst::Staging { to }).at(0);
                    copy_elements(f, staging, from, tail.count, dtype);
                    from = staging;
                }
                Some(tail) => mask = Some(tail.mask(lane_of(dtype))),
                None => {}
            }
            f.vector(|to| Inst::Load { to, from, bytes, mask })
        };
        widen(Lanes::new(f, lane_of(dtype), (0..self.vectors).map(each)), dtype)
    }

    pub fn store(&self, row: Reg, skip: usize, dtype: DType, value: Lanes<'f>) {
        let value = if dtype == DType::Bool { value & 1.0 } else { value };
        let value = if dtype.size() == 1 { low_bytes(value) } else { value };
        for number in 0..self.vectors {
            let (to, value) = (self.address(row, skip, dtype, number), value.vector(number));
            match self.tail {
                Some(tail) if dtype.size() == 1 => store_bytes(self.f, to, value, tail.count),
                tail => {
                    let mask = tail.map(|tail| tail.mask(lane_of(dtype)));
                    self.f.push(Inst::Store { to, value, bytes: self.lanes * dtype.size(), mask });
                }
            }
        }
    }
}

/// One element in every lane.
pub fn load_one(f: &Function, from: Reg, dtype: DType) -> Lanes<'_> {
    widen(Lanes::new(f, lane_of(dtype), [f.splat(from.at(0), dtype.size())]), dtype)
}

/// Stores the first lane.
pub fn store_one(to: Reg, dtype: DType, value: Lanes) {
    let (f, to, value) =
        (value.f, to.at(0), if dtype == DType::Bool { value & 1.0 } else { value });
    match dtype {
        DType::Bool | DType::I8 => store_bytes(f, to, value.vector(0), 1.into()),
        _ => f.push(Inst::Store { to, value: value.vector(0), bytes: dtype.size(), mask: None }),
    }
}

fn widen(loaded: Lanes, dtype: DType) -> Lanes {
    if dtype.size() >= 4 {
        return loaded;
    }
    let wide =
        loaded.unary(VectorOp::Extend { bytes: dtype.size(), signed: dtype.is_signed_integer() });
    if dtype == DType::Bool { wide.is(Relation::Greater, 0.0) } else { wide }
}

fn low_bytes(words: Lanes) -> Lanes {
    let firsts = words.binary(VectorOp::ShuffleBytes, words.repeating(&[0, 4, 8, 12]));
    firsts.permute(&[0, 4, 8, 12])
}

fn store_bytes(f: &Function, to: Address, bytes: Vector, count: Word) {
    let staging = f.reg(|to| Inst::Staging { to }).at(0);
    f.store(staging, bytes);
    copy_elements(f, to, staging, count, DType::Bool);
}

/// Byte by byte, since AVX2 masks no unit smaller than four.
fn copy_elements(f: &Function, to: Address, from: Address, count: Word, dtype: DType) {
    let copy_one = |to: Address, from: Address| {
        for byte in 0..dtype.size() {
            let value = f.reg(|to| Inst::LoadByte { to, from: from.plus(byte) });
            f.push(Inst::StoreByte { to: to.plus(byte), value });
        }
    };
    if let Word::Imm(1) = count {
        return copy_one(to, from);
    }
    let (to, from, index) = (f.address_of(to), f.address_of(from), f.variable(0));
    f.repeat_while(Test::Less(index, count), || {
        copy_one(to.indexed(index, dtype.size()), from.indexed(index, dtype.size()));
        f.add(index, 1);
    });
}

/// Pointers to the current row of each of a formula's operands.
#[derive(Clone)]
pub struct Rows<'f> {
    f: &'f Function,
    pub pointers: Vec<Reg>,
    strides: Vec<Option<Reg>>,
}

impl<'f> Rows<'f> {
    /// Reads the operands' cursors from a table.
    pub fn load(f: &'f Function, table: Address, operands: &[Operand]) -> Rows<'f> {
        let field = |number, offset| f.load_word(table.plus(number * size_of::<Cursor>() + offset));
        let (pointers, strides) = (operands.iter().enumerate())
            .map(|(number, operand)| {
                let stride = || field(number, offset_of!(Cursor, row_stride));
                (field(number, offset_of!(Cursor, first)), operand.down_column.then(stride))
            })
            .unzip();
        Rows { f, pointers, strides }
    }

    /// New pointers, to the row after this one.
    pub fn following(&self) -> Rows<'f> {
        let below = |(&at, stride): (&Reg, &Option<Reg>)| {
            stride.map_or(at, |stride| self.f.address_of(at.indexed(stride, 1)))
        };
        let pointers = self.pointers.iter().zip(&self.strides).map(below).collect();
        Rows { f: self.f, pointers, strides: self.strides.clone() }
    }

    pub fn next(&self) {
        for (&pointer, stride) in self.pointers.iter().zip(&self.strides) {
            if let Some(stride) = *stride {
                self.f.add(pointer, stride);
            }
        }
    }
}
