//! A batch: each kernel's launches run in order on a thread of its own.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use gatecl_hal::{Batch, ErrorKind, Job, Launch, Result, downcast};

use crate::launch;
use crate::pool::Pool;
use crate::program::{Loaded, STACK_BYTES};

pub fn run(pool: &Pool, batch: &Batch, job: &Job) -> Result<()> {
    let network = downcast::<Loaded>(&**batch.program()?)?.network();
    let mut by_kernel = BTreeMap::<usize, Vec<&Launch>>::new();
    batch.launches.iter().for_each(|launch| by_kernel.entry(launch.kernel).or_default().push(launch));
    let (failure, inner) = (OnceLock::new(), Job::new());
    let cancelled = inner.clone();
    job.on_cancel(move || cancelled.cancel());
    // The others may be waiting for the one that failed.
    let fail = &|error| {
        failure.get_or_init(|| error);
        inner.cancel();
    };
    network.expect_only(Some(by_kernel.keys().copied().collect()));
    std::thread::scope(|scope| {
        for (&kernel, launches) in &by_kernel {
            let inner = &inner;
            let run_all = move || {
                launches.iter().try_for_each(|it| launch::run(pool, it, inner)).unwrap_or_else(fail);
                network.note_last_launch(kernel);
            };
            let thread = std::thread::Builder::new().name("gatecl-batch".into()).stack_size(STACK_BYTES);
            if let Err(error) = thread.spawn_scoped(scope, run_all) {
                fail(ErrorKind::OutOfMemory.because(format!("cannot start a thread for a kernel: {error}")));
            }
        }
    });
    network.expect_only(None);
    failure.into_inner().map_or(Ok(()), Err)
}
