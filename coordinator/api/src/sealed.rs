//! Keeps the reading of submitted jars away from the coordinator's secrets, memory and time.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::limits::MAX_SUBMISSION_BYTES;
use crate::problem::Problem;
use crate::routes::bundle::scanner;
use crate::routes::deps::analyst;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MEMORY_LIMIT_BYTES: u64 = 1 << 30;
/// The child's exit status when its output says what is wrong with the request.
const REFUSED: u8 = 2;

#[derive(Serialize, Deserialize)]
pub enum Task {
    FindTests(scanner::Question),
    Analyse(analyst::Request),
}

/// Waits for one of a limited number of places.
pub async fn turn(places: &'static Semaphore) -> Result<SemaphorePermit<'static>, Problem> {
    let turn = timeout(TIME_LIMIT, places.acquire()).await.ok();
    (turn.and_then(Result::ok)).ok_or_else(|| Problem::unavailable("too many jars are being read"))
}

/// Has a child process do the task on the files in the folder, and gives its output.
pub async fn ask(folder: &Path, task: &Task) -> Result<Vec<u8>, Problem> {
    let failed = |cause| Problem::unavailable(format!("cannot run the reader of jars: {cause}"));
    let child = start(folder).map_err(failed)?;
    let Ok(answer) = timeout(TIME_LIMIT, converse(child, task)).await else {
        let detail = format!("the jars could not be read within {TIME_LIMIT:?}");
        return Err(Problem::invalid(detail));
    };
    // The coordinator's own paths mean nothing to the caller.
    let prefix = format!("{}/", folder.canonicalize().map_err(failed)?.display());
    (answer.map_err(failed)?).map_err(|why| Problem::invalid(why.replace(&prefix, "")))
}

/// The child. It reads a [`Task`] from standard input, and answers on standard output.
pub fn scan() -> ExitCode {
    let work = || -> Result<ExitCode, Box<dyn Error>> {
        let task = serde_json::from_reader(io::stdin().lock())?;
        let out = &mut BufWriter::new(io::stdout().lock());
        let done = match task {
            Task::FindTests(question) => {
                confine(None)?;
                scanner::answer(question).map(|found| Ok(serde_json::to_writer(&mut *out, &found)?))
            }
            Task::Analyse(request) => {
                confine(request.java_home.as_deref())?;
                analyst::use_only_this_thread()?;
                analyst::answer(request, out)
            }
        };
        let status = match done {
            Ok(written) => written.map(|()| ExitCode::SUCCESS),
            Err(why) => write!(out, "{why}").map(|()| REFUSED.into()),
        };
        Ok(out.flush().and(status)?)
    };
    work().unwrap_or_else(|error| {
        eprintln!("cannot read the jars: {error}");
        ExitCode::FAILURE
    })
}

fn start(folder: &Path) -> io::Result<Child> {
    // Otherwise a process of the same user can read this one's environment and memory.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    // On Linux, this program even if a newer one has since taken its place.
    let program = match cfg!(target_os = "linux") {
        true => "/proc/self/exe".into(),
        false => std::env::current_exe()?,
    };
    Command::new(program)
        .arg("scan")
        .env_clear()
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
}

/// The inner error says what is wrong with the request.
async fn converse(mut child: Child, task: &Task) -> io::Result<Result<Vec<u8>, String>> {
    let mut input = child.stdin.take().expect("it is piped");
    let output = child.stdout.take().expect("it is piped");
    input.write_all(&serde_json::to_vec(task)?).await?;
    drop(input);
    let (mut output, mut answer) = (output.take(MAX_SUBMISSION_BYTES as u64), Vec::new());
    output.read_to_end(&mut answer).await?;
    if output.limit() == 0 {
        let limit = MAX_SUBMISSION_BYTES >> 20;
        return Ok(Err(format!("the answer is over the limit of {limit} MiB")));
    }
    let status = child.wait().await?;
    match status.code() {
        Some(0) => Ok(Ok(answer)),
        Some(code) if code == i32::from(REFUSED) => {
            Ok(Err(String::from_utf8_lossy(&answer).into()))
        }
        // A failed allocation aborts, and a deep recursion does too.
        None => Ok(Err(
            "the jars could not be read within the limits on memory and size".into(),
        )),
        Some(_) => Err(io::Error::other(format!("it ended with {status}"))),
    }
}

/// From here on, this thread can read the working folder and the JDK, and write to its pipes, and
/// little else.
fn confine(java_home: Option<&Path>) -> Result<(), Box<dyn Error>> {
    for (resource, limit) in [
        (Resource::Data, MEMORY_LIMIT_BYTES),
        // It holds even if the coordinator has died.
        (Resource::Cpu, TIME_LIMIT.as_secs()),
        (Resource::Core, 0),
        (Resource::Fsize, 0),
        (Resource::Nproc, 0),
    ] {
        let limit = Some(limit.min(getrlimit(resource).maximum.unwrap_or(limit)));
        let (current, maximum) = (limit, limit);
        setrlimit(resource, Rlimit { current, maximum })?;
    }
    #[cfg(target_os = "linux")]
    restrict_access([Path::new(".")].into_iter().chain(java_home))?;
    Ok(())
}

/// An older kernel enforces the part of this that it knows.
#[cfg(target_os = "linux")]
fn restrict_access<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Result<(), Box<dyn Error>> {
    use landlock::{
        ABI, Access, AccessFs, AccessNet, PathBeneath, PathFd, Ruleset, RulesetAttr,
        RulesetCreatedAttr, Scope,
    };
    let abi = ABI::V9;
    let mut rules = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .handle_access(AccessNet::from_all(abi))?
        .scope(Scope::from_all(abi))?
        .create()?;
    for folder in folders {
        let reading = AccessFs::ReadFile | AccessFs::ReadDir;
        rules = rules.add_rule(PathBeneath::new(PathFd::new(folder)?, reading))?;
    }
    rules.restrict_self()?;
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn only_the_jars_can_be_read_and_nothing_can_be_written_or_reached() {
        let home = tempfile::tempdir().unwrap();
        let (jars, secret) = (home.path().join("jars"), home.path().join("secret"));
        fs::create_dir(&jars).unwrap();
        fs::write(jars.join("a.jar"), "a").unwrap();
        fs::write(&secret, "s").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let confined = std::thread::spawn(move || {
            restrict_access([jars.as_path()]).unwrap();
            let read = fs::read(jars.join("a.jar")).is_ok();
            let written = fs::write(jars.join("b.jar"), "b").is_ok();
            let reached = TcpStream::connect(address).is_ok();
            (read, fs::read(secret).is_ok(), written, reached)
        });
        let (read, read_secret, written, reached) = confined.join().unwrap();
        // A kernel's Landlock is of one of three ages: none, files only, or files and TCP.
        let enforced = landlock_version();
        assert!(read);
        assert_eq!((read_secret, written), (enforced < 1, enforced < 1));
        assert_eq!(reached, enforced < 4);
    }

    fn landlock_version() -> i32 {
        use landlock::{ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let tcp = strict().handle_access(landlock::AccessNet::ConnectTcp);
        let files = strict().handle_access(AccessFs::from_all(ABI::V1));
        match (files, tcp) {
            (_, Ok(_)) => 4,
            (Ok(_), _) => 1,
            _ => 0,
        }
    }
}
