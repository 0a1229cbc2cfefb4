//! Stands in for a container engine: runs the binary under test with what the Dockerfile and a
//! Compose file or manifest give it, on a read-only root and with no further privileges.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::{checkout, is_root, text};
use crate::support::jdk;

#[derive(Default)]
pub struct Container {
    pub entry_point: Vec<String>,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub user: u32,
    pub capabilities: Vec<String>,
    /// Folders, by their paths inside.
    pub volumes: BTreeMap<String, PathBuf>,
    /// Read-only files, by their paths inside.
    pub files: BTreeMap<String, PathBuf>,
    /// Names and ids.
    accounts: Vec<(String, String)>,
}

/// All containers share this machine's loopback, so each host name leads there, and ports move.
#[derive(Clone, Default)]
pub struct Network {
    pub hosts: Vec<String>,
    pub ports: BTreeMap<u16, u16>,
}

impl Network {
    pub fn translate(&self, setting: &str) -> String {
        let ports = self.ports.iter();
        ports.fold(
            setting.replace("0.0.0.0", "127.0.0.1"),
            |setting, (from, to)| setting.replace(&format!(":{from}"), &format!(":{to}")),
        )
    }
}

impl Container {
    /// With the defaults of one target of the Dockerfile.
    pub fn of_image(target: &str) -> Self {
        let dockerfile = fs::read_to_string(checkout("Dockerfile")).unwrap();
        let (_, stage) = dockerfile.split_once(&format!(" AS {target}\n")).unwrap();
        let mut container = Self::default();
        for line in stage.lines().take_while(|it| !it.starts_with("FROM ")) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["ENV", setting] => {
                    let (name, value) = setting.split_once('=').unwrap();
                    container.environment.insert(name.into(), value.into());
                }
                ["USER", user] => container.user = user.split(':').next().unwrap().parse().unwrap(),
                ["CMD", ..] => container.arguments = serde_json::from_str(&line[4..]).unwrap(),
                // bubblewrap does the work of the init process that comes before it.
                ["ENTRYPOINT", .., last] => {
                    container.entry_point = vec![last.trim_matches(['"', ']']).to_owned()];
                }
                ["&&", "useradd", "--uid", id, "--user-group", name, ..] => {
                    container.accounts.push((name.into(), id.into()));
                }
                _ => {}
            }
        }
        container
    }

    /// The image's own files are made in `dir`.
    pub fn command(&self, dir: &Path, network: &Network) -> Command {
        let mut bwrap = Command::new("bwrap");
        bwrap.args([
            "--unshare-pid",
            "--die-with-parent",
            "--clearenv",
            "--chdir",
            "/",
        ]);
        bwrap.args(["--proc", "/proc", "--dev", "/dev"]);
        for (inside, volume) in &self.volumes {
            mount(&mut bwrap, "--bind", volume, Path::new(inside));
        }
        self.mount_image(&mut bwrap, dir, network);
        bwrap.args(["--remount-ro", "/"]);

        bwrap.args(["--setenv", "PATH", "/image:/usr/sbin:/usr/bin:/sbin:/bin"]);
        bwrap.args(["--setenv", "JAVA_HOME"]).arg(java_home());
        for (name, value) in &self.environment {
            // Only root can become another user.
            let value = match name.as_str() {
                "FURROW_CONFINE" if !is_root() => "sandbox",
                "FURROW_JOB_USER" if !is_root() => continue,
                _ => value,
            };
            bwrap.args(["--setenv", name, &network.translate(value)]);
        }
        if is_root() {
            let added = self
                .capabilities
                .iter()
                .map(|it| format!(",+{}", it.to_lowercase()));
            bwrap.args([
                "--cap-add",
                "ALL",
                "setpriv",
                "--clear-groups",
                "--inh-caps=-all",
            ]);
            bwrap.arg(format!("--bounding-set=-all{}", String::from_iter(added)));
            bwrap.args(["--reuid", "--regid"].map(|it| format!("{it}={}", self.user)));
        }
        bwrap.args(&self.entry_point);
        bwrap.args(self.arguments.iter().map(|it| network.translate(it)));
        bwrap
    }

    /// This machine's programs, with the image's users.
    fn mount_image(&self, bwrap: &mut Command, dir: &Path, network: &Network) {
        let is_needed = |path: &PathBuf| {
            let starts = ["/etc/java", "/etc/ld.so", "/etc/ssl"];
            starts
                .iter()
                .any(|it| path.to_string_lossy().starts_with(it))
        };
        let settings = fs::read_dir("/etc").unwrap().map(|it| it.unwrap().path());
        let system = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys"].map(PathBuf::from);
        for path in settings
            .filter(is_needed)
            .chain(system)
            .chain([java_home()])
        {
            mount(bwrap, "--ro-bind-try", &path, &path);
        }

        fs::create_dir_all(dir).unwrap();
        let mut files = self.files.clone();
        files.insert("/image/furrow".into(), env!("CARGO_BIN_EXE_furrow").into());
        let accounts = self.accounts.iter();
        let users =
            accounts.map(|(name, id)| format!("{name}:x:{id}:{id}::/home/{name}:/bin/sh\n"));
        for (name, content) in [
            (
                "passwd",
                format!("root:x:0:0::/root:/bin/sh\n{}", String::from_iter(users)),
            ),
            (
                "hosts",
                format!("127.0.0.1 localhost {}\n", network.hosts.join(" ")),
            ),
            ("nsswitch.conf", "passwd: files\nhosts: files\n".to_owned()),
        ] {
            fs::write(dir.join(name), content).unwrap();
            files.insert(format!("/etc/{name}"), dir.join(name));
        }
        for (inside, file) in &files {
            mount(bwrap, "--ro-bind", file, Path::new(inside));
        }
    }
}

/// Makes the folder of a volume, unless it is there.
pub fn volume(path: PathBuf, owner: u32, mode: u32) -> PathBuf {
    if !path.exists() {
        fs::create_dir_all(&path).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        if is_root() {
            chown(&path, Some(owner), Some(owner)).unwrap();
        }
    }
    path
}

/// bubblewrap mounts nothing on a link.
fn java_home() -> PathBuf {
    jdk(17).canonicalize().unwrap()
}

/// Left to itself, bubblewrap would make parents that only their owner can enter.
fn mount(bwrap: &mut Command, kind: &str, outside: &Path, inside: &Path) {
    bwrap.arg("--dir").arg(inside.parent().unwrap());
    bwrap.arg(kind).args([outside, inside]);
}

/// The items of a JSON array, or none if it is absent.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn strings(list: &Value) -> Vec<String> {
    items(list).map(text).collect()
}
