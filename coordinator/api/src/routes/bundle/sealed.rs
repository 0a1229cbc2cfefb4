//! Keeps the reading of submitted jars away from the coordinator's secrets, memory and time.

use std::error::Error;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::scanner::{Answer, Found, Question};
use crate::limits::MAX_SUBMISSION_BYTES;
use crate::problem::Problem;

static SCANS: Semaphore = Semaphore::const_new(2);
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MEMORY_LIMIT_BYTES: u64 = 1 << 30;

/// Has a child process answer the question about the jars in the folder.
pub async fn ask(folder: &Path, question: &Question) -> Result<Found, Problem> {
    let turn = timeout(TIME_LIMIT, SCANS.acquire()).await;
    let _turn = turn.map_err(|_| Problem::unavailable("too many bundles are being read"))?;
    let failed = |cause| Problem::unavailable(format!("cannot run the reader of jars: {cause}"));
    let child = start(folder).map_err(failed)?;
    let Ok(answer) = timeout(TIME_LIMIT, converse(child, question)).await else {
        let detail = format!("the jars could not be read within {TIME_LIMIT:?}");
        return Err(Problem::invalid(detail));
    };
    let answer = answer.map_err(failed)?.ok_or_else(|| {
        Problem::invalid("the jars could not be read within the limits on memory and size")
    })?;
    // The coordinator's own paths mean nothing to the caller.
    let prefix = format!("{}/", folder.canonicalize().map_err(failed)?.display());
    answer.map_err(|why| Problem::invalid(why.replace(&prefix, "")))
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

/// Gives nothing if the child met a limit.
async fn converse(mut child: Child, question: &Question) -> io::Result<Option<Answer>> {
    let mut input = child.stdin.take().expect("it is piped");
    let output = child.stdout.take().expect("it is piped");
    input.write_all(&serde_json::to_vec(question)?).await?;
    drop(input);
    let (mut output, mut answer) = (output.take(MAX_SUBMISSION_BYTES as u64), Vec::new());
    output.read_to_end(&mut answer).await?;
    if output.limit() == 0 {
        return Ok(None);
    }
    let status = child.wait().await?;
    match status.code() {
        Some(0) => Ok(Some(serde_json::from_slice(&answer)?)),
        // A failed allocation aborts, and a deep recursion does too.
        None => Ok(None),
        Some(_) => Err(io::Error::other(format!("it ended with {status}"))),
    }
}

/// From here on, this thread can read the working folder and write to its pipes, and little else.
pub fn confine() -> Result<(), Box<dyn Error>> {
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
    restrict_access(".".as_ref())?;
    Ok(())
}

/// An older kernel enforces the part of this that it knows.
#[cfg(target_os = "linux")]
fn restrict_access(folder: &Path) -> Result<(), Box<dyn Error>> {
    use landlock::{
        ABI, Access, AccessFs, AccessNet, PathBeneath, PathFd, Ruleset, RulesetAttr,
        RulesetCreatedAttr, Scope,
    };
    let abi = ABI::V9;
    let readable = PathBeneath::new(PathFd::new(folder)?, AccessFs::ReadFile | AccessFs::ReadDir);
    Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .handle_access(AccessNet::from_all(abi))?
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rule(readable)?
        .restrict_self()?;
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
            restrict_access(&jars).unwrap();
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
