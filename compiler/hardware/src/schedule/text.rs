//! A schedule for people to read, in the labels of the graph's text.

use std::fmt::Write;

use super::{Release, Schedule};
use crate::graph::{Graph, Kind, NodeId, When};

impl Schedule {
    pub fn text(&self, graph: &Graph) -> String {
        let labels = graph.labels();
        let label = |id: NodeId| match graph[id].kind {
            Kind::Access(access) => access.to_string(),
            Kind::Next { phi, .. } => format!("next({})", labels[phi]),
            Kind::Again { .. } => "again".into(),
            Kind::First if graph[graph[id].scope].pragmas.concurrency.is_some() => "max_concurrency".into(),
            Kind::Fault { condition, .. } => format!("fault({})", labels[condition]),
            Kind::Loop { body } => format!("loop {body}"),
            Kind::Barrier { .. } => "barrier".into(),
            _ => labels[id].clone(),
        };
        let list = |ids: &mut dyn Iterator<Item = &NodeId>| {
            ids.map(|&id| format!(" {}", label(id))).collect::<String>()
        };
        let mut text = String::new();
        for (scope, body) in &self.bodies {
            _ = writeln!(text, "{scope}:");
            for (index, stage) in body.stages.iter().enumerate() {
                _ = write!(text, "  stage {index}: latency {}, holds {} tokens", stage.latency, stage.depth);
                if stage.initiation_interval() > 1 {
                    _ = write!(text, ", initiation interval {}", stage.initiation_interval());
                    stage
                        .recurrence
                        .into_iter()
                        .for_each(|next| _ = write!(text, " for {}", label(next.cause)));
                }
                text.push('\n');
                let mut nodes = stage.nodes.clone();
                nodes.sort_by_key(|&id| self.timings[id].start);
                for together in nodes.chunk_by(|&a, &b| self.timings[a].start == self.timings[b].start) {
                    _ = writeln!(
                        text,
                        "    cycle {}:{}",
                        self.timings[together[0]].start,
                        list(&mut together.iter())
                    );
                }
                let lists = [
                    ("issues", list(&mut stage.requests.iter())),
                    ("hands on", list(&mut stage.outputs.iter())),
                    ("then", list(&mut stage.then.iter())),
                ];
                for (verb, list) in lists.iter().filter(|it| !it.1.is_empty()) {
                    _ = writeln!(text, "    {verb}{list}");
                }
            }
            for lock in &body.locks {
                let release = match lock.release {
                    Release::At(cycle) => format!("reaches cycle {cycle} of"),
                    Release::Leaving => "leaves".into(),
                };
                let when = match lock.clearance {
                    Some(clearance) => format!(", or a later one that {} names", label(clearance)),
                    None if lock.when == When::Always => String::new(),
                    None => ", if arguments overlap".into(),
                };
                _ = writeln!(
                    text,
                    "  stage {} waits until the token {} before {release} stage {}, for {}{when}",
                    lock.from,
                    lock.tokens,
                    lock.to,
                    label(lock.dependence.cause)
                );
            }
        }
        for operator in self.operators.iter().filter(|it| it.users.len() > 1) {
            _ = writeln!(text, "one {} for{}", operator.kind.name(), list(&mut operator.users.iter()));
        }
        text
    }
}
