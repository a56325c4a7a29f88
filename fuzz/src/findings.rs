//! Keeps the shortest input for each distinct fault. A panic does not end the run.

use std::backtrace::Backtrace;
use std::panic::{self, PanicHookInfo};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, mem, ptr};

use crate::work;

/// The CPU time after which one input counts as a hang.
const HANG_SECONDS: libc::time_t = 2;
const ADDRESS_SPACE: libc::rlim_t = 1 << 30;
const SIGNAL_STACK_BYTES: usize = 1 << 20;

static INPUT: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static FAILED: AtomicBool = AtomicBool::new(false);
static DISCARDED: AtomicBool = AtomicBool::new(false);

pub fn install() {
    panic::set_hook(Box::new(on_panic));
    limit_address_space(ADDRESS_SPACE);
    let stack = vec![0u8; SIGNAL_STACK_BYTES].leak();
    let stack =
        libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
    // SAFETY: the stack is leaked, zeros are a valid `sigaction`, and the handler never returns.
    unsafe {
        libc::sigaltstack(&stack, ptr::null_mut());
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(libc::c_int) -> ! as usize;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [libc::SIGPROF, libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL] {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// Runs one input, and tells whether to build on it. A panic counts even if the product catches it.
pub fn run(input: &[u8], run: fn(&[u8])) -> bool {
    input.clone_into(&mut INPUT.lock().unwrap());
    set_hang_timer(HANG_SECONDS);
    let _ = panic::catch_unwind(|| run(input));
    set_hang_timer(0);
    !(FAILED.swap(false, Ordering::Relaxed) | DISCARDED.swap(false, Ordering::Relaxed))
}

/// Keeps the current input out of the corpus.
pub fn discard() {
    DISCARDED.store(true, Ordering::Relaxed);
}

/// Faults of one `kind` count as one.
pub fn report(kind: &str, details: &str) {
    // What follows an input's first fault is mostly its echo.
    if FAILED.swap(true, Ordering::Relaxed) {
        return;
    }
    eprintln!("finding: {kind}: {details}");
    let tidy = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let file = work::path("findings").join(String::from_iter(kind.chars().take(150).map(tidy)));
    let input = INPUT.lock().unwrap().clone();
    if !fs::metadata(&file).is_ok_and(|known| known.len() <= input.len() as u64) {
        let shown = (crate::TARGET.show)(&input);
        fs::write(file.with_extension("txt"), format!("{kind}\n{details}\n{shown}\n")).unwrap();
        fs::write(file, input).unwrap();
    }
}

fn on_panic(info: &PanicHookInfo) {
    let place = info.location().map(ToString::to_string).unwrap_or_default();
    let frames = own_frames();
    let place = place.rsplit_once("crates/").map_or(&*place, |(_, own)| own);
    // A helper that many ops share is told apart by its callers.
    let kind = match place.starts_with("tench") {
        true => place.to_owned(),
        false => format!("panic in {}", frames.first().map_or(place, String::as_str)),
    };
    let message = info.payload_as_str().unwrap_or_default();
    report(&kind, &format!("{message} at {place}\n{}", frames.join("\n")));
}

/// This allocates, as a handler must not. Should that block, the alarm ends the process.
extern "C" fn on_signal(signal: libc::c_int) -> ! {
    // SAFETY: both calls only set process state.
    unsafe {
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::alarm(60);
    }
    limit_address_space(4 * ADDRESS_SPACE);
    let what = match signal {
        libc::SIGPROF => "hang",
        libc::SIGABRT => "abort",
        _ => "crash",
    };
    let frames = own_frames();
    let place = frames.iter().find(|frame| frame.contains("tench_ops")).or(frames.first());
    report(&format!("{what} in {}", place.map_or("", String::as_str)), &frames.join("\n"));
    std::process::exit(1)
}

/// The innermost functions of the product on this stack.
fn own_frames() -> Vec<String> {
    let trace = Backtrace::force_capture().to_string();
    let names = trace.lines().filter_map(|line| Some(line.split_once(": ")?.1));
    let own = names.filter(|name| name.contains("tench") && !name.contains("tench_fuzz"));
    own.take(12).map(str::to_owned).collect()
}

fn set_hang_timer(seconds: libc::time_t) {
    let time = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(seconds) };
    // SAFETY: the timer is a valid value, and the old one may be left unread.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) };
}

fn limit_address_space(bytes: libc::rlim_t) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls take a pointer to a live `rlimit`.
    unsafe {
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        limit.rlim_cur = bytes.min(limit.rlim_max);
        libc::setrlimit(libc::RLIMIT_AS, &limit);
    }
}
