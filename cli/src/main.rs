//! The `gatecl` command. It links no LLVM: builds go to the worker, as the runtime's do.

mod build;
mod devices;
mod doctor;
mod exec;
mod files;
mod inspect;
mod pack;
mod status;
mod vivado;

use std::process::ExitCode;

use clap::Parser;

/// An OpenCL platform for FPGAs
#[derive(Parser)]
#[command(name = "gatecl", version)]
enum Command {
    /// Run a program with gatecl as its OpenCL platform
    Exec(exec::Exec),
    /// Compile kernels into a binary, ahead of time
    Build(build::Build),
    /// Make a binary of your own RTL or bitfile, from its manifest
    Pack(pack::Pack),
    /// Show a binary's manifest and report
    Inspect(inspect::Inspect),
    /// List the devices that a program would see
    Devices,
    /// Show who uses the boards of gatecld
    Status(status::Status),
    /// Find what is wrong with a board's set-up, and how to mend it
    Doctor(doctor::Doctor),
}

fn main() -> ExitCode {
    let command = Command::parse();
    gatecl_devices::start_log();
    let outcome = match command {
        Command::Exec(exec) => exec.run(),
        Command::Build(build) => build.run(),
        Command::Pack(pack) => pack.run(),
        Command::Inspect(inspect) => inspect.run(),
        Command::Devices => devices::list(),
        Command::Status(status) => status.run(),
        Command::Doctor(doctor) => doctor.run(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if !files::is_closed_pipe(&error) {
        eprintln!("gatecl: {error:#}");
    }
    ExitCode::FAILURE
}
