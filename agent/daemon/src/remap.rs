//! Moves a job's paths into its workspace, for hosts that cannot show them where they were.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::{fs, io};

use furrow_protocol::{Digest, EntryKind, FORK_NUMBER, Job, MAX_PATH_BYTES};

use crate::cache::Cache;
use crate::tree::{Tree, split};

/// What stands around a path in a flag, a list or a file of settings.
const DELIMITERS: &str = "=:,; @\"'!\t\r\n<>()[]";
const MAX_RESOURCE_BYTES: u64 = 1 << 20;
/// A path of so many parts, such as a Maven repository's, is not also some URL's by chance.
const UNMISTAKABLE_DEPTH: usize = 3;

/// The paths that count as the job's, wherever they appear in text. A short one, such as `/app/api`
/// in a project at `/app`, may well be a URL's, and needs more to show for it.
struct Remap<'a> {
    root: &'a str,
    tree: &'a Tree,
    working_dirs: HashSet<String>,
    /// Folders that have files of the job, or that are in one which has.
    travelled: HashSet<&'a str>,
}

pub fn remap(job: &mut Job, tree: &Tree, root: &str) {
    let remap = Remap::new(job, tree, root);
    for suite in &mut job.suites {
        let launch = &mut suite.launch;
        let paths = (launch.class_path.iter_mut())
            .chain(&mut launch.provider_path)
            .chain(&mut launch.module_path)
            .chain([&mut launch.working_dir]);
        for path in paths.filter(|it| it.is_absolute()) {
            *path = PathBuf::from(format!("{root}{}", path.display()));
        }
        let texts = (launch.jvm_args.iter_mut())
            .chain(launch.properties.values_mut())
            .chain(launch.environment.values_mut().flatten())
            .chain(suite.framework.parameters.values_mut());
        texts.for_each(|text| *text = remap.in_text(text));
    }
}

/// A build may write the project's path into resources. Gives the tree with those remapped, and
/// puts their new contents in the cache. The files must be under `root` already.
pub fn remap_resources(job: &Job, tree: &Tree, root: &str, cache: &Cache) -> io::Result<Tree> {
    let launches = job.suites.iter().map(|it| &it.launch);
    let entries = launches.flat_map(|launch| {
        let paths = launch.class_path.iter().chain(&launch.module_path);
        paths.map(|it| launch.working_dir.join(it))
    });
    let real = |path: PathBuf| {
        let real = fs::canonicalize(format!("{root}{}", path.display())).ok()?;
        Some(real.to_str()?.strip_prefix(root)?.to_owned())
    };
    let class_path = HashSet::<String>::from_iter(entries.filter_map(real));
    let is_on_class_path = |path: &str| {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        folders.any(|it| class_path.contains(it))
    };
    let (mut resources, mut sources) = (HashMap::new(), HashSet::new());
    for (path, kind) in tree.iter().filter(|(path, _)| !path.ends_with(".class")) {
        if let &EntryKind::File {
            digest,
            size: ..=MAX_RESOURCE_BYTES,
            ..
        } = kind
        {
            match is_on_class_path(path) {
                true => drop(resources.insert(path, digest)),
                false => drop(sources.insert(digest)),
            }
        }
    }
    // What the build only copied was written with no thought of where the project is.
    resources.retain(|_, digest| !sources.contains(digest));

    let (remap, mut remapped) = (Remap::new(job, tree, root), tree.clone());
    for (path, digest) in resources {
        let before = fs::read(cache.path(digest))?;
        let after = remap.in_file(&before);
        if after != before {
            let (digest, size) = (Digest::of(&after), after.len() as u64);
            cache.store(digest, size, &after[..])?;
            remapped.replace_contents(path, digest, size);
        }
    }
    Ok(remapped)
}

impl<'a> Remap<'a> {
    fn new(job: &Job, tree: &'a Tree, root: &'a str) -> Self {
        let fixed_part = |dir: &str| match dir.split_once(FORK_NUMBER) {
            Some((before, _)) => split(before).0.to_owned(),
            None => dir.to_owned(),
        };
        let working_dirs = job.suites.iter().map(|it| &it.launch.working_dir);
        let files = tree
            .iter()
            .filter(|(_, kind)| matches!(kind, EntryKind::File { .. }));
        let mut travelled = HashSet::from_iter(files.map(|(path, _)| split(path).0));
        travelled.remove("");
        for (path, _) in tree.iter().filter(|(_, kind)| **kind == EntryKind::Folder) {
            if travelled.contains(split(path).0) {
                travelled.insert(path);
            }
        }
        Self {
            root,
            tree,
            working_dirs: working_dirs
                .map(|it| fixed_part(&it.to_string_lossy()))
                .collect(),
            travelled,
        }
    }

    /// Text in any encoding that has ASCII in it. Other files stay as they are.
    fn in_file(&self, bytes: &[u8]) -> Vec<u8> {
        if bytes.contains(&0) {
            return bytes.to_owned();
        }
        let mut mapped = Vec::new();
        for chunk in bytes.utf8_chunks() {
            mapped.extend(self.in_text(chunk.valid()).bytes());
            mapped.extend(chunk.invalid());
        }
        mapped
    }

    fn in_text(&self, text: &str) -> String {
        let (mut mapped, mut copied) = (String::new(), 0);
        for (start, _) in text.match_indices('/') {
            let before = &text[..start];
            let is_delimited = before.ends_with(|it| it != '<' && DELIMITERS.contains(it));
            let begins = start == 0 || is_delimited || before.ends_with("file://");
            if begins && self.opens_with_path(&text[start..]) {
                mapped.extend([&text[copied..start], self.root]);
                copied = start;
            }
        }
        mapped + &text[copied..]
    }

    /// A delimiter may also be part of a name, so each is tried as the path's end.
    fn opens_with_path(&self, text: &str) -> bool {
        let text = &text[..text.floor_char_boundary(MAX_PATH_BYTES)];
        let ends = text.match_indices(|it| it == '/' || DELIMITERS.contains(it));
        for (end, delimiter) in ends.skip(1).chain([(text.len(), "")]) {
            let (path, rest) = text.split_at(end);
            let goes_on = delimiter == "/" && rest[1..].starts_with(|it| !DELIMITERS.contains(it));
            if self.holds_all_under(path) || !goes_on && self.names(path) {
                return true;
            }
            let leads_to_work = || self.working_dirs.iter().any(|it| it.starts_with(path));
            if goes_on && self.tree.get(path).is_none() && !leads_to_work() {
                break;
            }
        }
        false
    }

    /// Whether even what has yet to be written there is the job's.
    fn holds_all_under(&self, path: &str) -> bool {
        let is_link = matches!(self.tree.get(path), Some(EntryKind::Link { .. }));
        depth(path) > 1 && (is_link || self.is_furnished(path))
    }

    fn names(&self, path: &str) -> bool {
        let (folder, name) = split(path);
        match self.tree.get(path) {
            _ if self.is_furnished(path) => true,
            Some(EntryKind::File { .. }) => true,
            Some(_) => depth(path) >= UNMISTAKABLE_DEPTH,
            None => name.contains('.') && self.working_dirs.contains(folder),
        }
    }

    fn is_furnished(&self, folder: &str) -> bool {
        folder.len() > 1 && (self.travelled.contains(folder) || self.working_dirs.contains(folder))
    }
}

fn depth(path: &str) -> usize {
    path.matches('/').count()
}

#[cfg(test)]
mod tests {
    use furrow_protocol::Suite;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tree::tests::tree;

    fn mapped(text: &str) -> String {
        let files = [
            "/home/zoë/my shop/pom.xml=",
            "/root/.m2/repository/a/1/a.jar=",
            "/app/pom.xml=",
            "/app/target/classes/A.class=",
        ];
        let mut job = Job::default();
        for dir in ["/app".to_owned(), format!("/srv/run/fork{FORK_NUMBER}")] {
            let mut suite = Suite::default();
            suite.launch.working_dir = dir.into();
            job.suites.push(suite);
        }
        Remap::new(&job, &tree(&files).unwrap(), "§").in_text(text)
    }

    #[test]
    fn only_the_jobs_paths_move() {
        for expected in [
            "-javaagent:§/root/.m2/repository/a/1/a.jar=destfile=§/home/zoë/my shop/target/new.exec,x",
            "§/app:/usr/bin:§/app/:§/app/target/logs/new:§/app/new.log:§/root/.m2/repository",
            "-Dconfig=file://§/home/zoë/my shop/pom.xml -Dother=file:§/srv/run/fork1/log",
            "-Dothers=/home/zoë/my shops,/home/bob/x,/usr/bin/git,/,a/home/zoë/my shop",
            "-Dredirect=/home -Dprofile=/home/zoë -Dcontext=/app/api -Dpage=/app/api/a.html",
            "https://home/zoë/my shop",
            "<app>§/app/target</app>\r\n",
        ] {
            assert_eq!(mapped(&expected.replace('§', "")), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn text_only_ever_gains_the_root(text in "(/home|/zoë|/my shop|/usr|[/=:, é]|file:){0,12}") {
            prop_assert_eq!(mapped(&text).replace("§/", "/"), text);
        }
    }
}
