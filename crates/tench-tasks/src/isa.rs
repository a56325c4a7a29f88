//! The instruction sets that kernels are made for.

use std::str::FromStr;

use tench_tensor::{DType, Error, Result, bail, error};

use crate::portable;
use crate::wire::wire;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// Plain Rust, for any CPU.
    Portable,
    Avx2,
    Avx512,
}

wire!(enum Isa { 0 => Portable, 1 => Avx2, 2 => Avx512 });

impl Isa {
    /// The fastest last.
    pub const ALL: [Isa; 3] = [Isa::Portable, Isa::Avx2, Isa::Avx512];

    pub fn name(self) -> &'static str {
        match self {
            Isa::Portable => "portable",
            Isa::Avx2 => "avx2",
            Isa::Avx512 => "avx512",
        }
    }

    /// Every path that this CPU can run, the fastest last.
    pub fn supported() -> Vec<Isa> {
        Isa::ALL.into_iter().filter(|isa| isa.is_supported()).collect()
    }

    /// The path that `TENCH_ISA` names, or else the default for this CPU.
    pub fn from_env() -> Result<Isa> {
        match std::env::var_os("TENCH_ISA").filter(|name| !name.is_empty()) {
            Some(name) => {
                let isa = name.to_string_lossy().parse().and_then(Isa::require);
                isa.map_err(|error| error.context("TENCH_ISA"))
            }
            None => Ok(Isa::supported().pop().unwrap_or(Isa::Portable)),
        }
    }

    pub fn require(self) -> Result<Isa> {
        if !self.is_supported() {
            bail!(FailedPrecondition, "this CPU cannot run the {} path", self.name());
        }
        Ok(self)
    }

    #[cfg(target_arch = "x86_64")]
    pub fn is_supported(self) -> bool {
        use std::arch::is_x86_feature_detected as has;
        match self {
            Isa::Portable => true,
            Isa::Avx2 => has!("avx2") && has!("fma"),
            Isa::Avx512 => {
                has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl")
            }
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn is_supported(self) -> bool {
        self == Isa::Portable
    }

    pub fn vector_bytes(self) -> usize {
        match self {
            Isa::Portable => 16,
            Isa::Avx2 => 32,
            Isa::Avx512 => 64,
        }
    }

    pub fn vector_registers(self) -> usize {
        if self == Isa::Avx512 { 32 } else { 16 }
    }

    /// Elements in one vector.
    pub fn lanes(self, dtype: DType) -> usize {
        self.vector_bytes() / dtype.size()
    }

    /// Vectors across one panel of a packed matrix. With `tile_rows`, it fills three quarters of
    /// the registers with accumulators.
    pub fn panel_vectors(self) -> usize {
        if self == Isa::Avx512 { 4 } else { 2 }
    }

    /// Columns in one panel of a packed matrix.
    pub fn panel_width(self, dtype: DType) -> usize {
        self.panel_vectors() * self.lanes(dtype)
    }

    /// The most rows in one tile of a matrix product.
    pub fn tile_rows(self) -> usize {
        if self == Isa::Portable { portable::TILE_ROWS } else { 6 }
    }

    /// The most rows in a tile of only this many vectors. A taller tile keeps as many sums going.
    pub fn narrow_tile_rows(self, vectors: usize) -> usize {
        let is_narrow = self != Isa::Portable && 2 * vectors <= self.panel_vectors();
        self.tile_rows() * if is_narrow { 2 } else { 1 }
    }

    /// How many panels a tile of `rows` should span. A low tile takes several, since fewer than
    /// eight accumulators leave the FMA units waiting on their own results.
    pub fn tile_panels(self, rows: usize) -> usize {
        match (self, rows) {
            (Isa::Avx2, 1) => 4,
            (Isa::Avx2, 2 | 3) | (Isa::Avx512, 1 | 2) => 2,
            _ => 1,
        }
    }
}

impl FromStr for Isa {
    type Err = Error;

    fn from_str(name: &str) -> Result<Isa> {
        let known = Isa::ALL.into_iter().find(|isa| isa.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| error!(InvalidArgument, "{name:?} is not avx512, avx2 or portable"))
    }
}
