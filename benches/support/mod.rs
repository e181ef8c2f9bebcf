//! What the benchmarks share.

/// CPU seconds used so far by this process and the children that it has waited for.
pub fn cpu_seconds() -> f64 {
    use nix::sys::resource::{UsageWho, getrusage};
    let usages = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].map(|who| getrusage(who).expect("it cannot fail"));
    let times = usages.iter().flat_map(|usage| [usage.user_time(), usage.system_time()]);
    times.map(|time| time.tv_sec() as f64 + time.tv_usec() as f64 / 1e6).sum()
}

/// What `work` returns, and the CPU seconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let before = cpu_seconds();
    (work(), cpu_seconds() - before)
}
