//! The state of each link between two hosts: its latency, and what the active faults do to it.

use fastrand::Rng;

use super::case::{LatencyShape, Links, MICROSECOND, Network, Who};
use super::random::{Dice, any_scale, stream};

const LOOPBACK_LATENCY: u64 = 20 * MICROSECOND;
/// A reordered or duplicated datagram is held for up to this many of the slowest latencies.
const STRAGGLER_LATENCIES: u64 = 8;

/// The share of packets that may be slow under the `LongTail` shape.
const TAIL_PERCENT: u8 = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Impairment {
    Slow(u64),
    Jitter(u64),
    Loss(u8),
    Duplicate(u8),
    Reorder(u8),
}

struct Link {
    dice: Dice,
    /// The steady latency that the `Uneven` shape uses.
    steady: u64,
    /// How many faults cut it.
    cuts: u32,
    last_datagram: u64,
    withheld_until: u64,
}

pub(super) struct Wire {
    pub network: Network,
    hosts: usize,
    links: Vec<Link>,
    /// With the fault that causes each.
    impairments: Vec<(usize, Links<usize>, Impairment)>,
}

impl Links<usize> {
    pub(super) fn cover(self, from: usize, to: usize) -> bool {
        from != to
            && match self {
                Links::All => true,
                Links::Of(host) => host == from || host == to,
                Links::Between(one, other) => (one, other) == (from, to) || (one, other) == (to, from),
            }
    }
}

impl Wire {
    pub fn new(seed: u64, network: Network, hosts: &[Who]) -> Self {
        let link = |from, to| {
            let mut random = stream(seed, ("link", from, to));
            let steady = any_scale(&mut random, network.fastest, network.slowest);
            Link { dice: Dice::new(random), steady, cuts: 0, last_datagram: 0, withheld_until: 0 }
        };
        let links = hosts.iter().flat_map(|from| hosts.iter().map(move |to| link(from, to))).collect();
        Wire { network, hosts: hosts.len(), links, impairments: Vec::new() }
    }

    pub fn random(&mut self, from: usize, to: usize, now: u64) -> &mut Rng {
        self.links[from * self.hosts + to].dice.at(now)
    }

    pub fn is_cut(&self, from: usize, to: usize) -> bool {
        self.links[from * self.hosts + to].cuts > 0
    }

    pub fn set_cut(&mut self, from: usize, to: usize, cut: bool) {
        let cuts = &mut self.links[from * self.hosts + to].cuts;
        *cuts = if cut { *cuts + 1 } else { *cuts - 1 };
    }

    pub fn withheld_until(&self, from: usize, to: usize) -> u64 {
        self.links[from * self.hosts + to].withheld_until
    }

    pub fn withhold(&mut self, from: usize, to: usize, until: u64) {
        self.links[from * self.hosts + to].withheld_until = until.max(self.withheld_until(from, to));
    }

    pub fn impair(&mut self, fault: usize, links: Links<usize>, impairment: Impairment) {
        self.impairments.push((fault, links, impairment));
    }

    pub fn repair(&mut self, fault: usize) {
        self.impairments.retain(|&(cause, ..)| cause != fault);
    }

    /// Draws when a packet sent now arrives.
    pub fn arrival(&mut self, from: usize, to: usize, now: u64) -> u64 {
        if from == to {
            return now + LOOPBACK_LATENCY;
        }
        let (link, network) = (&mut self.links[from * self.hosts + to], self.network);
        let random = link.dice.at(now);
        let mut latency = match network.shape {
            LatencyShape::Uniform => random.u64(network.fastest..=network.slowest),
            LatencyShape::LongTail => {
                let usual = network.slowest.min(2 * network.fastest);
                let longest = if random.u8(..100) < TAIL_PERCENT { network.slowest } else { usual };
                random.u64(network.fastest..=longest)
            }
            LatencyShape::Uneven => random.u64(network.fastest.max(link.steady / 2)..=link.steady),
        };
        for (_, _, impairment) in self.impairments.iter().filter(|(_, links, _)| links.cover(from, to)) {
            match *impairment {
                Impairment::Slow(extra) => latency += extra,
                Impairment::Jitter(extra) => latency += random.u64(..=extra),
                _ => {}
            }
        }
        now + latency
    }

    /// When a datagram sent now arrives, and when its duplicate does. Only the `reorder` fault changes their order.
    pub fn datagram_arrivals(&mut self, from: usize, to: usize, now: u64) -> [Option<u64>; 2] {
        let earliest = self.arrival(from, to, now);
        let link = &mut self.links[from * self.hosts + to];
        link.last_datagram = link.last_datagram.max(earliest);
        let (mut arrival, mut duplicate) = (link.last_datagram, None);
        let (random, longest) = (link.dice.at(now), self.network.slowest * STRAGGLER_LATENCIES);
        for (_, _, impairment) in self.impairments.iter().filter(|(_, links, _)| links.cover(from, to)) {
            let (roll, late) = (random.u8(..100), random.u64(..=longest) >> random.u8(..4));
            match *impairment {
                Impairment::Loss(percent) if roll < percent => return [None, None],
                Impairment::Duplicate(percent) if roll < percent => duplicate = Some(arrival + late),
                Impairment::Reorder(percent) if roll < percent => arrival += late,
                _ => {}
            }
        }
        [Some(arrival), duplicate]
    }
}
