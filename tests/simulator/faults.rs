//! Each fault kind, as node code feels it.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use ruckus::fs::{self, File};
use ruckus::net::{TcpListener, TcpStream, UdpSocket};
use ruckus::{Host, sometimes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use super::*;

/// Every node sends every other a datagram each 10 ms from 1.1 s to 1.9 s. Returns how many came from each.
async fn census(host: &Host) -> std::io::Result<Vec<u32>> {
    let (socket, mut heard) = (UdpSocket::bind(host.address(host.id())).await?, vec![0; host.nodes()]);
    for time in (1100..1900).step_by(10) {
        sleep_until(time).await;
        for peer in (0..host.nodes()).filter(|&peer| peer != host.id()) {
            socket.send_to(&[host.id() as u8], host.address(peer)).await?;
        }
    }
    sleep_until(2500).await;
    let mut byte = [0];
    while socket.try_recv_from(&mut byte).is_ok() {
        heard[usize::from(byte[0])] += 1;
    }
    Ok(heard)
}

macro_rules! partitions {
    ($($test:ident: $script:literal => $hears:expr;)*) => {$(
        #[test]
        fn $test() {
            program!(Census, 4, |host| {
                let heard: String = census(&host).await?.into_iter().map(|count| match count {
                    0 => '-',
                    80 => 'y',
                    30..=50 => '~',
                    _ => '?',
                }).collect();
                assert_eq!(heard, $hears[host.id()]);
                sometimes!(host.id() == 0, "done");
            });
            completes::<Census>(concat!($script, " at 1s, heal at 2s"));
        }
    )*};
}

partitions! {
    partition_into_halves: "partition nodes 0 1" => ["-y--", "y---", "---y", "--y-"];
    partition_isolates_one_node: "isolate node 3" => ["-yy-", "y-y-", "yy--", "----"];
    partition_with_a_bridge: "partition node 0 bridged by node 1" => ["-y--", "y-yy", "-y-y", "-yy-"];
    partition_one_way: "isolate node 0 outgoing" => ["-yyy", "--yy", "-y-y", "-yy-"];
    partition_flaps: "isolate node 0 flapping 100ms" => ["-~~~", "~-yy", "~y-y", "~yy-"];
}

/// A connection from node 0 to node 1.
pub async fn pair(host: &Host) -> std::io::Result<TcpStream> {
    if host.id() == 1 {
        return Ok(TcpListener::bind(host.address(1)).await?.accept().await?.0);
    }
    sleep(ms(5)).await;
    TcpStream::connect(host.address(1)).await
}

/// Node 0 sends the time every 10 ms for 3 s. Node 1 gets each time sent with the time taken.
async fn delays(host: &Host) -> std::io::Result<Option<Vec<(u64, u64)>>> {
    let (mut stream, mut delays) = (pair(host).await?, Vec::new());
    for time in (100..3000).step_by(10) {
        if host.id() == 0 {
            sleep_until(time).await;
            stream.write_u64(time).await?;
        } else {
            assert_eq!(stream.read_u64().await?, time);
            delays.push((time, now() - time));
        }
    }
    Ok(Some(delays).filter(|_| host.id() == 1))
}

macro_rules! delays {
    ($($test:ident: $script:literal => |$time:ident, $taken:ident| $holds:expr, $varied:literal;)*) => {$(
        #[test]
        fn $test() {
            program!(Timed, 2, |host| if let Some(delays) = delays(&host).await? {
                for &($time, $taken) in &delays {
                    assert!(match $time { 1000..1990 => $holds, 990 | 1990..2100 => true, _ => $taken <= 4 }, "{} took {}", $time, $taken);
                }
                assert!(delays.iter().map(|(_, taken)| taken).collect::<BTreeSet<_>>().len() >= $varied);
                sometimes!("done");
            });
            completes::<Timed>(concat!($script, " at 1s for 1s"));
        }
    )*};
}

delays! {
    a_partition_stalls_tcp_and_it_resumes_in_order: "isolate node 0" => |time, taken| time + taken >= 2000, 50;
    a_slow_link: "slow n0 n1 by 50ms" => |time, taken| (50..=55).contains(&taken), 2;
    a_slow_node: "slow node 1 by 30ms" => |time, taken| (30..=35).contains(&taken), 2;
    withheld_messages_arrive_together_at_the_end: "withhold n0 n1" => |time, taken| time + taken == 2000, 50;
    withholding_is_one_way: "withhold n1 n0" => |time, taken| taken <= 4, 1;
    jitter: "jitter by 40ms" => |time, taken| taken <= 45, 20;
    a_paused_reader_finds_its_buffer_full_and_time_gone_on: "pause node 1" => |time, taken| time + taken == 2000, 50;
}

#[test]
fn a_long_stall_resets_both_ends() {
    program!(Stalled, 2, |host| {
        let mut stream = pair(&host).await?;
        sleep_until(2000).await;
        if host.id() == 0 {
            stream.write_u8(1).await?;
        }
        let error = stream.read_u8().await.unwrap_err().kind();
        let expected = [(ErrorKind::TimedOut, 902), (ErrorKind::ConnectionReset, 1000)][host.id()];
        assert_eq!((error, now() / 1000), expected);
        sometimes!(host.id() == 1, "done");
    });
    let campaign = campaign::<Stalled>().script("isolate node 0 at 1s, heal at 1000s").duration(ms(1_001_000));
    assert_eq!(labels(campaign)["done"], RUNS);
}

#[test]
fn a_reset_loses_what_was_in_flight() {
    program!(Reset, 2, |host| {
        let mut stream = pair(&host).await?;
        stream.write_u8(1).await?;
        assert_eq!(stream.read_u8().await?, 1);
        sleep_until(990).await;
        stream.write_u8(2).await?;
        assert_eq!(stream.read_u8().await.unwrap_err().kind(), ErrorKind::ConnectionReset);
        assert!(stream.write_u8(3).await.is_err());
        sometimes!(host.id() == 0, "done");
    });
    completes::<Reset>("slow by 50ms at 500ms, reset n0 n1 at 1s");
}

/// The numbers that node 1 gets when node 0 sends 0 to 199, a datagram each.
async fn numbers(host: &Host) -> std::io::Result<Option<Vec<u8>>> {
    let socket = UdpSocket::bind(host.address(host.id())).await?;
    for number in (0..200).filter(|_| host.id() == 0) {
        sleep_until(100 + u64::from(number)).await;
        socket.send_to(&[number; 5000], host.address(1)).await?;
    }
    sleep_until(1000).await;
    let mut bytes = [0; 9000];
    let received = std::iter::from_fn(|| socket.try_recv_from(&mut bytes).ok().map(|(length, _)| bytes[length - 1]));
    Ok(Some(received.collect()).filter(|_| host.id() == 1))
}

macro_rules! datagrams {
    ($($test:ident: $script:literal => $count:expr, $distinct:expr, $in_order:literal;)*) => {$(
        #[test]
        fn $test() {
            program!(Numbers, 2, |host| if let Some(numbers) = numbers(&host).await? {
                let distinct = numbers.iter().collect::<BTreeSet<_>>().len();
                assert!($count.contains(&numbers.len()) && $distinct.contains(&distinct), "{numbers:?}");
                assert_eq!(numbers.is_sorted(), $in_order);
                sometimes!("done");
            });
            completes::<Numbers>($script);
        }
    )*};
}

datagrams! {
    datagrams_arrive_once_and_in_order_without_faults: "" => 200..=200, 200..=200, true;
    loss: "lose 50% at 0s" => 60..140, 60..140, true;
    duplication: "duplicate 50% at 0s" => 260..340, 200..=200, false;
    reordering: "reorder 50% at 0s" => 200..=200, 200..=200, false;
}

// Before its crash it writes "synced", syncs, and writes " and not". Afterwards it looks.
program!(Journal, 1, |_| {
    if now() == 0 {
        let mut file = File::create("journal").await?;
        file.write_all(b"synced").await?;
        file.sync_all().await?;
        file.write_all(b" and not").await?;
        return fs::write("unsynced name", "").await;
    }
    let text = fs::read_to_string("journal").await?;
    assert!(text.starts_with("synced") && "synced and not".starts_with(&text) && now() == 1500);
    sometimes!(text == "synced" && !fs::try_exists("unsynced name").await?, "dropped");
    sometimes!((7..14).contains(&text.len()), "torn");
    sometimes!(text == "synced and not", "kept");
});

#[test]
fn a_kill_keeps_unsynced_writes_and_a_power_loss_drops_or_tears_them() {
    let after = |crash: &str| labels(campaign::<Journal>().runs(40).script(&format!("{crash} node 0 at 1s for 500ms")));
    assert_eq!(after("crash")["kept"], 40);
    assert_eq!(after("unplug")["dropped"], 40);
    assert!(after("tear")["torn"] > 0);
}

#[test]
fn a_crash_lands_in_the_middle_of_a_broadcast_and_destructors_send_nothing() {
    struct Farewell(std::rc::Rc<UdpSocket>, std::net::SocketAddr);
    impl Drop for Farewell {
        fn drop(&mut self) {
            let _ = self.0.try_send_to(b"x", self.1);
        }
    }
    program!(Broadcast, 4, |host| {
        let socket = std::rc::Rc::new(UdpSocket::bind(host.address(host.id())).await?);
        sleep(ms(10)).await;
        if host.id() == 0 && now() < 100 {
            let _farewell = Farewell(socket.clone(), host.address(3));
            for peer in 1..4 {
                socket.send_to(b"x", host.address(peer)).await?;
            }
        }
        sleep_until(1000).await;
        assert_eq!(socket.try_recv_from(&mut [0]).is_ok(), [1, 2].contains(&host.id()));
        sometimes!(host.id() == 3, "done");
    });
    completes::<Broadcast>("crash here after 2 send udp for 200ms");
}

#[test]
fn a_crash_lands_between_a_write_and_its_sync() {
    program!(Unlucky, 1, |_| {
        let mut file = File::options().append(true).create(true).open("log").await?;
        if now() > 0 {
            sometimes!(fs::read("log").await? == b"ab", "done");
            return Ok(());
        }
        for byte in *b"abcd" {
            file.write_u8(byte).await?;
            file.sync_data().await?;
        }
    });
    completes::<Unlucky>("unplug here after 3 write for 100ms");
}

#[test]
fn the_wall_clock_jumps_and_drifts_while_the_monotonic_clock_does_not() {
    program!(Clocks, 2, |host| {
        let (start, std_start) = (Instant::now(), std::time::Instant::now());
        for (time, skewed) in [(500, 500), (1500, 61_550), (1900, 61_990), (2500, 2500)] {
            tokio::time::sleep_until(start + ms(time)).await;
            assert!(now().abs_diff(if host.id() == 0 { skewed } else { time }) <= 2, "{} at {time}", now());
            assert_eq!(std_start.elapsed(), ms(time));
        }
        sometimes!(host.id() == 0, "done");
    });
    completes::<Clocks>("skew node 0 by 60s drifting 10% at 1s for 1s");
}

#[test]
fn a_reset_does_not_wait_for_a_withheld_message() {
    program!(Withheld, 2, |host| {
        let mut stream = pair(&host).await?;
        sleep_until(1100).await;
        stream.write_u8(1).await?;
        if host.id() == 1 {
            assert_eq!((stream.read_u8().await.unwrap_err().kind(), now() / 10), (ErrorKind::ConnectionReset, 150));
            sometimes!("done");
        }
        sleep_until(4000).await;
    });
    completes::<Withheld>("withhold n0 n1 at 1s for 2s, reset at 1500ms");
}
