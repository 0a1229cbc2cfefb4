//! Small disks that a test can fill.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Server, is_root, wrapped};

/// A tmpfs in a mount namespace of its own, which ends with its last process. Without root, a user
/// namespace gives the right to mount it.
pub struct Disk {
    holder: Server,
    dir: PathBuf,
}

impl Disk {
    pub fn mount(dir: &Path, megabytes: u32) -> Self {
        fs::create_dir_all(dir).unwrap();
        let mut unshare = Command::new("unshare");
        if !is_root() {
            unshare.args(["--map-current-user", "--keep-caps"]);
        }
        let script = r#"mount -t tmpfs -o "$1" disk "$0" && echo mounted && exec sleep infinity"#;
        unshare.args(["--mount", "sh", "-c", script]).arg(dir);
        unshare.arg(format!("size={megabytes}m,mode=755"));
        let mut holder = Server::spawn(unshare);
        holder.wait_for_line("mounted");
        Self {
            holder,
            dir: dir.to_owned(),
        }
    }

    /// The same command, where it sees this disk.
    pub fn enter(&self, command: &Command) -> Command {
        let mut nsenter = Command::new("nsenter");
        nsenter.args(["--mount", "--target", &self.holder.pid().to_string()]);
        if !is_root() {
            nsenter.args(["--user", "--preserve-credentials"]);
        }
        wrapped(nsenter, command)
    }

    /// Takes all the space that is free now.
    pub fn fill(&self) {
        let ballast = File::options()
            .create(true)
            .append(true)
            .open(self.ballast());
        let error = io::copy(&mut io::repeat(0), &mut ballast.unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        fs::remove_file(self.ballast()).unwrap();
    }

    fn ballast(&self) -> String {
        let (holder, dir) = (self.holder.pid(), self.dir.display());
        format!("/proc/{holder}/root{dir}/ballast")
    }
}
