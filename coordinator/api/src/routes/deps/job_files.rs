//! Copies the class files and jars of a job from the store to this replica's disk.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use furrow_files::Files;
use furrow_protocol::{Digest, Entry, EntryKind, Launch, Submission};
use futures_util::TryStreamExt;
use tokio::fs;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio_util::io::StreamReader;

use super::analyst::Subject;
use crate::problem::Problem;
use crate::routes::bundle::MAX_BYTES;
use crate::routes::files::MAX_FETCHES;
use crate::routes::files::scratch::trouble;

const MAX_FILES: usize = 100_000;

/// Each file goes under the folder by the path that it had on the submitter's machine.
pub async fn lay_out(
    files: &Files,
    job: i64,
    submission: Submission,
    folder: &Path,
) -> Result<Subject, Problem> {
    let suites = submission.job.suites;
    let roots = HashSet::from_iter(suites.iter().flat_map(|it| roots_of(&it.launch)));
    let wanted = find_code(files, job, &submission.listings, &roots).await?;
    let (paths, digests): (Vec<_>, Vec<_>) = wanted.iter().map(|(a, b)| (a, *b)).unzip();
    for (paths, digests) in paths.chunks(MAX_FETCHES).zip(digests.chunks(MAX_FETCHES)) {
        let mut frames = open(files, job, digests).await?;
        for path in paths {
            let size = frames.read_u64().await.map_err(broken)?;
            save((&mut frames).take(size), &folder.join(relative(path))).await?;
        }
    }

    // A listing's paths were checked, and a launch's were not, so only those of both are kept.
    let is_present = |root: &&Path| {
        let mut from_root = wanted.range(root.to_path_buf()..);
        from_root.next().is_some_and(|it| it.0.starts_with(root))
    };
    let suites = suites.iter().map(|suite| {
        let present = roots_of(&suite.launch).filter(is_present);
        let launch = Launch {
            java_version: suite.launch.java_version,
            class_path: present.map(relative).collect(),
            ..Launch::default()
        };
        (
            launch,
            suite.classes.iter().map(|it| it.name.clone()).collect(),
        )
    });
    Ok(Subject::Suites(suites.collect()))
}

fn roots_of(launch: &Launch) -> impl Iterator<Item = &Path> {
    let entries = launch.module_path.iter().chain(&launch.class_path);
    entries.map(PathBuf::as_path)
}

fn relative(path: &Path) -> PathBuf {
    Path::new(".").join(path.strip_prefix("/").unwrap_or(path))
}

/// The files that are roots, and the class files that are under one.
async fn find_code(
    files: &Files,
    job: i64,
    listings: &[Digest],
    roots: &HashSet<&Path>,
) -> Result<BTreeMap<PathBuf, Digest>, Problem> {
    let (mut found, mut bytes) = (BTreeMap::new(), 0);
    for listings in listings.chunks(MAX_FETCHES) {
        let mut frames = open(files, job, listings).await?;
        for _ in listings {
            let mut listing = vec![0; frames.read_u64().await.map_err(broken)? as usize];
            frames.read_exact(&mut listing).await.map_err(broken)?;
            let entries: Vec<Entry> =
                serde_json::from_slice(&listing).map_err(Problem::internal)?;
            for Entry { path, kind } in entries {
                let places = if path.ends_with(".class") {
                    usize::MAX
                } else {
                    1
                };
                let path = PathBuf::from(path);
                if let EntryKind::File { digest, size, .. } = kind
                    && path.ancestors().take(places).any(|it| roots.contains(it))
                {
                    found.insert(path, digest);
                    bytes += size;
                }
            }
            if found.len() > MAX_FILES || bytes > MAX_BYTES {
                let limits = format!("{MAX_FILES} files or {} GiB", MAX_BYTES >> 30);
                return Err(Problem::invalid(format!("the job's code is over {limits}")));
            }
        }
    }
    Ok(found)
}

/// The files in order, each after its size.
async fn open(
    files: &Files,
    job: i64,
    digests: &[Digest],
) -> Result<impl AsyncRead + Unpin + use<>, Problem> {
    let chunks = files.inputs(job, digests).await?.chunks;
    Ok(StreamReader::new(chunks.map_err(io::Error::other)))
}

async fn save(mut contents: impl AsyncRead + Unpin, path: &Path) -> Result<(), Problem> {
    let folder = path.with_file_name("");
    fs::create_dir_all(folder).await.map_err(trouble)?;
    let mut file = fs::File::create(path).await.map_err(trouble)?;
    io::copy(&mut contents, &mut file).await.map_err(broken)?;
    file.flush().await.map_err(trouble)
}

/// The store's errors come wrapped in those of reading.
fn broken(cause: io::Error) -> Problem {
    (cause.downcast::<furrow_files::Error>()).map_or_else(trouble, Problem::from)
}
