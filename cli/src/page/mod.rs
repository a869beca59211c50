//! `gatecl inspect --html`: the report as one page, which has no script and needs no other file.

mod cycles;
mod diagram;
mod listing;
mod loops;
mod profile;
mod report;
mod resources;
mod roofline;
mod schedule;
pub mod sources;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gatecl_bitstreams::{Binary, Manifest};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::listing::Listing;
use self::profile::Profile;
use self::report::{Kernel, Report};
use crate::files;
use crate::output::{self, Seal};

const STYLE: &str = include_str!("style.css");
const SEAL: Seal = Seal("<!--", "-->");

struct Design<'a> {
    manifest: &'a Manifest,
    report: Report,
    profile: Profile,
}

struct Page<'a> {
    designs: Vec<Design<'a>>,
    listing: Listing,
}

/// `sources` are those that the user names.
pub fn write(
    binary: &Binary,
    path: &Path,
    sources: &[PathBuf],
    profile: Option<&Path>,
    file: &Path,
) -> Result<()> {
    output::keep_apart(file, sources.iter().map(PathBuf::as_path).chain([path]))?;
    let is_own =
        || Ok(str::from_utf8(&files::read(file)?).is_ok_and(|it| SEAL.is_intact_on(it) == Some(true)));
    output::check_replaceable(file, "a page", is_own)?;

    let parts: Vec<&Binary> = binary.designs().iter().map(|it| &**it).collect();
    let parts = if parts.is_empty() { vec![binary] } else { parts };
    let reports = parts.iter().map(|it| Report::of(it)).collect::<Result<Vec<_>>>();
    let reports = reports.with_context(|| path.display().to_string())?;
    let mut profiles =
        profile.map(|it| profile::of_designs(it, &parts)).transpose()?.unwrap_or_default().into_iter();
    let designs = parts.iter().zip(reports).map(|(part, report)| Design {
        manifest: part.manifest(),
        report,
        profile: profiles.next().unwrap_or_default(),
    });
    let designs: Vec<_> = designs.collect();

    let lines =
        designs.iter().flat_map(|it| &it.report.kernels).flat_map(|it| &it.lines).filter(|it| it.at.line > 0);
    let names = Vec::from_iter(lines.map(|it| &*it.at.file).collect::<BTreeSet<_>>());
    let texts: BTreeMap<String, String> = sources::find(binary, path, &names, sources)?;
    let page = Page { listing: Listing::new(&designs, texts), designs };
    let title = path.file_name().unwrap_or_default().to_string_lossy();
    files::write(file, SEAL.put_on(&(page.render(&title).into_string() + "\n")).as_bytes())
}

impl Page<'_> {
    fn kernels(&self) -> impl Iterator<Item = (&Design<'_>, &Kernel)> {
        self.designs.iter().flat_map(|design| design.report.kernels.iter().map(move |it| (design, it)))
    }

    fn has_profile(&self) -> bool {
        self.designs.iter().any(|it| !it.profile.runs.is_empty())
    }

    fn for_each_design(&self, part: impl Fn(&Design) -> Markup) -> Markup {
        html! {
            @for (index, design) in self.designs.iter().enumerate() {
                @if self.designs.len() > 1 { h3 { "Design " (index) } }
                (part(design))
            }
        }
    }

    fn render(&self, title: &str) -> Markup {
        let Report { board, clock_mhz, .. } = &self.designs[0].report;
        let sections = [
            ("summary", "Summary", Some(self.summary())),
            ("cycles", "Cycles", self.has_profile().then(|| cycles::section(self))),
            ("loops", "Loops", Some(loops::section(self))),
            ("resources", "Resources", Some(resources::section(self))),
            ("diagram", "Diagram", Some(self.for_each_design(diagram::draw))),
            ("roofline", "Roofline", Some(self.for_each_design(|it| roofline::draw(it, &self.listing)))),
            ("schedule", "Schedule", Some(schedule::section(self))),
            ("source", "Source", Some(self.listing.render(self.has_profile()))),
        ];
        let sections = Vec::from_iter(sections.into_iter().filter_map(|it| Some((it.0, it.1, it.2?))));
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                    link rel="icon" href="data:,";
                    title { (title) " – gatecl" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        h1 { (title) }
                        p.note { "For the board " (board) " at " (clock_mhz) " MHz. Resources and Fmax are gatecl's estimates." }
                    }
                    nav { @for (id, name, _) in &sections { a href={ "#" (id) } { (name) } } }
                    main { @for (id, name, body) in &sections { section id=(id) { h2 { (name) } (body) } } }
                }
            }
        }
    }

    fn summary(&self) -> Markup {
        html! {
            .cards {
                .card { h3 { "Slowest loop" } (loops::slowest(self)) }
                .card { h3 { "Most LUTs" } (resources::costliest(self)) }
                .card { h3 { "On the board" } @for design in &self.designs { (resources::verdict(&design.report)) } }
                @if self.has_profile() { .card { h3 { "In the run" } (cycles::verdict(self)) } }
            }
        }
    }
}
