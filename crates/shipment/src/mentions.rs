//! The paths that a JVM's arguments, properties and environment may name.

use std::path::{Path, PathBuf};

use furrow_protocol::Launch;
use percent_encoding::percent_decode_str;

/// Flags whose value is a list of jars and folders of classes. Longer names come first.
const CODE_FLAGS: [&str; 9] = [
    "--class-path",
    "--module-path",
    "--patch-module",
    "--upgrade-module-path",
    "-Xbootclasspath/a",
    "-Xbootclasspath/p",
    "-classpath",
    "-cp",
    "-p",
];
/// Flags that name a file of more flags.
const FILE_FLAGS: [&str; 2] = ["@", "-XX:VMOptionsFile="];
/// Flags that say where the JVM writes.
const WRITING_FLAGS: [&str; 4] = ["-XX:ErrorFile", "-XX:HeapDumpPath", "-Xlog", "-verbose"];

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Mention {
    /// A jar or a folder that classes are loaded from.
    Code(PathBuf),
    /// Anything else. It may well not exist.
    Value(PathBuf),
    /// A bare word that is a folder's name, which it may be by chance.
    Word(PathBuf),
    /// A folder that has to exist, but whose contents are no concern of the tests.
    Place(PathBuf),
}

/// All the flags that the JVM will see, with those in files and in the build's variables.
pub fn all_flags(launch: &Launch) -> Vec<String> {
    let mut flags = launch.flags(|_| None);
    // An argument file may name an options file, and that names no other.
    for start in FILE_FLAGS {
        let with_contents = |flag: String| {
            let file = flag
                .strip_prefix(start)
                .map(|it| launch.working_dir.join(it));
            let text = file.filter(|it| it.is_file()).map(std::fs::read);
            let text = text.and_then(Result::ok).unwrap_or_default();
            [vec![flag], words(&String::from_utf8_lossy(&text))].concat()
        };
        flags = flags.into_iter().flat_map(with_contents).collect();
    }
    flags
}

fn words(text: &str) -> Vec<String> {
    shlex::split(&text.replace('\r', "")).unwrap_or_default()
}

pub fn mentions(launch: &Launch) -> Vec<Mention> {
    let dir = &launch.working_dir;
    let mut found = Vec::new();
    let mut flags = all_flags(launch).into_iter();
    while let Some(flag) = flags.next() {
        let code = CODE_FLAGS
            .iter()
            .find_map(|name| match flag.strip_prefix(name)? {
                "" => Some((*name, flags.next()?)),
                rest => Some((*name, rest.strip_prefix(['=', ':'])?.to_owned())),
            });
        if let Some((name, list)) = code {
            let list = match list.split_once('=') {
                Some((_module, list)) if name == "--patch-module" => list,
                _ => &list,
            };
            let entries = list.split(':').filter(|it| !it.is_empty());
            found.extend(entries.map(|it| Mention::Code(dir.join(it))));
        } else if let Some(file) = flag.strip_prefix('@') {
            found.push(Mention::Value(dir.join(file)));
        } else if let Some(agent) = flag.strip_prefix("-javaagent:") {
            let (jar, options) = agent.split_once('=').unwrap_or((agent, ""));
            found.push(Mention::Code(dir.join(jar)));
            in_value("", options, dir, &mut found);
        } else if let Some(agent) = flag.strip_prefix("-agentpath:") {
            in_value("", agent, dir, &mut found);
        } else if let Some((name, value)) = flag.split_once('=')
            && !WRITING_FLAGS.iter().any(|it| name.starts_with(it))
        {
            in_value(name, value, dir, &mut found);
        }
    }
    let variables = launch.environment.iter();
    let variables = variables.filter_map(|(name, value)| Some((name, value.as_ref()?)));
    for (name, value) in launch.properties.iter().chain(variables) {
        if name != "PATH" {
            in_value(name, value, dir, &mut found);
        }
    }
    found
}

/// A value may be a path, a `file:` URL, or a list of paths or of `name=path` pairs.
fn in_value(name: &str, value: &str, dir: &Path, found: &mut Vec<Mention>) {
    let name = name.to_ascii_lowercase();
    let is_place = ["home", "tmpdir", "repository", "repo.local"];
    let is_place = is_place.iter().any(|it| name.ends_with(it));
    let url = value.strip_prefix("file:");
    let url = url.map(|it| percent_decode_str(it).decode_utf8_lossy());
    let whole = url.as_deref().unwrap_or(value);
    let is_path = dir.join(whole).exists() || whole.contains("://");
    let parts = whole.split([',', ':', '=', ';']).filter(|_| !is_path);
    for text in parts.chain([whole]).filter(|it| !it.is_empty()) {
        let path = dir.join(text);
        if is_place {
            found.push(Mention::Place(path));
        } else if !text.contains('/') && path.is_dir() {
            found.push(Mention::Word(path));
        } else {
            found.push(Mention::Value(path));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn in_flags(flags: &[&str]) -> Vec<Mention> {
        mentions(&Launch {
            jvm_args: flags.iter().map(|it| it.to_string()).collect(),
            working_dir: "/absent".into(),
            ..Launch::default()
        })
    }

    #[test]
    fn code_is_found_in_each_spelling() {
        let code = ["/a", "/absent/b"].map(|it| Mention::Code(it.into()));
        for flags in [
            &["-p", "/a:b"][..],
            &["--module-path=/a:b"],
            &["--patch-module", "m=/a:b"],
            &["--patch-module=m=/a:b"],
            &["-Xbootclasspath/a:/a", "-javaagent:b"],
        ] {
            assert_eq!(in_flags(flags), code, "{flags:?}");
        }
    }

    #[test]
    fn values_hold_urls_and_lists() {
        for flag in [
            "-Dx=/a b",
            "-Dx=file:/a%20b",
            "-Dx=1,y=/a b",
            "-XX:Flags=/a b",
        ] {
            let wanted = Mention::Value("/a b".into());
            assert!(in_flags(&[flag]).contains(&wanted), "{flag}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_mention_is_absolute(
            flags in prop::collection::vec("(-p|--patch-module|-javaagent:|@|-D|)(file:|[=:,/%é'a]){0,8}", 0..5)
        ) {
            for found in in_flags(&Vec::from_iter(flags.iter().map(String::as_str))) {
                let (Mention::Code(path) | Mention::Value(path) | Mention::Word(path) | Mention::Place(path)) = found;
                prop_assert!(path.is_absolute());
            }
        }
    }
}
