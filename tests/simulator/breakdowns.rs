//! Node code that goes wrong fails its run, and never the bench.

use std::hint::black_box;

use super::*;

fn overflow(depth: u64) -> u64 {
    if black_box(true) { black_box([overflow(depth + 1); 64])[0] } else { depth }
}

const UNWRITTEN: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/never-written");

macro_rules! breakdowns {
    ($($test:ident: $code:expr => $kind:literal, $words:literal;)*) => {$(
        #[test]
        fn $test() {
            program!(Broken, 2, |host| if host.id() == 1 {
                sleep_until(1000).await;
                #[allow(clippy::diverging_sub_expression, clippy::let_unit_value)]
                let _ = $code;
            });
            let failure = failure_of(campaign::<Broken>().runs(1).faults("none"));
            assert_eq!(failure.kind, $kind);
            assert!(failure.explanation.starts_with("n1 ") && failure.explanation.contains($words), "{}", failure.explanation);
            assert!(!std::fs::exists(UNWRITTEN).unwrap());
        }
    )*};
}

breakdowns! {
    a_panic_in_a_spawned_task: tokio::spawn(async { panic!("boom") }).await => "panic", "boom";
    an_error_from_the_node: ruckus::fs::read("missing").await? => "error", "not found";
    a_broken_invariant: ruckus::always!(now() < 10, "is early") => "invariant", "is early";
    an_abort: std::process::abort() => "abort", "SIGABRT";
    an_exit_with_success: std::process::exit(0) => "abort", "exit status: 0";
    a_stack_overflow: overflow(0) => "abort", "SIGSEGV";
    a_loop_that_only_yields: loop { tokio::task::yield_now().await } => "hang", "CPU time";
    a_blocked_thread: std::sync::Barrier::new(2).wait() => "hang", "blocked";
    a_thread: std::thread::spawn(|| std::fs::write(UNWRITTEN, "")).join() => "escape", "thread";
    tokio_files: tokio::fs::write(UNWRITTEN, "").await => "escape", "ruckus::fs";
    a_tokio_socket: tokio::net::TcpListener::bind("127.0.0.1:0").await => "escape", "ruckus::net";
    a_std_socket: std::net::UdpSocket::bind("127.0.0.1:0") => "escape", "ruckus::net";
}

#[test]
fn datagrams_that_multiply() {
    program!(Flood, 2, |host| {
        let socket = ruckus::net::UdpSocket::bind(host.address(host.id())).await?;
        loop {
            for _ in 0..200 {
                socket.send_to(b"", host.address(1 - host.id())).await?;
            }
            socket.recv(&mut []).await?;
        }
    });
    assert_eq!(failure_of(campaign::<Flood>().runs(1).faults("none")).kind, "flood");
}
