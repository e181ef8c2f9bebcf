//! `ruckus list`: the workloads, their faults and their planted bugs.

use serde_json::{Value, json};

use super::{Exit, Stop, say};
use crate::campaign::Subject;

pub(super) fn execute(subjects: &[Subject], json: bool) -> Result<Exit, Stop> {
    let specs = subjects.iter().map(|subject| &subject.spec);
    if json {
        let entry = |spec: &crate::Spec| {
            let bugs: Value =
                spec.bugs.iter().map(|(name, about)| json!({"name": name, "description": about})).collect();
            json!({
                "name": spec.name, "description": spec.description, "model": spec.model.name(),
                "nodes": [spec.nodes.start(), spec.nodes.end()], "faults": spec.tolerated(), "bugs": bugs,
            })
        };
        return say(specs.map(entry).collect::<Value>()).map(|()| Exit::Held);
    }
    for spec in specs {
        say(format_args!("{}: {}", spec.name, spec.description))?;
        let (least, most, faults) = (spec.nodes.start(), spec.nodes.end(), spec.tolerated().join(", "));
        say(format_args!("  {least} to {most} nodes; model {}; tolerates {faults}", spec.model))?;
        let width = spec.bugs.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        spec.bugs.iter().try_for_each(|(name, about)| say(format_args!("  --bug {name:width$}  {about}")))?;
        say("")?;
    }
    Ok(Exit::Held)
}
