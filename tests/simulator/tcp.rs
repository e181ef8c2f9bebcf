//! Plain TCP and disk programs, which must behave as on a real machine.

use std::io::ErrorKind;

use ruckus::fs;
use ruckus::net::{TcpListener, TcpStream, UdpSocket};
use ruckus::sometimes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::faults::pair;
use super::*;

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}

#[test]
fn megabytes_pass_a_slow_and_paused_reader_with_back_pressure() {
    program!(Transfer, 2, |host| {
        let (mut stream, data) = (pair(&host).await?, pattern(3 << 20));
        if host.id() == 0 {
            stream.write_all(&data).await?;
            assert!(now() > 1500, "the writer was not held back");
            return stream.shutdown().await;
        }
        let mut file = fs::File::create("copy").await?;
        for _ in 0..200 {
            file.write_u8(stream.read_u8().await?).await?;
            sleep(ms(2)).await;
        }
        tokio::io::copy(&mut stream, &mut file).await?;
        assert!(fs::read("copy").await? == data);
        sometimes!("done");
    });
    completes::<Transfer>("pause node 1 at 300ms for 1200ms, isolate node 0 flapping 3ms at 1505ms for 50ms");
}

/// What Linux does at the edges of a connection's life. It runs on real loopback sockets too.
async fn edges() -> std::io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let connect = async || std::io::Result::Ok((TcpStream::connect(address).await?, listener.accept().await?.0));
    assert_eq!(TcpListener::bind(address).await.unwrap_err().kind(), ErrorKind::AddrInUse);

    // Each direction closes on its own.
    let (mut client, mut server) = connect().await?;
    assert_eq!((client.local_addr()?, client.peer_addr()?), (server.peer_addr()?, server.local_addr()?));
    client.write_all(b"ping").await?;
    client.shutdown().await?;
    assert_eq!(client.write_u8(0).await.unwrap_err().kind(), ErrorKind::BrokenPipe);
    let mut bytes = Vec::new();
    assert_eq!(server.peek(&mut [0; 9]).await?, 4);
    server.read_to_end(&mut bytes).await?;
    server.write_all(&bytes).await?;
    assert_eq!(client.read_u32().await?.to_be_bytes(), *b"ping");

    // Writing to a closed socket fails, but only after a round trip, and its last words can still be read.
    let (mut client, mut server) = connect().await?;
    server.write_u8(7).await?;
    drop(server);
    sleep(ms(20)).await;
    client.write_u8(1).await?;
    sleep(ms(20)).await;
    assert!(client.write_u8(2).await.is_err());
    assert_eq!(client.read_u8().await?, 7);

    // Closing with unread data resets.
    let (mut client, server) = connect().await?;
    client.write_u8(1).await?;
    sleep(ms(20)).await;
    drop(server);
    assert_eq!(client.read_u8().await.unwrap_err().kind(), ErrorKind::ConnectionReset);

    // A closed listener resets its queue, refuses newcomers, spares accepted connections, and can be bound again.
    let ((mut client, mut server), mut queued) = (connect().await?, TcpStream::connect(address).await?);
    sleep(ms(20)).await;
    drop(listener);
    assert_eq!(queued.read_u8().await.unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert_eq!(TcpStream::connect(address).await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    let _listener = TcpListener::bind(address).await?;
    client.write_u8(5).await?;
    assert_eq!(server.read_u8().await?, 5);

    let (one, other) = (UdpSocket::bind("127.0.0.1:0").await?, UdpSocket::bind("127.0.0.1:0").await?);
    one.connect(other.local_addr()?).await?;
    assert!(one.send(&[0; 70_000]).await.is_err());
    one.send(b"abc").await?;
    assert_eq!(other.recv_from(&mut [0; 2]).await?, (2, one.local_addr()?));
    other.send_to(b"d", one.local_addr()?).await?;
    assert_eq!(one.recv(&mut [0; 2]).await?, 1);
    Ok(())
}

#[test]
fn sockets_behave_the_same_simulated_and_real() {
    program!(Edges, 1, |_| {
        edges().await?;
        sometimes!("done");
    });
    completes::<Edges>("");
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(edges()).unwrap();
}

#[test]
fn hosts_have_names_and_can_call_themselves() {
    program!(Names, 2, |host| {
        let listener = TcpListener::bind("0.0.0.0:80").await?;
        sleep(ms(5)).await;
        let stream = TcpStream::connect("n1:80").await?;
        assert_eq!(stream.peer_addr()?.ip(), host.address(1).ip());
        if host.id() == 1 {
            let callers = [listener.accept().await?.1.ip(), listener.accept().await?.1.ip()];
            assert_eq!(callers, [host.address(1).ip(), host.address(0).ip()]);
            assert!(TcpStream::connect("elsewhere:80").await.is_err());
            sometimes!("done");
        }
    });
    completes::<Names>("");
}

// Every node serves an echo and calls the next node without end, often giving up halfway.
program!(Echo, 3, |host| {
    let listener = TcpListener::bind(host.address(host.id())).await?;
    tokio::spawn(async move {
        loop {
            let (mut reader, mut writer) = listener.accept().await.unwrap().0.into_split();
            tokio::spawn(async move { tokio::io::copy(&mut reader, &mut writer).await });
        }
    });
    loop {
        let is_healed = now() > 150;
        let call = async {
            let (mut stream, sent) =
                (TcpStream::connect(host.address((host.id() + 1) % 3)).await?, pattern(rand::random_range(1..40_000)));
            stream.write_all(&sent).await?;
            stream.shutdown().await?;
            let mut echoed = Vec::new();
            stream.read_to_end(&mut echoed).await?;
            assert!(sent.starts_with(&echoed));
            std::io::Result::Ok(echoed == sent)
        };
        let result = timeout(ms(if is_healed { 1000 } else { rand::random_range(0..14) }), call).await;
        if is_healed {
            assert!(matches!(result, Ok(Ok(true))), "{result:?}");
            host.share(());
            return Ok(());
        }
        sleep(ms(1)).await;
    }
});

#[test]
fn crashes_at_every_point_of_a_connections_life_leave_ports_free_and_streams_whole() {
    /// Clients on the nodes keep the run going until each node has had a whole echo after the healing.
    #[derive(Default)]
    struct Awaited;
    impl Workload for Awaited {
        fn spec() -> ruckus::Spec {
            Echo::spec().clients_on_nodes(true).timeout(None)
        }

        async fn node(host: ruckus::Host) -> std::io::Result<()> {
            Echo::node(host).await
        }

        async fn perform(&mut self, host: &ruckus::Host, _: &ruckus::Op) -> Result<ruckus::Value, ruckus::OpError> {
            host.shared::<()>().await;
            Ok(0.into())
        }

        fn generate(draw: &mut ruckus::Draw) -> ruckus::Op {
            Echo::generate(draw)
        }
    }
    let campaign = campaign::<Awaited>().clients(3).duration(ms(80)).runs(400).faults("crash,reset,partition,pause");
    let report = report_of(campaign);
    assert!(report.failures.is_empty() && report.tally.faults["crash"] > 500, "{}", report.to_text("".as_ref()));
}

#[test]
fn a_kill_closes_even_leaked_sockets_and_a_power_loss_says_nothing() {
    program!(Leaky, 2, |host| {
        if host.id() == 1 {
            let listener = Box::leak(Box::new(TcpListener::bind(host.address(1)).await?));
            std::mem::forget(listener.accept().await?);
            return Ok(());
        }
        let mut stream = pair(&host).await?;
        match timeout(ms(3000), stream.read_u8()).await {
            Ok(result) => sometimes!(result.unwrap_err().kind() == ErrorKind::UnexpectedEof && now() < 1010, "closed"),
            Err(_) => {
                stream.write_u8(1).await?;
                sometimes!(stream.read_u8().await.unwrap_err().kind() == ErrorKind::ConnectionReset, "silent");
            }
        }
    });
    assert_eq!(labels(campaign::<Leaky>().script("crash node 1 at 1s for 1s"))["closed"], RUNS);
    assert_eq!(labels(campaign::<Leaky>().script("unplug node 1 at 1s for 1s"))["silent"], RUNS);
}
