//! Runs one case: on the board, then its reference on the CPU, then again under stalls.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use gatecl_hal::{Device, ErrorKind};

use super::array::{Array, Type};
use super::bind::{Binder, Buffer, Plan};
use super::budget::Budget;
use super::file::Case;
use super::launch::{self, Results};
use super::node::Node;
use super::programs::Programs;
use super::streams::{self, BoundStream};
use super::target::Target;
use super::{compare, crash};

/// Under stalls a run is taken to hang after this many times its budget.
pub const STALLED_BUDGETS: u64 = 50;

pub enum Verdict {
    /// With what was seen.
    Passed(String),
    Failed {
        lines: Vec<String>,
        stalls: Option<u64>,
    },
}

/// A case whose programs are built and whose data is made.
pub struct Ready<'a, 'c> {
    pub case: &'c Case<'a>,
    target: &'c Target,
    pub seed: u64,
    pub buffers: Vec<Buffer<'a>>,
    pub streams: Vec<BoundStream<'a>>,
    pub subject: Plan,
    reference: Option<(Plan, &'c Arc<dyn Device>)>,
    pub checks: Vec<Check<'a>>,
}

pub struct Check<'a> {
    pub buffer: usize,
    /// Where the file asks for it.
    node: Node<'a>,
    /// `None` for what the reference leaves.
    expected: Option<Array>,
}

impl<'a, 'c> Ready<'a, 'c> {
    pub fn new(
        case: &'c Case<'a>,
        seed: u64,
        target: &'c Target,
        cpu: &'c Arc<dyn Device>,
        programs: &mut Programs<'a>,
    ) -> Result<Self> {
        let board = target.device.info();
        let mut binder = Binder::new(case, board, seed);
        let subject = binder.plan(&case.subject, programs.get(&case.subject, board)?)?;
        let reference =
            case.reference.as_ref().map(|side| binder.plan(side, programs.get(side, cpu.info())?));
        let reference = reference.transpose()?;
        binder.check_all_used()?;

        let manifest = subject.binary.manifest();
        let streams = streams::bind(case, manifest, reference.as_ref().map(|it| it.binary.manifest()), seed)?;

        let mut checks = Vec::new();
        for (name, data) in case.expect.iter().filter(|it| !streams::has(manifest, it.0)) {
            let buffer = binder.index_of(name, &data.node)?;
            ensure!(subject.takes(buffer), data.node.mistake("only the reference takes this buffer"));
            checks.push(Check {
                buffer,
                node: data.node.clone(),
                expected: Some(binder.expected(buffer, data)?),
            });
        }
        let mut settled: Vec<_> = checks.iter().map(|check| check.buffer).collect();
        for name in &case.ignore {
            match binder.index_of(name.text()?, name) {
                Ok(buffer) => settled.push(buffer),
                Err(_) if streams::has(manifest, name.text()?) => {}
                Err(unknown) if case.node.get("ignore").is_some() => return Err(unknown),
                // The top of the file speaks of other cases' buffers too.
                Err(_) => {}
            }
        }
        if let Some((plan, side)) = reference.as_ref().zip(case.reference.as_ref()) {
            for buffer in (0..binder.buffers.len()).filter(|it| !settled.contains(it)) {
                let name = binder.buffers[buffer].name;
                match (subject.may_write(buffer), plan.takes(buffer)) {
                    (true, false) => bail!(side.node.mistake(format!(
                        "the reference does not take `{name}`, which a kernel may write: `expect` or `ignore` it"
                    ))),
                    (_, true) => checks.push(Check { buffer, node: side.node.clone(), expected: None }),
                    (false, false) => {}
                }
            }
        }
        let is_telling = |Check { buffer, expected, .. }: &Check| {
            !binder.buffers[*buffer].initial.bytes.is_empty()
                && (expected.is_some() || subject.may_write(*buffer))
        };
        if !checks.iter().any(is_telling) && streams.iter().all(|it| it.check.is_none()) {
            let cause = "the case compares nothing that a kernel may write";
            let board = &target.board.name;
            ensure!(
                case.budget.is_some(),
                case.node.mistake(format!("{cause}, and has no budget for `{board}`"))
            );
            let under_stalls = format!("{cause}, and no budget holds under GATECL_STALLS");
            ensure!(target.replayed_stalls().is_none(), case.node.mistake(under_stalls));
        }
        let reference = reference.map(|plan| (plan, cpu));
        Ok(Ready { case, target, seed, buffers: binder.buffers, streams, subject, reference, checks })
    }

    /// `printed` gets what the kernels print in the first run, or else in the one that fails.
    pub fn run(&self, printed: &mut String) -> Result<Verdict> {
        let replayed = self.target.replayed_stalls();
        let repeats = if replayed.is_some() { 0 } else { self.case.stalls };
        let (budgets, board) = (&self.case.max_cycles, &self.target.board.name);
        let budget = self.case.budget.as_ref();
        let (mut reference, mut cycles) = (None, 0);
        for repeat in 0..=repeats {
            let is_stalled = repeat > 0 && self.target.is_simulated_here;
            let stalls = replayed.or(is_stalled.then(|| self.seed.wrapping_add(repeat - 1)));
            let failed = |lines| Ok(Verdict::Failed { lines, stalls });
            let limit = budget.map(|it| it.cycles.saturating_mul(stalls.map_or(1, |_| STALLED_BUDGETS)));
            let (device, earlier) = (self.target.for_run(stalls)?, std::mem::take(printed));
            // The board goes first: it reports an access outside a buffer, where the CPU would crash.
            let results = match self.run_on(&device, limit, printed) {
                Err(error) if error.kind == ErrorKind::Fault => {
                    return failed(vec![format!("{}: {error}", self.case.node.place())]);
                }
                results => results.map_err(|error| self.case.node.mistake(error))?,
            };
            if repeat == 0 {
                (reference, cycles) = (self.run_reference(printed)?, results.cycles);
            }
            let mut lines = self.differences(&results, reference.as_ref());
            if let Some(Budget { node, cycles: budget, .. }) =
                budget.filter(|it| stalls.is_none() && cycles > it.cycles)
            {
                lines.push(format!("{}: it takes {cycles} cycles, and its budget is {budget}", node.place()));
            }
            if !lines.is_empty() {
                return failed(lines);
            } else if repeat > 0 {
                *printed = earlier;
            }
        }
        let limit = match (replayed, budget) {
            (Some(seed), None) => format!(" under the stalls of seed {seed}"),
            (Some(seed), Some(_)) => format!(" under the stalls of seed {seed}, where no budget holds"),
            (None, Some(budget)) => format!(" of {}", budget.cycles),
            (None, None) if budgets.is_empty() => String::new(),
            (None, None) => format!(", with no budget for `{board}`"),
        };
        let more = match repeats {
            0 => String::new(),
            _ if self.target.is_simulated_here => format!("; {repeats} more under stalls"),
            _ => format!("; {repeats} more, with no stalls added"),
        };
        Ok(Verdict::Passed(format!("{cycles} cycles{limit}{more}")))
    }

    pub fn run_on(
        &self,
        device: &Arc<dyn Device>,
        limit: Option<u64>,
        printed: &mut String,
    ) -> gatecl_hal::Result<Results> {
        let streams = streams::ends(&self.streams, self.subject.binary.manifest(), self.seed);
        launch::run(device, &self.subject, &self.buffers, streams, limit, printed)
    }

    pub fn run_reference(&self, printed: &mut String) -> Result<Option<Results>> {
        let (Some((plan, cpu)), Some(side)) = (&self.reference, &self.case.reference) else {
            return Ok(None);
        };
        let last_words =
            side.node.mistake("the kernel crashed on the CPU; it reaches outside a buffer, most likely");
        let streams = streams::ends(&self.streams, plan.binary.manifest(), self.seed);
        let results =
            crash::explained(last_words, || launch::run(cpu, plan, &self.buffers, streams, None, printed));
        results.map(Some).map_err(|error| side.node.mistake(error))
    }

    /// What a buffer must hold, and its type in the kernels.
    pub fn wanted<'s>(&'s self, check: &'s Check, reference: Option<&Results>) -> (Cow<'s, Array>, Type) {
        let initial = &self.buffers[check.buffer].initial;
        let computed = || {
            let bytes = reference.map(|it| it.bytes[check.buffer].clone()).unwrap_or_default();
            Cow::Owned(Array { bytes, shape: initial.shape.clone(), ty: initial.ty.clone() })
        };
        let plans = [&self.subject].into_iter().chain(self.reference.as_ref().map(|(plan, _)| plan));
        let types = plans.filter_map(|plan| plan.type_of(check.buffer)).chain([initial.ty.clone()]);
        let declared = types.min_by_key(|ty| ty.is_bytes()).expect("there is the buffer's own");
        (check.expected.as_ref().map_or_else(computed, Cow::Borrowed), declared)
    }

    fn differences(&self, results: &Results, reference: Option<&Results>) -> Vec<String> {
        let (tolerance, theirs) = (self.case.tolerance, reference.map(|it| &it.outputs));
        let mut all: Vec<_> =
            self.streams.iter().flat_map(|it| it.differences(&results.outputs, theirs, tolerance)).collect();
        for check @ Check { buffer, node, expected } in &self.checks {
            let (Buffer { name, initial }, found) = (&self.buffers[*buffer], &results.bytes[*buffer]);
            let source = if expected.is_some() { "what is expected" } else { "the reference" };
            let (wanted, declared) = self.wanted(check, reference);
            let mut lines =
                compare::differences(name, Some(&initial.bytes), found, &wanted, &declared, tolerance);
            let Some(first) = lines.first_mut() else { continue };
            *first = format!("{}: `{name}` differs from {source} {first}", node.place());
            let stores: Vec<_> =
                self.subject.stores_to(*buffer).iter().map(|(file, line)| format!("{file}:{line}")).collect();
            lines.extend(
                (!stores.is_empty()).then(|| format!("  `{name}` is written at {}", stores.join(", "))),
            );
            all.append(&mut lines);
        }
        all
    }
}
