//! Finds the files that tests wrote for the user.

use walkdir::os::unix::MetadataExt;

use furrow_protocol::{Digest, EntryKind, OutputFile, check_path, parse_glob};
use globset::{GlobSet, GlobSetBuilder};
use walkdir::{DirEntry, WalkDir};

use crate::tree::Tree;
use crate::workspace::Workspace;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 4 << 30;

pub fn compile(globs: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        set.add(parse_glob(glob)?);
    }
    set.build()
}

/// Also gives how many more there are, over the limits or unreadable. The job's processes must be
/// gone, so that nothing turns into a link after it was looked at.
pub fn collect(workspace: &Workspace, tree: &Tree, globs: &GlobSet) -> (Vec<OutputFile>, u64) {
    let (mut outputs, mut bytes, mut omitted) = (Vec::new(), 0, 0);
    if globs.is_empty() {
        return (outputs, omitted);
    }
    let entries = WalkDir::new(&workspace.root).into_iter().flatten();
    for (entry, path, size) in entries.filter_map(|it| candidate(workspace, it, globs)) {
        let fits = outputs.len() < MAX_FILES && bytes + size <= MAX_BYTES;
        let sent = match tree.get(&path) {
            Some(&EntryKind::File {
                digest, size: was, ..
            }) if was == size => Some(digest),
            _ => None,
        };
        let is_worth_reading = fits || sent.is_some();
        match is_worth_reading.then(|| Digest::of_file(entry.path())) {
            Some(Ok(digest)) if Some(digest) == sent => {}
            Some(Ok(digest)) if fits => {
                bytes += size;
                outputs.push(OutputFile { path, digest, size });
            }
            _ => omitted += 1,
        }
    }
    (outputs, omitted)
}

fn candidate(
    workspace: &Workspace,
    entry: DirEntry,
    globs: &GlobSet,
) -> Option<(DirEntry, String, u64)> {
    let inside = entry.path().strip_prefix(&workspace.root).ok()?;
    let path = format!("/{}", inside.to_str()?);
    let is_wanted = entry.file_type().is_file() && globs.is_match(&path);
    let metadata = is_wanted.then(|| entry.metadata().ok())??;
    // A hard link could name a file that the job itself cannot read.
    let is_the_jobs = workspace.owner.is_none_or(|it| it.uid == metadata.uid());
    (is_the_jobs && check_path(&path).is_ok()).then_some((entry, path, metadata.len()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::tree::tests::tree;
    use crate::workspace::tests::Bench;

    #[test]
    fn only_new_or_changed_plain_files_within_the_limits_come_back() {
        let bench = Bench::new();
        let tree = tree(&["/out/same=one", "/out/changed=one", "/other=one"]).unwrap();
        let workspace = bench.workspace("root", &tree);
        let at = |path| workspace.root.join(path);
        for path in ["out/changed", "out/new", "other"] {
            fs::write(at(path), "two").unwrap();
        }
        symlink(bench.stored()(Digest::of(b"one")), at("out/file link")).unwrap();
        symlink(bench.0.path(), at("out/folder link")).unwrap();
        let sparse = fs::File::create(at("out/huge")).unwrap();
        sparse.set_len(MAX_BYTES + 1).unwrap();

        let (outputs, omitted) = collect(&workspace, &tree, &compile(&["/out/**".into()]).unwrap());
        let mut paths = Vec::from_iter(outputs.iter().map(|it| &it.path));
        paths.sort();
        assert_eq!(omitted, 1);
        assert_eq!(paths, ["/out/changed", "/out/new"]);
        assert!(outputs.iter().all(|it| it.digest == Digest::of(b"two")));
    }
}
