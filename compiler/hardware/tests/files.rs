//! Runs the file tests. Each is an input, a line `---`, and the text that is expected of it.
//!
//! A file's folder says what runs. `BLESS=1` writes the expected texts anew, to be read before they are kept.

use std::fs;
use std::path::{Path, PathBuf};

use gatecl_boards::BoardSpec;
use gatecl_hardware::convert::{Input, convert};
use gatecl_hardware::explore::{Allowance, asked_shape, explore};
use gatecl_hardware::graph::{Choices, Graph};
use gatecl_hardware::lower::lower;
use gatecl_hardware::modulo::{OperationId, Problem};
use gatecl_hardware::passes::PASSES;
use gatecl_hardware::schedule::Schedule;
use gatecl_ir::Program;

const DIVIDER: &str = "---\n";

fn files(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").join(folder);
    let entries =
        fs::read_dir(&folder).unwrap_or_else(|error| panic!("{} has no tests: {error}", folder.display()));
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} has no tests", folder.display());
    paths.sort();
    paths
}

fn check(folder: &str, run: impl Fn(&str) -> String) {
    let mut failures = String::new();
    for path in files(folder) {
        println!("{}", path.display());
        let text = fs::read_to_string(&path).unwrap();
        let (input, expected) = text.split_once(DIVIDER).expect("a line `---` follows the input");
        let found = run(input);
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, format!("{input}{DIVIDER}{found}")).unwrap();
        } else if found != expected {
            failures += &format!("{}: expected\n{expected}and found\n{found}", path.display());
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

fn parsed(text: &str) -> Graph {
    text.parse().unwrap_or_else(|error| panic!("{error}, in\n{text}"))
}

fn printed(graph: &Graph) -> String {
    let text = graph.to_string();
    assert_eq!(parsed(&text).to_string(), text, "it does not print as it was read");
    text
}

fn with_kernel(text: &str, run: impl Fn(Input) -> String) -> String {
    let program: Program = text.parse().unwrap();
    run(Input { kernel: &program.kernels[0], channels: &program.channels, board: &BoardSpec::reference() })
}

#[test]
fn each_pass() {
    let board = BoardSpec::reference();
    for pass in PASSES {
        check(pass.name, |input| {
            let mut graph = parsed(input);
            let before = graph.to_string();
            pass.run(&mut graph, &board).unwrap();
            Some(printed(&graph)).filter(|after| *after != before).unwrap_or("unchanged\n".into())
        });
    }
}

#[test]
fn conversion() {
    check("convert", |text| with_kernel(text, |input| printed(&convert(input, &Choices::default()))));
}

#[test]
fn choices_alone_decide_what_is_lowered() {
    check("explore", |text| {
        with_kernel(text, |input| {
            let mut allowance = Allowance::usual(input.board);
            allowance.shape = asked_shape(input, allowance).unwrap();
            let explored = explore(input, allowance).unwrap().lowered;
            let again = lower(input, &explored.graph.choices, |_, text| _ = text()).unwrap();
            assert_eq!(printed(&again.graph), explored.graph.to_string());
            assert_eq!(again.schedule.text(&again.graph), explored.schedule.text(&explored.graph));
            explored.graph.choices.to_string()
        })
    });
}

#[test]
fn broken_graphs() {
    check("verify", |input| format!("{}\n", input.parse::<Graph>().err().expect("it is refused")));
}

#[test]
fn stages() {
    check("schedule", |input| {
        let graph = parsed(input);
        Schedule::new(&graph, &BoardSpec::reference()).unwrap().text(&graph)
    });
}

#[test]
fn modulo_schedules() {
    check("modulo", |input| {
        let problem: Problem = input.parse().unwrap();
        assert_eq!(problem.to_string().parse::<Problem>().unwrap(), problem);
        let solution = problem.solve();
        problem.check(solution.interval, |id| solution.timings[id].start).unwrap();
        solution.to_string()
    });
}

/// After the problem comes a line `; interval N starts A B C`.
#[test]
fn broken_schedules() {
    check("modulo_check", |input| {
        let (_, schedule) = input.split_once("; interval").unwrap();
        let numbers: Vec<u32> = schedule.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let start = |id: OperationId| numbers[1 + id.as_u32() as usize];
        format!("{}\n", input.parse::<Problem>().unwrap().check(numbers[0], start).unwrap_err())
    });
}
