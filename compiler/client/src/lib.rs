//! Asks the worker process for a build, and caches the answer on disk.
//!
//! This crate lives in the application's process, so it links no LLVM and outlives any worker.

mod cache;
mod protocol;
pub mod spirv;
mod vendor;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;

use gatecl_bitstreams::Binary;

use crate::cache::Cache;
pub use crate::cache::cache_folder;
pub use crate::protocol::{Build, Failure, FailureKind, Header, Link, Output, Pack, Request, Response};
pub use crate::protocol::{Source, Target, serve};
pub use crate::vendor::Vendor;
use crate::worker::Location;

/// A finished build.
#[derive(Clone, Debug)]
pub struct Built {
    pub binary: Arc<Binary>,
    pub log: String,
}

/// Whether there is a worker to ask. Binaries run without one.
pub fn is_available() -> bool {
    Location::find().is_ok()
}

/// Answers a request whose output is a `.gclbin`: `Build`, `Link` or `Pack`.
pub fn build(request: &Request) -> Result<Built, Failure> {
    build_with_progress(request, &mut |step| tracing::info!("{step}"))
}

/// As [`build`], and tells `progress` of each long step as it begins.
pub fn build_with_progress(request: &Request, progress: &mut dyn FnMut(&str)) -> Result<Built, Failure> {
    let Output { bytes, log } = answer(request, progress)?;
    let binary = Binary::parse(bytes).map_err(|error| Failure::program(format!("{log}error: {error}\n")))?;
    Ok(Built { binary: Arc::new(binary), log })
}

/// Answers any request, from the cache if it can. Threads that call at once get a worker each.
pub fn ask(request: &Request) -> Response {
    answer(request, &mut |step| tracing::info!("{step}"))
}

/// The answer to a request, if it is in the cache already.
pub fn cached(request: &Request) -> Option<Output> {
    Cache::open()?.get(&cache_key(&Location::find().ok()?, request)?)
}

/// The command for a program such as Yosys: the copy that `make` installed, or else the one on `PATH`.
pub fn tool(name: &str) -> PathBuf {
    let installed = cache_folder().map(|folder| folder.join("tools/eda/bin").join(name));
    installed.filter(|path| path.is_file()).unwrap_or_else(|| name.into())
}

fn answer(request: &Request, progress: &mut dyn FnMut(&str)) -> Response {
    let location = Location::find()?;
    let entry = Cache::open().and_then(|cache| Some((cache, cache_key(&location, request)?)));
    if let Some(output) = entry.as_ref().and_then(|(cache, key)| cache.get(key)) {
        tracing::debug!("the build came from the cache");
        return Ok(output);
    }
    let output = location.ask(request, progress)?;
    // A file that changed during the build must not leave its output under the older key.
    if let Some((cache, key)) = entry.filter(|(_, key)| cache_key(&location, request) == Some(*key)) {
        cache.put(&key, &output);
    }
    Ok(output)
}

/// A hash of all that the answer depends on, or `None` for a request that is not to be cached.
fn cache_key(location: &Location, request: &Request) -> Option<blake3::Hash> {
    let mut request = request.clone();
    let mut expanded = Vec::new();
    match &mut request {
        Request::Pack(_) | Request::Preprocess(_) => return None,
        Request::Build(Build { options, .. }) | Request::Link(Link { options, .. })
            if std::env::var_os("GATECL_DUMP").is_some()
                || options.split_whitespace().any(|it| it == "-g") =>
        {
            return None;
        }
        Request::Build(build) if build.reads_outside_itself() => {
            expanded = location.ask(&Request::Preprocess(build.clone()), &mut |_| ()).ok()?.bytes;
        }
        Request::Build(build) => build.directory.clear(),
        Request::Link(_) | Request::Model { .. } => {}
    }
    let identity = location.identity()?;
    Some(blake3::hash(&postcard::to_stdvec(&(identity, request, expanded)).ok()?))
}
