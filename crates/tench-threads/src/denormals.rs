//! The CPU mode that treats denormal floats as zero.

use std::marker::PhantomData;

/// Flushes denormal floats to zero on this thread, as TensorFlow does, until it is dropped.
#[must_use = "the mode is restored when the guard is dropped"]
pub struct FlushDenormals {
    saved: control::Word,
    this_thread_only: PhantomData<*const ()>,
}

impl FlushDenormals {
    #[inline]
    pub fn new() -> FlushDenormals {
        let saved = control::read();
        // Writing the register is slow, and nested guards need not.
        if !saved & control::FLUSH != 0 {
            control::write(saved | control::FLUSH);
        }
        FlushDenormals { saved, this_thread_only: PhantomData }
    }
}

impl Default for FlushDenormals {
    fn default() -> FlushDenormals {
        FlushDenormals::new()
    }
}

impl Drop for FlushDenormals {
    #[inline]
    fn drop(&mut self) {
        if !self.saved & control::FLUSH != 0 {
            control::write(self.saved);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub type Word = u32;
    /// MXCSR's flush-to-zero and denormals-are-zero bits.
    pub const FLUSH: Word = 1 << 15 | 1 << 6;

    #[inline]
    pub fn read() -> Word {
        let mut word = 0;
        // SAFETY: stores four bytes into a local of that size.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack)) };
        word
    }

    #[inline]
    pub fn write(word: Word) {
        // SAFETY: the word came from `read` and differs at most in `FLUSH`, so no trap is unmasked.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub type Word = u64;
    /// FPCR's flush-to-zero bit.
    pub const FLUSH: Word = 1 << 24;

    #[inline]
    pub fn read() -> Word {
        let word;
        // SAFETY: reads a register that user code may read.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack)) };
        word
    }

    #[inline]
    pub fn write(word: Word) {
        // SAFETY: the word came from `read` and differs at most in `FLUSH`, so no trap is unmasked.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub type Word = u32;
    pub const FLUSH: Word = 0;

    pub fn read() -> Word {
        0
    }

    pub fn write(_: Word) {}
}
