// Ricart–Agrawala over TCP with JSON lines. Each simulator includes this same source, with its own socket types.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};

/// Messages sent in this process.
pub static SENT: AtomicU64 = AtomicU64::new(0);

#[derive(Serialize, Deserialize)]
pub enum Message {
    Request(u64),
    Reply(u64),
    Heartbeat,
}

pub enum Input {
    Acquire(oneshot::Sender<()>),
    Release,
    Beat,
    From(usize, Message),
}

pub async fn node(
    me: usize,
    addresses: Vec<SocketAddr>,
    has_heartbeats: bool,
    (inbox, mut inputs): (mpsc::UnboundedSender<Input>, mpsc::UnboundedReceiver<Input>),
) -> std::io::Result<()> {
    let listener = TcpListener::bind(SocketAddr::from(([0, 0, 0, 0], addresses[me].port()))).await?;
    tokio::time::sleep(Duration::from_millis(2)).await;
    let mut dialling = Vec::new();
    for (peer, &address) in addresses.iter().enumerate().skip(me + 1) {
        dialling.push(tokio::spawn(async move {
            let mut stream = TcpStream::connect(address).await?;
            stream.write_u8(me as u8).await?;
            stream.flush().await.map(|()| (peer, stream))
        }));
    }
    for _ in 0..me {
        let (mut stream, _) = listener.accept().await?;
        dialling.push(tokio::spawn(async move { stream.read_u8().await.map(|peer| (usize::from(peer), stream)) }));
    }
    let mut writers: Vec<_> = addresses.iter().map(|_| None).collect();
    for connection in dialling {
        let (peer, stream) = connection.await.expect("it does not panic")?;
        let ((reader, writer), inbox) = (tokio::io::split(stream), inbox.clone());
        writers[peer] = Some(writer);
        tokio::spawn(async move {
            let (mut reader, mut line) = (BufReader::with_capacity(512, reader), Vec::new());
            while reader.read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
                let _ = inbox.send(Input::From(peer, serde_json::from_slice(&line).expect("a peer wrote it")));
                line.clear();
            }
        });
    }
    if has_heartbeats {
        tokio::spawn(async move {
            while inbox.send(Input::Beat).is_ok() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        });
    }

    let peers = || (0..addresses.len()).filter(|&peer| peer != me);
    let (mut clock, mut request, mut waiter, mut awaited) = (0, None, None, 0);
    let (mut deferred, mut outbox, mut line) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(input) = inputs.recv().await {
        match input {
            Input::Acquire(sender) => {
                clock += 1;
                (request, waiter, awaited) = (Some(clock), Some(sender), addresses.len() - 1);
                outbox.extend(peers().map(|peer| (peer, Message::Request(clock))));
            }
            Input::Release => {
                request = None;
                outbox.append(&mut deferred);
            }
            Input::Beat => outbox.extend(peers().map(|peer| (peer, Message::Heartbeat))),
            Input::From(peer, Message::Request(stamp)) => {
                clock = stamp.max(clock);
                let defers = request.is_some_and(|mine| waiter.is_none() || (mine, me) < (stamp, peer));
                if defers { &mut deferred } else { &mut outbox }.push((peer, Message::Reply(stamp)));
            }
            Input::From(_, Message::Reply(_)) => {
                awaited -= 1;
                waiter.take_if(|_| awaited == 0).map(|waiter| waiter.send(()));
            }
            Input::From(_, Message::Heartbeat) => {}
        }
        for (peer, message) in outbox.drain(..) {
            line.clear();
            serde_json::to_writer(&mut line, &message)?;
            line.push(b'\n');
            let writer = writers[peer].as_mut().expect("every peer is connected");
            writer.write_all(&line).await?;
            writer.flush().await?;
            SENT.fetch_add(1, Relaxed);
        }
    }
    Ok(())
}

pub async fn perform(inbox: &mpsc::UnboundedSender<Input>, f: &str) {
    let (sender, entered) = oneshot::channel();
    let _ = inbox.send(if f == "acquire" { Input::Acquire(sender) } else { Input::Release });
    if f == "acquire" {
        let _ = entered.await;
    }
}

/// A node with a client that records its own history, for simulators that have no bench.
pub async fn node_with_client(me: usize, addresses: Vec<SocketAddr>, think: Duration, hold: Duration) {
    let (inbox, inputs) = mpsc::unbounded_channel();
    tokio::spawn(node(me, addresses, !think.is_zero(), (inbox.clone(), inputs)));
    let (mut random, mut history) = (fastrand::Rng::with_seed(me as u64), Vec::new());
    loop {
        for (f, pause) in
            [("acquire", think.mul_f64(random.f64())), ("release", hold.mul_f64(0.25 + 0.75 * random.f64()))]
        {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            history.push((f, "invoke", tokio::time::Instant::now()));
            perform(&inbox, f).await;
            history.push((f, "ok", tokio::time::Instant::now()));
        }
    }
}
