//! A design's kernels in one column, in the order in which items flow.
//!
//! ```text
//! ports │ tracks │ kernels and channels │ RAMs
//! ```
//!
//! A channel stands below its writer. Arrows between rows that are not neighbours go round by a track.

use gatecl_bitstreams::{Channel, Manifest, Stream};
use maud::{Markup, html};

use super::Design;
use super::report::Kernel;
use super::words::{count, counted, shortened};

const MOST_KERNELS: usize = 48;
/// Of each kind, for each kernel. The last stands for the rest.
const MOST_BOXES: usize = 8;
const WIDTHS: [u32; 3] = [150, 200, 170];
const BOX: u32 = 40;
const GAP: u32 = 8;
const ARROW: u32 = 24;
const TRACK: u32 = 10;
/// The width of a character, at most.
const LETTER: u32 = 7;

struct Block {
    class: &'static str,
    column: usize,
    top: u32,
    height: u32,
    name: String,
    detail: String,
}

#[derive(Default)]
struct Drawing {
    blocks: Vec<Block>,
    /// From one of `blocks` to another, and whether it has a head.
    edges: Vec<(usize, usize, bool)>,
    bottom: u32,
}

/// Each kernel after those that write to it, but for feedback.
fn in_order<'a>(kernels: &'a [Kernel], manifest: &Manifest) -> Vec<&'a Kernel> {
    let (mut left, mut ordered) = (Vec::from_iter(kernels.iter().take(MOST_KERNELS)), Vec::new());
    while !left.is_empty() {
        let is_fed = |kernel: &Kernel| {
            let mut inputs = manifest.channels.iter().filter(|it| it.reader.as_ref() == Some(&kernel.name));
            inputs.any(|it| {
                it.writer != it.reader && left.iter().any(|other| it.writer.as_ref() == Some(&other.name))
            })
        };
        ordered.push(left.remove(left.iter().position(|it| !is_fed(it)).unwrap_or(0)));
    }
    ordered
}

fn capacity(channel: &Channel) -> String {
    format!("{} × {}", count(channel.depth.into()), counted(channel.item_bytes.into(), "byte"))
}

impl Drawing {
    fn add(&mut self, class: &'static str, column: usize, top: u32, name: &str, detail: String) -> usize {
        self.blocks.push(Block { class, column, top, height: BOX, name: name.into(), detail });
        self.blocks.len() - 1
    }

    /// With its ports and RAMs beside it.
    fn add_kernel(&mut self, kernel: &Kernel, design: &Design) -> usize {
        let (top, is_own) = (self.bottom, |end: &Option<String>| end.as_ref() == Some(&kernel.name));
        let is_launched = design.manifest.kernel(&kernel.name).is_some();
        let (lanes, luts) =
            (counted(kernel.lanes.into(), "lane"), counted(kernel.estimated_resources.luts, "LUT"));
        let own = self.add(
            "kernel",
            1,
            top,
            &kernel.name,
            format!("{}, {luts}", if is_launched { lanes } else { "autorun".into() }),
        );
        let mut ports = Vec::from_iter(
            is_launched.then(|| ("port", "s_axi_control", "AXI4-Lite".to_owned(), Some(true))),
        );
        for (channel, stream) in
            design.manifest.streams().filter(|it| is_own(&it.0.reader) || is_own(&it.0.writer))
        {
            let bits = stream.signals.iter().find(|it| it.name == Stream::DATA).map_or(0, |it| it.bits);
            ports.push((
                "port",
                &stream.name,
                format!("AXI4-Stream, {bits} bits"),
                Some(channel.reader.is_some()),
            ));
        }
        let port = if design.report.memory_ports > 1 {
            format!("on {} AXI4 ports", design.report.memory_ports)
        } else {
            "on m_axi_gmem".into()
        };
        ports.extend(
            kernel
                .memories
                .iter()
                .filter(|it| it.kind == "buffer")
                .map(|it| ("buffer", &*it.name, port.clone(), None)),
        );
        let arrays = kernel.memories.iter().filter(|it| it.kind != "buffer");
        let arrays = arrays.map(|it| {
            (
                "ram",
                &*it.name,
                it.explanation.split([';', ',']).take(2).last().unwrap_or_default().trim().into(),
                None,
            )
        });
        for (column, mut sides) in [(0, ports), (2, arrays.collect())] {
            if sides.len() > MOST_BOXES {
                let rest = sides.split_off(MOST_BOXES - 1);
                sides.push((rest[0].0, "…", format!("{} more", rest.len()), None));
            }
            for (row, (class, name, detail, leads_in)) in (0..).zip(sides) {
                let side = self.add(class, column, top + row * (BOX + GAP), name, detail);
                self.edges.push(if leads_in == Some(false) {
                    (own, side, true)
                } else {
                    (side, own, leads_in.is_some())
                });
                self.blocks[own].height = self.blocks[own].height.max(row * (BOX + GAP) + BOX);
            }
        }
        self.bottom += self.blocks[own].height + ARROW;
        own
    }

    fn of(design: &Design) -> Drawing {
        let (mut drawing, kernels) = (Drawing::default(), in_order(&design.report.kernels, design.manifest));
        let (mut blocks, mut readers) = (Vec::new(), Vec::new());
        for kernel in &kernels {
            let own = drawing.add_kernel(kernel, design);
            blocks.push(own);
            let written = design
                .manifest
                .channels
                .iter()
                .filter(|it| it.stream.is_none() && it.writer.as_ref() == Some(&kernel.name));
            let mut by_reader = Vec::from_iter(written);
            by_reader.sort_by_key(|it| &it.reader);
            for alike in by_reader.chunk_by(|a, b| a.reader == b.reader) {
                let more =
                    if alike.len() > 1 { format!(", and {} more", alike.len() - 1) } else { String::new() };
                let channel =
                    drawing.add("channel", 1, drawing.bottom, &alike[0].name, capacity(alike[0]) + &more);
                drawing.bottom += BOX + ARROW;
                drawing.edges.push((own, channel, true));
                readers.push((channel, &alike[0].reader));
            }
        }
        for (channel, reader) in readers {
            let place = kernels.iter().position(|it| reader.as_ref() == Some(&it.name));
            drawing.edges.extend(place.map(|at| (channel, blocks[at], true)));
        }
        drawing
    }

    /// For each edge that goes round, its track. No two on one track overlap.
    fn tracks(&self) -> Vec<Option<u32>> {
        let mut taken = Vec::<(u32, u32, u32)>::new();
        let track = |&(from, to, _): &(usize, usize, bool)| {
            let (from, to) = (&self.blocks[from], &self.blocks[to]);
            if from.column != to.column || from.top + from.height + ARROW == to.top {
                return None;
            }
            let (top, bottom) = (from.top.min(to.top), (from.top + from.height).max(to.top + to.height));
            let free =
                (0..).find(|&track| taken.iter().all(|it| it.0 != track || it.2 < top || bottom < it.1))?;
            taken.push((free, top, bottom));
            Some(free)
        };
        self.edges.iter().map(track).collect()
    }
}

pub fn draw(design: &Design) -> Markup {
    let drawing = Drawing::of(design);
    let tracks = drawing.tracks();
    let middle = WIDTHS[0] + ARROW + tracks.iter().flatten().max().map_or(0, |last| (last + 1) * TRACK);
    let lefts = [0, middle, middle + WIDTHS[1] + ARROW];
    let path = |&(from, to, _): &(usize, usize, bool), track: Option<u32>| {
        let (from, to) = (&drawing.blocks[from], &drawing.blocks[to]);
        let facing = |own: &Block, other: &Block| {
            lefts[own.column] + if own.column < other.column { WIDTHS[own.column] } else { 0 }
        };
        match track {
            Some(track) => format!(
                "M{middle} {}H{}V{}H{middle}",
                from.top + from.height - 8,
                middle - 16 - track * TRACK,
                to.top + 8
            ),
            None if from.column == to.column => {
                format!("M{} {}V{}", middle + WIDTHS[1] / 2, from.top + from.height, to.top)
            }
            None => format!("M{} {}H{}", facing(from, to), from.top.max(to.top) + BOX / 2, facing(to, from)),
        }
    };
    let width = drawing.blocks.iter().map(|it| lefts[it.column] + WIDTHS[it.column]).max().unwrap_or(0) + 2;
    let height = drawing.bottom.saturating_sub(ARROW) + 2;
    html! {
        p.legend { @for (class, name) in [("kernel", "kernel"), ("channel", "channel"), ("ram", "RAM or registers"), ("port", "port"), ("buffer", "buffer")] { span class=(class) { (name) } } }
        .scroll {
            svg.diagram viewBox={ "-1 -1 " (width) " " (height) } style={ "max-width:" (width) "px;min-width:" (width * 6 / 10) "px" } role="img" aria-label="Kernels, channels, RAMs and ports" {
                marker #head viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" { path d="M0 0L8 4L0 8z" {} }
                @for (edge, track) in drawing.edges.iter().zip(tracks) { path.edge d=(path(edge, track)) marker-end=[edge.2.then_some("url(#head)")] {} }
                @for Block { class, column, top, height, name, detail } in &drawing.blocks {
                    @let (left, width) = (lefts[*column], WIDTHS[*column]);
                    g class=(class) {
                        title { (name) ": " (detail) }
                        rect x=(left) y=(top) width=(width) height=(height) rx=(if *class == "channel" { 20 } else { 4 }) {}
                        text.name x=(left + width / 2) y=(top + height / 2 - 3) { (shortened(name, (width / (LETTER + 1)) as usize - 1)) }
                        text x=(left + width / 2) y=(top + height / 2 + 12) { (shortened(detail, (width / (LETTER - 1)) as usize - 1)) }
                    }
                }
            }
        }
        @if design.report.kernels.len() > MOST_KERNELS { p.note { (design.report.kernels.len() - MOST_KERNELS) " more kernels are left out." } }
    }
}
