//! From the loop IR to x86-64 machine code, with AVX2 or AVX-512.

mod emit;
mod encode;
mod lifetimes;
mod opcodes;
mod vectors;
mod words;

#[cfg(test)]
mod tests;

pub(crate) use emit::assemble;
