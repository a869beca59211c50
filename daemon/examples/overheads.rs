//! What gatecld costs, beside a bare socket and `memcpy` in the same run. `make bench` runs it.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gatecl_bitstreams::Binary;
use gatecl_hal::{Argument, Device, HostBytes, Job, Launch, NdRange, Shape, Slice, Work};
use gatecl_wire::Connection;

const BYTES: usize = 256 << 20;

/// The medians in seconds. The actions take turns, so that all meet the same machine.
fn time<const N: usize>(
    turns: usize,
    repeats: usize,
    mut actions: [&mut dyn FnMut() -> Result<()>; N],
) -> Result<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..turns {
        for (action, times) in actions.iter_mut().zip(&mut times) {
            for _ in 0..repeats {
                let began = Instant::now();
                action()?;
                times.push(began.elapsed());
            }
        }
    }
    Ok(times.map(|mut times| times.select_nth_unstable(turns * repeats / 2).1.as_secs_f64()))
}

fn running(device: &dyn Device, work: Work) -> impl FnMut() -> Result<()> {
    move || Ok(_ = device.run(work.clone(), &Job::new())?)
}

fn launching(device: &dyn Device, binary: &Arc<Binary>) -> Result<impl FnMut() -> Result<()>> {
    let args = vec![Argument::Buffer(Some(Slice::whole(&device.allocate(4)?)))];
    let launch =
        Launch { program: device.load(binary)?, kernel: 0, range: NdRange::linear(1), args, printf: None };
    Ok(running(device, Work::Launch(launch)))
}

fn measure(remote: &dyn Device, binary: &Arc<Binary>) -> Result<()> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    std::thread::spawn(
        move || while theirs.read_exact(&mut [0]).and_then(|()| theirs.write_all(&[0])).is_ok() {},
    );
    let mut echo = || Ok(ours.write_all(&[0]).and_then(|()| ours.read_exact(&mut [0]))?);
    let local = gatecl_devices::open_board(None)?;
    let [direct, through, trip] =
        time(40, 200, [&mut launching(&local, binary)?, &mut launching(remote, binary)?, &mut echo])?;
    let added = through - direct;
    println!("a launch takes {:.1} us, and {:.1} us more through gatecld", direct * 1e6, added * 1e6);
    println!("that is {:.2} round trips of a bare socket, at {:.1} us", added / trip, trip * 1e6);

    let (source, mut copy) = (vec![1_u8; BYTES], vec![2; BYTES]);
    let (from, shape) = (HostBytes::from(source.clone()), Shape::linear(0, 0, BYTES as u64));
    let mut write = running(remote, Work::Write { from, to: remote.allocate(BYTES as u64)?, shape });
    let mut memcpy = || {
        std::hint::black_box(&mut copy).copy_from_slice(&source);
        Ok(())
    };
    let [memcpy, written] = time(9, 1, [&mut memcpy, &mut write])?;
    println!("a write of 256 MiB takes {:.0} ms: {:.2} of memcpy's speed", written * 1e3, memcpy / written);
    Ok(())
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [source, binary, socket] = ["mark.cl", "mark.gclbin", "socket"].map(|name| folder.path().join(name));
    let programs = std::env::current_exe()?.ancestors().nth(2).context("not in target/")?.to_owned();
    std::fs::write(&source, "kernel void mark(global int *out) { *out = 1; }")?;
    Command::new(programs.join("gatecl")).arg("build").arg(source).arg("-o").arg(&binary).status()?;
    let binary = Arc::new(Binary::parse(std::fs::read(binary)?)?);

    let mut daemon = Command::new(programs.join("gatecld")).arg("--socket").arg(&socket).spawn()?;
    while !socket.exists() && daemon.try_wait()?.is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    let connect = || anyhow::Ok(Connection::open(UnixStream::connect(&socket)?, "gatecld", true)?);
    let measured = connect().and_then(|connection| measure(&*connection.devices[0], &binary));
    daemon.kill()?;
    daemon.wait()?;
    measured
}
