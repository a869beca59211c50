//! What the design takes of the board, and which kernels, memories and lines take it.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::Page;
use super::listing::Facts;
use super::report::{Place, Report, Resources};
use super::words::{bar, count, percent};

const MOST_LINES: usize = 10;

/// Each resource that the board has: its name, what the design takes, and what there is.
fn shares(report: &Report) -> impl Iterator<Item = (&'static str, u64, u64)> {
    let amounts = report.resources.amounts().into_iter().zip(report.available_resources.amounts());
    Resources::NAMES
        .into_iter()
        .zip(amounts)
        .map(|(name, (used, all))| (name, used, all))
        .filter(|it| it.2 > 0)
}

pub fn verdict(report: &Report) -> Markup {
    let share = |it: &(&str, u64, u64)| it.1 as f64 / it.2 as f64;
    let scarcest = shares(report).max_by(|a, b| share(a).total_cmp(&share(b)));
    html! {
        @if report.shortages.is_empty() { p.headline.good { "The design fits." } } @else { p.headline.slow { "The design does not fit." } }
        @for shortage in &report.shortages { p { "As it is, " (shortage) "." } }
        @if let Some(it) = scarcest { p { "Its largest share is " (percent(share(&it))) ", of the " (it.0) "." } }
        p { "Its Fmax is about " (report.estimated_fmax_mhz) " MHz, for a clock of " (report.clock_mhz) " MHz." }
    }
}

fn ranked<'a>(page: &'a Page) -> Vec<(&'a Place, &'a Facts)> {
    let mut lines = Vec::from_iter(page.listing.facts.iter().filter(|it| it.1.resources.luts > 0));
    lines.sort_by_key(|it| Reverse(it.1.resources.luts));
    lines
}

fn share_of_lines(page: &Page, facts: &Facts) -> f64 {
    facts.resources.luts as f64 / page.listing.facts.values().map(|it| it.resources.luts as f64).sum::<f64>()
}

pub fn costliest(page: &Page) -> Markup {
    let Some(&(at, facts)) = ranked(page).first() else { return html! { p { "No line takes any." } } };
    html! {
        p.headline {
            "The code at " (page.listing.link(at)) " takes " (count(facts.resources.luts)) " LUTs, "
            (percent(share_of_lines(page, facts))) " of all lines'."
        }
        (page.listing.quote(at))
        p { "They go to: " (facts.largest_parts(4)) "." }
    }
}

/// Leaves out what it has none of.
fn listed(resources: Resources) -> String {
    let taken = resources.amounts().into_iter().zip(Resources::NAMES).filter(|it| it.0 > 0);
    Vec::from_iter(taken.map(|(amount, name)| format!("{} {name}", count(amount)))).join(", ")
}

pub fn section(page: &Page) -> Markup {
    html! {
        (page.for_each_design(|design| html! {
            @for (name, used, all) in shares(&design.report) {
                @let share = used as f64 / all as f64;
                .meter.slow[100.0 * share > design.report.budget_percent.into()] {
                    span { (name) } (bar(share)) span { (count(used)) " of " (count(all)) " (" (percent(share)) ")" }
                }
            }
            p.note { "The budget is " (design.report.budget_percent) "% of each." }
        }))
        h3 { "The lines that take most LUTs" }
        p.note {
            "These are estimated from the schedule, and the totals above from the netlist, so they do not add up exactly. "
            "A function's lines count for all of its calls."
        }
        @for (at, facts) in ranked(page).into_iter().take(MOST_LINES) {
            .costly {
                .meter { span { (page.listing.link(at)) } (bar(share_of_lines(page, facts))) span { (listed(facts.resources)) } }
                (page.listing.quote(at))
                p.note { "LUTs: " (facts.largest_parts(4)) }
            }
        }
        h3 { "Kernels and their memories" }
        @for (_, kernel) in page.kernels() {
            p { code { (kernel.name) } ": " (listed(kernel.estimated_resources)) }
            ul {
                @for memory in &kernel.memories {
                    li {
                        code { (memory.name) } ": " (memory.explanation)
                        @if memory.kind != "registers" { "; " (listed(memory.estimated_resources)) }
                    }
                }
            }
        }
    }
}
