mod board;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use board::{FOREVER, Model, design, design_with};
use gatecl_hal::{Argument, Buffer, Device, Driver, ErrorKind, HostBytes, Job, Launch, Layout, NdRange};
use gatecl_hal::{Shape, Slice, Work};

const POLITE: usize = 0;
const DEAF: usize = 1;

fn driver(watchdog: Option<Duration>) -> Arc<Driver> {
    Arc::new(Driver::new(Box::new(Model::new()), watchdog))
}

fn word(driver: &Driver, value: u32) -> Buffer {
    let buffer = driver.allocate(4).unwrap();
    let fill = Work::Fill { to: Slice::whole(&buffer), pattern: value.to_le_bytes().into() };
    driver.run(fill, &Job::new()).unwrap();
    buffer
}

fn read<const N: usize>(driver: &Driver, buffer: &Buffer) -> [u8; N] {
    let mut bytes = [0; N];
    // SAFETY: `run` returns when the copy has ended.
    let to = unsafe { HostBytes::borrowed(bytes.as_mut_ptr(), N) };
    driver
        .run(Work::Read { from: buffer.clone(), to, shape: Shape::linear(0, 0, N as u64) }, &Job::new())
        .unwrap();
    bytes
}

fn launch(driver: &Arc<Driver>, hash: u32, kernel: usize, buffer: &Buffer) -> Job {
    let (program, job) = (driver.load(&design(hash)).unwrap(), Job::new());
    let args = vec![Argument::Buffer(Some(Slice::whole(buffer)))];
    let launch = Launch { program, kernel, range: NdRange::linear(1), args, printf: None };
    driver.clone().submit(Work::Launch(launch), Vec::new(), job.clone());
    job
}

fn launch_forever(driver: &Arc<Driver>, kernel: usize) -> Job {
    let before = driver.status().running.len();
    let job = launch(driver, 1, kernel, &word(driver, FOREVER));
    while driver.status().running.len() == before && job.outcome().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    job
}

#[test]
fn buffers_survive_a_change_of_design_and_a_loaded_design_is_not_loaded_again() {
    let driver = driver(None);
    let sum = word(&driver, 5);
    for hash in [10, 10, 200, 10] {
        launch(&driver, hash, POLITE, &sum).wait().unwrap();
    }
    assert_eq!((u32::from_le_bytes(read(&driver, &sum)), driver.status().configurations), (235, 3));
}

#[test]
fn launches_of_many_designs_from_many_threads_all_run_once() {
    let driver = driver(None);
    let sum = word(&driver, 0);
    let jobs: Vec<_> = (0..120).map(|at| launch(&driver, 1 + at % 4, at as usize % 3 / 2, &sum)).collect();
    jobs.iter().for_each(|job| _ = job.wait().unwrap());
    assert_eq!(u32::from_le_bytes(read(&driver, &sum)), 30 * (1 + 2 + 3 + 4));
}

#[test]
fn a_kernel_with_a_stop_register_is_cancelled_alone() {
    let driver = driver(None);
    let [polite, deaf] = [POLITE, DEAF].map(|kernel| launch_forever(&driver, kernel));
    polite.cancel();
    assert_eq!(polite.wait().unwrap_err().kind, ErrorKind::Cancelled);
    assert_eq!(driver.status().running, ["deaf"]);

    let bystander = launch_forever(&driver, POLITE);
    deaf.cancel();
    assert_eq!(deaf.wait().unwrap_err().kind, ErrorKind::Cancelled);
    assert!(bystander.wait().unwrap_err().message.contains("reset to stop kernel `deaf`"));
}

#[test]
fn another_design_waits_for_the_board_and_can_be_cancelled_meanwhile() {
    let driver = driver(None);
    let (running, sum) = (launch_forever(&driver, POLITE), word(&driver, 0));
    let [cancelled, patient] = [2, 3].map(|hash| launch(&driver, hash, POLITE, &sum));
    cancelled.cancel();
    assert_eq!(cancelled.wait().unwrap_err().kind, ErrorKind::Cancelled);
    assert_eq!(patient.outcome(), None);
    running.cancel();
    patient.wait().unwrap();
    assert_eq!(read(&driver, &sum), [3, 0, 0, 0]);
}

#[test]
fn the_watchdog_takes_the_board_back() {
    let driver = driver(Some(Duration::from_millis(30)));
    for kernel in [POLITE, DEAF] {
        assert!(
            launch_forever(&driver, kernel).wait().unwrap_err().message.contains("watchdog after 0.03 s")
        );
        launch(&driver, 1, kernel, &word(&driver, 0)).wait().unwrap();
    }
}

#[test]
fn a_lost_board_fails_the_launch_and_is_configured_anew() {
    let board = Model::new();
    let unplugged = board.unplugged.clone();
    let driver = Arc::new(Driver::new(Box::new(board), None));
    let job = launch_forever(&driver, POLITE);
    unplugged.store(true, Ordering::SeqCst);
    assert_eq!(job.wait().unwrap_err().message, "kernel `polite`: the board is gone");
    unplugged.store(false, Ordering::SeqCst);
    launch(&driver, 1, POLITE, &word(&driver, 0)).wait().unwrap();
    assert_eq!(driver.status().configurations, 2);
}

#[test]
fn rtl_that_keeps_state_fails_once_after_another_design_and_other_rtl_goes_on() {
    let driver = driver(None);
    let sum = word(&driver, 0);
    let [stateful, stateless] = [(10, ", keeps_state = true"), (200, ", rtl = ['k.v'], keeps_state = false")]
        .map(|(hash, keys)| driver.load(&design_with(hash, keys)).unwrap());
    let outcomes = [&stateless, &stateful, &stateful, &stateless, &stateful, &stateful].map(|program| {
        let (program, args) = (program.clone(), vec![Argument::Buffer(Some(Slice::whole(&sum)))]);
        let launch = Launch { program, kernel: POLITE, range: NdRange::linear(1), args, printf: None };
        driver.run(Work::Launch(launch), &Job::new()).err()
    });
    assert_eq!(outcomes.each_ref().map(Option::is_some), [false, false, false, false, true, false]);
    assert!(outcomes[4].as_ref().unwrap().message.contains("lost what its registers and RAMs held"));
    assert_eq!(u32::from_le_bytes(read(&driver, &sum)), 430);
}

#[test]
fn each_client_gets_the_design_configured_afresh() {
    let driver = driver(None);
    let sum = word(&driver, 0);
    let clients = [1, 2].map(|client| Arc::new(driver.for_client(client)));
    [0, 0, 1, 0].iter().for_each(|&at| _ = launch(&clients[at], 1, POLITE, &sum).wait().unwrap());
    assert_eq!(driver.status().configurations, 3);
}

#[test]
fn rectangles_are_copied_and_overruns_refused() {
    let driver = driver(None);
    let [first, second] = [8, 8].map(|size| driver.allocate(size).unwrap());
    let run = |work| driver.run(work, &Job::new());
    let pitch = |offset, row_pitch| Layout { offset, row_pitch, slice_pitch: 0 };
    let shape = Shape { from: pitch(0, 2), to: pitch(1, 4), extent: [2, 2, 1] };
    run(Work::Write { from: vec![1, 2, 3, 4].into(), to: first.clone(), shape }).unwrap();
    run(Work::Copy { from: first.clone(), to: second.clone(), shape: Shape::linear(1, 0, 7) }).unwrap();
    assert_eq!(read(&driver, &second), [1, 2, 0, 0, 3, 4, 0, 0]);
    for shape in [Shape::linear(1, 0, 8), Shape::linear(0, u64::MAX, 2)] {
        let refusal = run(Work::Copy { from: first.clone(), to: second.clone(), shape }).unwrap_err();
        assert_eq!(refusal.kind, ErrorKind::InvalidWork);
    }
    assert_eq!(driver.allocate(1 << 16).err().unwrap().kind, ErrorKind::OutOfMemory);
}
