//! Zips a folder of reports.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::SystemTime;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, ZipArchiveWriter};

pub fn zip(folder: &Path, out: File) -> io::Result<()> {
    let names = fs::read_dir(folder)?.map(|it| Ok(it?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    // CI servers pass over reports that are older than their build.
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut archive = ZipArchiveWriter::new(BufWriter::new(out));
    for name in &names {
        let (mut entry, checksums) = (archive.new_file(name.as_str()))
            .compression_method(CompressionMethod::DEFLATE)
            .last_modified(UtcDateTime::from_unix(now.as_secs() as i64))
            .unix_permissions(0o100644)
            .start()
            .map_err(cause)?;
        let mut contents = checksums.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        io::copy(&mut File::open(folder.join(name))?, &mut contents)?;
        let (deflater, descriptor) = contents.finish().map_err(cause)?;
        deflater.finish()?;
        entry.finish(descriptor).map_err(cause)?;
    }
    archive.finish().map_err(cause)?.flush()
}

fn cause(error: rawzip::Error) -> io::Error {
    match error.kind() {
        rawzip::ErrorKind::IO(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}
