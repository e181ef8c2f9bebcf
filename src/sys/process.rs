//! One forked process per run, and what its parent can still learn if it dies.

use std::ffi::c_int;
use std::hint::black_box;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{io, ptr};

use serde::{Deserialize, Serialize};

/// CPU time that one host may use without once waiting. Far above any real step, even in a debug build.
pub(crate) const HANG_SECONDS: u64 = 3;
/// Turns a run that allocates without end into a failed run before it hurts the machine.
const MEMORY_LIMIT: u64 = 4 << 30;

/// Why a run's process was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fatal {
    Hang = 1,
    Blocked,
    Thread,
    Socket,
}

/// How a run's process ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ending {
    /// It reported this itself, through [`Progress::finished`].
    Finished,
    Stopped(Fatal),
    /// A signal or an exit, in words.
    Died(String),
}

/// Memory that a run shares with its parent.
#[derive(Default)]
pub(crate) struct Progress {
    /// The host step under way, counted from 1; 0 outside the simulation.
    pub(crate) step: AtomicU64,
    pub(crate) finished: AtomicU64,
    /// Set when the campaign has gone, so that the parent forks no more.
    pub(crate) last: AtomicU64,
    fatal: AtomicU64,
}

pub(crate) fn progress() -> &'static Progress {
    static SHARED: OnceLock<&Progress> = OnceLock::new();
    // SAFETY: the mapping is zeroed, which is a valid `Progress`, page-aligned, and never unmapped.
    SHARED.get_or_init(|| unsafe {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        let page = libc::mmap(ptr::null_mut(), size_of::<Progress>(), access, flags, -1, 0);
        assert_ne!(page, libc::MAP_FAILED, "cannot map one page: {}", io::Error::last_os_error());
        &*page.cast()
    })
}

/// Has each child's heap lie on huge pages, which cost a quarter as much to fault in as the small ones of a short run.
/// Without transparent huge pages it changes nothing.
pub(crate) fn prepare_heap() {
    const HUGE_PAGE: usize = 2 << 20;
    const ROOM: usize = 15 * HUGE_PAGE;
    const PAGE: usize = 4096;
    // SAFETY: neither block is read or written, and advice changes no contents.
    unsafe {
        // The room is to come from the heap, and to stay in it once it is freed.
        libc::mallopt(libc::M_MMAP_THRESHOLD, (ROOM + PAGE) as c_int);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * ROOM as c_int);
        let room = black_box(libc::malloc(ROOM));
        libc::free(room);
        // A filler brings the heap's free end near to a boundary. Not past it, as malloc writes there now.
        let gap = (room.addr() + 2 * PAGE).next_multiple_of(HUGE_PAGE) - room.addr();
        black_box(libc::malloc(gap - PAGE));
        libc::madvise(room.wrapping_byte_add(gap), ROOM - 2 * HUGE_PAGE, libc::MADV_HUGEPAGE);
    }
}

/// Runs `run` in a child and waits for it. The caller must be the process's only thread.
pub(crate) fn fork_run(run: impl FnOnce()) -> io::Result<Ending> {
    let shared = progress();
    [&shared.step, &shared.finished, &shared.fatal].iter().for_each(|field| field.store(0, Relaxed));
    let mut status = 0;
    // SAFETY: with one thread, the child inherits no held lock. The other calls take plain values.
    unsafe {
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                let second = libc::timeval { tv_sec: 1, tv_usec: 0 };
                libc::signal(libc::SIGPROF, watch_for_hang as *const () as libc::sighandler_t);
                let timer = libc::itimerval { it_interval: second, it_value: second };
                libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut());
                run();
                exit_now(0)
            }
            child if libc::waitpid(child, &mut status, 0) == -1 => return Err(io::Error::last_os_error()),
            _ => {}
        }
    }
    let stops = [Fatal::Hang, Fatal::Blocked, Fatal::Thread, Fatal::Socket];
    Ok(match stops.into_iter().find(|&fatal| fatal as u64 == shared.fatal.load(Relaxed)) {
        Some(fatal) => Ending::Stopped(fatal),
        None if shared.finished.load(Relaxed) != 0 => Ending::Finished,
        None => Ending::Died(ExitStatus::from_raw(status).to_string()),
    })
}

/// Called once per second of CPU time, so a loaded machine cannot cause a false hang.
extern "C" fn watch_for_hang(_: c_int) {
    static LAST_STEP: AtomicU64 = AtomicU64::new(0);
    static SECONDS: AtomicU64 = AtomicU64::new(0);
    let step = progress().step.load(Relaxed);
    if LAST_STEP.swap(step, Relaxed) != step || step == 0 {
        SECONDS.store(1, Relaxed);
    } else if SECONDS.fetch_add(1, Relaxed) + 1 >= HANG_SECONDS {
        die(Fatal::Hang);
    }
}

pub(super) fn die(fatal: Fatal) -> ! {
    progress().fatal.store(fatal as u64, Relaxed);
    exit_now(1)
}

/// Ends the process without destructors or exit handlers.
pub(crate) fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Makes `command` start a worker: out of reach of Ctrl-C, with bounded memory, no core files and fixed addresses.
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes only async-signal-safe calls. Each is a precaution that a sandbox may refuse.
    unsafe {
        command.process_group(0).pre_exec(|| {
            // Some hashers mix in an address.
            libc::personality(libc::ADDR_NO_RANDOMIZE as _);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: MEMORY_LIMIT, rlim_max: MEMORY_LIMIT });
            Ok(())
        })
    }
}

/// Makes `command` start a process that is out of reach of Ctrl-C and never outlives the calling thread.
pub(crate) fn die_with_us(command: &mut Command) -> &mut Command {
    // SAFETY: `prctl` is async-signal-safe.
    unsafe {
        command.process_group(0).pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    }
}

/// Stops or continues a child.
pub(crate) fn set_stopped(child: &std::process::Child, is_stopped: bool) {
    // SAFETY: `kill` takes plain values, and the id is still the child's since it has not been waited for.
    unsafe { libc::kill(child.id() as libc::pid_t, if is_stopped { libc::SIGSTOP } else { libc::SIGCONT }) };
}

/// Takes the socket that is this process's standard input, leaving nothing there for node code to read.
pub(crate) fn take_stdin() -> io::Result<UnixStream> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let nothing = std::fs::File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and `std` does not own descriptor 0.
    unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&nothing), 0) };
    Ok(socket.into())
}
