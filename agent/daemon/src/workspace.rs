//! A writable copy of a job's files.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use furrow_protocol::{Digest, EntryKind};
use rustix::fs::{AtFlags, Gid, Mode, OFlags, Uid};
use rustix::fs::{chownat, mkdirat, open, openat, symlinkat, unlinkat};
use rustix::io::Errno;

use crate::job_user::Owner;
use crate::tree::{Tree, split};

/// The job's home folder, as a path in the workspace.
pub const HOME: &str = "/furrow-home";
pub const TMP: &str = "/tmp";
pub const SHARED_MEMORY: &str = "/dev/shm";

const FOLDER: OFlags = OFlags::DIRECTORY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);

pub struct Workspace {
    pub root: PathBuf,
    /// Who the files belong to, if not the agent.
    pub owner: Option<Owner>,
    /// Whether the job sees the workspace where it is, and not as the root folder.
    pub is_remapped: bool,
}

/// Reaches a folder one name at a time and follows no link, so no write can land outside.
struct Cursor<'a> {
    root: &'a Path,
    last: Option<(&'a str, OwnedFd)>,
}

impl Workspace {
    /// `stored` says where a file's contents are.
    pub fn create(&self, tree: &Tree, stored: impl Fn(Digest) -> PathBuf) -> io::Result<()> {
        fs::create_dir(&self.root)?;
        if let Some(Owner { uid, gid }) = self.owner {
            std::os::unix::fs::chown(&self.root, Some(uid), Some(gid))?;
        }
        rustix::fs::chmod(&self.root, Mode::RWXU)?;
        self.change(&Tree::default(), tree, &stored)
    }

    pub fn change(
        &self,
        from: &Tree,
        to: &Tree,
        stored: &impl Fn(Digest) -> PathBuf,
    ) -> io::Result<()> {
        let mut cursor = Cursor::new(&self.root);
        for (path, kind) in from.beyond(to).rev() {
            let (folder, name) = cursor.reach(path)?;
            let flags = match kind {
                EntryKind::Folder => AtFlags::REMOVEDIR,
                _ => AtFlags::empty(),
            };
            unlinkat(folder, name, flags)?;
        }
        let mut cursor = Cursor::new(&self.root);
        for (path, kind) in to.beyond(from) {
            self.put(&mut cursor, path, kind, stored)?;
        }
        let standing = [HOME, TMP, split(SHARED_MEMORY).0, SHARED_MEMORY];
        let mut lacking = standing.into_iter().filter(|it| to.get(it).is_none());
        lacking.try_for_each(|path| self.put(&mut cursor, path, &EntryKind::Folder, stored))
    }

    /// What goes before a path of the submitter's to make it one of the job's.
    pub fn prefix(&self) -> String {
        match self.is_remapped {
            true => self.root.display().to_string(),
            false => String::new(),
        }
    }

    fn put<'a>(
        &self,
        cursor: &mut Cursor<'a>,
        path: &'a str,
        kind: &EntryKind,
        stored: &impl Fn(Digest) -> PathBuf,
    ) -> io::Result<()> {
        let (folder, name) = cursor.reach(path)?;
        match kind {
            EntryKind::Folder => match mkdirat(folder, name, Mode::from(0o755)) {
                Err(Errno::EXIST) => return Ok(()),
                made => made?,
            },
            EntryKind::Link { target } if target.starts_with('/') => {
                symlinkat(self.prefix() + target, folder, name)?;
            }
            EntryKind::Link { target } => symlinkat(target, folder, name)?,
            &EntryKind::File {
                digest, executable, ..
            } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mode = Mode::from(if executable { 0o755 } else { 0o644 });
                let mut copy = File::from(openat(folder, name, flags, mode)?);
                io::copy(&mut File::open(stored(digest))?, &mut copy)?;
            }
        }
        if let Some(Owner { uid, gid }) = self.owner {
            let (uid, gid) = (Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)));
            chownat(folder, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Ok(())
    }
}

impl<'a> Cursor<'a> {
    fn new(root: &'a Path) -> Self {
        Self { root, last: None }
    }

    /// The folder that the path is in, and its name there.
    fn reach(&mut self, path: &'a str) -> io::Result<(&OwnedFd, &'a str)> {
        let (parent, name) = split(path);
        let folder = match self.last.take() {
            Some((last, folder)) if last == parent => folder,
            _ => {
                let root = open(self.root, FOLDER, Mode::empty())?;
                let mut names = parent.split('/').skip(1);
                names.try_fold(root, |at, name| openat(at, name, FOLDER, Mode::empty()))?
            }
        };
        Ok((&self.last.insert((parent, folder)).1, name))
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tempfile::TempDir;
    use walkdir::WalkDir;

    use super::*;
    use crate::tree::tests::tree;

    /// Has the contents "one" and "two" in store.
    pub struct Bench(pub TempDir);

    impl Bench {
        pub fn new() -> Self {
            let bench = Self(TempDir::new().unwrap());
            for text in ["one", "two"] {
                fs::write(bench.stored()(Digest::of(text.as_bytes())), text).unwrap();
            }
            bench
        }

        pub fn stored(&self) -> impl Fn(Digest) -> PathBuf {
            |digest| self.0.path().join(digest.to_string())
        }

        pub fn workspace(&self, name: &str, tree: &Tree) -> Workspace {
            let workspace = Workspace {
                root: self.0.path().join(name),
                owner: None,
                is_remapped: false,
            };
            workspace.create(tree, self.stored()).unwrap();
            workspace
        }
    }

    fn picture(workspace: &Workspace) -> Vec<String> {
        let entries = WalkDir::new(&workspace.root).sort_by_file_name();
        let describe = |entry: walkdir::DirEntry| {
            let path = entry.path().strip_prefix(&workspace.root).unwrap();
            let rights = entry.metadata().unwrap().permissions();
            let text = entry.file_type().is_file().then(|| fs::read(entry.path()));
            let target = fs::read_link(entry.path()).ok();
            format!("{path:?} {rights:?} {text:?} {target:?}")
        };
        entries.into_iter().flatten().map(describe).collect()
    }

    #[test]
    fn a_write_never_follows_a_planted_link() {
        let bench = Bench::new();
        let outside = bench.0.path().join("outside");
        fs::create_dir(&outside).unwrap();
        let before = tree(&["/a/"]).unwrap();
        let workspace = bench.workspace("root", &before);
        fs::remove_dir(workspace.root.join("a")).unwrap();
        std::os::unix::fs::symlink(&outside, workspace.root.join("a")).unwrap();
        let after = tree(&["/a/file=one"]).unwrap();
        assert!(workspace.change(&before, &after, &bench.stored()).is_err());
        assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
    }

    fn any_tree() -> impl Strategy<Value = Tree> {
        let entries =
            prop::collection::vec(r"(/tmp)?(/(a|b|a\.sh)){1,3}(/|=one|=two|->b|->/a)", 0..6);
        entries.prop_filter_map("a clash", |entries| {
            tree(&Vec::from_iter(entries.iter().map(String::as_str))).ok()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..ProptestConfig::default() })]

        #[test]
        fn a_changed_workspace_equals_a_new_one(from in any_tree(), to in any_tree()) {
            let bench = Bench::new();
            let changed = bench.workspace("changed", &from);
            changed.change(&from, &to, &bench.stored()).unwrap();
            prop_assert_eq!(picture(&changed), picture(&bench.workspace("new", &to)));
        }
    }
}
