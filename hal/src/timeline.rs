//! What the host and the devices do, on the host's clock, as a trace that Perfetto opens.
//! It is written only if `GATECL_PROFILE` names a folder.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use serde_json::{Map, Value, json};

struct Timeline {
    /// A list of events that is never closed, which the format allows, so a crash loses nothing.
    file: File,
    began: Instant,
}

static TIMELINE: LazyLock<Option<Timeline>> = LazyLock::new(|| {
    let folder = profile_folder()?;
    let path = folder.join(format!("timeline-{}.json", std::process::id()));
    let created = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, "[\n"));
    let file = created.and_then(|()| File::options().append(true).open(&path));
    let file = file.inspect_err(|error| tracing::error!("cannot write {}: {error}", path.display())).ok()?;
    Some(Timeline { file, began: Instant::now() })
});

pub fn profile_folder() -> Option<PathBuf> {
    crate::setting("GATECL_PROFILE").map(PathBuf::from)
}

impl Timeline {
    fn write(&self, mut event: Value) {
        event["ts"] = (self.began.elapsed().as_secs_f64() * 1e6).into();
        event["pid"] = std::process::id().into();
        _ = (&self.file).write_all(format!("{event},\n").as_bytes());
    }
}

/// Lasts until it is dropped.
pub struct Activity(Option<(&'static Timeline, Value)>);

fn begin(events: impl FnOnce() -> [Value; 2]) -> Activity {
    Activity(TIMELINE.as_ref().map(|timeline| {
        let [beginning, end] = events();
        timeline.write(beginning);
        (timeline, end)
    }))
}

/// Something that this thread does, such as a call of the API.
pub fn on_thread(name: &str) -> Activity {
    begin(|| {
        ["B", "E"].map(|phase| json!({"ph": phase, "name": name, "tid": nix::unistd::gettid().as_raw()}))
    })
}

/// Something that a device does, on a track that `name` has to itself.
pub fn on_device(name: &str) -> Activity {
    begin(|| {
        ["b", "e"].map(|phase| json!({"ph": phase, "cat": "device", "name": name, "id2": {"local": name}}))
    })
}

impl Drop for Activity {
    fn drop(&mut self) {
        if let Some((timeline, end)) = self.0.take() {
            timeline.write(end);
        }
    }
}

/// Sets some curves, which hold these values from now on.
pub fn curves<'a>(name: &str, values: impl Iterator<Item = (&'a str, f64)>) {
    if let Some(timeline) = &*TIMELINE {
        let values: Map<_, _> = values.map(|(curve, value)| (curve.into(), value.into())).collect();
        timeline.write(json!({"ph": "C", "name": name, "args": values}));
    }
}
