//! Where a run's cycles went: to the loops' iterations, or to waits.

use maud::{Markup, html};

use super::Page;
use super::profile::{LOOP, Unit};
use super::words::{bar, count, counted, figure, percent};

const MOST_ROWS: usize = 12;
/// A loop whose iterations take this share of the cycles sets the pace, whatever else waits meanwhile.
const PACE_SETTING: f64 = 0.7;

/// Each loop with its initiation interval, and the share of the cycles that its iterations take by that. From the largest.
fn loops<'a>(page: &'a Page) -> Vec<(&'a Unit, u32, f64)> {
    let mut all = Vec::new();
    for (design, kernel) in page.kernels() {
        for it in &kernel.loops {
            let (unit, interval) =
                (design.profile.of_loop(&kernel.name, &it.at), it.body.initiation_interval);
            all.extend(
                unit.map(|unit| (unit, interval, unit.share(unit.busy * f64::from(interval)).min(1.0))),
            );
        }
    }
    all.dedup_by_key(|it| std::ptr::from_ref(it.0));
    all.sort_by(|a, b| (b.2 * b.0.cycles).total_cmp(&(a.2 * a.0.cycles)));
    all
}

/// Those of accesses and barriers, from the longest.
fn waits<'a>(page: &'a Page) -> Vec<(&'a Unit, &'a str, f64)> {
    let units = page
        .designs
        .iter()
        .flat_map(|it| &it.profile.units)
        .filter(|it| !it.kernel.is_empty() && it.name != LOOP);
    let mut waits: Vec<_> =
        units.filter_map(|unit| unit.longest_wait().map(|(cause, share)| (unit, cause, share))).collect();
    waits.sort_by(|a, b| (b.2 * b.0.cycles).total_cmp(&(a.2 * a.0.cycles)));
    waits
}

pub fn verdict(page: &Page) -> Markup {
    let (busiest, longest) = (loops(page).first().copied(), waits(page).first().copied());
    let longest = longest.filter(|_| busiest.is_none_or(|it| it.2 < PACE_SETTING));
    html! {
        @if let Some((unit, cause, share)) = longest {
            p.headline { "The " (unit.name) " at " (page.listing.link(&unit.at)) " waited for " (cause) " in " (percent(share)) " of the cycles." }
            (page.listing.quote(&unit.at))
        }
        @if let Some((unit, interval, share)) = busiest {
            p.headline[longest.is_none()] {
                "The loop at " (page.listing.link(&unit.at)) " took " (percent(share)) " of the cycles, for "
                (counted(unit.busy as u64, "iteration")) " at an initiation interval of " (interval) "."
            }
        } @else if longest.is_none() { p.headline.good { "Nothing waited." } }
    }
}

pub fn section(page: &Page) -> Markup {
    let (loops, units) = (loops(page), page.designs.iter().flat_map(|it| &it.profile.units));
    let channels = Vec::from_iter(units.filter(|it| it.kernel.is_empty()));
    html! {
        @for (name, run) in page.designs.iter().flat_map(|it| &it.profile.runs) {
            p {
                code { (name) } " took " (count(run.cycles as u64)) " simulated cycles in " (counted(run.launches.into(), "run"))
                @if run.memory_bytes > 0.0 { ", and moved " (figure(run.memory_bytes / run.cycles.max(1.0))) " bytes of memory in each cycle" } "."
            }
        }
        @if !loops.is_empty() { h3 { "Iterations, times their initiation interval" } }
        @for &(unit, interval, share) in loops.iter().take(MOST_ROWS) {
            .meter.cycles {
                span { (page.listing.link(&unit.at)) ": " (count(unit.busy as u64)) " × " (interval) " in " code { (unit.kernel) } }
                (bar(share)) span { (percent(share)) " of the cycles" }
            }
        }
        h3 { "The longest waits" }
        p.note { "Units work side by side, so their waits overlap. One costs time only where no loop above is near 100%." }
        @for (unit, cause, share) in waits(page).into_iter().take(MOST_ROWS) {
            .meter.cycles.idle {
                span { (page.listing.link(&unit.at)) ": the " (unit.name) ", for " (cause) }
                (bar(share)) span { (percent(share)) " of the cycles" }
            }
        }
        @if !channels.is_empty() { h3 { "How full the channels ran" } }
        @for unit in channels {
            p {
                (unit.name) ", at " (page.listing.link(&unit.at)) ": " (counted(unit.busy as u64, "item"))
                @for (fill, &cycles) in unit.waits.iter().filter(|it| *it.1 > 0.0) { "; " (fill) " in " (percent(unit.share(cycles))) }
            }
        }
    }
}
