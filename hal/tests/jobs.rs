use std::sync::mpsc;

use gatecl_hal::{ErrorKind, Job, Span};

#[test]
fn a_job_starts_after_its_last_dependency() {
    let (after, (started, starts)) = ([Job::new(), Job::new()], mpsc::channel());
    Job::new().when_ready(after.to_vec(), move || started.send(()).unwrap());
    for job in after {
        assert!(starts.try_recv().is_err());
        job.finish(Ok(Span::default()));
    }
    assert!(starts.try_recv().is_ok());
}

#[test]
fn a_cancelled_job_fails_a_chain_of_any_length() {
    let chain: Vec<_> = (0..200_000).map(|_| Job::new()).collect();
    for pair in chain.windows(2) {
        pair[1].clone().when_ready(vec![pair[0].clone()], || panic!("it must not start"));
    }
    chain[1].cancel();
    assert_eq!(chain[1].wait().unwrap_err().kind, ErrorKind::Cancelled);
    assert_eq!(chain[199_999].wait().unwrap_err().kind, ErrorKind::Dependency);
}
