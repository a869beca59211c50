//! Operations a cycle against operations a byte, under the roofs of the memory's bus and the board's DSPs.

use maud::{Markup, html};

use super::Design;
use super::listing::Listing;
use super::report::{Kernel, Place};
use super::words::figure;

const SIZE: [f64; 2] = [560.0, 340.0];
/// Left, right, top and bottom.
const MARGINS: [f64; 4] = [52.0, 16.0, 12.0, 44.0];
const MOST_POINTS: usize = 12;

struct Point<'a> {
    kernel: &'a str,
    /// `None` for a whole run.
    at: Option<&'a Place>,
    operations_a_cycle: f64,
    /// Infinite for what uses no buffer.
    operations_a_byte: f64,
}

fn possible(kernel: &Kernel) -> impl Iterator<Item = Point<'_>> {
    let innermost = kernel
        .bodies()
        .filter(|it| it.1.stages.iter().flat_map(|it| &it.operations).all(|it| it.name != "inner loop"));
    innermost.filter(|it| kernel.operations(it.1) > 0).map(|(own, body)| {
        let operations = f64::from(kernel.operations(body));
        Point {
            kernel: &kernel.name,
            at: Some(own.map_or(&kernel.at, |it| &it.at)),
            operations_a_cycle: operations * f64::from(kernel.copies)
                / f64::from(body.initiation_interval.max(1)),
            operations_a_byte: operations / f64::from(body.buffer_bytes),
        }
    })
}

fn measured<'a>(design: &Design, kernel: &'a Kernel) -> Option<Point<'a>> {
    let (profile, copies) = (&design.profile, f64::from(kernel.copies));
    let units = || profile.units.iter().filter(|it| it.kernel == kernel.name);
    let of_loops = kernel.loops.iter().filter_map(|it| {
        Some(profile.of_loop(&kernel.name, &it.at)?.busy * f64::from(kernel.operations(&it.body)))
    });
    let operations = match kernel.loops.is_empty() {
        // No probe counts work-items, but each makes the commonest access.
        true => {
            units().map(|it| it.busy).fold(0.0, f64::max)
                * f64::from(kernel.operations(&kernel.outside_loops))
        }
        false => of_loops.sum(),
    };
    let (cycles, bytes) =
        (units().next()?.cycles.max(1.0), profile.runs.get(&kernel.name).map_or(0.0, |it| it.memory_bytes));
    let (operations_a_cycle, operations_a_byte) = (operations * copies / cycles, operations * copies / bytes);
    (operations > 0.0).then_some(Point {
        kernel: &kernel.name,
        at: None,
        operations_a_cycle,
        operations_a_byte,
    })
}

/// Powers of ten around the values.
fn decades(values: impl Iterator<Item = f64> + Clone) -> [i32; 2] {
    let logs = values.filter(|it| it.is_finite() && *it > 0.0).map(f64::log10);
    [(logs.clone().fold(0.0, f64::min) - 0.1).floor() as i32, (logs.fold(0.0, f64::max) + 0.3).ceil() as i32]
}

pub fn draw(design: &Design, listing: &Listing) -> Markup {
    let report = &design.report;
    let mut loops: Vec<Point> = report.kernels.iter().flat_map(possible).collect();
    loops.sort_by(|a, b| b.operations_a_cycle.total_cmp(&a.operations_a_cycle));
    let runs = report.kernels.iter().filter_map(|it| measured(design, it));
    let points: Vec<Point> = runs.take(MOST_POINTS / 2).chain(loops).take(MOST_POINTS).collect();
    // Reads and writes have a path each.
    let (bandwidth, peak) = (
        2.0 * report.memory_bytes_per_cycle.max(1) as f64,
        2.0 * report.available_resources.dsps.max(1) as f64,
    );
    let across = decades(points.iter().map(|it| it.operations_a_byte).chain([peak / bandwidth]));
    let up = decades(points.iter().map(|it| it.operations_a_cycle).chain([peak]));
    let share = |value: f64, [least, most]: [i32; 2]| {
        ((value.log10() - f64::from(least)) / f64::from(most - least)).clamp(0.0, 1.0)
    };
    let ([width, height], [left, right, top, bottom]) = (SIZE, MARGINS);
    let x = |value| (left + share(value, across) * (width - left - right)).round();
    let y = |value| (height - bottom - share(value, up) * (height - top - bottom)).round();
    let first = 10f64.powi(across[0]).max(10f64.powi(up[0]) / bandwidth);
    let corners = [(first, first * bandwidth), (peak / bandwidth, peak), (f64::INFINITY, peak)];
    let tick = |power: i32| if power < -2 { format!("1e{power}") } else { figure(10f64.powi(power)) };
    html! {
        p.note {
            "The slope is the bus, at " (figure(bandwidth / 2.0)) " bytes a cycle each way, and the flat roof two operations for each of the board's DSPs. "
            "Operations are a kernel's float arithmetic or, if it has none, its integer arithmetic. "
            "A ring is what a pipeline could do, against the bytes that it asks for: above the slope, it is that fast only while its caches hit. "
            "A dot is a run, against the bytes that the bus moved. What uses no buffer lies at the right edge."
        }
        .split {
            svg.roofline viewBox={ "0 0 " (width) " " (height) } role="img" aria-label="Roofline" {
                @for power in across[0]..=across[1] {
                    @let at = x(10f64.powi(power));
                    line.grid x1=(at) x2=(at) y1=(top) y2=(height - bottom) {}
                    text x=(at) y=(height - bottom + 16.0) text-anchor="middle" { (tick(power)) }
                }
                @for power in up[0]..=up[1] {
                    @let at = y(10f64.powi(power));
                    line.grid x1=(left) x2=(width - right) y1=(at) y2=(at) {}
                    text x=(left - 4.0) y=(at + 4.0) text-anchor="end" { (tick(power)) }
                }
                text x=(width / 2.0) y=(height - 6.0) text-anchor="middle" { "operations a byte" }
                text x=(left + 6.0) y=(top + 15.0) { "operations a cycle" }
                polyline.roof points=(corners.map(|(a, b)| format!("{},{}", x(a), y(b))).join(" ")) {}
                @for (number, it) in (1..).zip(&points) {
                    @let (x, y) = (x(it.operations_a_byte), y(it.operations_a_cycle));
                    circle.measured[it.at.is_none()] cx=(x) cy=(y) r="9" {}
                    text.mark.measured[it.at.is_none()] x=(x) y=(y + 4.0) text-anchor="middle" { (number) }
                }
            }
            ol {
                @for it in &points {
                    li {
                        code { (it.kernel) } @if let Some(at) = it.at { " at " (listing.link(at)) " could do " } @else { " did " }
                        (figure(it.operations_a_cycle)) " a cycle"
                        @if it.operations_a_byte.is_finite() {
                            ", at " (figure(it.operations_a_byte)) " a byte, where the bus allows " (figure(it.operations_a_byte * bandwidth))
                        }
                    }
                }
            }
        }
    }
}
