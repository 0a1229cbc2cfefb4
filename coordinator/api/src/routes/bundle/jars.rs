//! A bundle's jars, which wait on this replica's disk until they are known to make a job.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use furrow_files::Files;
use furrow_protocol::{Digest, Digester, Entry, EntryKind};
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;
use tokio::fs::{self, File};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::problem::Problem;
use crate::routes::files::form::Part;
use crate::routes::files::scratch::{self, trouble};

/// Where tests find the jars. It is their working folder too.
pub const ROOT: &str = "/bundle";
const MAX_STEM_BYTES: usize = 200;
const CHUNK_BYTES: usize = 256 << 10;
const UPLOADS_AT_ONCE: usize = 4;

pub struct Jars {
    folder: TempDir,
    /// The digest and size of each, by its path from the folder.
    received: BTreeMap<String, (Digest, u64)>,
}

impl Jars {
    pub async fn new(home: PathBuf) -> Result<Self, Problem> {
        Ok(Self {
            folder: scratch::new_folder(home).await?,
            received: BTreeMap::new(),
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Gives the jar's path from the folder. It keeps its name, which manifests and flags may use.
    pub async fn receive(&mut self, part: Part) -> Result<String, Problem> {
        let mut path = plain_name(part.file_name().ok_or_else(|| {
            let name = part.name();
            Problem::invalid(format!("`{name}` must be a file: `curl -F {name}=@FILE`"))
        })?);
        if self.received.contains_key(&path) {
            let number = self.received.len().to_string();
            let made = fs::create_dir(self.folder().join(&number)).await;
            made.map_err(trouble)?;
            path = format!("{number}/{path}");
        }
        let file = File::create_new(self.folder().join(&path)).await;
        let mut file = file.map_err(trouble)?;
        let (mut chunks, mut digester, mut size) = (part.chunks(), Digester::default(), 0);
        while let Some(chunk) = chunks.try_next().await? {
            digester.update(&chunk);
            size += chunk.len() as u64;
            file.write_all(&chunk).await.map_err(trouble)?;
        }
        file.flush().await.map_err(trouble)?;
        self.received
            .insert(path.clone(), (digester.finish(), size));
        Ok(path)
    }

    /// Stores the jars that the token lacks, and gives the digest of their listing.
    pub async fn upload(self, files: &Files, token: i64) -> Result<Digest, Problem> {
        let jars = self.received.iter();
        let paths = BTreeMap::from_iter(jars.clone().map(|(path, jar)| (jar.0, path)));
        let digests = Vec::from_iter(paths.keys().copied());
        let missing = files.missing(token, &digests).await?.into_iter();
        let uploads = missing.map(|it| store(files, token, it, self.folder().join(paths[&it])));
        let uploads = stream::iter(Vec::from_iter(uploads)).buffer_unordered(UPLOADS_AT_ONCE);
        uploads.try_collect::<()>().await?;

        let entries = jars.map(|(path, &(digest, size))| Entry {
            path: format!("{ROOT}/{path}"),
            kind: EntryKind::File {
                digest,
                size,
                executable: false,
            },
        });
        let listing = serde_json::to_vec(&Vec::from_iter(entries)).map_err(Problem::internal)?;
        let digest = Digest::of(&listing);
        files.put_listing(token, digest, listing).await?;
        Ok(digest)
    }
}

async fn store(files: &Files, token: i64, digest: Digest, path: PathBuf) -> Result<(), Problem> {
    let file = File::open(path).await.map_err(trouble)?;
    let chunks = ReaderStream::with_capacity(file, CHUNK_BYTES).map_err(trouble);
    let mut upload = files.upload(token).await?;
    upload.add(digest, chunks).await?;
    Ok(upload.finish().await?)
}

/// One part of a path that ends in `.jar`, and means nothing special on a class path.
fn plain_name(sent: &str) -> String {
    let name = sent.rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = name.strip_suffix(".jar").unwrap_or(name);
    let stem = stem.replace(|c: char| !c.is_alphanumeric() && !" +-._".contains(c), "_");
    match &stem[..stem.floor_char_boundary(MAX_STEM_BYTES)] {
        "" => "unnamed.jar".to_owned(),
        stem => format!("{stem}.jar"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_as_it_is_unless_it_could_do_harm() {
        for (sent, name) in [
            ("café 1.0+b2.jar", "café 1.0+b2.jar"),
            ("../../etc/passwd", "passwd.jar"),
            (r"C:\lib\a.jar", "a.jar"),
            ("..", "...jar"),
            ("lib/", "unnamed.jar"),
            ("a:*\0${x}.jar", "a_____x_.jar"),
        ] {
            assert_eq!(plain_name(sent), name);
        }
        assert_eq!(plain_name(&"é".repeat(300)).len(), MAX_STEM_BYTES + 4);
    }
}
