//! A program's designs, as one binary.

use gatecl_bitstreams::{Binary, Manifest, Section};
use gatecl_boards::BoardSpec;
use gatecl_client::{Failure, Output, Response, after_log, failure, pack};
use gatecl_front::Options;
use gatecl_hardware::Design;
use gatecl_hardware::report::Report;
use gatecl_ir::Program;
use gatecl_llvm::{dump, is_dumping};
use gatecl_toolchain::route;

use crate::build::remarks;

pub fn for_board(
    program: &Program,
    manifest: Manifest,
    board: &BoardSpec,
    options: &Options,
    progress: &mut dyn FnMut(&str),
) -> Response {
    let mut keep = |file: &str, text: &dyn Fn() -> String| dump(&format!("5-{file}"), text);
    let asked = gatecl_hardware::Options { budget: options.budget, as_written: options.as_written };
    let designs =
        gatecl_hardware::compile(program, board, &manifest, asked, is_dumping().then_some(&mut keep))
            .map_err(|error| Failure::program(format!("{error}\n")))?;
    let reports: Vec<&Report> = designs.iter().map(|it| &it.report).collect();
    let log = warnings(&reports, options)? + &remarks_of(program, &reports, options);
    let mut outputs = designs.iter().map(|design| route::complete(packed(design)?, board, progress));
    if let [_] = designs[..] {
        return after_log(&log, outputs.next().expect("there is one"));
    }
    let (mut binaries, mut text) = (Vec::new(), String::new());
    for (index, output) in outputs.enumerate() {
        let Output { bytes, log: report } = output.map_err(|failure| failure.after(&log))?;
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
