//! The encoder alone, over every register number and form of address.

use super::{ISAS, decode, text, width_letter};
use crate::Isa;
use crate::lir::{Lane, VectorOp};
use crate::x86::encode::{Assembler, RSP, Rm, VectorInst};
use crate::x86::opcodes::{self, Overwrites};

const GENERAL: [&str; 16] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];

fn written(isa: Isa, write: impl FnOnce(&mut Assembler)) -> String {
    let mut asm = Assembler::new(isa);
    write(&mut asm);
    text(&decode(&asm.code))
}

#[test]
fn every_base_index_and_offset() {
    let indices = (0..16).filter(|&reg| reg != RSP).map(|reg| Some((reg, 1 << (reg % 4))));
    for (base, index) in indices.chain([None]).flat_map(|index| (0..16).map(move |b| (b, index))) {
        // Around the limits of one byte, both plain and as EVEX would scale it.
        for offset in [0, 1, 64, 127, 128, -128, -129, 127 * 64, 128 * 64, i32::MAX, -i32::MAX] {
            let memory = Rm::Memory { base, index, offset };
            let mut address = GENERAL[base as usize].to_string();
            if let Some((index, scale)) = index {
                address += &format!("+{}*{scale}", GENERAL[index as usize]);
            }
            if offset != 0 {
                address += &format!("{offset:+}");
            }
            let to = 15 - base;
            let load = written(Isa::Avx2, |asm| asm.load(to, memory));
            assert_eq!(load, format!("mov {},qword[{address}]", GENERAL[to as usize]));
            for isa in ISAS {
                let w = width_letter(isa.vector_bytes());
                let loads = written(isa, |asm| {
                    asm.plain(opcodes::MOVE, to, 0, memory);
                    asm.plain(opcodes::splat(4), to, 0, memory);
                });
                let whole = format!("vmovups {w}mm{to},{w}mmword[{address}]");
                assert_eq!(loads, format!("{whole}; vbroadcastss {w}mm{to},dword[{address}]"));
            }
        }
    }
}

#[test]
fn every_vector_register_in_every_position() {
    // One opcode that fits the short VEX prefix, and two that need the long one.
    let opcodes = [
        (opcodes::XOR, "vxorps"),
        (opcodes::multiply_add(Lane::F32, Overwrites::Factor), "vfmadd213ps"),
        (opcodes::multiply_add(Lane::F64, Overwrites::Factor), "vfmadd213pd"),
    ];
    for isa in ISAS {
        let (count, w) = (isa.vector_registers() as u8, width_letter(isa.vector_bytes()));
        for (x, y) in (0..count).flat_map(|x| (0..count).map(move |y| (x, y))) {
            for ((opcode, name), [a, b, c]) in
                opcodes.into_iter().zip([[x, y, y], [x, x, y], [y, x, y]])
            {
                let got = written(isa, |asm| asm.plain(opcode, a, b, Rm::Reg(c)));
                assert_eq!(got, format!("{name} {w}mm{a},{w}mm{b},{w}mm{c}"));
            }
        }
    }
}

#[test]
fn every_general_register_is_saved_and_restored() {
    for (reg, name) in (0..).zip(GENERAL) {
        let got = written(Isa::Avx2, |asm| {
            asm.push(reg);
            asm.store(Rm::at(RSP, 72), reg);
            asm.pop(reg);
        });
        assert_eq!(got, format!("push {name}; mov qword[rsp+72],{name}; pop {name}"));
    }
}

#[test]
fn a_constant_is_found_past_an_immediate() {
    for isa in ISAS {
        let mut asm = Assembler::new(isa);
        let swap = opcodes::single(VectorOp::Swap(4), isa.vector_bytes()).0;
        asm.plain(opcodes::MOVE, 9, 0, Rm::Constant(0));
        asm.vector(VectorInst { immediate: Some(7), ..asm.inst(swap, 9, 0, Rm::Constant(64)) });
        asm.address_of(9, Rm::Constant(128));
        asm.code.push(0xC3);
        let code = asm.finish(&[[1; 64], [2; 64], [3; 64]].concat());
        for (instruction, byte) in decode(&code).iter().zip([1, 2, 3]) {
            assert_eq!(code[instruction.ip_rel_memory_address() as usize..][..64], [byte; 64]);
        }
    }
}

#[test]
fn padding_of_any_length_does_nothing() {
    for start in 1..=64 {
        let mut asm = Assembler::new(Isa::Avx2);
        asm.code.resize(start, 0);
        asm.align(64);
        assert_eq!(asm.code.len(), 64);
        let padding = decode(&asm.code[start..]);
        assert!(padding.iter().all(|nop| nop.mnemonic() == iced_x86::Mnemonic::Nop), "{start}");
    }
}
