//! Writes outputs so that no file is lost, and so that writing them again changes nothing.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use furrow_protocol::{Digest, OutputFile};
use memchr::memmem;

use crate::Merge;

#[derive(Default)]
pub struct Landing {
    /// Without it, no file is replaced.
    pub packed: Option<SystemTime>,
    /// The files that hold this run's outputs.
    taken: HashSet<PathBuf>,
    /// By the path that the pieces ask for.
    joints: HashMap<PathBuf, Joint>,
}

/// A file that pieces are joined onto.
struct Joint {
    path: PathBuf,
    /// What it held after the first piece, which may be what an earlier `wait` left.
    start: Vec<u8>,
    added: HashSet<Digest>,
}

impl Landing {
    /// Gives the file that holds the output.
    pub fn put(
        &mut self,
        path: &Path,
        output: &OutputFile,
        mut contents: File,
        merge: Merge,
    ) -> io::Result<PathBuf> {
        contents.rewind()?;
        if merge == Merge::Apart {
            let is_same = |file: &Path, about: &Metadata| {
                about.len() == output.size && Digest::of_file(file).ok() == Some(output.digest)
            };
            return self.place(path, contents, is_same);
        }
        // A piece of JaCoCo's data has the time of its session, so it is in a file only if it came before.
        let mut piece = Vec::new();
        contents.read_to_end(&mut piece)?;
        let has_piece = |bytes: &[u8]| memmem::find(bytes, &piece).is_some();
        if !self.joints.contains_key(path) {
            let is_fit = |file: &Path, _: &Metadata| {
                merge == Merge::Append || fs::read(file).is_ok_and(|it| has_piece(&it))
            };
            let place = self.place(path, &piece[..], is_fit)?;
            let joint = Joint {
                start: fs::read(&place)?,
                path: place,
                added: HashSet::new(),
            };
            self.joints.insert(path.to_owned(), joint);
        }
        let joint = self.joints.get_mut(path).expect("it has been put there");
        if !has_piece(&joint.start) && joint.added.insert(output.digest) {
            append(&joint.path, &piece)?;
        }
        Ok(joint.path.clone())
    }

    /// Goes through `path` and its numbered forms, to a file that will do as it is or a name to write to.
    fn place(
        &mut self,
        path: &Path,
        contents: impl Read,
        will_do: impl Fn(&Path, &Metadata) -> bool,
    ) -> io::Result<PathBuf> {
        let mut name = path.to_owned();
        for number in 2.. {
            match name.symlink_metadata() {
                Ok(about) if about.is_file() && will_do(&name, &about) => {}
                Ok(about) if name != path || !self.may_replace(path, &about) => {
                    name = numbered(path, number);
                    continue;
                }
                old => write_whole(&name, contents, old.ok())?,
            }
            break;
        }
        self.taken.insert(name.clone());
        Ok(name)
    }

    /// An edit may keep a file's `mtime`, but not its `ctime`.
    fn may_replace(&self, path: &Path, about: &Metadata) -> bool {
        let changed = Duration::new(about.ctime().max(0) as u64, about.ctime_nsec() as u32);
        let is_old = self.packed.is_some_and(|it| UNIX_EPOCH + changed < it);
        is_old && about.is_file() && !self.taken.contains(path)
    }
}

fn write_whole(path: &Path, mut contents: impl Read, old: Option<Metadata>) -> io::Result<()> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    io::copy(&mut contents, &mut file)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(path)?;
    Ok(())
}

/// Half a piece would make the whole file unreadable.
fn append(path: &Path, mut piece: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    let length = file.metadata()?.len();
    let copied = io::copy(&mut piece, &mut file).map(drop);
    copied.inspect_err(|_| drop(file.set_len(length)))
}

/// `log-2.txt` for `log.txt`.
fn numbered(path: &Path, number: usize) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    let path_with_name = path.with_file_name(name);
    path_with_name.with_added_extension(path.extension().unwrap_or_default())
}
