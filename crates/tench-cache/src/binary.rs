//! What tells this build on this CPU from every other.

use std::sync::OnceLock;

use tench_codec::Digest;

use crate::Stamp;

/// `None` if the binary cannot be identified. The version alone would not do: two builds of one
/// version may pack weights differently.
pub fn identity() -> Option<Digest> {
    static IDENTITY: OnceLock<Option<Digest>> = OnceLock::new();
    *IDENTITY.get_or_init(|| {
        let binary = linker_id().or_else(|| Some(Digest::of(&binary_stamp()?)))?;
        Some(Digest::of(&(env!("CARGO_PKG_VERSION"), binary, cpu_features())))
    })
}

#[cfg(target_arch = "x86_64")]
fn cpu_features() -> Vec<bool> {
    macro_rules! detected {
        ($($name:tt)+) => { vec![$(std::arch::is_x86_feature_detected!($name)),+] };
    }
    detected! {
        "avx" "avx2" "fma" "f16c" "bmi1" "bmi2" "avxvnni" "avx512f" "avx512bw" "avx512cd"
        "avx512dq" "avx512vl" "avx512vbmi" "avx512vnni" "avx512bf16" "avx512fp16"
    }
}

/// No code is generated here.
#[cfg(not(target_arch = "x86_64"))]
fn cpu_features() -> Vec<bool> {
    Vec::new()
}

/// The hash that the linker left in the executable or library that holds this function.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn linker_id() -> Option<Digest> {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object that stays mapped during this call, and `out` is
        // the variable below.
        unsafe {
            let info = &*info;
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let spans = |kind| {
                segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
                    let start = info.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
                    start..start + segment.p_memsz as usize
                })
            };
            if !spans(libc::PT_LOAD).any(|span| span.contains(&(linker_id as *const ()).addr())) {
                return 0;
            }
            let mut notes = spans(libc::PT_NOTE)
                .map(|span| std::slice::from_raw_parts(span.start as *const u8, span.len()));
            *out.cast::<Option<Digest>>() = notes.find_map(id_among).map(Digest::of_bytes);
            1
        }
    }

    /// A note is two sizes, a type, a name and its content, each padded to four bytes.
    fn id_among(mut notes: &[u8]) -> Option<&[u8]> {
        const BUILD_ID: usize = 3;
        loop {
            let mut word = || Some(u32::from_ne_bytes(notes.split_off(..4)?.try_into().ok()?));
            let [name, content, kind] = [word()?, word()?, word()?].map(|word| word as usize);
            let name = notes.split_off(..name.next_multiple_of(4))?;
            let content = notes.split_off(..content.next_multiple_of(4))?;
            if kind == BUILD_ID && name == b"GNU\0" {
                return Some(content);
            }
        }
    }

    let mut found: Option<Digest> = None;
    // SAFETY: `visit` writes an `Option<Digest>` through the pointer, and keeps nothing.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn linker_id() -> Option<Digest> {
    None
}

/// The stamp of the file that this function was loaded from.
#[cfg(unix)]
fn binary_stamp() -> Option<Stamp> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `info` is read only once it is filled, and its name lives as long as this code does.
    let name = unsafe {
        let found = libc::dladdr((binary_stamp as *const ()).cast(), info.as_mut_ptr()) != 0;
        let name = found.then(|| info.assume_init().dli_fname).filter(|name| !name.is_null())?;
        CStr::from_ptr(name)
    };
    // An executable goes by the name that started it, which need not be a path.
    let path = std::path::Path::new(OsStr::from_bytes(name.to_bytes()));
    Stamp::of(path).filter(|_| path.is_absolute())
}

#[cfg(not(unix))]
fn binary_stamp() -> Option<Stamp> {
    None
}
