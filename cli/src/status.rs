//! `gatecl status`.

use std::io::Write;

use anyhow::{Result, ensure};
use gatecl_wire::{self as wire, BoardStatus, ClientStatus};

use crate::files::size;

#[derive(clap::Args)]
pub struct Status {
    /// Print a line of JSON for each daemon
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let daemons = gatecl_devices::connect_to_daemons();
        ensure!(!daemons.is_empty(), "no gatecld is running here, and GATECL_REMOTE names none");
        let mut out = std::io::stdout().lock();
        for daemon in daemons {
            let status = daemon?.status()?;
            if self.json {
                writeln!(out, "{}", serde_json::to_string(&status)?)?;
            } else {
                show(&mut out, &status)?;
            }
        }
        Ok(())
    }
}

fn show(out: &mut impl Write, status: &wire::Status) -> Result<()> {
    let list = |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
    for BoardStatus { name, memory_bytes, driver } in &status.boards {
        writeln!(out, "{name}")?;
        writeln!(out, "  design    {} ({} loaded so far)", list(&driver.design), driver.configurations)?;
        writeln!(
            out,
            "  running   {} ({} waiting, {} so far)",
            list(&driver.running),
            driver.waiting,
            driver.launches
        )?;
        writeln!(out, "  memory    {} of {}", size(driver.memory_used), size(*memory_bytes))?;
        let last = driver.last_fault.as_ref().map_or(String::new(), |fault| format!("; the last: {fault}"));
        writeln!(out, "  faults    {}{last}", driver.faults)?;
    }
    for ClientStatus { id, process, user, jobs, buffers, memory_used, holds_a_board } in &status.clients {
        let (memory, hold) = (size(*memory_used), if *holds_a_board { ", holds a board" } else { "" });
        writeln!(
            out,
            "client {id}: process {process}, user {user}, {jobs} jobs, {buffers} buffers, {memory}{hold}"
        )?;
    }
    Ok(())
}
