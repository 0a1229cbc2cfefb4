//! All of a job's files, checked as a whole.

use std::collections::BTreeMap;

use furrow_protocol::{Digest, Entry, EntryKind, check_path};

/// A deep path implies many folders, so a small listing could otherwise fill the memory.
const MAX_BYTES_OF_PATHS: usize = 512 << 20;

/// Every path's parent is in it too, as a folder.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    entries: BTreeMap<String, EntryKind>,
    bytes_of_paths: usize,
}

impl Tree {
    pub fn add(&mut self, Entry { path, kind }: Entry) -> Result<(), String> {
        check_path(&path).map_err(|it| it.to_string())?;
        let (mut at, mut kind) = (path.as_str(), kind);
        while !at.is_empty() {
            match self.entries.get(at) {
                Some(known) if *known == kind => break,
                Some(_) => return Err(format!("the job's files give {at:?} as two things")),
                None => self.entries.insert(at.to_owned(), kind),
            };
            self.bytes_of_paths += at.len();
            (at, kind) = (split(at).0, EntryKind::Folder);
        }
        match self.bytes_of_paths {
            ..=MAX_BYTES_OF_PATHS => Ok(()),
            _ => Err("the job has too many files and folders".to_owned()),
        }
    }

    pub fn replace_contents(&mut self, path: &str, new_digest: Digest, new_size: u64) {
        if let Some(EntryKind::File { digest, size, .. }) = self.entries.get_mut(path) {
            (*digest, *size) = (new_digest, new_size);
        }
    }

    pub fn get(&self, path: &str) -> Option<&EntryKind> {
        self.entries.get(path)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &EntryKind)> {
        self.entries.iter().map(|(path, kind)| (&**path, kind))
    }

    /// What `other` lacks or has differently. A folder comes before what is in it.
    pub fn beyond<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl DoubleEndedIterator<Item = (&'a str, &'a EntryKind)> {
        self.iter()
            .filter(|&(path, kind)| other.get(path) != Some(kind))
    }

    /// The contents of the files that `other` lacks or has differently.
    pub fn contents_beyond(&self, other: &Self) -> Vec<Digest> {
        let contents = self.beyond(other).filter_map(|(_, kind)| match kind {
            EntryKind::File { digest, .. } => Some(*digest),
            _ => None,
        });
        contents.collect()
    }
}

/// Into the folder, which is empty for the root, and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or_default()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// `a/` is a folder, `a->b` a link, and `a=text` a file.
    pub fn tree(entries: &[&str]) -> Result<Tree, String> {
        let mut tree = Tree::default();
        for entry in entries {
            let (path, kind) = if let Some((path, target)) = entry.split_once("->") {
                let target = target.to_owned();
                (path, EntryKind::Link { target })
            } else if let Some((path, text)) = entry.split_once('=') {
                let file = EntryKind::File {
                    digest: Digest::of(text.as_bytes()),
                    size: text.len() as u64,
                    executable: path.ends_with(".sh"),
                };
                (path, file)
            } else {
                (entry.trim_end_matches('/'), EntryKind::Folder)
            };
            let path = path.to_owned();
            tree.add(Entry { path, kind })?;
        }
        Ok(tree)
    }

    #[test]
    fn nothing_lies_under_a_link_or_a_file_in_either_order() {
        for blocker in ["/a/b->/etc", "/a/b=text"] {
            assert!(tree(&[blocker, "/a/b/c/d=text"]).is_err());
            assert!(tree(&["/a/b/c/d=text", blocker]).is_err());
        }
        assert!(tree(&["/a=one", "/a=two"]).is_err());
        assert!(tree(&["/a/../b=text"]).is_err());
        assert!(tree(&["/a/b=text", "/a/", "/a/b=text", "/ab->a"]).is_ok());
    }
}
