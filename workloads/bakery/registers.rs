//! Single-writer registers, each kept by its writer.
//!
//! Spinning on one across the network would cost messages without bound. So a read may name the value that it saw
//! last, and is answered once the register holds another.

use std::collections::BTreeMap;
use std::io;

use ruckus::link::{Channels, Delivery};
use ruckus::{Host, sometimes};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Register {
    Choosing,
    Number,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Read {
    register: Register,
    unlike: Option<u64>,
}

/// A node reads from a peer one register at a time, so an answer needs no tag.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Read(Read),
    Value(u64),
}

enum Command {
    Write(Register, u64),
    Read(usize, Read, oneshot::Sender<u64>),
}

/// Commands take effect in order, so a write is visible before any later read leaves this node.
pub(super) struct Registers(mpsc::UnboundedSender<Command>);

impl Registers {
    pub async fn open(host: &Host) -> io::Result<Self> {
        let (sender, commands) = mpsc::unbounded_channel();
        tokio::spawn(keep(Channels::open(host.id(), host.addresses(), Delivery::Once).await?, commands));
        Ok(Registers(sender))
    }

    pub fn write(&self, register: Register, value: u64) {
        let _ = self.0.send(Command::Write(register, value));
    }

    pub async fn read(&self, peer: usize, register: Register) -> u64 {
        self.ask(peer, Read { register, unlike: None }).await
    }

    pub async fn wait_until(&self, peer: usize, register: Register, is_met: impl Fn(u64) -> bool) {
        let mut value = self.read(peer, register).await;
        while !is_met(value) {
            sometimes!(matches!(register, Register::Choosing), "waits for a peer to choose");
            value = self.ask(peer, Read { register, unlike: Some(value) }).await;
        }
    }

    async fn ask(&self, peer: usize, read: Read) -> u64 {
        let (reader, value) = oneshot::channel();
        let _ = self.0.send(Command::Read(peer, read, reader));
        value.await.expect("the keeper outlives the registers")
    }
}

/// Keeps this node's registers, and carries reads both ways.
async fn keep(mut channels: Channels<Message>, mut commands: mpsc::UnboundedReceiver<Command>) {
    let mut values = [0; 2];
    let (mut our_reads, mut their_reads) = (BTreeMap::new(), Vec::new());
    // Returns whether it could.
    let answer = |channels: &mut Channels<Message>, values: [u64; 2], peer, read: Read| {
        let value = Some(values[read.register as usize]).filter(|&value| read.unlike != Some(value));
        value.inspect(|&value| channels.send(peer, &Message::Value(value))).is_some()
    };
    loop {
        tokio::select! {
            command = commands.recv() => match command {
                Some(Command::Write(register, value)) => {
                    values[register as usize] = value;
                    their_reads.retain(|&(peer, read)| !answer(&mut channels, values, peer, read));
                }
                Some(Command::Read(peer, read, reader)) => {
                    our_reads.insert(peer, reader);
                    channels.send(peer, &Message::Read(read));
                }
                None => return,
            },
            (peer, message) = channels.recv() => match message {
                Message::Read(read) => {
                    if !answer(&mut channels, values, peer, read) {
                        their_reads.push((peer, read));
                    }
                }
                Message::Value(value) => drop(our_reads.remove(&peer).map(|reader| reader.send(value))),
            },
        }
    }
}
