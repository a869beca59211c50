//! Each loop's initiation interval, what limits it and what would help.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::Page;
use super::profile::Unit;
use super::report::{Body, Kernel, Loop, Place};
use super::words::{counted, percent};

/// Of the lines that share a port.
const MOST_QUOTES: usize = 4;

/// The lines that keep the initiation interval above 1.
pub fn culprits(body: &Body) -> BTreeSet<u32> {
    let limit = &body.limited_by;
    limit
        .line
        .iter()
        .chain(&limit.waiting_line)
        .chain(limit.lines.iter().take(MOST_QUOTES))
        .copied()
        .collect()
}

fn cause_and_remedy(body: &Body) -> Option<[&'static str; 2]> {
    Some(match &*body.limited_by.kind {
        "recurrence" => [
            "Each iteration needs a value that the one before is still computing.",
            "Take work off that path. For a float sum, build with -fp-relaxed, or keep several sums and add them after the loop.",
        ],
        "dependence" => [
            "An iteration may touch memory that the one before has yet to write, so it waits.",
            "Keep the value in a variable, or promise that they never meet with #pragma ivdep.",
        ],
        "port" => [
            "One iteration uses the same port several times, and a port serves one access a cycle.",
            "Split the array into banks, or make one wider access.",
        ],
        "condition" => {
            ["The loop learns late whether it goes on.", "Give it a count that is known before it starts."]
        }
        "concurrency" => ["A pragma limits the iterations in flight.", "Raise max_concurrency."],
        "atomic_unit" => [
            "The cache for atomics takes one access a cycle.",
            "Add up in a variable or in local memory first.",
        ],
        "shared_operators" => [
            "Operations take turns at operators, to save resources.",
            "Raise -gatecl-budget or the loop's ii, or do less arithmetic.",
        ],
        _ => return None,
    })
}

fn why(page: &Page, at: &Place, body: &Body) -> Markup {
    html! {
        p { "It is " (body.explanation) "." @if let Some([cause, _]) = cause_and_remedy(body) { " " (cause) } }
        @for line in culprits(body) {
            @let at = Place { line, ..at.clone() };
            p { (page.listing.link(&at)) (page.listing.quote(&at)) }
        }
        @if let Some([_, remedy]) = cause_and_remedy(body) { p.remedy { b { "To speed it up: " } (remedy) } }
    }
}

fn measured(unit: &Unit) -> Markup {
    html! {
        "In the run it started " (counted(unit.busy as u64, "iteration")) ", in " (percent(unit.share(unit.busy))) " of the cycles"
        @for (cause, &cycles) in unit.waits.iter().filter(|it| unit.share(*it.1) >= 0.005) {
            "; it waited for " (cause) " in " (percent(unit.share(cycles)))
        }
        "."
    }
}

/// With a profile it is the one whose initiation interval cost most cycles.
pub fn slowest(page: &Page) -> Markup {
    let bodies = page
        .kernels()
        .flat_map(|(design, kernel)| kernel.bodies().map(move |(own, body)| (design, kernel, own, body)));
    let ranked = bodies.filter(|it| it.3.initiation_interval > 1).map(|(design, kernel, own, body)| {
        let unit = own.and_then(|it| design.profile.of_loop(&kernel.name, &it.at));
        let lost = unit.map_or(0.0, |it| it.busy * f64::from(body.initiation_interval - 1));
        let is_innermost = body.stages.iter().flat_map(|it| &it.operations).all(|it| it.name != "inner loop");
        ((lost as u64, is_innermost, body.initiation_interval), kernel, own, body, unit)
    });
    let Some((_, kernel, own, body, unit)) = ranked.max_by_key(|it| it.0) else {
        return html! {
            p.headline.good { "Every pipeline can start an iteration in each cycle." }
            p { "What is left is the wait for memory and channels. " @if !page.has_profile() { "A profile shows it: see --profile." } }
        };
    };
    let at = own.map_or(&kernel.at, |it| &it.at);
    html! {
        p.headline.slow {
            @if own.is_some() { "The loop at " } @else { "The code outside loops, from " } (page.listing.link(at)) " in " code { (kernel.name) }
            " starts an iteration only every " (body.initiation_interval) " cycles."
        }
        (why(page, at, body))
        @if let Some(unit) = unit { p { (measured(unit)) } }
    }
}

fn row(page: &Page, kernel: &Kernel, own: Option<&Loop>, body: &Body, unit: Option<&Unit>) -> Markup {
    let (at, is_slow) = (own.map_or(&kernel.at, |it| &it.at), body.initiation_interval > 1);
    html! {
        .loop style={ "--depth:" (own.map_or(0, |it| it.depth.min(6))) } {
            .where {
                @if own.is_some() { (page.listing.link(at)) (page.listing.quote(at)) } @else { "outside loops" }
            }
            .figures {
                span.interval.slow[is_slow] { "II " (body.initiation_interval) }
                span { "latency " (body.latency) }
                @if let Some(trips) = own.and_then(|it| it.trip_count.as_ref()) { span { "trip count " code { (trips) } } }
            }
            .why { (why(page, at, body)) @if let Some(unit) = unit { p { (measured(unit)) } } }
        }
    }
}

pub fn section(page: &Page) -> Markup {
    html! {
        p.note {
            "The initiation interval (II) is the cycles from the start of one iteration to that of the next, if every load hits; 1 is the best. "
            "The latency is the cycles that one iteration takes."
        }
        @for (design, kernel) in page.kernels() {
            h3 { code { (kernel.name) } }
            p.note {
                @if kernel.single_work_item { "A single work-item" } @else { "An NDRange kernel" }
                " with " (counted(kernel.lanes.into(), "lane")) ", " (kernel.explanation) "."
            }
            @for (own, body) in kernel.bodies() {
                (row(page, kernel, own, body, own.and_then(|it| design.profile.of_loop(&kernel.name, &it.at))))
            }
        }
    }
}
