//! A program's designs, as one binary.

use gatecl_bitstreams::{Binary, Manifest, Section};
use gatecl_boards::{BoardSpec, USUAL_BUDGET};
use gatecl_client::{Failure, Output, Response, after_log, failure, pack};
use gatecl_front::Options;
use gatecl_hardware::Design;
use gatecl_hardware::report::Report;
use gatecl_ir::Program;
use gatecl_llvm::{dump, is_dumping};
use gatecl_toolchain::route::{self, Unrouted};

use crate::build::remarks;

/// A design that does not route is made again with this share of its budget, in percent, so many times at most.
const SMALLER: u32 = 65;
const MOST_RETRIES: u32 = 2;

pub fn for_board(
    program: &Program,
    manifest: Manifest,
    board: &BoardSpec,
    options: &Options,
    progress: &mut dyn FnMut(&str),
) -> Response {
    if let Some((_, stream)) = manifest.streams().next().filter(|_| board.link.is_some()) {
        let (stream, board) = (&stream.name, &board.name);
        return Err(Failure::program(format!(
            "error: the board `{board}` has no pins for the stream `{stream}`; build with `--board sim:{board}`, \
             and put what `gatecl inspect --extract` writes into a design of your own\n"
        )));
    }
    let may_shrink = options.budget.is_none() && !options.as_written;
    let (mut budget, mut failed, mut retries) = (options.budget, Vec::new(), 0..MOST_RETRIES);
    loop {
        match within_budget(program, manifest.clone(), board, (options, budget), &mut failed, progress) {
            Err(it) if it.is_too_large && may_shrink && retries.next().is_some() => {
                let smaller = (budget.or(board.budget).unwrap_or(USUAL_BUDGET) * SMALLER).div_ceil(100);
                progress(&format!("Trying a smaller design, with -gatecl-budget={smaller}"));
                budget = Some(smaller);
            }
            outcome => return outcome.map_err(|it| it.failure),
        }
    }
}

/// `failed` keeps the netlists that did not route, as a smaller budget may give one again.
fn within_budget(
    program: &Program,
    manifest: Manifest,
    board: &BoardSpec,
    (options, budget): (&Options, Option<u32>),
    failed: &mut Vec<(Vec<u8>, Unrouted)>,
    progress: &mut dyn FnMut(&str),
) -> Result<Output, Unrouted> {
    let mut keep = |file: &str, text: &dyn Fn() -> String| dump(&format!("5-{file}"), text);
    let asked = gatecl_hardware::Options { budget, as_written: options.as_written };
    let designs =
        gatecl_hardware::compile(program, board, &manifest, asked, is_dumping().then_some(&mut keep))
            .map_err(|error| Failure::program(format!("{error}\n")))?;
    let reports: Vec<&Report> = designs.iter().map(|it| &it.report).collect();
    let log = warnings(&reports, options)? + &remarks_of(program, &reports, options);
    let mut outputs = designs.iter().map(|design| {
        let is_same = |it: &&(Vec<u8>, Unrouted)| it.0 == design.netlist.to_bytes();
        let outcome = match failed.iter().find(is_same) {
            Some(known) => Err(known.1.clone()),
            None => route::complete(packed(design)?, board, progress),
        };
        let unrouted = outcome.inspect_err(|it| failed.push((design.netlist.to_bytes(), it.clone())));
        unrouted.map_err(|it| Unrouted { failure: it.failure.after(&log), ..it })
    });
    if let [_] = designs[..] {
        return Ok(after_log(&log, Ok(outputs.next().expect("there is one")?))?);
    }
    let (mut binaries, mut text) = (Vec::new(), String::new());
    for (index, output) in outputs.enumerate() {
        let Output { bytes, log: report } = output?;
        binaries.push(Binary::parse(bytes).map_err(failure)?);
        text += &format!("design {index}, of the {} that the kernels need to fit:\n{report}", designs.len());
    }
    let data = serde_json::to_vec(&Report::of_several(&reports)).map_err(failure)?;
    let sections = [(Section::Report, text.clone().into()), (Section::ReportData, data)];
    let whole = Binary::of_designs(manifest, &binaries, sections).map_err(failure)?;
    Ok(Output { bytes: whole.bytes().to_vec(), log: log + &text })
}

/// Its log is its report.
fn packed(Design { netlist, report, manifest }: &Design) -> Response {
    let text = report.to_string();
    let sections = vec![
        (Section::Netlist, netlist.to_bytes()),
        (Section::Report, text.clone().into()),
        (Section::ReportData, serde_json::to_vec(report).map_err(failure)?),
    ];
    pack(manifest.clone(), sections, text)
}

fn warnings(reports: &[&Report], options: &Options) -> Result<String, Failure> {
    let lines = |kind: &str, sentences: &[String]| {
        sentences.iter().map(|it| format!("{kind}: {it}\n")).collect::<String>()
    };
    let shortages: Vec<String> = reports.iter().flat_map(|it| it.shortages.clone()).collect();
    if options.fails_on_warnings() && !shortages.is_empty() {
        let reports: String = reports.iter().map(|it| it.to_string()).collect();
        return Err(Failure::program(lines("error", &shortages) + &reports));
    }
    let all: Vec<String> = shortages.into_iter().chain(reports.iter().flat_map(|it| it.warnings())).collect();
    Ok(if options.hides_warnings() { String::new() } else { lines("warning", &all) })
}

fn remarks_of(program: &Program, reports: &[&Report], options: &Options) -> String {
    let optimisations = program.kernels.iter().map(|kernel| {
        let own = reports.iter().flat_map(|it| &it.kernels).filter(|it| it.name == kernel.name);
        own.flat_map(|it| it.optimisations.iter().copied())
    });
    remarks(program, optimisations, options)
}
