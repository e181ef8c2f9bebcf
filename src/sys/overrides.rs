//! Replacements for libc functions. During a run they answer from the simulation; otherwise they forward to libc.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_long, c_uint, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::Relaxed};

use libc::{addrinfo, clockid_t, timespec};

use super::process::{Fatal, die};

const NANOS: u64 = 1_000_000_000;
/// Leaves room for code that subtracts from `Instant::now()`.
const UPTIME_AT_START: u64 = 30 * 24 * 3600 * NANOS;

static IN_RUN: AtomicBool = AtomicBool::new(false);
static MONOTONIC: AtomicU64 = AtomicU64::new(UPTIME_AT_START);
static WALL: AtomicU64 = AtomicU64::new(0);
/// Unless 0, what the clock says the next time only. `parking_lot` waits again until it reads that its time is up.
static NEXT_READING: AtomicU64 = AtomicU64::new(0);
static ENTROPY: AtomicU64 = AtomicU64::new(0);

/// Told that the thread would sleep, and until when. Returns whether the caller may be sent on its way.
type OnBlock = fn(u64) -> bool;

thread_local!(static ON_BLOCK: Cell<OnBlock> = const { Cell::new(|_| false) });

/// From here on this process, which has one thread, gets simulated time and entropy.
pub(crate) fn enter_run(seed: u64, on_block: OnBlock) {
    ENTROPY.store(seed, Relaxed);
    ON_BLOCK.set(on_block);
    IN_RUN.store(true, Relaxed);
}

pub(crate) fn leave_run() {
    IN_RUN.store(false, Relaxed);
}

/// Sets the nanoseconds since the run began, and since the Unix epoch.
pub(crate) fn set_clocks(now: u64, wall: u64) {
    MONOTONIC.store(UPTIME_AT_START + now, Relaxed);
    WALL.store(wall, Relaxed);
}

/// Defines a function that runs `$body` during a run, and libc's function of the same name otherwise.
macro_rules! replace {
    ($name:ident($($arg:ident: $type:ty),*) -> $result:ty $body:block) => {
        unsafe extern "C" fn $name($($arg: $type),*) -> $result {
            static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: the caller keeps the libc function's contract, and the signature is that function's.
            unsafe {
                if IN_RUN.load(Relaxed) $body
                if REAL.load(Relaxed).is_null() {
                    REAL.store(libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
                }
                std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> $result>(REAL.load(Relaxed))($($arg),*)
            }
        }
    };
}

replace!(clock_gettime(clock: clockid_t, out: *mut timespec) -> c_int {
    let is_wall = matches!(clock, libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI);
    let nanos = if is_wall { &WALL } else { &MONOTONIC }.load(Relaxed).max(NEXT_READING.load(Relaxed));
    NEXT_READING.store(0, Relaxed);
    out.write(timespec { tv_sec: (nanos / NANOS) as _, tv_nsec: (nanos % NANOS) as _ });
    return 0;
});

replace!(getrandom(buffer: *mut u8, length: usize, flags: c_uint) -> isize {
    let mut random = fastrand::Rng::with_seed(ENTROPY.load(Relaxed));
    (0..length).for_each(|at| buffer.add(at).write(random.u8(..)));
    ENTROPY.store(random.get_seed(), Relaxed);
    return length as isize;
});

// libc's is variadic. On both supported ABIs integer arguments are passed the same way in either form.
replace!(syscall(number: c_long, a: c_long, b: c_long, c: c_long, d: c_long, e: c_long, f: c_long) -> c_long {
    match number {
        libc::SYS_getrandom => return getrandom(a as *mut u8, b as usize, 0) as c_long,
        libc::SYS_futex => return futex(b as c_int, d as *const timespec),
        libc::SYS_socket => die(Fatal::Socket),
        _ => {}
    }
});

replace!(pthread_create(thread: *mut c_void, how: *mut c_void, start: *mut c_void, with: *mut c_void) -> c_int {
    die(Fatal::Thread)
});

replace!(socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int { die(Fatal::Socket) });

replace!(getaddrinfo(name: *const c_char, port: *const c_char, hints: *const addrinfo, out: *mut *mut addrinfo) -> c_int {
    die(Fatal::Socket)
});

// No simulated time passes while a host runs, so a real sleep would only stall the campaign.
replace!(nanosleep(length: *const timespec, left: *mut timespec) -> c_int { return 0 });

replace!(clock_nanosleep(clock: clockid_t, flags: c_int, length: *const timespec, left: *mut timespec) -> c_int {
    return 0
});

/// An idle tokio runtime waits on a futex until its next timer, which is how the scheduler learns that time.
/// The wait ends at once, as a spurious wake-up would end it.
unsafe fn futex(operation: c_int, timeout: *const timespec) -> c_long {
    // `std` gives an absolute time and `parking_lot`, which tokio's `full` feature uses, a relative one.
    let is_relative = match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAIT_BITSET => false,
        libc::FUTEX_WAIT => true,
        _ => return 0, // A wake-up, and there is no other thread to wake.
    };
    // SAFETY: for the two waits this argument is null or points to a timespec.
    let Some(time) = (unsafe { timeout.as_ref() }) else { die(Fatal::Blocked) };
    let nanos = (time.tv_sec as u64).saturating_mul(NANOS).saturating_add(time.tv_nsec as u64);
    let until = nanos.saturating_add(if is_relative { MONOTONIC.load(Relaxed) } else { 0 });
    if !ON_BLOCK.get()(until.saturating_sub(UPTIME_AT_START)) {
        die(Fatal::Blocked);
    }
    if is_relative {
        NEXT_READING.store(until, Relaxed);
    }
    0
}

/// Code that runs before `main` in each binary that [`link_into_binary`] is instantiated in.
pub(crate) trait OnStart {
    extern "C" fn on_start();
}

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b"
    };
}

/// Gives the functions above their libc names, and has `T::on_start` run before `main`.
///
/// `#[no_mangle]` would put the overrides into every binary that depends on ruckus. A generic function is compiled
/// only where it is used, so these weak symbols exist only in a binary that starts campaigns.
#[inline(never)]
pub(crate) fn link_into_binary<T: OnStart>() {
    macro_rules! export {
        ($($name:ident),*) => {
            // SAFETY: this emits no instruction here, only definitions in other sections.
            #[allow(named_asm_labels)]
            unsafe {
                std::arch::asm!(
                    $(concat!(
                        ".ifndef .Lruckus_", stringify!($name), "\n",
                        ".pushsection .text.ruckus_overrides,\"ax\",%progbits\n.balign 4\n",
                        ".weak ", stringify!($name), "\n.type ", stringify!($name), ",%function\n",
                        ".Lruckus_", stringify!($name), ":\n",
                        stringify!($name), ": ", jump!(), " {}\n.popsection\n.endif"
                    ),)*
                    ".pushsection .init_array,\"aw\",%init_array\n.balign 8\n.quad {}\n.popsection",
                    $(sym $name,)*
                    sym T::on_start,
                    options(nomem, nostack, preserves_flags),
                )
            }
        };
    }
    export!(clock_gettime, getrandom, syscall, pthread_create, socket, getaddrinfo, nanosleep, clock_nanosleep);
}
