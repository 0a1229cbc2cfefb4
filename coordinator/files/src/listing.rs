//! Judges a listing by itself.

use std::collections::{BTreeMap, HashMap};

use furrow_protocol::{Digest, Entry, EntryKind, MAX_FILE_BYTES, MAX_PATH_BYTES, check_path};

use crate::{Error, Result};

pub const MAX_LISTING_BYTES: usize = 4 << 20;
const MAX_ENTRIES: usize = 10_000;

#[derive(Debug)]
pub struct Listing {
    pub digest: Digest,
    pub body: String,
    /// The size that it claims for each file.
    pub files: BTreeMap<Digest, u64>,
    pub extent: Extent,
}

/// What a listing comes to once it is laid out on an agent.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub entries: usize,
    pub file_bytes: u64,
}

impl Listing {
    pub fn parse(digest: Digest, body: Vec<u8>) -> Result<Self> {
        if body.len() > MAX_LISTING_BYTES {
            return Err(Error::too_many("bytes in a listing", MAX_LISTING_BYTES));
        }
        let actual = Digest::of(&body);
        if actual != digest {
            return Err(Error::wrong_digest(digest, actual));
        }
        let body = String::from_utf8(body).map_err(invalid)?;
        let entries: Vec<Entry> = serde_json::from_str(&body).map_err(invalid)?;
        if entries.len() > MAX_ENTRIES {
            return Err(Error::too_many("entries in a listing", MAX_ENTRIES));
        }
        let (mut files, mut file_bytes) = (HashMap::new(), 0);
        for Entry { path, kind } in &entries {
            check_path(path).map_err(invalid)?;
            match kind {
                EntryKind::File { size, .. } if *size > MAX_FILE_BYTES => {
                    return Err(Error::too_many("bytes in a file", MAX_FILE_BYTES));
                }
                EntryKind::File { digest, size, .. } => {
                    if files.insert(*digest, *size).is_some_and(|it| it != *size) {
                        return Err(invalid(format!("it gives {digest} two sizes")));
                    }
                    file_bytes += size;
                }
                EntryKind::Link { target }
                    if !(1..=MAX_PATH_BYTES).contains(&target.len()) || target.contains('\0') =>
                {
                    return Err(invalid(format!("the target of {path:?} is not a path")));
                }
                EntryKind::Link { .. } | EntryKind::Folder => {}
            }
        }
        check_tree(&entries)?;
        Ok(Self {
            digest,
            files: files.into_iter().collect(),
            extent: Extent {
                entries: entries.len(),
                file_bytes,
            },
            body,
        })
    }
}

fn check_tree(entries: &[Entry]) -> Result<()> {
    // In this order, whatever is under a path comes right after it.
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_by_cached_key(|it| it.path.replace('/', "\0"));
    for (first, next) in sorted.iter().zip(sorted.iter().skip(1)) {
        let (path, inner) = (&first.path, &next.path);
        match inner.strip_prefix(path) {
            Some("") => return Err(invalid(format!("it names {path:?} twice"))),
            Some(rest) if rest.starts_with('/') && first.kind != EntryKind::Folder => {
                let fault = format!("{inner:?} is under {path:?}, which is not a folder");
                return Err(invalid(fault));
            }
            _ => {}
        }
    }
    Ok(())
}

fn invalid(fault: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the listing is not valid: {fault}"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(body: Vec<u8>) -> Result<Listing> {
        Listing::parse(Digest::of(&body), body)
    }

    /// Few names, so that entries often meet. `a-b` sorts between `a` and `a/b` as text.
    fn entries() -> impl Strategy<Value = Vec<Entry>> {
        let file = (0..3u8).prop_map(|size| EntryKind::File {
            digest: Digest::of(&[size]),
            size: size.into(),
            executable: false,
        });
        let link = Just(EntryKind::Link { target: "/".into() });
        let kind = prop_oneof![file, link, Just(EntryKind::Folder)];
        let path = prop_oneof![20 => "(/(a|a-b|é b)){1,3}", 1 => "(/?(a|\\.\\.|\\.|)){0,3}"];
        let entry = (path, kind).prop_map(|(path, kind)| Entry { path, kind });
        prop::collection::vec(entry, 0..6)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_listing_passes_if_and_only_if_it_is_a_tree(entries in entries()) {
            let clashes = |(i, outer): (usize, &Entry)| {
                let mut others = entries.iter().enumerate().filter(|(j, _)| i != *j);
                others.any(|(_, it)| {
                    let is_under = Path::new(&it.path).starts_with(&outer.path);
                    it.path == outer.path || is_under && outer.kind != EntryKind::Folder
                })
            };
            let is_tree = entries.iter().all(|it| check_path(&it.path).is_ok())
                && !entries.iter().enumerate().any(clashes);
            prop_assert_eq!(parse(serde_json::to_vec(&entries).unwrap()).is_ok(), is_tree);
        }

        #[test]
        fn a_damaged_listing_is_refused_or_is_still_sound(
            entries in entries(),
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        ) {
            let mut body = serde_json::to_vec(&entries).unwrap();
            for (place, byte) in damage {
                *place.get_mut(&mut body) = byte;
            }
            if let Ok(listing) = parse(body) {
                // Postgres takes no NUL in text.
                prop_assert!(!listing.body.contains('\0'));
                let entries: Vec<Entry> = serde_json::from_str(&listing.body).unwrap();
                prop_assert!(entries.iter().all(|it| check_path(&it.path).is_ok()));
            }
        }
    }

    #[test]
    fn each_fault_is_named() {
        let digest = Digest::of(b"");
        let file = |path, size: u64| {
            format!(
                r#"{{"path":"{path}","kind":{{"file":{{"digest":"{digest}","size":{size}}}}}}}"#
            )
        };
        let link = r#"{"path":"/a","kind":{"link":{"target":""}}}"#;
        let many = Vec::from_iter((0..=MAX_ENTRIES).map(|it| file(format!("/{it}"), 0)));
        for (entries, fault) in [
            (file("/a".into(), u64::MAX), "bytes in a file"),
            (
                file("/a".into(), 0) + "," + &file("/b".into(), 1),
                "two sizes",
            ),
            (link.into(), "is not a path"),
            (many.join(","), "entries in a listing"),
            (" ".repeat(MAX_LISTING_BYTES), "bytes in a listing"),
        ] {
            let error = parse(format!("[{entries}]").into()).unwrap_err();
            assert!(error.to_string().contains(fault), "{error}");
        }
        let error = Listing::parse(digest, b"[]".into()).unwrap_err();
        assert!(error.to_string().contains("has the SHA-256"), "{error}");
    }
}
