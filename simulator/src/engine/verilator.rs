//! The design's Verilog, with every primitive's gate-level body, as a library that Verilator builds.
//! Only the pins of the state are in use: the library holds the rest.

use std::ffi::c_void;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail};
use libloading::Library;

use crate::design::Design;
use crate::state::State;
use crate::tools::Tools;

const HARNESS: &str = include_str!("verilator.cpp");
/// Verilator at its fastest, into a library that depends on nothing but C's.
const OPTIONS: [&str; 20] = [
    "--cc",
    "--exe",
    "--build",
    "-O3",
    "--x-assign",
    "fast",
    "--x-initial",
    "fast",
    "--no-assert",
    "-Wno-fatal",
    "--prefix",
    "Vdesign",
    "-CFLAGS",
    "-march=native -fPIC -fvisibility=hidden -fno-plt -fno-stack-protector",
    "-LDFLAGS",
    "-shared -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,-z,nodelete",
    "-MAKEFLAGS",
    "OPT_FAST=-O3 OPT_GLOBAL=-O2",
    "-o",
    "model.so",
];
/// How many libraries the cache keeps.
const MAX_CACHED: usize = 64;

type Create = unsafe extern "C" fn() -> *mut c_void;
type Destroy = unsafe extern "C" fn(*mut c_void);
type Step = unsafe extern "C" fn(*mut c_void, *mut u8, bool);

pub struct Verilated {
    model: *mut c_void,
    create: Create,
    destroy: Destroy,
    step: Step,
    observe: bool,
    state_bytes: usize,
    _library: Library,
}

// SAFETY: the model has no threads of its own, and is used by one thread at a time.
unsafe impl Send for Verilated {}

impl Verilated {
    pub fn new(design: &Design, observe: bool, tools: Tools) -> Result<Verilated> {
        let folder = tempfile::tempdir().context("cannot make a folder for Verilator")?;
        let path = library(&sources(design)?, folder.path(), tools).context("Verilator")?;
        // SAFETY: the library is built from the harness, which defines these functions with these types.
        let load = || unsafe {
            let library = Library::new(&path)?;
            let (create, destroy, step): (Create, _, _) =
                (*library.get("create")?, *library.get("destroy")?, *library.get("step")?);
            let state_bytes = design.layout.bytes;
            anyhow::Ok(Verilated {
                model: create(),
                create,
                destroy,
                step,
                observe,
                state_bytes,
                _library: library,
            })
        };
        load().with_context(|| format!("cannot load {}", path.display()))
    }

    pub fn power_on(&mut self) {
        // SAFETY: the model came from `create`, and is replaced at once.
        unsafe {
            (self.destroy)(self.model);
            self.model = (self.create)();
        }
    }

    #[inline]
    pub fn step(&mut self, state: &mut State) {
        // SAFETY: the harness touches only places of the layout that it was written for.
        unsafe { (self.step)(self.model, state.bytes_mut()[..self.state_bytes].as_mut_ptr(), self.observe) }
    }
}

impl Drop for Verilated {
    fn drop(&mut self) {
        // SAFETY: the model came from `create`, and the library is still loaded.
        unsafe { (self.destroy)(self.model) }
    }
}

/// Each file's name and text. Ports are numbered, so that no name of the user's becomes C++.
fn sources(design: &Design) -> Result<[(&'static str, String); 3]> {
    let (mut netlist, layout) = (design.netlist.clone(), &design.layout);
    let [mut inputs, mut outputs, mut shown, mut valids] = [const { String::new() }; 4];
    for (index, port) in netlist.inputs.iter_mut().chain(&mut netlist.outputs).enumerate() {
        let name = std::mem::replace(&mut port.name, format!("port{index}"));
        let port = format!("design.{}", port.name);
        _ = writeln!(shown, "show({port}, state + {});", layout.observed[index].0.offset);
        let Some(pin) = layout.interface.pins.iter().find(|pin| pin.name == name) else { continue };
        let offset = pin.offset;
        _ = match pin.is_output {
            true => writeln!(outputs, "give({port}, state + {offset});"),
            false => writeln!(inputs, "take({port}, state + {offset}, {});", pin.width),
        };
        if pin.is_output && pin.is_valid {
            _ = write!(valids, " | {port}");
        }
    }
    _ = writeln!(
        outputs,
        "give(0{valids}, state + {});",
        std::mem::offset_of!(gatecl_plan::Header, attention)
    );
    let functions = [("take_inputs", inputs), ("give_outputs", outputs), ("show_pins", shown)];
    let pins = functions
        .map(|(name, body)| format!("static void {name}(Vdesign &design, uint8_t *state) {{\n{body}}}\n"));
    let verilog = netlist.to_verilog()?;
    Ok([("design.v", verilog), ("harness.cpp", HARNESS.into()), ("pins.h", pins.concat())])
}

/// Finds the library in the cache, or else builds it in `folder` and keeps a copy.
fn library(sources: &[(&str, String)], folder: &Path, tools: Tools) -> Result<PathBuf> {
    let version = run(verilator(tools).arg("--version"))?;
    // Native code is good for one kind of CPU.
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let features = cpus.lines().find(|line| line.starts_with("flags") || line.starts_with("Features"));
    let key = blake3::hash(format!("{:?}", (version, features, OPTIONS, sources)).as_bytes());
    let cached = (tools.cache_folder)().map(|cache| cache.join(format!("verilator-1/{key}.so")));
    if let Some(cached) = cached.clone().filter(|path| path.is_file()) {
        return Ok(cached);
    }
    for (name, text) in sources {
        fs::write(folder.join(name), text).with_context(|| format!("cannot write {name}"))?;
    }
    tracing::info!("building the design with Verilator");
    run(verilator(tools).current_dir(folder).args(OPTIONS).args(["-j", "0", "design.v", "harness.cpp"]))?;
    let built = folder.join("obj_dir/model.so");
    if let Some(Err(error)) = cached.map(|cached| keep(&built, &cached)) {
        tracing::info!("cannot keep Verilator's build in the cache: {error}");
    }
    Ok(built)
}

fn keep(built: &Path, cached: &Path) -> io::Result<()> {
    let cache = cached.parent().unwrap_or(cached);
    fs::create_dir_all(cache)?;
    let age = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut files: Vec<_> = fs::read_dir(cache)?.flatten().filter_map(age).collect();
    files.sort();
    files.iter().rev().skip(MAX_CACHED - 1).for_each(|(_, oldest)| _ = fs::remove_file(oldest));
    let copy = tempfile::NamedTempFile::new_in(cache)?;
    fs::copy(built, &copy)?;
    copy.as_file().sync_all()?;
    Ok(copy.persist(cached).map(drop)?)
}

fn verilator(tools: Tools) -> Command {
    let program = (tools.program)("verilator");
    let mut command = Command::new(&program);
    // Its C++ compiler lies beside it, and the flags of an outer build are not for it.
    let (beside, path) =
        (program.parent().filter(|it| it.is_absolute()), env::var_os("PATH").unwrap_or_default());
    command.envs(
        env::join_paths(beside.map(Into::into).into_iter().chain(env::split_paths(&path)))
            .map(|it| ("PATH", it)),
    );
    for variable in ["MAKEFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"] {
        command.env_remove(variable);
    }
    command
}

fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .map_err(|error| anyhow!("it cannot be started ({error}); put it on PATH, or run `make eda`"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => {
            let causes: Vec<_> =
                errors.lines().filter(|it| it.to_lowercase().contains("error")).take(5).collect();
            bail!("it failed ({}): {}", output.status, causes.join("; "))
        }
    }
}
