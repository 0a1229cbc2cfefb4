//! The places that do not travel unless they are named.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{Pattern, Request, real_path};

const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
/// Folders that many things share, so that naming one says nothing of what it holds.
const SHARED: [&str; 11] = [
    "/", "/Users", "/etc", "/home", "/mnt", "/opt", "/srv", "/tmp", "/usr", "/var", "/var/tmp",
];
/// An agent has its own.
const SYSTEM: [&str; 12] = [
    "/bin",
    "/dev",
    "/etc/alternatives",
    "/lib",
    "/lib64",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/lib",
    "/usr/sbin",
];

pub struct Bounds<'a> {
    withheld: &'a [Pattern],
    /// A walk that comes to one of these does not go in.
    barred: Vec<PathBuf>,
    shared: Vec<PathBuf>,
    repositories: Vec<PathBuf>,
    jdks: Vec<PathBuf>,
    user_home: Option<PathBuf>,
}

impl<'a> Bounds<'a> {
    pub fn new(request: &Request<'a>) -> Self {
        let launches = || request.suites.iter().map(|suite| &suite.launch);
        let jdk = |java: &Path| Some(java.canonicalize().ok()?.parent()?.parent()?.to_owned());
        let mut shared = Vec::from_iter(SHARED.iter().map(|it| real_path(it.as_ref())));
        let user_home = std::env::home_dir().map(|it| real_path(&it));
        shared.extend(user_home.clone());
        shared.push(real_path(&std::env::temp_dir()));
        // A `java` that is a script in some folder of programs has no home.
        let mut jdks = Vec::from_iter(launches().filter_map(|it| jdk(&it.java)));
        jdks.retain(|it| !shared.contains(it));
        jdks.dedup();

        let repositories = launches().filter_map(|it| it.properties.get("localRepository"));
        let mut repositories = Vec::from_iter(repositories.map(|it| real_path(it.as_ref())));
        repositories.dedup();
        let mut barred = repositories.clone();
        let usual = user_home.iter().map(|it| it.join(".m2/repository"));
        repositories.extend(usual.map(|it| real_path(&it)));
        barred.push(real_path(request.home));
        barred.extend(user_home.iter().chain(&jdks).cloned());
        Self {
            withheld: request.withhold,
            barred,
            shared,
            repositories,
            jdks,
            user_home,
        }
    }

    pub fn withholds(&self, real: &Path) -> bool {
        self.withheld.iter().any(|pattern| pattern.matches(real))
    }

    /// The withheld files that exist. A glob that starts at a shared folder counts only in `roots`.
    pub fn withheld_files(&self, roots: &[&Path]) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for pattern in self.withheld {
            let start = real_path(&pattern.start);
            let starts = match self.is_shared(&start) {
                true => roots,
                false => &[start.as_path()],
            };
            let walks = starts.iter().map(|it| WalkDir::new(it).into_iter());
            let found = walks.flat_map(|it| it.filter_entry(|it| !is_version_control(it.path())));
            let found = found.flatten().map(DirEntry::into_path);
            files.extend(found.filter(|it| pattern.matches(it) && it.is_file()));
            // A build follows a link that is withheld by name.
            files.extend((pattern.is_literal && start.is_file()).then_some(start));
        }
        files.sort();
        files.dedup();
        files
    }

    /// Whether a walk leaves out something that it comes to.
    pub fn bars(&self, real: &Path) -> bool {
        is_version_control(real)
            || self.barred.iter().any(|it| it.as_os_str() == real)
            || self.withholds(real)
    }

    pub fn is_shared(&self, real: &Path) -> bool {
        self.shared.iter().any(|it| it == real)
    }

    pub fn is_system(&self, real: &Path) -> bool {
        let jdks = self.jdks.iter().map(PathBuf::as_path);
        let mut folders = SYSTEM.iter().map(Path::new).chain(jdks);
        folders.any(|it| real.starts_with(it))
    }

    /// Whether this is a file of Maven's local repository.
    pub fn is_artifact(&self, real: &Path) -> bool {
        self.repositories.iter().any(|it| real.starts_with(it)) && real.is_file()
    }

    /// Whether a path holds a user's or a system's settings, as `~/.ssh` and `/etc/ssl` do.
    pub fn holds_settings(&self, real: &Path) -> bool {
        let in_home = self.user_home.as_ref().map(|it| real.strip_prefix(it));
        let is_hidden = |it: &Path| it.as_os_str().as_encoded_bytes().starts_with(b".");
        in_home.is_some_and(|it| it.is_ok_and(is_hidden))
            || real.starts_with("/etc")
            || real.iter().any(|part| part == ".git")
    }
}

fn is_version_control(path: &Path) -> bool {
    VERSION_CONTROL.iter().any(|name| path.ends_with(name))
}
