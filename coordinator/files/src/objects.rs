//! This farm's part of the object store: `FARM/marker`, and `FARM/TIME-RANDOM` for each upload.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    GetOptions, MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload, PutPayloadMut,
};

use crate::rows::Rows;
use crate::{Error, Location, Result};

const MARKER: &str = "marker";
/// S3 wants all parts but the last to have at least 5 MiB, and some of its kin want them equal.
const PART_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    farm: String,
    /// The store's root, if it is a folder.
    root: Option<PathBuf>,
}

/// A new object. Unless it is kept, all that was written of it goes when this is dropped.
pub struct Writer {
    pub name: String,
    objects: Objects,
    pending: PutPayloadMut,
    parts: Option<Box<dyn MultipartUpload>>,
    /// Whether the store may hold some of it that nobody wants.
    is_litter: bool,
}

impl Objects {
    /// The first coordinator of a database names the farm and leaves a marker. All others look for it.
    pub async fn open(location: &Location, rows: &Rows) -> Result<Self> {
        let failed = |reason: &dyn std::fmt::Display| Error::Open {
            location: location.to_string(),
            reason: reason.to_string(),
        };
        let mut objects = Self {
            store: location.connect().map_err(|it| failed(&it))?,
            farm: random_name(),
            root: match location {
                Location::Folder(folder) => Some(folder.clone()),
                Location::Bucket { .. } => None,
            },
        };
        objects.farm = match rows.farm_name().await? {
            Some(farm) => farm,
            None => {
                // The marker comes first, so that it is there for whoever sees the name.
                let marker = objects.path(MARKER);
                let marked = objects.store.put(&marker, PutPayload::new()).await;
                marked.map_err(|it| failed(&it))?;
                let farm = rows.name_farm(&objects.farm).await?;
                if farm != objects.farm {
                    objects.remove(MARKER).await?;
                }
                farm
            }
        };
        let marker = objects.path(MARKER);
        match objects.store.head(&marker).await {
            Ok(_) => Ok(objects),
            Err(object_store::Error::NotFound { .. }) => Err(failed(&format!(
                "this database's files are kept elsewhere, since {marker} is not there. All its \
                 coordinators need the same --files. If the files are gone for good, make an empty \
                 {marker}, and they will be uploaded anew"
            ))),
            Err(error) => Err(failed(&error)),
        }
    }

    pub fn create(&self, now_ms: i64) -> Writer {
        Writer {
            name: format!("{now_ms}-{}", random_name()),
            objects: self.clone(),
            pending: PutPayloadMut::new(),
            parts: None,
            is_litter: false,
        }
    }

    /// Ranges that lie close together cost one request.
    pub async fn read(&self, name: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let end = ranges.iter().map(|it| it.end).max().unwrap_or(0);
        let read = self.store.get_ranges(&self.path(name), ranges).await;
        self.judge(read, name, end).await
    }

    pub async fn stream(
        &self,
        name: &str,
        range: Range<u64>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let end = range.end;
        let options = GetOptions::new().with_range(Some(range));
        let got = self.store.get_opts(&self.path(name), options).await;
        let chunks = self.judge(got, name, end).await?.into_stream();
        Ok(chunks.err_into().boxed())
    }

    /// Tells an object that is gone, or ends before `end`, from a store that is in trouble.
    async fn judge<T>(&self, read: object_store::Result<T>, name: &str, end: u64) -> Result<T> {
        let error = match read {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        match self.store.head(&self.path(name)).await {
            Err(object_store::Error::NotFound { .. }) => Err(Error::Lost),
            Ok(object) if object.size < end => Err(Error::Lost),
            _ => Err(error.into()),
        }
    }

    /// The names of the objects whose upload began before this time.
    pub fn begun_before(&self, ms: i64) -> impl Stream<Item = Result<String>> + use<> {
        let listed = self.store.list(Some(&self.farm.as_str().into()));
        listed.err_into().try_filter_map(move |object| {
            let name = object.location.filename().filter(|it| is_older(it, ms));
            std::future::ready(Ok(name.map(str::to_owned)))
        })
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        match self.store.delete(&self.path(name)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            removed => Ok(removed?),
        }
    }

    /// In a folder, an object is written as `NAME#1`, which the store does not list. A bucket needs
    /// a lifecycle rule for what a killed coordinator leaves.
    pub async fn remove_partial_before(&self, ms: i64) -> io::Result<()> {
        let Some(root) = &self.root else {
            return Ok(());
        };
        let mut entries = tokio::fs::read_dir(root.join(&self.farm)).await?;
        while let Some(entry) = entries.next_entry().await? {
            let is_abandoned = |name: &str| name.contains('#') && is_older(name, ms);
            if entry.file_name().to_str().is_some_and(is_abandoned) {
                remove_if_there(entry.path()).await?;
            }
        }
        Ok(())
    }

    /// Whatever this fails to remove, retention does.
    async fn discard(self, name: String, parts: Option<Box<dyn MultipartUpload>>) {
        if let Some(mut parts) = parts {
            let _ = parts.abort().await;
        }
        // It stays if the disk fills as the last part is synced.
        if let Some(root) = &self.root {
            let _ = remove_if_there(root.join(&self.farm).join(format!("{name}#1"))).await;
        }
        let _ = self.remove(&name).await;
    }

    fn path(&self, name: &str) -> Path {
        Path::from_iter([self.farm.as_str(), name])
    }
}

impl Writer {
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.pending.content_length() == PART_BYTES {
                self.write_part().await?;
            }
            let room = PART_BYTES - self.pending.content_length();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.pending.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    async fn write_part(&mut self) -> Result<()> {
        self.is_litter = true;
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => {
                let path = self.objects.path(&self.name);
                none.insert(self.objects.store.put_multipart(&path).await?)
            }
        };
        let part = std::mem::take(&mut self.pending).freeze();
        Ok(parts.put_part(part).await?)
    }

    /// When this returns, the object would survive a crash.
    pub async fn close(&mut self) -> Result<()> {
        self.is_litter = true;
        let rest = std::mem::take(&mut self.pending).freeze();
        match &mut self.parts {
            Some(parts) => {
                parts.put_part(rest).await?;
                parts.complete().await?
            }
            None => {
                let path = self.objects.path(&self.name);
                self.objects.store.put(&path, rest).await?
            }
        };
        self.parts = None;
        Ok(())
    }

    pub fn keep(mut self) {
        self.is_litter = false;
    }
}

impl Drop for Writer {
    /// A request whose client has gone is dropped, so this cannot be left to the caller.
    fn drop(&mut self) {
        if self.is_litter
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let name = std::mem::take(&mut self.name);
            runtime.spawn(self.objects.clone().discard(name, self.parts.take()));
        }
    }
}

fn random_name() -> String {
    let number = getrandom::u64().expect("the system has random numbers");
    format!("{number:016x}")
}

fn is_older(name: &str, ms: i64) -> bool {
    let began = name.split_once('-').and_then(|it| it.0.parse::<i64>().ok());
    began.is_some_and(|it| it < ms)
}

async fn remove_if_there(path: PathBuf) -> io::Result<()> {
    match tokio::fs::remove_file(path).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
