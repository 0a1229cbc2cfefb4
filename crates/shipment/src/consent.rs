//! Finds what the build has copied from files that may not travel.
//!
//! A copy has its source's contents, under any name, or else its source's name, since the build
//! may have filtered it. A file that the project shows to git explains a copy just as well.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flate2::CrcReader;
use rawzip::ZipArchive;

use crate::load::Load;
use crate::project::Project;
use crate::{Doubt, Unconsented};

const ARCHIVES: [&str; 4] = ["ear", "jar", "war", "zip"];
/// Shorter files are often equal by chance.
const TELLING_BYTES: u64 = 16;

/// What travels.
pub struct Carriers<'a> {
    pub load: &'a Load<'a>,
    pub projects: &'a [Project],
    pub code: &'a BTreeSet<PathBuf>,
    pub build_folders: &'a BTreeSet<PathBuf>,
}

/// A built file, or an entry of an archive.
struct Resource<'a> {
    carrier: &'a Path,
    /// Its path in its class folder, build folder or archive.
    name: PathBuf,
    size: u64,
    /// An archive has it at hand.
    checksum: Option<u32>,
    /// The folder of the module that built it, unless it is from a jar elsewhere.
    module: Option<&'a Path>,
}

#[derive(Default)]
struct Index<'a> {
    by_name: HashMap<&'a OsStr, Vec<&'a Path>>,
    by_size: HashMap<u64, Vec<&'a Path>>,
}

struct Search<'a> {
    suspects: Index<'a>,
    sources: Index<'a>,
    checksums: HashMap<&'a Path, Option<u32>>,
}

/// Every withheld file is a suspect too.
pub fn copies_of(mut suspects: Vec<PathBuf>, carriers: &Carriers) -> Vec<Unconsented> {
    let is_visible = |path: &Path| carriers.projects.iter().any(|it| it.visible.contains(path));
    // An IDE's output folder holds copies of its own.
    let classes = suspects.iter().filter(|it| is_class(it));
    let folders = classes.flat_map(|it| it.ancestors().skip(1).take_while(|it| !is_visible(it)));
    let compiled = HashSet::<PathBuf>::from_iter(folders.map(Path::to_owned));
    suspects.retain(|it| !is_class(it) && !it.ancestors().any(|it| compiled.contains(it)));
    let bounds = carriers.load.bounds;
    let roots = Vec::from_iter(carriers.projects.iter().map(|it| it.root.as_path()));
    suspects.append(&mut bounds.withheld_files(&roots));
    if suspects.is_empty() {
        return Vec::new();
    }
    let mut search = Search {
        suspects: Index::default(),
        sources: Index::default(),
        checksums: HashMap::new(),
    };
    for path in &suspects {
        if let Some(about) = path.metadata().ok().filter(|it| it.is_file()) {
            search.suspects.add(path, about.len());
        }
    }
    let mut built = Vec::new();
    for (path, (about, _)) in &carriers.load.chosen {
        let mut folders = path.ancestors();
        let build = folders.find(|it| carriers.build_folders.contains(*it));
        let code = path.ancestors().find(|it| carriers.code.contains(*it));
        let is_source = is_visible(path) && code.is_none_or(|it| is_in_resources(it) || it == path);
        match code.or(build) {
            _ if !about.is_file() || is_class(path) => {}
            Some(folder) if build.is_some() || !is_source => {
                built.push((path, about.len(), folder, build));
            }
            _ => search.sources.add(path, about.len()),
        }
    }

    let mut copies = Vec::new();
    for (carrier, size, folder, build) in built {
        let project = carriers.projects.iter().map(|it| it.root.as_path());
        let mut project = project.filter(|root| carrier.starts_with(root));
        let module = build.and_then(Path::parent).or(project.next());
        let mut resources = entries(carrier, module).unwrap_or_default();
        resources.push(Resource {
            carrier,
            name: carrier.strip_prefix(folder).unwrap_or(carrier).to_owned(),
            size,
            checksum: None,
            module,
        });
        let sources = resources.iter().filter_map(|it| search.source_of(it));
        copies.extend(sources.map(|source| Unconsented {
            source: source.to_owned(),
            carrier: carrier.clone(),
            doubt: match bounds.withholds(source) {
                true => Doubt::Withheld,
                false => Doubt::Ignored,
            },
        }));
    }
    copies
}

impl<'a> Index<'a> {
    fn add(&mut self, path: &'a Path, size: u64) {
        let name = path.file_name().unwrap_or_default();
        self.by_name.entry(name).or_default().push(path);
        self.by_size.entry(size).or_default().push(path);
    }

    fn named(&self, name: &Path) -> impl Iterator<Item = &'a Path> {
        let found = name.file_name().and_then(|it| self.by_name.get(it));
        found.into_iter().flatten().copied()
    }

    fn sized(&self, size: u64) -> Vec<&'a Path> {
        self.by_size.get(&size).cloned().unwrap_or_default()
    }
}

impl<'a> Search<'a> {
    fn source_of(&mut self, copy: &Resource<'a>) -> Option<&'a Path> {
        let name = &copy.name;
        let mut alike = self.suspects.sized(copy.size);
        alike.retain(|it| match copy.module {
            Some(_) => copy.size >= TELLING_BYTES || it.file_name() == name.file_name(),
            None => is_in_resources(it) && it.ends_with(name),
        });
        let suspect = self.equal_among(alike, copy).or(self.namesake(copy));
        let suspect = suspect.filter(|_| copy.size > 0)?;
        let explained = self.equal_among(self.sources.sized(copy.size), copy);
        explained.is_none().then_some(suspect)
    }

    /// A suspect whose path is at least as like the copy's as that of any source.
    fn namesake(&self, copy: &Resource) -> Option<&'a Path> {
        let name = &copy.name;
        let is_in_module = |path: &Path| copy.module.is_some_and(|it| path.starts_with(it));
        let is_snapshot = || copy.carrier.to_string_lossy().contains("-SNAPSHOT");
        let is_possible = |path: &&Path| match copy.module {
            Some(_) => is_in_module(path) || path.ends_with(name),
            None => is_snapshot() && is_in_resources(path) && path.ends_with(name),
        };
        let likeness = |path: &Path| {
            let pairs = path.iter().rev().zip(name.iter().rev());
            let shared = pairs.take_while(|(one, other)| one == other).count();
            (shared, is_in_module(path))
        };
        let suspects = self.suspects.named(name).filter(is_possible);
        let suspect = suspects.max_by_key(|it| likeness(it))?;
        let mut sources = self.sources.named(name);
        sources
            .all(|it| likeness(it) <= likeness(suspect))
            .then_some(suspect)
    }

    fn equal_among(&mut self, files: Vec<&'a Path>, copy: &Resource<'a>) -> Option<&'a Path> {
        files.into_iter().find(|file| {
            let wanted = copy.checksum.or_else(|| self.checksum(copy.carrier));
            wanted.is_some() && self.checksum(file) == wanted
        })
    }

    fn checksum(&mut self, path: &'a Path) -> Option<u32> {
        *self.checksums.entry(path).or_insert_with(|| {
            let mut reader = CrcReader::new(File::open(path).ok()?);
            io::copy(&mut reader, &mut io::sink()).ok()?;
            Some(reader.crc().sum())
        })
    }
}

/// `None` for what is no archive.
fn entries<'a>(carrier: &'a Path, module: Option<&'a Path>) -> Option<Vec<Resource<'a>>> {
    let extension = carrier.extension()?;
    ARCHIVES.iter().find(|it| extension == **it)?;
    let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(File::open(carrier).ok()?, &mut buffer).ok()?;
    let mut records = archive.entries(&mut buffer);
    let mut resources = Vec::new();
    while let Ok(Some(record)) = records.next_entry() {
        let name = record.file_path();
        let name = Path::new(OsStr::from_bytes(name.as_ref()));
        if !record.is_dir() && !is_class(name) {
            resources.push(Resource {
                carrier,
                name: name.to_owned(),
                size: record.uncompressed_size_hint(),
                checksum: Some(record.crc32()),
                module,
            });
        }
    }
    Some(resources)
}

pub fn is_class(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "class")
}

fn is_in_resources(path: &Path) -> bool {
    path.iter().any(|part| part == "resources")
}
