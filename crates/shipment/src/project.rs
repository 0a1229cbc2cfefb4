//! A project's own files, and which of them git ignores.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ignore::WalkBuilder;
use walkdir::WalkDir;

use crate::bounds::Bounds;

/// One walk through a repository, or through a build that is in none.
pub struct Project {
    pub root: PathBuf,
    /// The files, links and folders that git tracks or does not ignore.
    pub visible: HashSet<PathBuf>,
    /// Ignored files that somebody may have put there by hand.
    pub ignored: Vec<PathBuf>,
    /// Ignored folders that hold nothing.
    pub empty: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

impl Project {
    /// `dir` and `root` are canonical.
    pub fn around(dir: &Path, root: Option<&Path>, bounds: &Bounds) -> Self {
        let repository = repository_of(dir).filter(|it| *it == dir || !bounds.is_shared(it));
        if let Some(repository) = repository {
            let root = root.unwrap_or(repository);
            let project = Self::survey(root, true, bounds);
            // A project may be unpacked into an ignored folder of a repository that is not its own.
            if project.visible.contains(dir) || !dir.starts_with(root) {
                return project;
            }
        }
        let is_module = |it: &&Path| it.join("pom.xml").is_file() && !bounds.is_shared(it);
        let build = dir.ancestors().skip(1).take_while(is_module).last();
        Self::survey(root.or(build).unwrap_or(dir), false, bounds)
    }

    fn survey(root: &Path, is_in_repository: bool, bounds: &Bounds) -> Self {
        let mut project = Self {
            root: root.to_owned(),
            visible: HashSet::from([root.to_owned()]),
            ignored: Vec::new(),
            empty: Vec::new(),
            warnings: Vec::new(),
        };
        let mut allowed = HashSet::new();
        match is_in_repository.then(|| tracked_files(root)) {
            Some(Ok(files)) => {
                let with_folders = files.iter().flat_map(|file| file.ancestors());
                allowed.extend(with_folders.map(Path::to_owned));
            }
            Some(Err(cause)) => project.warnings.push(format!(
                "tracked files that an ignore rule matches stay here, since git did not list them: {cause}"
            )),
            None => {}
        }
        let is_shared = bounds.is_shared(root);
        if is_shared {
            project.warnings.push(format!(
                "{} is too wide a folder to send: only the class path and files that git tracks travel; name others with --send",
                root.display()
            ));
        } else {
            allowed.extend(unignored_files(root, is_in_repository));
        }

        let mut walk = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(found) = walk.next() {
            let found = match found {
                Ok(found) => found,
                Err(error) if error.path().is_some_and(|it| allowed.contains(it)) => {
                    let warning = format!("a folder travels empty: {error}");
                    project.warnings.push(warning);
                    continue;
                }
                Err(_) => continue,
            };
            let (path, kind) = (found.path(), found.file_type());
            let is_allowed = allowed.contains(path);
            if bounds.bars(path) || (!is_allowed && (is_shared || is_made_by_a_tool(path))) {
                if kind.is_dir() {
                    walk.skip_current_dir();
                }
            } else if is_allowed {
                project.visible.insert(found.into_path());
            } else if !kind.is_dir() {
                project.ignored.push(found.into_path());
            } else if path.read_dir().is_ok_and(|mut it| it.next().is_none()) {
                project.empty.push(found.into_path());
            }
        }
        project
    }

    /// Whether people keep files in this folder, as opposed to a compiler.
    pub fn is_source_folder(&self, folder: &Path) -> bool {
        let is_source = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default();
            file.starts_with(folder) && !name.as_bytes().starts_with(b".git") && file.is_file()
        };
        self.visible.contains(folder) && self.visible.iter().any(is_source)
    }
}

pub fn repository_of(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|it| it.join(".git").exists())
}

/// Maven's default build folder.
pub fn is_build_folder(path: &Path) -> bool {
    path.ends_with("target") && path.with_file_name("pom.xml").is_file()
}

/// What git prints, for the repository that `dir` is in.
pub fn ask_git(dir: &Path, arguments: &[&str]) -> Result<Vec<u8>, String> {
    let output = Command::new("git")
        .current_dir(dir)
        .args(["-c", "core.fsmonitor=false"])
        .args(arguments)
        // A hook sets these, for a repository that may be another.
        .env_remove("GIT_DIR")
        .env_remove("GIT_INDEX_FILE")
        .env_remove("GIT_WORK_TREE")
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| cause.to_string())?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(said.lines().next().unwrap_or_default().to_owned())
}

fn is_made_by_a_tool(path: &Path) -> bool {
    path.ends_with("node_modules") || path.ends_with(".DS_Store") || is_build_folder(path)
}

fn tracked_files(root: &Path) -> Result<Vec<PathBuf>, String> {
    let listed = ask_git(root, &["ls-files", "-z", "--recurse-submodules"])?;
    let names = listed.split(|&byte| byte == 0).filter(|it| !it.is_empty());
    Ok(names.map(|it| root.join(OsStr::from_bytes(it))).collect())
}

/// An archive of a project has its `.gitignore` files too, and they count.
fn unignored_files(root: &Path, is_in_repository: bool) -> impl Iterator<Item = PathBuf> {
    let walk = WalkBuilder::new(root)
        .current_dir(root)
        .hidden(false)
        .ignore(false)
        .parents(is_in_repository)
        .require_git(is_in_repository)
        .filter_entry(|it| it.file_name() != ".git")
        .build();
    walk.flatten().map(ignore::DirEntry::into_path)
}
