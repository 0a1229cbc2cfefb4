//! The files that come back from a farm, and where they may be written.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use furrow_protocol::{FORK_NUMBER, Launch, OutputFile, check_path, parse_glob};
use globset::GlobMatcher;
use serde::{Deserialize, Serialize};

use crate::landing::Landing;
use crate::mentions::all_flags;
use crate::pattern::literal;
use crate::{Pattern, real_path};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputRule {
    /// On canonical paths.
    pub glob: String,
    pub merge: Merge,
}

/// What happens when a path comes back more than once. Only a file from before the job is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Merge {
    /// The first replaces the file that is there, and the others get numbers.
    Apart,
    /// They are joined, and replace the file that is there.
    Join,
    /// They are joined onto the file that is there.
    Append,
}

/// Puts a run's outputs in their places.
#[derive(Default)]
pub struct Outputs {
    rules: Vec<(GlobMatcher, Merge)>,
    landing: Landing,
}

/// What a JVM writes for the user, each with the folder that it goes in.
pub(crate) fn written_by(launch: &Launch) -> Vec<(PathBuf, OutputRule)> {
    let flags = all_flags(launch);
    let last = |start: &str| flags.iter().rev().find_map(|it| it.strip_prefix(start));
    let crash_log = last("-XX:ErrorFile=").unwrap_or("hs_err_pid%p.log");
    let mut files = vec![(PathBuf::from(crash_log), Merge::Apart)];
    let asks_for_dump = |flag: &String| flag.starts_with("-XX:+HeapDump");
    if flags.iter().any(asks_for_dump) {
        let place = Path::new(last("-XX:HeapDumpPath=").unwrap_or("."));
        let file = match launch.working_dir.join(place).is_dir() {
            true => place.join("java_pid%p.hprof"),
            false => place.to_owned(),
        };
        files.push((file, Merge::Apart));
    }
    files.extend(flags.iter().filter_map(|it| coverage_file(it)));
    let rule = |(file, merge): (PathBuf, Merge)| {
        let real = real_path(&launch.working_dir.join(file));
        let fork_number = literal(FORK_NUMBER.as_ref());
        let glob = literal(&real).replace(&fork_number, "[0-9]*");
        let glob = glob.replace("%p", "[0-9]*");
        (real.with_file_name(""), OutputRule { glob, merge })
    };
    files.into_iter().map(rule).collect()
}

pub(crate) fn fetched_by(pattern: &Pattern) -> Vec<OutputRule> {
    let glob = pattern.glob();
    let mut globs = vec![glob.to_owned()];
    if !glob.ends_with("**") {
        globs.push(format!("{}/**", glob.trim_end_matches('/')));
    }
    let merge = Merge::Apart;
    Vec::from_iter(globs.into_iter().map(|glob| OutputRule { glob, merge }))
}

/// Where JaCoCo's agent writes. Its format lets files be joined end to end.
fn coverage_file(flag: &str) -> Option<(PathBuf, Merge)> {
    let agent = flag.strip_prefix("-javaagent:")?;
    let (jar, options) = agent.split_once('=').unwrap_or((agent, ""));
    let name = Path::new(jar).file_name()?.to_str()?;
    // A comma ends an option only before another's name.
    let mut pairs: Vec<(&str, String)> = Vec::new();
    for part in options.split(',') {
        let is_name = |it: &str| it.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        match (part.split_once('='), pairs.last_mut()) {
            (Some((name, value)), _) if is_name(name) => pairs.push((name, value.to_owned())),
            (_, Some((_, value))) => *value = format!("{value},{part}"),
            _ => {}
        }
    }
    let options = HashMap::<_, _>::from_iter(pairs);
    let option = |name, default| options.get(name).map_or(default, String::as_str);
    let merge = match option("append", "true").eq_ignore_ascii_case("true") {
        true => Merge::Append,
        false => Merge::Join,
    };
    (name.contains("jacoco") && option("output", "file") == "file")
        .then(|| (option("destfile", "jacoco.exec").into(), merge))
}

impl Outputs {
    /// The first rule that matches a path counts. A file that has changed since the job was
    /// `packed` is never replaced.
    pub fn allow(&mut self, rules: &[OutputRule], packed: SystemTime) {
        self.landing.packed = Some(packed);
        let compiled = |rule: &OutputRule| {
            let glob = parse_glob(&rule.glob).ok()?;
            Some((glob.compile_matcher(), rule.merge))
        };
        self.rules = rules.iter().filter_map(compiled).collect();
    }

    pub(crate) fn merge_for(&self, real: &Path) -> Option<Merge> {
        let rule = self.rules.iter().find(|(glob, _)| glob.is_match(real));
        rule.map(|(_, merge)| *merge)
    }

    /// The farm chooses the path, so it must match a rule without the help of a link.
    pub fn allows(&self, output: &OutputFile) -> bool {
        let path = Path::new(&output.path);
        check_path(&output.path).is_ok()
            && self.merge_for(path).is_some()
            && !path.iter().any(|part| part == ".git")
            && real_path(path) == path
    }

    /// Writes an output that [`allows`](Self::allows) accepts, at its own path.
    pub fn write(&mut self, output: &OutputFile, contents: File) -> io::Result<PathBuf> {
        let path = Path::new(&output.path);
        let merge = self.merge_for(path).filter(|_| self.allows(output));
        let merge = merge.ok_or(io::ErrorKind::PermissionDenied)?;
        self.landing.put(path, output, contents, merge)
    }

    /// Writes any output under a folder of the user's choice, by its whole path.
    pub fn write_under(
        &mut self,
        folder: &Path,
        output: &OutputFile,
        contents: File,
    ) -> io::Result<PathBuf> {
        check_path(&output.path).map_err(io::Error::other)?;
        let path = real_path(folder).join(&output.path[1..]);
        if real_path(&path) != path {
            return Err(io::Error::other("a link is in the way"));
        }
        let merge = match output.path.ends_with(".exec") {
            true => Merge::Join,
            false => Merge::Apart,
        };
        self.landing.put(&path, output, contents, merge)
    }
}
