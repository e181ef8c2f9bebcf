//! Scripted scenarios, such as "isolate node 0 at 1 s, crash node 2 at 2 s, heal at 3 s".

use super::cases::{LONGEST, check_fault};
use crate::sim::case::{Crash, Direction, Effect, Fault, Links, When, Who};
use crate::workload::Spec;

const ACTIONS: &str = "isolate, partition, crash, unplug, tear, pause, slow, jitter, withhold, reset, lose, duplicate, reorder, skew, heal";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Script {
    pub faults: Vec<Fault>,
    /// The last time that it mentions.
    pub end: u64,
    /// How many nodes and client hosts it needs.
    pub nodes: usize,
    pub clients: usize,
}

impl Script {
    /// Whether no fault waits for an event, or cuts the power.
    pub fn is_timed(&self) -> bool {
        let cuts_power = |fault: &Fault| matches!(fault.effect, Effect::Crash { how, .. } if how != Crash::Kill);
        self.faults.iter().all(|fault| matches!(fault.when, When::At(_)) && !cuts_power(fault))
    }

    pub fn injects(&self, kind: &str) -> bool {
        self.faults.iter().any(|fault| fault.effect.kind() == kind)
    }
}

struct Words<'a>(&'a [&'a str]);

impl<'a> Words<'a> {
    fn next(&mut self, wanted: &str) -> Result<&'a str, String> {
        self.0.split_off_first().copied().ok_or_else(|| format!("{wanted} is missing"))
    }

    fn take(&mut self, word: &str) -> bool {
        self.0.first() == Some(&word) && self.0.split_off_first().is_some()
    }

    fn expect(&mut self, word: &str) -> Result<(), String> {
        if self.take(word) { Ok(()) } else { Err(format!("expected \"{word}\"")) }
    }

    fn parsed<T: std::str::FromStr>(&mut self) -> Option<T> {
        let parsed = self.0.first()?.trim_end_matches('%').parse().ok()?;
        self.0.split_off_first().map(|_| parsed)
    }

    fn hosts(&mut self) -> Vec<Who> {
        let mut hosts = Vec::new();
        let mut kind: Option<fn(usize) -> Who> = None;
        loop {
            if self.take("node") || self.take("nodes") {
                kind = Some(Who::Node);
            } else if self.take("client") || self.take("clients") {
                kind = Some(Who::Client);
            } else if let Some(host) = self.parsed().or_else(|| Some(kind?(self.parsed()?))) {
                hosts.push(host);
            } else if !self.take("and") {
                return hosts;
            }
        }
    }

    fn host(&mut self) -> Result<Who, String> {
        match self.hosts()[..] {
            [host] => Ok(host),
            _ => Err("name one host, such as \"node 0\"".into()),
        }
    }

    fn links(&mut self) -> Result<Links, String> {
        match self.hosts()[..] {
            [] => Ok(Links::All),
            [host] => Ok(Links::Of(host)),
            [one, other] => Ok(Links::Between(one, other)),
            _ => Err("name one host for all its links, two for the link between them, or none for every link".into()),
        }
    }

    /// "1s" or "1 s", with a sign.
    fn signed_time(&mut self) -> Result<i64, String> {
        let mut text = self.next("a time")?.to_owned();
        if text.ends_with(|last: char| last.is_ascii_digit()) {
            text += self.next("a time's unit")?;
        }
        let time = humantime::parse_duration(text.trim_start_matches(['+', '-']))
            .map_err(|error| format!("{text}: {error}"))?;
        let nanos = i64::try_from(time.as_nanos())
            .ok()
            .filter(|&nanos| nanos as u64 <= LONGEST)
            .ok_or("a time may be at most 30 days")?;
        Ok(if text.starts_with('-') { -nanos } else { nanos })
    }

    fn time(&mut self) -> Result<u64, String> {
        u64::try_from(self.signed_time()?).map_err(|_| "a time cannot be negative".into())
    }

    fn percent(&mut self) -> Result<u8, String> {
        self.parsed().filter(|&percent| percent <= 100).ok_or("expected a share such as 30%".into())
    }

    fn effect(&mut self, action: &str, spec: &Spec) -> Result<Effect, String> {
        Ok(match action {
            "isolate" | "partition" => {
                let side = Some(self.hosts()).filter(|side| !side.is_empty()).ok_or("name the hosts on one side")?;
                let bridge = (self.take("bridged") && self.take("by")).then(|| self.host()).transpose()?;
                let ways = [("outgoing", Direction::Outgoing), ("incoming", Direction::Incoming)];
                let direction =
                    ways.into_iter().find(|(word, _)| self.take(word)).map_or(Direction::Both, |(_, way)| way);
                Effect::Partition {
                    side,
                    bridge,
                    direction,
                    flap: self.take("flapping").then(|| self.time()).transpose()?,
                }
            }
            "crash" => Effect::Crash { host: self.host()?, how: Crash::Kill },
            "unplug" => Effect::Crash { host: self.host()?, how: Crash::PowerLoss },
            "tear" => Effect::Crash { host: self.host()?, how: Crash::TornWrites },
            "pause" => Effect::Pause { host: self.host()? },
            "slow" | "jitter" => {
                let links = self.links()?;
                Effect::Delay {
                    links,
                    extra: self.expect("by").and_then(|()| self.time())?,
                    jitter: action == "jitter",
                }
            }
            "withhold" => match self.hosts()[..] {
                [from, to] if from != to => Effect::Withhold { from, to },
                _ => return Err("name two hosts: the sender, then the receiver".into()),
            },
            "reset" => Effect::Reset { links: self.links()? },
            "lose" => Effect::Loss { percent: self.percent()?, links: self.links()? },
            "duplicate" => Effect::Duplicate { percent: self.percent()?, links: self.links()? },
            "reorder" => Effect::Reorder { percent: self.percent()?, links: self.links()? },
            "skew" => {
                let (host, jump) = (self.host()?, self.expect("by").and_then(|()| self.signed_time())?);
                let drift =
                    if self.take("drifting") { self.parsed().ok_or("expected a drift such as 10%")? } else { 0 };
                Effect::Clock { host, jump, drift_percent: drift }
            }
            own if spec.own_faults.contains(&own) => {
                Effect::Operation { name: own.into(), argument: self.parsed().unwrap_or(0) }
            }
            other => {
                let choices: Vec<_> = [ACTIONS].into_iter().chain(spec.own_faults.iter().copied()).collect();
                return Err(format!("there is no action {other:?}; choose from {}", choices.join(", ")));
            }
        })
    }

    /// `at TIME`, or `after [COUNT] EVENT [on HOST]`.
    fn when(&mut self) -> Result<When, String> {
        if !self.take("after") {
            return self.expect("at").and_then(|()| self.time()).map(When::At);
        }
        let count = self.parsed().unwrap_or(1);
        let length = self.0.iter().position(|&word| word == "on" || word == "for").unwrap_or(self.0.len());
        let event = self
            .0
            .split_off(..length)
            .filter(|words| !words.is_empty())
            .ok_or("name an event, such as \"send grant\"")?
            .join(" ");
        Ok(When::After { event, host: self.take("on").then(|| self.host()).transpose()?, since: 0, count, delay: 0 })
    }
}

pub(super) fn parse(text: &str, spec: &Spec, nodes: Option<usize>) -> Result<Script, String> {
    let (mut script, mut heals) = (Script { faults: Vec::new(), end: 0, nodes: 0, clients: 0 }, Vec::new());
    for step in text.split([',', ';', '\n']).map(str::trim).filter(|step| !step.is_empty()) {
        let words: Vec<&str> = step.split_whitespace().collect();
        let added = add_step(&mut script, &mut heals, Words(&words), spec, nodes.unwrap_or(*spec.nodes.end()));
        added.map_err(|cause| format!("in the script's step {step:?}: {cause}"))?;
    }
    for fault in &mut script.faults {
        let When::At(start) = fault.when else { continue };
        let heal = heals.iter().filter(|&&heal| heal > start).min();
        fault.lasts = heal.map_or(fault.lasts, |heal| fault.lasts.min(heal - start));
    }
    Ok(script)
}

fn add_step(
    script: &mut Script,
    heals: &mut Vec<u64>,
    mut words: Words,
    spec: &Spec,
    nodes: usize,
) -> Result<(), String> {
    let action = words.next("an action")?;
    if action == "heal" {
        let time = words.expect("at").and_then(|()| words.time())?;
        heals.push(time);
        script.end = script.end.max(time);
    } else {
        let (effect, when) = (words.effect(action, spec)?, words.when()?);
        let lasts = words.take("for").then(|| words.time()).transpose()?;
        let start = if let When::At(time) = when { time } else { 0 };
        script.end = script.end.max(start + lasts.unwrap_or(0));
        let mut fault = Fault { when, effect, lasts: lasts.unwrap_or(LONGEST) };
        check_fault(&mut fault, spec, nodes)?;
        for host in fault.hosts_mut() {
            match *host {
                Who::Node(id) => script.nodes = script.nodes.max(id + 1),
                Who::Client(id) => script.clients = script.clients.max(id + 1),
                _ => {}
            }
        }
        script.faults.push(fault);
    }
    words.0.first().map_or(Ok(()), |word| Err(format!("did not expect {word:?}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Model;
    use crate::sim::case::SECOND;

    fn parsed(text: &str) -> Result<Script, String> {
        parse(text, &Spec::new("test", Model::register()).own_fault("resize"), Some(3))
    }

    #[test]
    fn faults_last_until_the_next_heal() {
        let script = parsed("isolate node 0 at 1 s, crash node 2 at 2s; heal at 3 s\npause n1 at 4s for 1s").unwrap();
        assert_eq!(script.faults.iter().map(|fault| fault.lasts / SECOND).collect::<Vec<_>>(), [2, 1, 1]);
        assert_eq!(script.faults[1].effect, Effect::Crash { host: Who::Node(2), how: Crash::Kill });
        assert_eq!((script.end, script.nodes), (5 * SECOND, 3));
    }

    #[test]
    fn errors_name_the_step_and_the_cause() {
        assert!(parsed("explode node 0 at 1s").unwrap_err().contains("choose from isolate"));
        assert!(parsed("crash node 3 at 1s").unwrap_err().contains("no n3"));
        assert!(parsed("withhold n1 n1 at 1s").unwrap_err().contains("the sender, then the receiver"));
        assert!(parsed("crash node 0").unwrap_err().contains("expected \"at\""));
        assert!(parsed("crash here at 1s").unwrap_err().contains("only after an event"));
    }

    #[test]
    fn random_words_never_panic() {
        let words: Vec<&str> =
            "isolate partition crash slow withhold skew lose heal resize node nodes client n1 c9 here 0 1 -1 \
            99999999999999999999 30% 1s -1s 9999999999h s at after on for by bridged flapping drifting and , é"
                .split(' ')
                .collect();
        let mut random = fastrand::Rng::with_seed(1);
        let text = |_| (0..random.usize(..8)).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ");
        assert!(
            (0..200_000).map(text).filter(|text| parsed(text).is_ok_and(|script| !script.faults.is_empty())).count()
                > 0
        );
    }
}
