//! The source, with what each line takes and waits for beside it.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::report::{Place, Resources};
use super::words::{count, percent, shortened};
use super::{Design, loops};

/// A line that is quoted elsewhere is cut after this many characters.
const LONGEST_QUOTE: usize = 200;
/// A wait for less than this share of the cycles gets no sentence.
const LEAST_WAIT: f64 = 0.05;

/// Summed over all kernels.
#[derive(Default)]
pub struct Facts {
    pub resources: Resources,
    pub parts: BTreeMap<String, Resources>,
    /// The largest share of the cycles that one of its units waits.
    wait: f64,
    /// Each with whether it tells of something slow.
    remarks: BTreeMap<String, bool>,
}

pub struct Listing {
    /// By their names, in order. A file that was not found has no lines.
    files: Vec<(String, Vec<String>)>,
    pub facts: BTreeMap<Place, Facts>,
}

impl Facts {
    /// Those that take LUTs, from the largest.
    pub fn largest_parts(&self, most: usize) -> String {
        let mut parts = Vec::from_iter(self.parts.iter().filter(|it| it.1.luts > 0));
        parts.sort_by_key(|it| std::cmp::Reverse(it.1.luts));
        Vec::from_iter(parts.iter().take(most).map(|(name, it)| format!("{name} {}", count(it.luts))))
            .join(", ")
    }
}

impl Listing {
    pub fn new(designs: &[Design], texts: BTreeMap<String, String>) -> Listing {
        let mut facts = BTreeMap::<Place, Facts>::new();
        for kernel in designs.iter().flat_map(|it| &it.report.kernels) {
            for line in &kernel.lines {
                let own = facts.entry(line.at.clone()).or_default();
                for (name, &resources) in &line.parts {
                    own.resources.add(resources);
                    own.parts.entry(name.clone()).or_default().add(resources);
                }
            }
            for it in &kernel.loops {
                let (interval, why) = (it.body.initiation_interval, &it.body.explanation);
                let remark =
                    format!("Loop: initiation interval {interval}, latency {}; {why}.", it.body.latency);
                facts.entry(it.at.clone()).or_default().remarks.insert(remark, interval > 1);
                for line in loops::culprits(&it.body).into_iter().filter(|&line| line != it.at.line) {
                    let remark = format!(
                        "This holds the loop at line {} to an initiation interval of {interval}.",
                        it.at.line
                    );
                    facts.entry(Place { line, ..it.at.clone() }).or_default().remarks.insert(remark, true);
                }
            }
        }
        for unit in designs.iter().flat_map(|it| &it.profile.units).filter(|it| !it.kernel.is_empty()) {
            let (own, Some((cause, share))) =
                (facts.entry(unit.at.clone()).or_default(), unit.longest_wait())
            else {
                continue;
            };
            own.wait = own.wait.max(share);
            let remark = format!(
                "In the run, the {} waited for {cause} in {} of the cycles.",
                unit.name,
                percent(share)
            );
            own.remarks.extend((share >= LEAST_WAIT).then_some((remark, false)));
        }
        facts.retain(|at, _| at.line > 0);
        let mut files = BTreeMap::from_iter(facts.keys().map(|it| (it.file.clone(), Vec::new())));
        files.extend(texts.into_iter().map(|(name, text)| (name, text.lines().map(String::from).collect())));
        Listing { files: files.into_iter().collect(), facts }
    }

    fn find(&self, at: &Place) -> Option<(usize, &[String])> {
        let index = self.files.binary_search_by_key(&&at.file, |it| &it.0).ok()?;
        Some((index, &self.files[index].1))
    }

    pub fn link(&self, at: &Place) -> Markup {
        let name = match self.files.len() {
            1 => format!("line {}", at.line),
            _ => format!("{}:{}", at.file.rsplit('/').next().unwrap_or_default(), at.line),
        };
        match self
            .find(at)
            .filter(|it| self.facts.contains_key(at) || (1..=it.1.len()).contains(&(at.line as usize)))
        {
            Some((file, _)) => html! { a.place href={ "#f" (file) "l" (at.line) } { (name) } },
            None => html! { (name) },
        }
    }

    pub fn quote(&self, at: &Place) -> Markup {
        let text = self.find(at).and_then(|(_, lines)| lines.get((at.line as usize).checked_sub(1)?));
        html! { @if let Some(text) = text { code.quote { (shortened(text.trim(), LONGEST_QUOTE)) } } }
    }

    pub fn render(&self, has_profile: bool) -> Markup {
        let most_luts = self.facts.values().map(|it| it.resources.luts).max().unwrap_or(0).max(1);
        html! {
            @for (file, (name, lines)) in self.files.iter().enumerate() {
                h3 { (name) }
                @if lines.is_empty() {
                    p.note { "Its text has moved or changed since the build. Name it with --source, or build again." }
                }
                @let known = self.facts.keys().filter(|it| it.file == *name).map(|it| it.line as usize);
                @let numbers = (1..=lines.len()).chain(known.filter(|&it| it > lines.len()));
                .listing {
                    .row.head {
                        span { "line" } span { "LUTs" } span.more { "FFs" } span.more { "DSPs" } span.more { "RAMs" }
                        @if has_profile { span { "waits" } }
                    }
                    @for number in numbers {
                        @let facts = self.facts.get(&Place { file: name.clone(), line: number as u32 });
                        .row id={ "f" (file) "l" (number) } {
                            span.number { (number) }
                            (cells(facts.unwrap_or(&Facts::default()), most_luts, has_profile))
                            .text {
                                code { (lines.get(number - 1).map_or("", String::as_str)) }
                                @for (remark, &is_slow) in facts.iter().flat_map(|it| &it.remarks) { p.remark.slow[is_slow] { (remark) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn cells(facts: &Facts, most_luts: u64, has_profile: bool) -> Markup {
    let Resources { luts, flip_flops, dsps, block_rams, urams } = facts.resources;
    let shown = |amount: u64| if amount > 0 { count(amount) } else { String::new() };
    let heat = |share: f64| (share > 0.0).then(|| format!("--heat:{:.2}", share.min(1.0)));
    html! {
        span.luts style=[heat(luts as f64 / most_luts as f64)] title=[(luts > 0).then(|| facts.largest_parts(8))] { (shown(luts)) }
        @for amount in [flip_flops, dsps, block_rams.saturating_add(urams)] { span.more { (shown(amount)) } }
        @if has_profile { span.waits style=[heat(facts.wait)] { @if facts.wait > 0.0 { (percent(facts.wait)) } } }
    }
}
