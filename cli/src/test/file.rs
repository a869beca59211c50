//! Reads a test file into its cases. `docs/testing.md` describes the format.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use gatecl_hal::NdRange;
use toml::de::DeValue;

use super::budget::{self, Budget};
use super::compare::Tolerance;
use super::data::Data;
use super::node::Node;
use super::streams::StreamKeys;

pub const FORMAT: u32 = 1;
const USUAL_SEED: u64 = 1;
const MAX_CASES: usize = 10_000;
const MAX_STALL_RUNS: u64 = 10_000;

const LAUNCH_KEYS: &[&str] = &["kernel", "range", "group", "offset", "args"];
const PROGRAM_KEYS: &[&str] = &["program", "options"];
const STREAM_KEYS: &[&str] = &["streams", "back_pressure", "take"];
const CHECK_KEYS: &[&str] = &["reference", "tolerance", "ignore", "max_cycles", "stalls", "seed"];

pub struct Case<'a> {
    pub node: Node<'a>,
    pub name: String,
    pub subject: Side<'a>,
    pub reference: Option<Side<'a>>,
    /// Its own, and then those at the top of the file.
    pub args: [Rc<Args<'a>>; 2],
    pub streams: StreamKeys<'a>,
    pub expect: BTreeMap<&'a str, Data<'a>>,
    pub ignore: Vec<Node<'a>>,
    pub tolerance: Tolerance,
    pub max_cycles: Vec<Budget<'a>>,
    /// The one for the board at hand, once [`budget::choose`] has run.
    pub budget: Option<Budget<'a>>,
    pub stalls: u64,
    pub seed: u64,
}

/// What runs on the board, or on the CPU as the reference.
pub struct Side<'a> {
    pub node: Node<'a>,
    pub program: Node<'a>,
    pub files: Vec<&'a str>,
    pub options: &'a str,
    pub launches: Vec<Launch<'a>>,
    pub together: bool,
}

pub struct Launch<'a> {
    pub kernel: Node<'a>,
    pub range: NdRange,
    /// Those that differ from the case's.
    pub args: Args<'a>,
}

pub type Args<'a> = BTreeMap<&'a str, Arg<'a>>;

pub enum Arg<'a> {
    Data(Data<'a>),
    /// The name of another of the case's arguments.
    Same(Node<'a>),
}

/// Tables in which a key is looked for, from the innermost.
struct Scopes<'a>(Vec<Node<'a>>);

impl<'a> Scopes<'a> {
    fn within(&self, inner: &Node<'a>) -> Self {
        Scopes([inner].into_iter().chain(&self.0).cloned().collect())
    }

    fn get(&self, key: &str) -> Option<Node<'a>> {
        self.0.iter().find_map(|table| table.get(key))
    }

    fn require(&self, key: &str) -> Result<Node<'a>> {
        self.get(key)
            .ok_or_else(|| self.0[0].mistake(format!("`{key}` is missing, here and at the top of the file")))
    }

    fn read<T>(&self, key: &str, read: impl FnOnce(Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    fn range(&self) -> Result<NdRange> {
        let global = self.read("range", |it| it.sizes(1))?.unwrap_or(vec![1]);
        let padded = |sizes: &[u64], rest| [0, 1, 2].map(|at| sizes.get(at).copied().unwrap_or(rest));
        let beside = |key, least| {
            self.read(key, |node| {
                let sizes = node.sizes(least)?;
                ensure!(
                    sizes.len() == global.len(),
                    node.mistake(format!("{sizes:?} does not suit the range {global:?}"))
                );
                Ok(padded(&sizes, least))
            })
        };
        let (local, offset) = (beside("group", 1)?, beside("offset", 0)?.unwrap_or_default());
        Ok(NdRange { dimensions: global.len() as u32, offset, global: padded(&global, 1), local })
    }

    fn launch(&self, range: NdRange) -> Result<Launch<'a>> {
        let kernel = self.require("kernel")?;
        kernel.text()?;
        let mut args = Args::new();
        // The two outermost are the case and the file.
        for table in self.0.iter().rev().skip(2) {
            args.extend(read_args(table)?);
        }
        Ok(Launch { kernel, range, args })
    }

    fn side(&self, program: Node<'a>, launches: Vec<Launch<'a>>) -> Result<Side<'a>> {
        let files: Vec<_> = program.items().iter().map(Node::text).collect::<Result<_>>()?;
        ensure!(!files.is_empty(), program.expected("a file, or a list of sources"));
        let options = self.read("options", |it| it.text())?.unwrap_or_default();
        let together = self.read("together", |it| it.flag())?.unwrap_or(false);
        Ok(Side { node: self.0[0].clone(), program, files, options, launches, together })
    }
}

fn read_args<'a>(table: &Node<'a>) -> Result<Args<'a>> {
    let Some(args) = table.get("args") else { return Ok(Args::new()) };
    let read = |(name, node): (_, Node<'a>)| {
        Ok((name, if node.value.is_str() { Arg::Same(node) } else { Arg::Data(Data::read(node)?) }))
    };
    args.entries()?.map(read).collect()
}

pub fn cases<'a>(root: &Node<'a>) -> Result<Vec<Case<'a>>> {
    root.allow(&[&["format", "case"], PROGRAM_KEYS, LAUNCH_KEYS, STREAM_KEYS, CHECK_KEYS])?;
    let tables = root.get("case").map_or(Vec::new(), |it| it.items());
    ensure!(!tables.is_empty(), root.mistake("the file has no [[case]]"));
    ensure!(tables.len() <= MAX_CASES, root.mistake(format!("the file has more than {MAX_CASES} cases")));
    let (mut cases, mut names, shared) = (Vec::new(), HashSet::new(), Rc::new(read_args(root)?));
    for (table, number) in tables.into_iter().zip(1..) {
        let case = Case::read(table.into_root(), number, root, shared.clone())?;
        ensure!(
            names.insert(case.name.clone()),
            case.node.mistake(format!("an earlier case is named `{}` too", case.name))
        );
        cases.push(case);
    }
    Ok(cases)
}

fn files_of(args: &Args) -> impl Iterator<Item = PathBuf> {
    args.values().filter_map(|arg| if let Arg::Data(data) = arg { data.file() } else { None })
}

/// Each program and file of data that the cases name.
pub fn files(cases: &[Case]) -> Vec<PathBuf> {
    let shared = cases.first().into_iter().flat_map(|case| files_of(&case.args[1]));
    shared.chain(cases.iter().flat_map(Case::files)).collect()
}

impl<'a> Case<'a> {
    fn read(node: Node<'a>, number: usize, root: &Node<'a>, shared: Rc<Args<'a>>) -> Result<Self> {
        node.allow(&[
            &["name"],
            PROGRAM_KEYS,
            LAUNCH_KEYS,
            &["launch", "together", "expect"],
            STREAM_KEYS,
            CHECK_KEYS,
        ])?;
        let scopes = Scopes(vec![node.clone(), root.clone()]);
        let name = scopes.read("name", |it| {
            let name = Some(it.text()?).filter(|name| !name.is_empty() && !name.contains(char::is_control));
            name.map(String::from).ok_or_else(|| it.expected("one line of text"))
        })?;
        let launches = match node.get("launch").map(|it| it.items()).filter(|it| !it.is_empty()) {
            Some(tables) => tables
                .iter()
                .map(|it| it.allow(&[LAUNCH_KEYS]).map(|()| scopes.within(it)))
                .collect::<Result<_>>()?,
            // Autorun kernels need no launch.
            None if scopes.get("kernel").is_none()
                && scopes.get("streams").or(scopes.get("take")).is_some() =>
            {
                Vec::new()
            }
            None => vec![Scopes(scopes.0.clone())],
        };
        let subject = launches.iter().map(|it| it.launch(it.range()?)).collect::<Result<_>>()?;
        let expect =
            |table: Node<'a>| table.entries()?.map(|(name, it)| Ok((name, Data::read(it)?))).collect();
        let case = Case {
            name: name.unwrap_or_else(|| format!("case {number}")),
            subject: scopes.side(scopes.require("program")?, subject)?,
            reference: scopes.read("reference", |it| reference(it, &scopes, &launches))?.flatten(),
            args: [read_args(&node)?.into(), shared],
            streams: StreamKeys::read(&node, root)?,
            expect: scopes.read("expect", expect)?.unwrap_or_default(),
            ignore: scopes.get("ignore").map_or(Vec::new(), |it| it.items()),
            tolerance: scopes.read("tolerance", |it| Tolerance::read(&it))?.unwrap_or_default(),
            max_cycles: scopes.read("max_cycles", budget::read)?.unwrap_or_default(),
            budget: None,
            stalls: scopes.read("stalls", |it| it.whole(0, MAX_STALL_RUNS))?.unwrap_or(0),
            seed: scopes.read("seed", |it| it.whole(0, u64::MAX))?.unwrap_or(USUAL_SEED),
            node,
        };
        case.ignore.iter().try_for_each(|name| name.text().map(drop))?;
        ensure!(
            case.reference.is_some() || !case.expect.is_empty() || !case.max_cycles.is_empty(),
            case.node.mistake("the case checks nothing: give it `expect`, `reference` or `max_cycles`")
        );
        Ok(case)
    }

    /// The programs and the data that it names, but for the arguments at the top of the file.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let sides = [&self.subject].into_iter().chain(&self.reference);
        let programs = sides.clone().flat_map(|side| &side.files).map(|it| self.node.file.beside(it));
        let args = sides.flat_map(|side| &side.launches).map(|it| &it.args).chain([&*self.args[0]]);
        programs
            .chain(args.flat_map(files_of))
            .chain(self.expect.values().chain(self.streams.inputs.values()).filter_map(Data::file))
    }

    pub fn arg(&self, name: &str) -> Option<(&'a str, &Arg<'a>)> {
        self.args.iter().find_map(|args| args.get_key_value(name)).map(|(name, arg)| (*name, arg))
    }
}

fn reference<'a>(node: Node<'a>, case: &Scopes<'a>, launches: &[Scopes<'a>]) -> Result<Option<Side<'a>>> {
    let scopes = case.within(&node);
    let program = match node.value {
        DeValue::Boolean(false) => return Ok(None),
        DeValue::Table(_) => {
            node.allow(&[PROGRAM_KEYS, LAUNCH_KEYS]).and_then(|()| scopes.require("program"))?
        }
        DeValue::String(_) | DeValue::Array(_) => node.clone(),
        _ => bail!(node.expected("a file, a table or false")),
    };
    let launch = |outer: &Scopes<'a>| {
        let scopes = outer.within(&node);
        // The case's groups are for the case's range.
        scopes.launch(if node.get("range").is_some() {
            Scopes(vec![node.clone()]).range()
        } else {
            scopes.range()
        }?)
    };
    let launches = if node.get("kernel").is_some() { std::slice::from_ref(case) } else { launches };
    scopes.side(program, launches.iter().map(launch).collect::<Result<_>>()?).map(Some)
}
