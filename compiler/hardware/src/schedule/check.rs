//! Judges the cut into stages, as [`crate::modulo`] does the times within each.

use super::{Role, Schedule};
use crate::graph::{Graph, NodeId};
use crate::modulo::Violation;

#[derive(Debug, thiserror::Error)]
pub enum BrokenSchedule {
    #[error("in a stage, {0}")]
    Timing(#[from] Violation),
    #[error("node {node} is in a stage before that in which node {awaited} is over")]
    Stage { node: NodeId, awaited: NodeId },
}

pub fn check_stages(graph: &Graph, schedule: &Schedule) -> Result<(), BrokenSchedule> {
    let Schedule { flow, stage_of, .. } = schedule;
    for (scope, members) in flow.members.iter() {
        let is_placed =
            |&&id: &&NodeId| matches!(flow.role(id), Role::Inline | Role::Request | Role::Between);
        for &node in members.iter().filter(is_placed) {
            let after =
                graph.access(node).into_iter().flat_map(|it| &it.dependences.after).map(|&it| graph[it].node);
            let awaited = flow
                .needs(node)
                .iter()
                .copied()
                .chain(after)
                .filter_map(|it| flow.member_for(graph, it, scope));
            let is_late = |&it: &NodeId| stage_of[it] + usize::from(flow.ends_stage(it)) > stage_of[node];
            if let Some(awaited) = awaited.filter(|&it| it != node).find(is_late) {
                return Err(BrokenSchedule::Stage { node, awaited });
            }
        }
    }
    Ok(())
}
