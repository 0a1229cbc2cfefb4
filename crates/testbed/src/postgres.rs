//! A private PostgreSQL server.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::{free_port, secret};

const NOBODY: u32 = 65534;

/// Runs the server until its own input ends, as it does when this process dies in any way. SIGQUIT
/// ends Postgres without a checkpoint. The folder, `$0`, goes too unless the input says otherwise.
const KEEPER: &str = r#"
trap '' HUP INT TERM
"$@" </dev/null &
server=$!
read -r order
while kill -s QUIT "$server" 2>/dev/null; do sleep 0.02; done
[ "$order" = keep ] || rm -rf "$0"
"#;

/// A server on a loopback port, as durable as one with default settings. It and its files are gone
/// when this is dropped, or when the process dies.
pub struct Postgres {
    programs: PathBuf,
    dir: TempDir,
    port: u16,
    password: String,
    databases: AtomicU32,
    keeper: Mutex<Option<Child>>,
}

impl Postgres {
    pub fn start() -> Self {
        let dir = TempDir::with_prefix("furrow-postgres-").unwrap();
        let password = secret();
        fs::write(dir.path().join("password"), &password).unwrap();
        if is_root() {
            chown(dir.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let server = Self {
            programs: find_programs(),
            dir,
            port: free_port(),
            password,
            databases: AtomicU32::new(0),
            keeper: Mutex::new(None),
        };
        output_of(server.unprivileged("initdb").args([
            "--pgdata=data",
            "--username=furrow",
            "--pwfile=password",
            "--auth=password",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ]));
        server.resume();
        server
    }

    /// The address of the first database, for its superuser.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Creates an empty database, and gives its address.
    pub fn new_database(&self) -> String {
        let name = format!("furrow_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.query(&self.url(), &format!("CREATE DATABASE {name}"));
        self.url_of(&name)
    }

    /// The rows that `sql` gives in the database at `url`, as text. NULL is an empty string.
    pub fn query(&self, url: &str, sql: &str) -> Vec<Vec<String>> {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]);
        psql.args(["--field-separator=\x1f", "--record-separator-zero"]);
        output_of(psql.args(["--command", sql, url]))
            .split_terminator('\0')
            .map(|row| row.split('\x1f').map(str::to_owned).collect())
            .collect()
    }

    /// [`Self::crash`], and then [`Self::resume`].
    pub fn restart(&self) {
        self.crash();
        self.resume();
    }

    /// Ends the server at once, so that it must recover from its write-ahead log.
    pub fn crash(&self) {
        let mut keeper = self.keeper.lock().unwrap().take().expect("it is running");
        writeln!(keeper.stdin.take().unwrap(), "keep").unwrap();
        keeper.wait().unwrap();
    }

    /// Starts the server on its port, and waits until it takes connections.
    pub fn resume(&self) {
        let mut postgres = self.unprivileged("postgres");
        postgres.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-N", "400"]);
        postgres.args(["-p", &self.port.to_string()]);
        let log = self.dir.path().join("log");
        let keeper = Command::new("/bin/sh")
            .args(["-c", KEEPER])
            .arg(self.dir.path())
            .arg(postgres.get_program())
            .args(postgres.get_args())
            .current_dir(self.dir.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::options().create(true).append(true).open(log).unwrap())
            .process_group(0)
            .spawn()
            .unwrap();
        *self.keeper.lock().unwrap() = Some(keeper);
        let deadline = Instant::now() + Duration::from_secs(120);
        while !self.is_ready() {
            assert!(
                Instant::now() < deadline,
                "Postgres did not start:\n{}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// All that the server has logged.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.path().join("log")).unwrap()).into_owned()
    }

    /// The eighth line of the lock file is the server's state. An exit removes the file.
    fn is_ready(&self) -> bool {
        let lock = fs::read_to_string(self.dir.path().join("data/postmaster.pid"));
        lock.is_ok_and(|it| it.lines().nth(7).is_some_and(|it| it.trim() == "ready"))
    }

    fn url_of(&self, database: &str) -> String {
        let Self { password, port, .. } = self;
        format!("postgres://furrow:{password}@127.0.0.1:{port}/{database}")
    }

    /// Postgres refuses to run as root. The user that stands in keeps root's access to files, since
    /// the programs may be installed in a checkout that only root can enter.
    fn unprivileged(&self, program: &str) -> Command {
        let program = self.programs.join(program);
        let mut command = Command::new(&program);
        if is_root() {
            command = Command::new("setpriv");
            command.args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")]);
            command.args(["--clear-groups", "--securebits=+no_setuid_fixup"]);
            command.args(["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]);
            command.arg(program);
        }
        command.current_dir(self.dir.path());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Ok(Some(keeper)) = self.keeper.get_mut() {
            // Waiting closes its input.
            let _ = keeper.wait();
        }
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The folder of the server's programs. Debian keeps them off the PATH.
fn find_programs() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let server = std::env::split_paths(&path)
        .chain(debian.flatten().map(|it| it.path().join("bin")))
        .find_map(|dir| dir.join("postgres").canonicalize().ok())
        .expect("the tests need PostgreSQL, which scripts/test installs");
    server.parent().map(Path::to_owned).unwrap()
}

fn output_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}\n{complaint}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn rows_survive_a_crash_and_nothing_survives_the_drop() {
        let server = Postgres::start();
        let (first, second) = (server.new_database(), server.new_database());
        server.query(&first, "CREATE TABLE t AS SELECT 1 AS a, 'x|\ny' AS b");
        server.restart();
        assert!(server.log().contains("automatic recovery in progress"));
        assert_eq!(server.query(&first, "TABLE t"), [["1", "x|\ny"]]);
        assert_eq!(server.query(&second, "SELECT to_regclass('t')"), [[""]]);
        assert_eq!(server.query(&second, "SHOW fsync"), [["on"]]);

        let (dir, port) = (server.dir.path().to_owned(), server.port);
        drop(server);
        assert!(!dir.exists());
        assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    }
}
