//! Runs and times a command, and keeps its output.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Context, Result, ensure};

pub struct Finished {
    pub status: ExitStatus,
    pub seconds: f64,
    /// Of the process itself, where the system has `/proc`.
    pub peak_rss_kib: Option<u64>,
    /// Each line of standard output, with the seconds from the start to its arrival.
    pub lines: Vec<(f64, String)>,
    /// The file that holds both output streams.
    pub log: PathBuf,
}

pub fn run(command: &mut Command, log: &Path) -> Result<Finished> {
    let mut file = File::create(log)?;
    writeln!(file, "{command:?}")?;
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(file.try_clone()?);
    let start = Instant::now();
    let mut child = (command.spawn())
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let id = child.id();
    let watcher = thread::spawn(move || watch_peak_rss_kib(id));
    let mut lines = Vec::new();
    for line in BufReader::new(child.stdout.take().expect("piped above")).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        file.write_all(format!("{line}\n").as_bytes())?;
        lines.push((start.elapsed().as_secs_f64(), line));
    }
    let status = child.wait()?;
    let seconds = start.elapsed().as_secs_f64();
    let peak_rss_kib = watcher.join().expect("the watcher does not panic");
    Ok(Finished {
        status,
        seconds,
        peak_rss_kib,
        lines,
        log: log.to_owned(),
    })
}

/// Polls until the process ends, because the figure that `wait` gives includes its children.
fn watch_peak_rss_kib(id: u32) -> Option<u64> {
    let read = || {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        status
            .split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    iter::from_fn(read)
        .inspect(|_| thread::sleep(Duration::from_millis(20)))
        .last()
}

impl Finished {
    pub fn require_success(self) -> Result<Self> {
        ensure!(
            self.status.success(),
            "{}: see {}",
            self.status,
            self.log.display()
        );
        Ok(self)
    }
}

/// Removes a folder if it is there.
pub fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}

/// Makes `to` a copy of `from`, in place of whatever it held.
pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    empty_folder(to)?;
    let mut copy = Command::new("cp");
    let status = copy.arg("-a").arg(from.join(".")).arg(to).status()?;
    ensure!(status.success(), "cannot copy {}", from.display());
    Ok(())
}

pub fn empty_folder(folder: &Path) -> Result<()> {
    remove_folder(folder)?;
    Ok(fs::create_dir_all(folder)?)
}

/// Has Maven put the jar of `group:artifact:version` into `folder`, unless it is there.
pub fn maven_artifact(coordinates: &str, folder: &Path) -> Result<PathBuf> {
    let name: Vec<_> = coordinates.split(':').skip(1).collect();
    let jar = folder.join(name.join("-") + ".jar");
    if !jar.exists() {
        let mut maven = Command::new("mvn");
        maven.current_dir(folder).args(["-B", "dependency:copy"]);
        maven.args([&format!("-Dartifact={coordinates}"), "-DoutputDirectory=."]);
        run(&mut maven, &folder.join("artifact.log"))?.require_success()?;
    }
    Ok(jar)
}
