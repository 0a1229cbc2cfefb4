//! A repository with a built Maven module, and room around it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use furrow_protocol::{Launch, Suite};
use furrow_shipment::{Error, Pattern, Request, Shipment, pack};
use tempfile::TempDir;

pub struct Workspace {
    _temporary: TempDir,
    dir: PathBuf,
    pub suite: Suite,
    pub root: Option<PathBuf>,
    pub send: Vec<&'static str>,
    pub withhold: Vec<&'static str>,
    pub fetch: Vec<&'static str>,
}

impl Workspace {
    /// The repository is `repo`, and the run's module `repo/cart`.
    pub fn new() -> Self {
        let temporary = TempDir::with_prefix("furrow [café] ").unwrap();
        let dir = temporary.path().canonicalize().unwrap();
        let module = dir.join("repo/cart");
        let launch = Launch {
            class_path: vec![module.join("target/test-classes")],
            properties: [("basedir".to_owned(), module.display().to_string())].into(),
            working_dir: module,
            ..Launch::default()
        };
        let workspace = Self {
            _temporary: temporary,
            dir,
            suite: Suite {
                launch,
                ..Suite::default()
            },
            root: None,
            send: Vec::new(),
            withhold: Vec::new(),
            fetch: Vec::new(),
        };
        workspace.write("repo/.gitignore", "target/\n*.pem\n.env\nlocal/\n");
        workspace.write("repo/cart/pom.xml", "<project/>");
        workspace.write("repo/cart/target/test-classes/CartTest.class", "class");
        workspace.git(&["init", "--quiet"]);
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.with_file_name("")).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        let path = self.path(name);
        fs::create_dir_all(path.with_file_name("")).unwrap();
        std::os::unix::fs::symlink(target, path).unwrap();
    }

    pub fn jar(&self, name: &str, entries: &[(&str, &str)]) -> PathBuf {
        let mut bytes = Vec::new();
        let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
        for (name, contents) in entries {
            let (mut entry, config) = archive.new_file(*name).start().unwrap();
            let mut writer = config.wrap(&mut entry);
            writer.write_all(contents.as_bytes()).unwrap();
            let (_, descriptor) = writer.finish().unwrap();
            entry.finish(descriptor).unwrap();
        }
        archive.finish().unwrap();
        self.write(name, bytes)
    }

    pub fn git(&self, arguments: &[&str]) {
        let mut git = Command::new("git");
        git.current_dir(self.path("repo")).args(arguments);
        assert!(git.status().unwrap().success());
    }

    /// `@@` stands for the workspace's folder.
    pub fn flags(&mut self, flags: &[&str]) {
        let dir = self.dir.to_str().unwrap();
        self.suite.launch.jvm_args = flags.iter().map(|it| it.replace("@@", dir)).collect();
    }

    pub fn try_pack(&self) -> Result<Shipment, Error> {
        let patterns = |texts: &[&str]| {
            Vec::from_iter(texts.iter().map(|it| Pattern::new(&self.dir, it).unwrap()))
        };
        pack(&Request {
            suites: std::slice::from_ref(&self.suite),
            project: &self.path("repo/cart"),
            root: self.root.as_deref(),
            home: &self.path("repo/home"),
            send: &patterns(&self.send),
            withhold: &patterns(&self.withhold),
            fetch: &patterns(&self.fetch),
        })
    }

    #[track_caller]
    pub fn pack(&self) -> Shipment {
        self.try_pack().unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn short(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        let short = path.strip_prefix(&self.dir).unwrap_or(path);
        short.display().to_string()
    }

    /// All that travels, but for the three files that every workspace has.
    #[track_caller]
    pub fn extras(&self) -> Vec<String> {
        let usual = [
            "repo/.gitignore",
            "repo/cart/pom.xml",
            "repo/cart/target/test-classes/CartTest.class",
        ];
        let items = self.pack().items;
        let paths = items.iter().map(|it| self.short(&it.entry.path));
        paths.filter(|it| !usual.contains(&it.as_str())).collect()
    }
}
