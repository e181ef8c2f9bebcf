//! A run is a pure function of its case.

use std::collections::HashMap;

use ruckus::net::UdpSocket;
use ruckus::report::Ending;
use ruckus::sometimes;

use super::*;

// Everything that it sends depends on `select!`, hash order, `rand` and the wall clock.
program!(Capricious, 3, |host| {
    let socket = UdpSocket::bind(host.address(host.id())).await?;
    for _ in 0..20 {
        let choice = tokio::select! { one = async { 0 } => one, other = async { 1 } => other };
        let order: Vec<u8> = (0..8).map(|key| (key, ())).collect::<HashMap<u8, ()>>().into_keys().collect();
        sometimes!(choice == 0, "first branch");
        sometimes!(order[0] == 0, "zero first");
        let text =
            format!("{choice} {order:?} {} {} {:?}", rand::random::<u64>(), rand08::random::<u64>(), SystemTime::now());
        tracing::info!(?order, "sends");
        socket.send_to(text.as_bytes(), host.address(rand::random_range(0..3))).await?;
        tokio::time::sleep(ms(rand::random_range(1..100))).await;
    }
});

#[test]
fn select_hash_order_rand_and_the_clock_repeat_whatever_the_jobs() {
    let tally = |seed, jobs| report_of(campaign::<Capricious>().faults("all").runs(150).seed(seed).jobs(jobs)).tally;
    let first = tally(1, 1);
    assert_eq!(first.runs, 150);
    assert!([1, 2, 5].into_iter().all(|jobs| tally(1, jobs) == first));
    assert_ne!(tally(2, 1).digest, first.digest);
    let sent = first.messages["udp"] as f64;
    assert!((first.labels["first branch"] as f64 / sent - 0.5).abs() < 0.1, "select! still varies");
    assert!((first.labels["zero first"] as f64 / sent - 0.125).abs() < 0.05, "hash order still varies");
}

#[test]
fn a_run_that_does_not_repeat_fails_the_bench_with_the_first_difference() {
    program!(Unrepeatable, 1, |_| {
        tracing::info!("the same in both");
        sleep_until(50).await;
        tracing::info!(pid = std::process::id(), "differs");
        ruckus::fs::write("pid", std::process::id().to_string()).await?;
    });
    let report = report_of(campaign::<Unrepeatable>().faults("none"));
    let reason = report.reason.unwrap();
    assert_eq!(report.ending, Ending::BenchFailed);
    assert!(reason.contains("n0 INFO differs pid=") && reason.contains("threads, real files"), "{reason}");
}

#[test]
fn outside_a_run_time_and_entropy_are_real() {
    labels(campaign::<Capricious>().runs(1).faults("none"));
    let before = std::time::Instant::now();
    std::thread::spawn(|| std::thread::sleep(ms(5))).join().unwrap();
    assert!(before.elapsed() >= ms(5));
}
