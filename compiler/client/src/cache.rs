//! Finished builds on disk, a file for each.
//!
//! An entry appears by a rename and carries a hash, so neither a concurrent nor a killed build can
//! leave one that is wrong. A cache that cannot be used costs only time.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use blake3::Hash;

use crate::Output;

/// Entries are spread over folders by their keys, so that trimming reads only one of them.
const SHARDS: u8 = 16;
const MAX_BYTES: u64 = 1 << 30;
/// What a small file counts as, which also bounds the number of files.
const LEAST_ENTRY_BYTES: u64 = 64 << 10;

/// gatecl's folder in the user's cache.
pub fn cache_folder() -> Option<PathBuf> {
    let stated = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(stated.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("gatecl"))
}

pub(crate) struct Cache {
    folder: PathBuf,
    max_bytes: u64,
}

impl Cache {
    pub(crate) fn open() -> Option<Self> {
        Some(Self { folder: cache_folder()?.join("builds-1"), max_bytes: MAX_BYTES })
    }

    fn shard(&self, key: &Hash) -> PathBuf {
        self.folder.join(format!("{:x}", key.as_bytes()[0] % SHARDS))
    }

    pub(crate) fn get(&self, key: &Hash) -> Option<Output> {
        let path = self.shard(key).join(key.to_string());
        let bytes = fs::read(&path).ok()?;
        let (hash, body) = bytes.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        if blake3::keyed_hash(key.as_bytes(), body) != *hash {
            return None;
        }
        _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        postcard::from_bytes(body).ok()
    }

    pub(crate) fn put(&self, key: &Hash, output: &Output) {
        if let Err(error) = self.write(key, output).and_then(|()| self.trim(key)) {
            tracing::info!("cannot keep the build in {}: {error}", self.folder.display());
        }
    }

    fn write(&self, key: &Hash, output: &Output) -> io::Result<()> {
        let shard = self.shard(key);
        fs::create_dir_all(&shard)?;
        let body = postcard::to_stdvec(output).map_err(io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(&shard)?;
        file.write_all(blake3::keyed_hash(key.as_bytes(), &body).as_bytes())?;
        file.write_all(&body)?;
        file.persist(shard.join(key.to_string()))?;
        Ok(())
    }

    /// Removes the files used longest ago, which in time include those that killed builds left.
    fn trim(&self, key: &Hash) -> io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(self.shard(key))?
            .filter_map(|entry| {
                let entry = entry.ok()?;
                let facts = entry.metadata().ok()?;
                Some((facts.modified().ok()?, facts.len().max(LEAST_ENTRY_BYTES), entry.path()))
            })
            .collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > self.max_bytes / u64::from(SHARDS) {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: u32) -> (Hash, Output) {
        (
            blake3::hash(&number.to_le_bytes()),
            Output { bytes: vec![number as u8; 500], log: number.to_string() },
        )
    }

    #[test]
    fn an_entry_that_is_cut_or_misplaced_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into(), max_bytes: MAX_BYTES };
        let [(key, output), (other_key, other)] = [1, 2].map(entry);
        let path = |key: &Hash| cache.shard(key).join(key.to_string());
        cache.put(&key, &output);
        cache.put(&other_key, &other);
        assert_eq!(cache.get(&key), Some(output));
        fs::copy(path(&key), path(&other_key)).unwrap();
        File::options().write(true).open(path(&key)).unwrap().set_len(300).unwrap();
        assert_eq!([cache.get(&key), cache.get(&other_key)], [None, None]);
    }

    #[test]
    fn threads_that_overfill_the_cache_read_only_right_entries() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into(), max_bytes: 32 * LEAST_ENTRY_BYTES };
        let fill = || {
            for (key, output) in (0..100).map(entry) {
                cache.put(&key, &output);
                assert!(cache.get(&key).is_none_or(|found| found == output));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(fill)));
        let kept = (0..100).filter(|&number| cache.get(&entry(number).0).is_some()).count();
        assert!((1..=32).contains(&kept), "{kept} entries");
    }
}
