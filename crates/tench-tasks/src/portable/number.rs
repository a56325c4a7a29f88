//! The one operation that products are made of.

pub trait Number: Copy + Default {
    /// `self + a * b`. It is fused on aarch64, where every CPU has the instruction. On x86-64 a
    /// fused one would be a library call.
    fn plus_product(self, a: Self, b: Self) -> Self;
}

macro_rules! numbers {
    ($($float:ty)+) => {$(
        impl Number for $float {
            #[inline(always)]
            fn plus_product(self, a: Self, b: Self) -> Self {
                if cfg!(target_arch = "aarch64") { a.mul_add(b, self) } else { self + a * b }
            }
        }
    )+};
}

numbers!(f32 f64);
