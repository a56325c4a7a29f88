//! Machine code, as an independent decoder reads it. That works on any host, for both ISAs.

mod addressing;
#[cfg(target_arch = "x86_64")]
mod allocation;
mod forms;
mod kernels;

use iced_x86::{
    Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, MemorySizeOptions, Mnemonic,
    NumberBase,
};

use crate::Isa;

const ISAS: [Isa; 2] = [Isa::Avx2, Isa::Avx512];

/// The instructions, up to and including a `ret` if there is one.
fn decode(code: &[u8]) -> Vec<Instruction> {
    let mut instructions = Vec::new();
    for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
        let rest = &code[instruction.ip() as usize..];
        assert!(!instruction.is_invalid(), "invalid: {:02x?}", &rest[..rest.len().min(15)]);
        instructions.push(instruction);
        if instruction.mnemonic() == Mnemonic::Ret {
            break;
        }
    }
    instructions
}

/// Intel's syntax, in decimal and with every memory operand's size.
fn text(instructions: &[Instruction]) -> String {
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_number_base(NumberBase::Decimal);
    formatter.options_mut().set_memory_size_options(MemorySizeOptions::Always);
    formatter.options_mut().set_branch_leading_zeros(false);
    formatter.options_mut().set_always_show_scale(true);
    let each = |instruction| {
        let mut line = String::new();
        formatter.format(instruction, &mut line);
        line.replace(" ptr ", "")
    };
    instructions.iter().map(each).collect::<Vec<_>>().join("; ")
}

/// The letter that starts the name of a vector register of this size.
fn width_letter(bytes: usize) -> char {
    match bytes {
        64 => 'z',
        32 => 'y',
        _ => 'x',
    }
}
