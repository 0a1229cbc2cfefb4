//! One entry of a class path: a folder or a jar.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::read::DeflateDecoder;
use percent_encoding::percent_decode_str;
use rawzip::{CompressionMethod, FileReader, ZipArchive, ZipArchiveEntryWayfinder};
use rustc_hash::FxHashMap;
use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

/// Far above any real class or manifest. It keeps a zip bomb from filling memory.
const MAX_ENTRY_BYTES: u64 = 64 << 20;
const MANIFEST: &str = "META-INF/MANIFEST.MF";

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct ReadError {
    pub path: PathBuf,
    pub cause: io::Error,
}

/// The classes in a folder or a jar, as they were when it was opened. It keeps no file open.
pub struct Root {
    path: PathBuf,
    /// By internal name. A folder's classes have no entry.
    classes: FxHashMap<Box<str>, Option<JarEntry>>,
    digest: Option<u64>,
    links: Vec<String>,
    version: String,
    /// Of a jar, from just before it was read.
    stamp: Option<(u64, SystemTime)>,
}

#[derive(Clone, Copy)]
struct JarEntry {
    place: ZipArchiveEntryWayfinder,
    is_stored: bool,
    crc: u32,
}

impl Root {
    /// A path that does not exist is empty, as it is to the JVM. `java_version` picks the classes
    /// of a multi-release jar.
    pub fn open(path: &Path, java_version: u32) -> Result<Self, ReadError> {
        let mut root = Self {
            path: path.to_owned(),
            classes: FxHashMap::default(),
            digest: None,
            links: Vec::new(),
            version: String::new(),
            stamp: None,
        };
        if path.is_dir() {
            root.list_folder();
        } else if path.exists() {
            root.stamp = stamp(path);
            let listed = root.list_jar(java_version);
            listed.map_err(|cause| root.error(cause))?;
        }
        Ok(root)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Internal names, such as `com/acme/Cart`, in no particular order.
    pub fn class_names(&self) -> impl Iterator<Item = &str> {
        self.classes.keys().map(AsRef::as_ref)
    }

    pub fn contains(&self, class: &str) -> bool {
        self.classes.contains_key(class)
    }

    /// For a jar, a digest of the names and checksums of all that it holds.
    pub fn digest(&self) -> Option<u64> {
        self.digest
    }

    /// Whether it is a jar that has changed since it was opened.
    pub fn is_replaced(&self) -> bool {
        self.stamp.is_some() && stamp(&self.path) != self.stamp
    }

    /// The checksum of a class in a jar.
    pub fn checksum(&self, class: &str) -> Option<u32> {
        Some(self.classes.get(class)?.as_ref()?.crc)
    }

    /// The `Implementation-Version` of a jar's manifest.
    pub fn version(&self) -> Option<&str> {
        Some(self.version.as_str()).filter(|it| !it.is_empty())
    }

    /// What the `Class-Path` of a jar's manifest names.
    pub fn links(&self) -> impl DoubleEndedIterator<Item = PathBuf> {
        self.links.iter().map(|link| {
            let link = percent_decode_str(link.strip_prefix("file:").unwrap_or(link));
            let folder = self.path.with_file_name("");
            folder.join(&*link.decode_utf8_lossy())
        })
    }

    /// The class file for an internal name.
    pub fn read(&self, class: &str) -> Result<Vec<u8>, ReadError> {
        let bytes = match self.classes.get(class) {
            Some(Some(entry)) => {
                open_jar(&self.path, &mut [0; 1024]).and_then(|jar| entry.read(&jar))
            }
            Some(None) => fs::read(self.path.join(format!("{class}.class"))),
            None => Err(io::ErrorKind::NotFound.into()),
        };
        bytes.map_err(|cause| self.error(io::Error::new(cause.kind(), format!("{class}: {cause}"))))
    }

    fn error(&self, cause: io::Error) -> ReadError {
        let path = self.path.clone();
        ReadError { path, cause }
    }

    fn list_folder(&mut self) {
        // The JVM cannot load from a dangling link or an unreadable folder either.
        for file in WalkDir::new(&self.path)
            .follow_links(true)
            .into_iter()
            .flatten()
        {
            let relative = file.path().strip_prefix(&self.path).ok();
            if let Some(class) = relative.and_then(|path| path.to_str()?.strip_suffix(".class")) {
                self.classes.insert(class.into(), None);
            }
        }
    }

    fn list_jar(&mut self, java_version: u32) -> io::Result<()> {
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let jar = open_jar(&self.path, &mut buffer)?;
        let mut digest = Xxh3::new();
        let mut manifest = String::new();
        let mut versioned = Vec::new();
        let mut records = jar.entries(&mut buffer);
        while let Some(record) = records.next_entry().map_err(corrupt)? {
            let path = record.file_path();
            let name = String::from_utf8_lossy(path.as_ref());
            let entry = JarEntry {
                place: record.wayfinder(),
                is_stored: record.compression_method() == CompressionMethod::STORE,
                crc: record.crc32(),
            };
            digest.update(name.as_bytes());
            digest.update(&entry.crc.to_be_bytes());
            if name == MANIFEST {
                manifest = String::from_utf8_lossy(&entry.read(&jar)?).into_owned();
            } else if let Some(class) = name.strip_suffix(".class") {
                match split_version(class) {
                    Some((version, class)) => versioned.push((version, class.into(), entry)),
                    None => drop(self.classes.insert(class.into(), Some(entry))),
                }
            }
        }
        if main_attribute(&manifest, "Multi-Release").eq_ignore_ascii_case("true") {
            versioned.retain(|(version, ..)| *version <= java_version);
            versioned.sort_by_key(|(version, ..)| *version);
            let newest_last = versioned.into_iter();
            self.classes
                .extend(newest_last.map(|(_, class, entry)| (class, Some(entry))));
        }
        let links = main_attribute(&manifest, "Class-Path");
        self.links = links.split_whitespace().map(str::to_owned).collect();
        self.version = main_attribute(&manifest, "Implementation-Version");
        self.digest = Some(digest.digest());
        Ok(())
    }
}

impl JarEntry {
    fn read(&self, jar: &ZipArchive<FileReader>) -> io::Result<Vec<u8>> {
        if self.place.uncompressed_size_hint() > MAX_ENTRY_BYTES {
            return Err(io::Error::other("an entry is larger than 64 MB"));
        }
        let entry = jar.get_entry(self.place).map_err(corrupt)?;
        let contents: Box<dyn Read> = match self.is_stored {
            true => Box::new(entry.reader()),
            false => Box::new(DeflateDecoder::new(entry.reader())),
        };
        let mut bytes = Vec::new();
        entry
            .verifying_reader(contents.take(MAX_ENTRY_BYTES))
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn open_jar(path: &Path, buffer: &mut [u8]) -> io::Result<ZipArchive<FileReader>> {
    ZipArchive::from_file(File::open(path)?, buffer).map_err(corrupt)
}

fn corrupt(cause: rawzip::Error) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("not a valid jar: {cause}"),
    )
}

fn split_version(class: &str) -> Option<(u32, &str)> {
    let (version, class) = class.strip_prefix("META-INF/versions/")?.split_once('/')?;
    Some((version.parse().ok()?, class))
}

/// The value of a manifest's main attribute, or nothing. A leading space continues a line.
fn main_attribute(manifest: &str, name: &str) -> String {
    let mut lines = manifest.lines().take_while(|line| !line.is_empty());
    let first = lines.find_map(|line| {
        let (key, value) = line.split_once(": ")?;
        key.eq_ignore_ascii_case(name).then_some(value)
    });
    let continued = lines.map_while(|line| line.strip_prefix(' '));
    first.into_iter().chain(continued).collect()
}
