//! Lamport's bakery: take a number above every other, then wait for everyone with a lower one.
//!
//! It is a shared-memory algorithm. Each node keeps the two registers that it writes, and the others read them across
//! the network.

mod registers;

use std::io;

use futures_util::future::join_all;
use ruckus::history::{History, Operation};
use ruckus::{Host, Op, OpError, Spec, Value, Violation, Workload, json, sometimes};
use tokio::time::Instant;

use crate::lock::{self, Client, Priority};
use registers::Register::{Choosing, Number};
use registers::Registers;

/// The doorway, which waits for nobody's turn.
async fn take_number(host: &Host, registers: &Registers) -> Priority {
    if !host.bug("no-choosing-flag") {
        registers.write(Choosing, 1);
    }
    let numbers = join_all(host.peers().map(|peer| registers.read(peer, Number))).await;
    let number = 1 + numbers.into_iter().max().unwrap_or(0);
    registers.write(Number, number);
    registers.write(Choosing, 0);
    Priority { stamp: number, node: host.id() }
}

/// The paper visits one peer after another. No visit depends on another, so here they all happen at once.
async fn wait_for_turn(host: &Host, registers: &Registers, mine: Priority) {
    let visit = async |peer| {
        registers.wait_until(peer, Choosing, |choosing| choosing == 0).await;
        let is_behind = |number| {
            sometimes!(number == mine.stamp, "equal numbers");
            number == 0 || mine < Priority { stamp: number, node: peer }
        };
        registers.wait_until(peer, Number, is_behind).await;
    };
    join_all(host.peers().map(visit)).await;
}

/// Nobody enters ahead of a node that had its number before they asked.
///
/// Each `acquire` returns how many nanoseconds it `queued` with its number, which tells when it had it at the latest.
fn first_come_first_served(history: &History) -> Result<(), Violation> {
    let asked = |entry: &Operation| entry.invoked().time;
    let numbered = |entry: &Operation| entry.completed()?.time?.checked_sub(entry.output()["queued"].as_u64()?);
    let mut latest_comer: Option<Operation> = None;
    for entry in lock::entries(history) {
        match latest_comer {
            Some(comer) if asked(&comer) > numbered(&entry) => {
                let [early, late] = [comer, entry].map(|it| it.node().unwrap_or_default());
                let explanation = format!("{early} entered before {late}, which had its number before {early} asked");
                return Err(Violation::new(explanation, [comer, entry]));
            }
            Some(comer) if asked(&comer) > asked(&entry) => {}
            _ => latest_comer = Some(entry),
        }
    }
    Ok(())
}

#[derive(Default)]
pub struct Bakery;

impl Workload for Bakery {
    fn spec() -> Spec {
        lock::spec_without_crashes("bakery")
            .about("Take a number and wait for every lower one, reading registers across the network")
            .messages_per_entry("6(N−1) to about 8(N−1)", |nodes| 6 * (nodes - 1)..=8 * (nodes - 1))
            .invariant("order", first_come_first_served)
            .bug("no-choosing-flag", "does not show that it is choosing a number")
    }

    async fn node(host: Host) -> io::Result<()> {
        let (mut client, registers) = (Client::of(&host), Registers::open(&host).await?);
        loop {
            match client.request().await {
                Some(waiter) => {
                    let (mine, numbered) = (take_number(&host, &registers).await, Instant::now());
                    wait_for_turn(&host, &registers, mine).await;
                    tracing::debug!(number = mine.stamp, "enters");
                    waiter.admit(json!({"number": mine.stamp, "queued": numbered.elapsed().as_nanos()}));
                }
                None => registers.write(Number, 0),
            }
        }
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        lock::perform(host, op).await
    }
}

#[cfg(test)]
mod tests {
    use ruckus::history::{Event, EventKind};

    use super::*;

    #[test]
    fn only_one_who_asks_during_the_doorway_may_go_first() {
        // Process 0 has its number at 10, and enters after process 1.
        let judge = |second_asks| {
            let events = [
                (0, 0, EventKind::Invoke, Value::Null),
                (second_asks, 1, EventKind::Invoke, Value::Null),
                (30, 1, EventKind::Ok, json!({"queued": 5})),
                (50, 0, EventKind::Ok, json!({"queued": 40})),
            ];
            let events = events.map(|(time, process, kind, value)| Event {
                time: Some(time),
                ..Event::new(process, kind, "acquire", value)
            });
            first_come_first_served(&History::from_events(events).unwrap())
        };
        assert!(judge(10).is_ok());
        assert!(judge(11).is_err());
    }
}
