//! Process groups that cannot outlive furrow.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

/// A process group that is killed when this is dropped, or when furrow dies in any way.
///
/// Its leader is a shell that waits for the end of a pipe which only furrow holds. As long as the
/// leader is not reaped, the group's id cannot pass to a stranger.
#[derive(Debug)]
pub struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { leader })
    }

    /// Makes the process that `command` starts, and so its descendants, members of this group.
    pub fn adopt(&self, command: &mut Command) {
        command.process_group(Pid::from_child(&self.leader).as_raw_pid());
    }

    /// Kills every member.
    pub fn kill(&self) {
        // It fails only if the group is already gone.
        let _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
        let _ = self.leader.wait();
    }
}
