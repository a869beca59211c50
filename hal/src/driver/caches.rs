//! Which of a kernel's buffers lie in a write-back cache, where no other launch sees their changes.

use gatecl_bitstreams::{Binary, FaultKind, Kernel, Manifest, Section};

/// Whether a design is of the first compiler's, whose manifests do not name their caches. Those are not
/// coherent, and are dropped when a launch fails.
pub(super) fn hides_caches(manifest: &Manifest) -> bool {
    manifest.hardware.as_ref().is_some_and(|it| it.hash.is_some() && !it.coherent)
}

/// The indices of each kernel's cached arguments.
pub(super) fn cached_arguments(binary: &Binary) -> Vec<Vec<usize>> {
    let manifest = binary.manifest();
    let are_unstated = hides_caches(manifest);
    let report = binary.section(Section::Report).map(String::from_utf8_lossy);
    let of_kernel = |kernel: &Kernel| {
        let is_cached = |name: &str| match &report {
            Some(report) => is_reported_cached(report, kernel, name),
            None => is_written(kernel, name),
        };
        let found =
            (0..kernel.args.len()).filter(|&index| are_unstated && is_cached(&kernel.args[index].name));
        found.chain(kernel.cached.iter().copied()).collect()
    };
    manifest.kernels.iter().map(of_kernel).collect()
}

/// The compiler of the first binaries named its caches only in the report, in these words.
fn is_reported_cached(report: &str, kernel: &Kernel, argument: &str) -> bool {
    let (heading, start) = (format!("kernel {} (", kernel.name), format!("  memory {argument}: on the bus"));
    let lines = report.lines().skip_while(|line| !line.starts_with(&heading)).skip(1);
    lines
        .take_while(|line| !line.starts_with("kernel "))
        .any(|line| line.starts_with(&start) && line.contains("cache for atomics"))
}

/// The compiler checks each write's bounds, so its faults name all that it writes.
fn is_written(kernel: &Kernel, argument: &str) -> bool {
    kernel
        .faults
        .iter()
        .any(|it| it.kind == FaultKind::OutOfBoundsWrite && it.name.as_deref() == Some(argument))
}
