//! When each operation of an iteration happens.

use maud::{Markup, html};

use super::Page;
use super::loops::culprits;
use super::report::{Body, Operation};
use super::words::counted;

/// In a chart. Those that take longest stay.
const MOST_ROWS: usize = 120;
/// How long a wait is drawn, in cycles.
const WAIT_CYCLES: u32 = 2;

pub fn section(page: &Page) -> Markup {
    let mut is_first = true;
    html! {
        p.note {
            "One iteration's way through each pipeline. A stage never stalls; after it, the iteration waits for what is striped. "
            "A bar spans all operations of one kind on a line, and is red on a line that limits the initiation interval."
        }
        @for (_, kernel) in page.kernels() {
            @for (own, body) in kernel.bodies().filter(|it| it.1.stages.iter().any(|stage| !stage.operations.is_empty())) {
                @let is_worth_opening = own.is_some() && body.initiation_interval > 1 || kernel.loops.is_empty();
                details open[is_worth_opening && std::mem::take(&mut is_first)] {
                    summary {
                        code { (kernel.name) }
                        @if let Some(it) = own { ", the loop at line " (it.at.line) } @else { ", outside loops" }
                        ": II " (body.initiation_interval) ", " (counted(body.stages.len() as u64, "stage"))
                    }
                    (chart(page, body))
                }
            }
        }
    }
}

fn chart(page: &Page, body: &Body) -> Markup {
    let (mut rows, mut length, culprits) = (Vec::<(&Operation, u32)>::new(), 0u32, culprits(body));
    for stage in &body.stages {
        rows.extend(stage.operations.iter().map(|it| (it, length)));
        length = length.saturating_add(stage.latency).saturating_add(WAIT_CYCLES);
    }
    let cycles = |it: &Operation| it.end.map(|end| end.saturating_sub(it.start));
    let mut kept = Vec::from_iter(0..rows.len());
    kept.sort_by_key(|&at| {
        (!culprits.contains(&rows[at].0.at.line), std::cmp::Reverse(cycles(rows[at].0).unwrap_or(u32::MAX)))
    });
    kept.truncate(MOST_ROWS);
    kept.sort();
    let share = |cycles: u32| format!("{:.2}%", 100.0 * f64::from(cycles) / f64::from(length));
    html! {
        @for &(it, before) in kept.iter().map(|&at| &rows[at]) {
            @let start = before.saturating_add(it.start);
            .step {
                span { (page.listing.link(&it.at)) " " (it.name) @if it.count > 1 { " ×" (it.count) } }
                span.track {
                    span.wait[it.end.is_none()].slow[culprits.contains(&it.at.line)]
                        style={ "left:" (share(start)) ";width:" (share(cycles(it).unwrap_or(WAIT_CYCLES))) } {}
                }
                span.note { (start) @match cycles(it) { None => " …", Some(0) => {}, Some(cycles) => { "–" (start.saturating_add(cycles)) } } }
            }
        }
        @if rows.len() > kept.len() { p.note { (rows.len() - kept.len()) " shorter rows are left out; --json has them." } }
    }
}
