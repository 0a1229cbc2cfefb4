//! Moves a job's paths into its workspace, for hosts that cannot show them where they were.

use std::collections::HashSet;
use std::path::PathBuf;

use furrow_protocol::{EntryKind, FORK_NUMBER, Job};

use crate::tree::{Tree, split};

/// What stands around a path in a flag or a list.
const DELIMITERS: [char; 9] = ['=', ':', ',', ';', ' ', '@', '"', '\'', '!'];

/// The paths that count as the job's, wherever they appear in text.
struct Remap<'a> {
    root: &'a str,
    /// Anything in these is the job's, even if it has yet to be written.
    owned: HashSet<&'a str>,
    /// These lead to the job's files, but most of what is in them is the host's.
    leading: HashSet<&'a str>,
}

pub fn remap(job: &mut Job, tree: &Tree, root: &str) {
    let working_dirs = job.suites.iter().map(|it| &it.launch.working_dir);
    let working_dirs = Vec::from_iter(working_dirs.map(|it| it.to_string_lossy().into_owned()));
    let remap = Remap::new(tree, &working_dirs, root);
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

impl<'a> Remap<'a> {
    fn new(tree: &'a Tree, working_dirs: &'a [String], root: &'a str) -> Self {
        let mut leading = HashSet::from_iter(tree.iter().map(|(path, _)| path));
        let mut owned = HashSet::new();
        for (path, kind) in tree.iter() {
            match kind {
                EntryKind::File { .. } => owned.extend([path, split(path).0]),
                EntryKind::Link { .. } => owned.extend([path]),
                EntryKind::Folder => {}
            }
        }
        for dir in working_dirs {
            let fixed = dir.split_once(FORK_NUMBER).map(|(it, _)| split(it).0);
            let dir = fixed.unwrap_or(dir);
            owned.insert(dir);
            leading.extend(dir.match_indices('/').map(|(end, _)| &dir[..end]));
        }
        owned.remove("");
        owned.remove("/");
        leading.remove("");
        Self {
            root,
            owned,
            leading,
        }
    }

    fn in_text(&self, text: &str) -> String {
        let (mut mapped, mut copied) = (String::new(), 0);
        for (start, _) in text.match_indices('/') {
            let before = &text[..start];
            let begins = start == 0 || before.ends_with(DELIMITERS) || before.ends_with("file://");
            if begins && self.opens_with_path(&text[start..]) {
                mapped.extend([&text[copied..start], self.root]);
                copied = start;
            }
        }
        mapped + &text[copied..]
    }

    /// A delimiter may also be part of a name, so each is tried as the path's end.
    fn opens_with_path(&self, text: &str) -> bool {
        let ends = text.match_indices(|it| it == '/' || DELIMITERS.contains(&it));
        let ends = ends.skip(1).chain([(text.len(), "")]);
        for (end, delimiter) in ends.take_while(|(end, _)| *end <= furrow_protocol::MAX_PATH_BYTES)
        {
            let (path, goes_on) = (&text[..end], delimiter == "/");
            let is_leading = self.leading.contains(path);
            if self.owned.contains(path) || is_leading && (!goes_on || end + 1 == text.len()) {
                return true;
            }
            if goes_on && !is_leading {
                break;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tree::tests::tree;

    fn mapped(text: &str) -> String {
        let files = ["/home/zoë/my shop/pom.xml=", "/usr/share/java/junit.jar="];
        let working_dirs = [format!("/srv/run/fork{FORK_NUMBER}")];
        Remap::new(&tree(&files).unwrap(), &working_dirs, "<").in_text(text)
    }

    #[test]
    fn only_the_jobs_paths_move() {
        for expected in [
            "-javaagent:</usr/share/java/junit.jar=destfile=</home/zoë/my shop/target/new.exec,x",
            "</home/zoë:/usr/bin:</home/zoë/",
            "-Dconfig=file://</home/zoë/my shop/pom.xml -Dother=file:</srv/run/fork1/log",
            "-Dothers=/home/zoë/my shops,/home/bob/x,/usr/bin/git,/,a/home/zoë",
            "https://home/zoë/my shop",
        ] {
            assert_eq!(mapped(&expected.replace('<', "")), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn text_only_ever_gains_the_root(text in "(/home|/zoë|/my shop|/usr|[/=:, é]|file:){0,12}") {
            prop_assert_eq!(mapped(&text).replace("</", "/"), text);
        }
    }
}
