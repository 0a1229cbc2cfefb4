//! The folders of one agent.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use furrow_protocol::Digest;

use crate::job_user::Owner;

pub const PRIVATE: u32 = 0o700;
/// Others can reach what is inside, if they know its name and it lets them.
const PASSABLE: u32 = 0o711;
/// Made when the job user begins to work, and removed once its litter is. It outlasts a crash.
const UNSWEPT: &str = "unswept";
const STICKY: u32 = 0o1000;

/// Agents that share a home each take the first folder in it that no other holds.
pub struct Premises {
    dir: PathBuf,
    /// For workspaces and shelves, which a job's user must be able to reach.
    yard: PathBuf,
    names_used: AtomicU64,
    _lock: File,
}

impl Premises {
    pub fn take(home: &Path) -> io::Result<Self> {
        fs::create_dir_all(home)?;
        let agents = home.canonicalize()?.join("agents");
        if agents.to_str().is_none() {
            return Err(io::Error::other("its path is not UTF-8"));
        }
        make_folder(&agents, PASSABLE)?;
        let mut number = 1;
        let (dir, lock) = loop {
            let dir = agents.join(number.to_string());
            make_folder(&dir, PASSABLE)?;
            let lock = File::open(&dir)?;
            match lock.try_lock() {
                Ok(()) => break (dir, lock),
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        };
        make_folder(&dir.join("files"), PRIVATE)?;
        let premises = Self {
            yard: dir.clone(),
            dir,
            names_used: AtomicU64::new(0),
            _lock: lock,
        };
        premises.clear_yard(PRIVATE)?;
        Ok(premises)
    }

    /// Lets a job's user reach the yard, which moves if the home is closed, as root's usually is.
    pub fn open_to(&mut self, user: Owner) -> io::Result<()> {
        self.secure_against(user)?;
        let is_passable = |dir: &Path| dir.metadata().is_ok_and(|it| it.mode() & 1 != 0);
        if !self.dir.ancestors().all(is_passable) {
            let name = Digest::of(self.dir.as_os_str().as_encoded_bytes());
            self.yard = PathBuf::from(format!("/var/tmp/furrow-{:.12}", name.to_string()));
            make_folder(&self.yard, PASSABLE)?;
        }
        self.clear_yard(PASSABLE)
    }

    pub fn files(&self) -> PathBuf {
        self.dir.join("files")
    }

    pub fn shelves(&self) -> PathBuf {
        self.yard.join("shelves")
    }

    pub fn clear_shelves(&self) -> io::Result<()> {
        fs::read_dir(self.shelves())?.try_for_each(|shelf| fs::remove_dir_all(shelf?.path()))
    }

    pub fn new_workspace(&self) -> PathBuf {
        self.yard.join("work").join(self.new_name())
    }

    /// Puts a workspace out of every job's reach at once, and removes it in the background.
    pub fn discard(&self, workspace: &Path) -> tokio::task::JoinHandle<()> {
        let trash = self.yard.join("trash").join(self.new_name());
        // A test may have closed the folder to its owner, who then could not move it.
        let _ = fs::set_permissions(workspace, Permissions::from_mode(PRIVATE));
        let place = fs::rename(workspace, &trash).map_or(workspace.to_owned(), |()| trash);
        tokio::task::spawn_blocking(move || remove(&place))
    }

    pub fn note_use_by_user(&self) -> io::Result<()> {
        let mut keeping_its_time = File::options();
        keeping_its_time.create(true).append(true);
        keeping_its_time.open(self.dir.join(UNSWEPT)).map(drop)
    }

    pub fn used_by_user_since(&self) -> Option<SystemTime> {
        self.dir.join(UNSWEPT).metadata().ok()?.modified().ok()
    }

    pub fn note_sweep(&self) {
        let _ = fs::remove_file(self.dir.join(UNSWEPT));
    }

    /// The disks that jobs write to.
    pub fn disks(&self) -> [&Path; 2] {
        [&self.dir, &self.yard]
    }

    /// Whoever can write to a folder on the way could put another in the place of the caches.
    fn secure_against(&self, user: Owner) -> io::Result<()> {
        for (height, dir) in self.dir.ancestors().skip(2).enumerate() {
            let (found, is_home) = (dir.metadata()?, height == 0);
            let write = if found.gid() == user.gid {
                0o022
            } else {
                0o002
            };
            let is_open = found.mode() & write != 0 && found.mode() & STICKY == 0;
            if found.uid() == user.uid || is_open && !is_home {
                return Err(io::Error::other(format!(
                    "jobs could write to {}",
                    dir.display()
                )));
            }
            // An empty volume in Kubernetes is open to all.
            if is_open {
                fs::set_permissions(dir, Permissions::from_mode(found.mode() & !write))?;
            }
        }
        Ok(())
    }

    fn new_name(&self) -> String {
        self.names_used.fetch_add(1, Ordering::Relaxed).to_string()
    }

    /// Removes what a crash left.
    fn clear_yard(&self, access: u32) -> io::Result<()> {
        for (name, mode) in [("work", access), ("trash", PRIVATE)] {
            remove(&self.yard.join(name));
            make_folder(&self.yard.join(name), mode)?;
        }
        make_folder(&self.shelves(), access)?;
        let mut shelves = fs::read_dir(self.shelves())?;
        shelves.try_for_each(|shelf| make_folder(&shelf?.path(), PRIVATE))
    }
}

impl Drop for Premises {
    fn drop(&mut self) {
        // Nobody would think of looking for it there.
        if self.yard != self.dir {
            remove(&self.yard);
        }
    }
}

/// Makes the folder unless it is there, and gives it this mode whatever the umask.
pub fn make_folder(path: &Path, mode: u32) -> io::Result<()> {
    match fs::create_dir(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = path.symlink_metadata()?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
        let path = path.display();
        return Err(io::Error::other(format!(
            "{path} is not this user's folder"
        )));
    }
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Removes what tests have had their hands on: folders of any depth, and with any rights.
pub fn remove(path: &Path) {
    let run = |program: &str, arguments: [&str; 2]| {
        let mut command = Command::new(program);
        command.args(arguments).arg(path).stderr(Stdio::null());
        command.status().is_ok_and(|it| it.success())
    };
    let delete = || path.symlink_metadata().is_err() || run("/bin/rm", ["-rf", "--"]);
    if !delete() {
        run("/bin/chmod", ["-R", "u+rwx"]);
        if !delete() {
            tracing::warn!(path = %path.display(), "cannot remove a job's files");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_with_one_home_keep_apart_and_a_successor_inherits() {
        let home = tempfile::tempdir().unwrap();
        let [first, second] = [(); 2].map(|()| Premises::take(home.path()).unwrap());
        assert_ne!(first.files(), second.files());
        let (files, workspace) = (first.files(), first.new_workspace());
        fs::create_dir(&workspace).unwrap();
        first._lock.unlock().unwrap();
        assert_eq!(Premises::take(home.path()).unwrap().files(), files);
        assert!(!workspace.exists());
    }

    #[test]
    fn a_jobs_user_must_not_be_able_to_replace_the_folders() {
        let outer = tempfile::tempdir().unwrap();
        let home = outer.path().join("home");
        make_folder(&home, 0o777).unwrap();
        let premises = Premises::take(&home).unwrap();
        let user = Owner {
            uid: 60800,
            gid: 60800,
        };
        premises.secure_against(user).unwrap();
        assert_eq!(home.metadata().unwrap().mode() & 0o777, 0o775);
        make_folder(outer.path(), 0o777).unwrap();
        assert!(premises.secure_against(user).is_err());
    }
}
