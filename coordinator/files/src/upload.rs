//! Takes in files, which become visible all together or not at all.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::pin;

use bytes::Bytes;
use furrow_protocol::{Digest, Digester, MAX_FILE_BYTES};
use futures_util::{Stream, TryStreamExt};

use crate::objects::Writer;
use crate::rows::Holder;
use crate::{Error, Files, GRACE, Result};

/// Dropping it before [`Upload::finish`] leaves nothing behind.
pub struct Upload {
    files: Files,
    holder: Holder,
    began_ms: i64,
    writer: Writer,
    written: u64,
    /// The files that have been verified.
    places: BTreeMap<Digest, Range<u64>>,
}

impl Upload {
    pub(crate) async fn begin(files: Files, holder: Holder) -> Result<Self> {
        let began_ms = files.coordinator.now_ms().await?;
        Ok(Self {
            writer: files.objects.create(began_ms),
            files,
            holder,
            began_ms,
            written: 0,
            places: BTreeMap::new(),
        })
    }

    /// Reads one file. Fails if it does not have the claimed digest.
    pub async fn add<E: From<Error>>(
        &mut self,
        claimed: Digest,
        chunks: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<(), E> {
        let mut chunks = pin!(chunks);
        let (start, mut digester) = (self.written, Digester::default());
        while let Some(chunk) = chunks.try_next().await? {
            self.written += chunk.len() as u64;
            if self.written - start > MAX_FILE_BYTES {
                return Err(Error::too_many("bytes in a file", MAX_FILE_BYTES).into());
            }
            digester.update(&chunk);
            self.writer.write(&chunk).await?;
        }
        let digest = digester.finish();
        if digest != claimed {
            return Err(Error::wrong_digest(claimed, digest).into());
        }
        self.places.insert(digest, start..self.written);
        Ok(())
    }

    /// When this returns, the files are durable, and granted to whoever uploaded them.
    pub async fn finish(mut self) -> Result<()> {
        if self.places.is_empty() {
            return Ok(());
        }
        self.writer.close().await?;
        let Files { rows, metrics, .. } = &self.files;
        // Retention takes an old object without rows for an abandoned one.
        if self.began_ms < rows.ms_ago(GRACE / 2).await? {
            return Err(Error::TooSlow);
        }
        let (transaction, is_needed) = rows
            .add_files(&self.holder, &self.writer.name, &self.places)
            .await?;
        // A commit that reports a failure may still have happened.
        if is_needed {
            self.writer.keep();
        }
        transaction.commit().await?;
        metrics.uploaded.inc_by(self.written);
        Ok(())
    }
}
