//! The most that this machine does, measured.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tench_codegen::Isa;
use tench_tasks::portable::Number;
use tench_tensor::{DType, Result, Tensor, bail};
use tench_threads::Pool;

/// Independent sums. Two units with a latency of four or five cycles need ten. An aarch64 core may
/// have four units.
const CHAINS: usize = if cfg!(target_arch = "aarch64") { 24 } else { 12 };
/// About 0.2 ms, so that some trials run undisturbed on a busy machine.
const TRIPS: usize = 100_000;
/// Several times the last cache that one core can fill.
const STREAM_BYTES: usize = 256 << 20;
const CACHE_LINE: usize = 64;
const TRIAL_TIME: Duration = Duration::from_millis(60);

/// Rates per second, of all threads together.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    /// Float32 operations, of which a multiply-add is two.
    pub operations: f64,
    /// Bytes read from main memory.
    pub bytes: f64,
}

impl Peak {
    /// Takes about a third of a second.
    pub fn measure(isa: Isa, threads: usize) -> Result<Peak> {
        if !Isa::supported().contains(&isa) {
            bail!(FailedPrecondition, "this CPU cannot run the {} path", isa.name());
        }
        let pool = Pool::new(threads);
        let threads = pool.threads();
        // SAFETY: the CPU has the ISA.
        let seconds = best_seconds(|| pool.run(threads, &|_| unsafe { multiply_add(isa) }));
        let operations = (2 * CHAINS * isa.lanes(DType::F32) * TRIPS * threads) as f64 / seconds;

        let mut memory = Tensor::for_overwrite(DType::U8, &[STREAM_BYTES])?;
        // Untouched pages would all be the same page of zeros.
        memory.bytes_mut()?.fill(1);
        let shares = Vec::from_iter(memory.bytes().chunks(STREAM_BYTES.div_ceil(threads)));
        let seconds = best_seconds(|| pool.run(shares.len(), &|task| fetch(shares[task])));
        Ok(Peak { operations, bytes: STREAM_BYTES as f64 / seconds })
    }
}

fn best_seconds(trial: impl Fn()) -> f64 {
    let (began, mut best) = (Instant::now(), Duration::MAX);
    while began.elapsed() < TRIAL_TIME || best == Duration::MAX {
        let start = Instant::now();
        trial();
        best = best.min(start.elapsed());
    }
    best.as_secs_f64()
}

/// Brings in every cache line. Several streams at once keep more requests in flight than one.
fn fetch(bytes: &[u8]) {
    const STREAMS: usize = 4;
    let (stream, mut sum) = (bytes.len() / STREAMS, 0);
    for at in (0..stream).step_by(CACHE_LINE) {
        (0..STREAMS).for_each(|number| sum ^= bytes[number * stream + at]);
    }
    black_box(sum);
}

/// In assembly, so that the figure does not depend on how this crate was compiled.
#[cfg(target_arch = "x86_64")]
macro_rules! multiply_add_in {
    ($register:literal: $($chain:literal)*) => {
        std::arch::asm!(
            "vzeroall",
            "2:",
            $(concat!("vfmadd231ps ", $register, $chain, ", ", $register, "14, ", $register, "15"),)*
            "dec rcx",
            "jnz 2b",
            "vzeroupper",
            inout("rcx") TRIPS => _,
            clobber_abi("sysv64"),
            options(nomem, nostack),
        )
    };
}

/// # Safety
/// The CPU has `isa`.
unsafe fn multiply_add(isa: Isa) {
    match isa {
        // SAFETY: the caller's promise, and only registers that are declared lost change.
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => unsafe { multiply_add_in!("ymm": 0 1 2 3 4 5 6 7 8 9 10 11) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 => unsafe { multiply_add_in!("zmm": 0 1 2 3 4 5 6 7 8 9 10 11) },
        _ => {
            let (mut sums, [factor, term]) = black_box(([0f32; CHAINS * 4], [0.5f32, 1.0]));
            for _ in 0..TRIPS {
                sums.iter_mut().for_each(|sum| *sum = sum.plus_product(factor, term));
            }
            black_box(sums);
        }
    }
}
