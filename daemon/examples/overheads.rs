//! What gatecld costs, beside a bare socket and `memcpy` in the same run. `make bench` runs it.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gatecl_bitstreams::Binary;
use gatecl_hal::wire::Connection;
use gatecl_hal::{Argument, Device, HostBytes, Job, Launch, NdRange, Shape, Slice, Work};

const BYTES: usize = 256 << 20;

/// The median, in seconds.
fn time(repeats: usize, mut action: impl FnMut() -> Result<()>) -> Result<f64> {
    let once = |_| {
        let began = Instant::now();
        action().map(|()| began.elapsed())
    };
    let mut times = (0..repeats).map(once).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[repeats / 2].as_secs_f64())
}

fn launch_time(device: &dyn Device, binary: &Arc<Binary>) -> Result<f64> {
    let args = vec![Argument::Buffer(Some(Slice::whole(&device.allocate(4)?)))];
    let launch =
        Launch { program: device.load(binary)?, kernel: 0, range: NdRange::linear(1), args, printf: None };
    time(5000, || Ok(_ = device.run(Work::Launch(launch.clone()), &Job::new())?))
}

fn round_trip_time() -> Result<f64> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    std::thread::spawn(
        move || while theirs.read_exact(&mut [0]).and_then(|()| theirs.write_all(&[0])).is_ok() {},
    );
    time(5000, || Ok(ours.write_all(&[0]).and_then(|()| ours.read_exact(&mut [0]))?))
}

fn measure(remote: &dyn Device, binary: &Arc<Binary>) -> Result<()> {
    let direct = launch_time(&gatecl_devices::open_board(None)?, binary)?;
    let (added, trip) = (launch_time(remote, binary)? - direct, round_trip_time()?);
    println!("a launch takes {:.1} us, and {:.1} us more through gatecld", direct * 1e6, added * 1e6);
    println!("that is {:.2} round trips of a bare socket, at {:.1} us", added / trip, trip * 1e6);

    let (source, mut copy) = (vec![1_u8; BYTES], vec![2; BYTES]);
    let memcpy = time(9, || {
        std::hint::black_box(&mut copy).copy_from_slice(&source);
        Ok(())
    })?;
    let (from, shape) = (HostBytes::from(source), Shape::linear(0, 0, BYTES as u64));
    let write = Work::Write { from, to: remote.allocate(BYTES as u64)?, shape };
    let written = time(9, || Ok(_ = remote.run(write.clone(), &Job::new())?))?;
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
