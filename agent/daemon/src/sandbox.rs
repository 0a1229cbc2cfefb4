//! What a job sees in a bubblewrap sandbox: its workspace as the root folder, with the host's
//! programs, libraries and JDKs laid over it, read-only.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use furrow_protocol::EntryKind;

use crate::tree::Tree;
use crate::workspace::{HOME, SHARED_MEMORY, Workspace};

/// A mount point right under the root, which is why a test cannot put another folder in its place.
pub const SHELF: &str = "/furrow-cache";

const ISOLATION: [&str; 7] = [
    "--unshare-pid",
    "--unshare-ipc",
    "--as-pid-1",
    "--new-session",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
];

/// What the warden needs to start the host as another user, and to end it. The host keeps none.
const WARDENS_RIGHTS: [&str; 4] = ["CAP_SETUID", "CAP_SETGID", "CAP_KILL", "CAP_DAC_OVERRIDE"];

/// In these, a job may add files, but replace only jars: its code must not run in furrow's place.
const PROGRAMS: [&str; 9] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/nix/store",
];

/// The rest of /etc may hold secrets. A name here also stands for all that begin with it.
const SETTINGS: [&str; 20] = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "gai.conf",
    "host.conf",
    "hostname",
    "hosts",
    "java",
    "ld-musl",
    "ld.so.c",
    "locale",
    "localtime",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "protocols",
    "resolv.conf",
    "services",
    "timezone",
];

const OTHERS: [&str; 10] = [
    "/usr",
    "/etc/group",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/java",
    "/etc/pki/tls/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/var/lib/ca-certificates",
];

/// Images keep checkouts here.
const SOURCES: [&str; 2] = ["/usr/src", "/usr/local/src"];

/// Mounts are made on these, so a job may have them only as folders.
const MOUNT_POINTS: [&str; 6] = ["/dev", SHARED_MEMORY, "/proc", "/sys", HOME, SHELF];
/// It would run the job's code in every process of the cell.
const PRELOAD: &str = "/etc/ld.so.preload";

pub struct Sandbox {
    program: PathBuf,
    /// None of them is inside another, unless that one is hidden there.
    shown: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    jdks: Vec<PathBuf>,
}

/// The mounts for one workspace.
struct Mounts<'a> {
    sandbox: &'a Sandbox,
    root: &'a Path,
    arguments: Vec<OsString>,
    folders: HashSet<PathBuf>,
}

impl Sandbox {
    /// `hidden` are paths without links, which stay out of sight even inside what is shown.
    pub fn new(
        jdks: Vec<PathBuf>,
        exposed: &[PathBuf],
        mut hidden: Vec<PathBuf>,
    ) -> Result<Self, String> {
        let path = env::var_os("PATH").unwrap_or_default();
        let mut programs = env::split_paths(&path).map(|it| it.join("bwrap"));
        let program = programs.find(|it| it.is_file());
        let program = program.ok_or("bubblewrap (bwrap) is not on the PATH")?;

        hidden.extend(SOURCES.map(PathBuf::from));
        let settings = fs::read_dir("/etc").into_iter().flatten().flatten();
        let settings = settings.filter(|entry| {
            let name = entry.file_name();
            SETTINGS
                .iter()
                .any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
        });
        let mut wanted = Vec::from_iter(PROGRAMS.into_iter().chain(OTHERS).map(PathBuf::from));
        wanted.extend(settings.map(|it| it.path()));
        wanted.extend(jdks.iter().chain(exposed).cloned());
        wanted.sort();
        let mut shown = Vec::<PathBuf>::new();
        for path in wanted.into_iter().filter(|it| it.exists()) {
            let is_hidden_in = |outer: &Path| {
                let mut between = hidden.iter().filter(|it| it.starts_with(outer));
                between.any(|it| path.starts_with(it))
            };
            if !shown
                .iter()
                .any(|it| path.starts_with(it) && !is_hidden_in(it))
            {
                shown.push(path);
            }
        }
        Ok(Self {
            program,
            shown,
            hidden,
            jdks,
        })
    }

    /// Refuses files that would send a mount astray, since bubblewrap follows links to its targets.
    pub fn check(&self, tree: &Tree) -> Result<(), String> {
        let ways = self.shown.iter().flat_map(|it| it.ancestors().skip(1));
        let mut ways = ways.filter_map(Path::to_str).chain(MOUNT_POINTS);
        let blocked = ways.find(|it| tree.get(it).is_some_and(|it| *it != EntryKind::Folder));
        match blocked.or(tree.get(PRELOAD).map(|_| PRELOAD)) {
            Some(path) => Err(format!(
                "the job has its own {path}, which the sandbox needs"
            )),
            None => Ok(()),
        }
    }

    /// Whether a sandbox that is running might not see a change to this path of its workspace.
    pub fn covers(&self, path: &str) -> bool {
        let path = Path::new(path);
        let mut mounts = (self.shown.iter().map(AsRef::as_ref)).chain(MOUNT_POINTS.map(Path::new));
        mounts.any(|it| path.starts_with(it) || it.starts_with(path))
    }

    /// The command line, up to the program to run. The workspace must be new, and checked.
    pub fn command_line(&self, workspace: &Workspace, shelf: &Path) -> io::Result<Vec<OsString>> {
        let root = &*workspace.root;
        let mut mounts = Mounts {
            sandbox: self,
            root,
            folders: HashSet::new(),
            arguments: vec![self.program.clone().into()],
        };
        mounts.arguments.extend(ISOLATION.map(OsString::from));
        match workspace.owner {
            Some(_) => WARDENS_RIGHTS
                .iter()
                .for_each(|it| mounts.add("--cap-add", &[it])),
            None => mounts.arguments.push("--unshare-user-try".into()),
        }
        mounts.add("--bind", &[root, "/".as_ref()]);
        mounts.add("--dev", &["/dev"]);
        mounts.add("--proc", &["/proc"]);
        let shared_memory = Path::new(SHARED_MEMORY);
        mounts.add("--bind", &[&*mounts.inside(shared_memory), shared_memory]);
        // A JVM sizes itself by the container's limits, which are there.
        mounts.add("--ro-bind-try", &["/sys", "/sys"]);
        mounts.add("--ro-bind", &[shelf, SHELF.as_ref()]);
        for path in &self.shown {
            // A link such as /etc/resolv.conf may lead out of sight.
            let stays_link = path.canonicalize().is_ok_and(|it| it.starts_with("/usr"));
            mounts.show(path, stays_link)?;
        }
        Ok(mounts.arguments)
    }

    fn is_irreplaceable(&self, path: &Path) -> bool {
        let is_jar = path.extension().is_some_and(|it| it == "jar");
        self.jdks.iter().any(|it| path.starts_with(it))
            || path.to_string_lossy().starts_with("/etc/ld")
            || !is_jar && PROGRAMS.iter().any(|it| path.starts_with(it))
    }
}

impl Mounts<'_> {
    /// Where the job has a folder of the same name, the two are merged entry by entry.
    fn show(&mut self, path: &Path, stays_link: bool) -> io::Result<()> {
        let inside = self.inside(path);
        let jobs = inside.symlink_metadata().ok();
        let link = fs::read_link(path).ok().filter(|_| stays_link);
        let hidden = &self.sandbox.hidden;
        let holds_hidden = hidden.iter().any(|it| it.starts_with(path) && it != path);
        match jobs {
            Some(jobs) if jobs.is_dir() && path.is_dir() => return self.show_entries(path),
            Some(jobs) if jobs.is_dir() || !self.sandbox.is_irreplaceable(path) => return Ok(()),
            Some(_) => fs::remove_file(inside)?,
            None => {}
        }
        self.make_way_to(path);
        match link {
            _ if holds_hidden && path.is_dir() => self.show_entries(path)?,
            Some(target) => self.add("--symlink", &[&*target, path]),
            None => self.add("--ro-bind-try", &[path, path]),
        }
        Ok(())
    }

    fn show_entries(&mut self, folder: &Path) -> io::Result<()> {
        // What the agent may not list, a job may not see.
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let path = entry?.path();
            if !self.sandbox.hidden.contains(&path) {
                self.show(&path, true)?;
            }
        }
        Ok(())
    }

    /// Folders that bubblewrap makes unasked are closed to all but their owner.
    fn make_way_to(&mut self, path: &Path) {
        if let Some(folder) = path.parent()
            && self.folders.insert(folder.to_owned())
        {
            self.make_way_to(folder);
            self.add("--dir", &[folder]);
        }
    }

    fn inside(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn add(&mut self, option: &str, paths: &[impl AsRef<Path>]) {
        self.arguments.push(option.into());
        self.arguments
            .extend(paths.iter().map(|it| it.as_ref().into()));
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::tree::tests::tree;
    use crate::workspace::tests::Bench;

    fn run(sandbox: &Sandbox, files: &[&str], script: &str) -> String {
        let (bench, tree) = (Bench::new(), tree(files).unwrap());
        sandbox.check(&tree).unwrap();
        let workspace = bench.workspace("root", &tree);
        let line = sandbox.command_line(&workspace, bench.0.path()).unwrap();
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).args(["/bin/sh", "-c", script]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn files_keep_their_paths_among_the_systems_and_can_be_written() {
        let sandbox = Sandbox::new(Vec::new(), &[], Vec::new()).unwrap();
        let folders = "/usr/src/app /usr/share/shop /opt/a /tmp/a /root/a /home/a /dev/shm/a";
        let mut files = Vec::from_iter(folders.split(' ').map(|it| format!("{it}/file=one")));
        files.extend(["/bin->elsewhere", "/etc/hosts=two"].map(str::to_owned));
        let script = format!("for it in {folders}; do echo >> $it/file; cat $it/file; done");
        let files = Vec::from_iter(files.iter().map(String::as_str));
        let said = run(&sandbox, &files, &format!("{script}; cat /etc/hosts"));
        assert_eq!(said, "one\n".repeat(7) + "two");
    }

    #[test]
    fn an_exposed_folder_is_read_only_and_what_is_hidden_in_it_stays_so() {
        let tools = tempfile::tempdir().unwrap();
        let tools = tools.path().canonicalize().unwrap();
        for name in ["token", "tool"] {
            fs::write(tools.join(name), name).unwrap();
        }
        let hidden = vec![tools.join("token")];
        let sandbox = Sandbox::new(Vec::new(), std::slice::from_ref(&tools), hidden).unwrap();
        let script = format!("cd {tools:?}; (echo > tool); cat *; test ! -e /etc/shadow");
        assert_eq!(run(&sandbox, &[], &script), "tool");
    }

    #[test]
    fn a_link_on_the_way_to_a_mount_is_refused() {
        let sandbox = Sandbox::new(Vec::new(), &[], Vec::new()).unwrap();
        for entry in [
            "/etc->x",
            "/proc->x",
            "/dev/shm->x",
            "/etc/ld.so.preload=one",
        ] {
            assert!(sandbox.check(&tree(&[entry]).unwrap()).is_err(), "{entry}");
        }
    }
}
