//! One test JVM, watched from outside.

use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use furrow_jvm::ProcessGroup;
use furrow_protocol::{ClassRun, Ending, TestClass, VmMetrics};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::Error;
use crate::capture::Capture;
use crate::class_service::Tray;
use crate::command::{Pipes, Prepared};
use crate::deadline::Deadline;
use crate::gauge::Gauge;
use crate::host::Meter;
use crate::recorder::Recorder;
use crate::wire::{self, ClassEnd, Garbled, Record};

const BOOT_LIMIT: Duration = Duration::from_secs(300);
/// What HotSpot prints last under `-XX:+ExitOnOutOfMemoryError`.
const OUT_OF_MEMORY_EXIT: &str = "Terminating due to java.lang.OutOfMemoryError";
const THREAD_DUMP_LIMIT: Duration = Duration::from_secs(3);
const THREAD_DUMP_BYTES: usize = 256 << 10;

/// Dropping it kills the JVM, and every process that the JVM started.
pub struct Jvm {
    /// The classes that it has run, in order.
    pub history: Vec<TestClass>,
    /// Changes as each test begins.
    pub test_started: watch::Sender<()>,
    /// Of the latest class. The first one bears the cost of starting.
    pub last_metrics: VmMetrics,
    gauge: Gauge,
    child: Child,
    group: ProcessGroup,
    pipes: Pipes,
    resets: bool,
    tray: Option<Tray>,
    /// The first command, until it is sent.
    setup: Option<Vec<u8>>,
    meter: Arc<Meter>,
}

/// Why listening to the JVM stopped.
enum Stop {
    Ready,
    ClassEnded(ClassEnd),
    TimedOut,
    Ended(Ending),
}

impl Jvm {
    pub fn spawn(prepared: Prepared, meter: Arc<Meter>) -> Result<Self, Error> {
        let Prepared {
            mut command,
            pipes,
            resets,
            tray,
            setup,
        } = prepared;
        let group = ProcessGroup::new().map_err(Error::host("start a process"))?;
        group.adopt(&mut command);
        let java = command.get_program().display().to_string();
        let child = tokio::process::Command::from(command).spawn();
        Ok(Self {
            history: Vec::new(),
            test_started: watch::Sender::default(),
            last_metrics: VmMetrics::default(),
            gauge: Gauge::default(),
            child: child.map_err(|cause| match cause.kind() {
                ErrorKind::OutOfMemory | ErrorKind::WouldBlock => Error::host("start a JVM")(cause),
                _ => Error::Start(format!("{java}: {cause}")),
            })?,
            group,
            pipes,
            resets,
            tray,
            setup: Some(setup),
            meter,
        })
    }

    /// For a JVM that has not been booted.
    pub fn replace_setup(&mut self, setup: Vec<u8>) {
        self.setup = Some(setup);
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits for the runner. It is no error if the host killed the JVM: its first class finds that.
    pub async fn boot(&mut self) -> Result<(), Error> {
        let Some(setup) = self.setup.take() else {
            return Ok(());
        };
        let mut recorder = Recorder::new("");
        let stop = self
            .listen(
                &setup,
                &mut recorder,
                &mut Deadline::after(Some(BOOT_LIMIT)),
            )
            .await;
        let how = match stop {
            Stop::Ready | Stop::Ended(Ending::Lost { .. }) => return Ok(()),
            Stop::Ended(Ending::Died { how }) => how,
            _ => {
                let cause = io::Error::other(format!("it was not ready after {BOOT_LIMIT:?}"));
                return Err(Error::host("start a JVM")(cause));
            }
        };
        let output = recorder.finish(Ending::Completed).output;
        let said = [output.stdout.trim(), output.stderr.trim()].join("\n");
        Err(Error::Start(format!("it {how}\n{}", said.trim())))
    }

    /// The JVM can go on only if the class ends as [`Ending::Completed`].
    pub async fn run(
        &mut self,
        class: &TestClass,
        limit: Option<Duration>,
    ) -> (ClassRun, ClassEnd) {
        if self.history.is_empty() {
            self.meter.count_jvm();
        }
        self.history.push(class.clone());
        let mut recorder = Recorder::new(&class.name);
        let mut deadline = Deadline::after(limit);
        let (ending, end) = match self
            .listen(&wire::run(class), &mut recorder, &mut deadline)
            .await
        {
            Stop::ClassEnded(end) => (Ending::Completed, end),
            Stop::Ended(_)
                if self.resets && recorder.streams.stdout.last_line_has(OUT_OF_MEMORY_EXIT) =>
            {
                recorder.forget_running();
                let distrust = Some("ran out of memory".to_owned());
                (
                    Ending::Completed,
                    ClassEnd {
                        distrust,
                        ..ClassEnd::default()
                    },
                )
            }
            Stop::Ended(ending) => (ending, ClassEnd::default()),
            Stop::Ready => (garbled(), ClassEnd::default()),
            Stop::TimedOut => {
                let (limit, thread_dump) = (limit.unwrap_or_default(), self.thread_dump().await);
                (Ending::TimedOut { limit, thread_dump }, ClassEnd::default())
            }
        };
        let measured = self.child.id().map(|id| self.gauge.read(id));
        self.last_metrics = measured.unwrap_or_default();
        self.meter.note_peak_rss(self.last_metrics.peak_rss_bytes);
        if ending != Ending::Completed {
            self.group.kill();
        }
        end.pause.inspect(|&pause| self.meter.note_pause(pause));
        let mut run = recorder.finish(ending);
        let inputs = |tray: &Tray| tray.lock().expect("no panic while locked").take();
        run.inputs = self.tray.as_ref().and_then(inputs);
        if run.failures().next().is_some() && deadline.stalled() {
            let reason = "the host was suspended while the class ran".to_owned();
            run.ending = Ending::Lost { reason };
        }
        (run, end)
    }

    /// Lets shutdown hooks run for up to `grace`, and returns once the JVM's ports and locks are free.
    /// Says whether it exited by itself, with success.
    pub async fn close(mut self, grace: Duration) -> bool {
        self.pipes.commands = None;
        let (mut unheard, mut deadline) = (Recorder::new(""), Deadline::after(Some(grace)));
        self.listen(&[], &mut unheard, &mut deadline).await;
        self.group.kill();
        self.child.wait().await.is_ok_and(|it| it.success())
    }

    /// Sends a command, and takes in all that the JVM says until one of them has an answer.
    async fn listen(
        &mut self,
        mut command: &[u8],
        recorder: &mut Recorder,
        deadline: &mut Deadline,
    ) -> Stop {
        let Pipes {
            commands,
            events,
            stdout,
            stderr,
        } = &mut self.pipes;
        let mut passed = std::pin::pin!(deadline.passed());
        loop {
            let mut stop = None;
            tokio::select! {
                sent = async { commands.as_mut()?.write(command).await.ok() }, if !command.is_empty() => {
                    command = &command[sent.unwrap_or(command.len())..];
                }
                () = events.fill() => {}
                () = stdout.fill() => {}
                () = stderr.fill() => {}
                () = &mut passed => stop = Some(Stop::TimedOut),
                status = self.child.wait() => stop = Some(Stop::Ended(ending_of(status.ok()))),
            }
            if stop.is_some() {
                events.drain();
            }
            let stop = take_records(&mut events.bytes, recorder, &self.test_started).or(stop);
            for (pipe, capture) in [
                (&mut *stdout, &mut recorder.streams.stdout),
                (&mut *stderr, &mut recorder.streams.stderr),
            ] {
                if stop.is_some() {
                    pipe.drain();
                }
                capture.push(&pipe.bytes);
                pipe.bytes.clear();
            }
            if let Some(stop) = stop {
                return stop;
            }
        }
    }

    /// HotSpot prints one to its standard output on SIGQUIT, however stuck the Java code is.
    async fn thread_dump(&mut self) -> String {
        let mut dump = Capture::new(THREAD_DUMP_BYTES);
        let process = self.child.id().and_then(|id| Pid::from_raw(id as i32));
        if process.is_some_and(|it| kill_process(it, Signal::QUIT).is_ok()) {
            let stdout = &mut self.pipes.stdout;
            let _ = timeout(THREAD_DUMP_LIMIT, async {
                stdout.fill().await;
                // It has no mark at its end, so a silence has to do.
                while timeout(Duration::from_millis(200), stdout.fill())
                    .await
                    .is_ok()
                {
                    dump.push(&std::mem::take(&mut stdout.bytes));
                }
            })
            .await;
            dump.push(&stdout.bytes);
        }
        dump.into_text()
    }
}

fn take_records(
    bytes: &mut Vec<u8>,
    recorder: &mut Recorder,
    test_started: &watch::Sender<()>,
) -> Option<Stop> {
    let mut rest = &bytes[..];
    let stop = loop {
        match wire::next_record(&mut rest) {
            Ok(None) => break None,
            Err(Garbled) => break Some(Stop::Ended(garbled())),
            Ok(Some(record)) => match record {
                Record::TestStarted { key, name } => {
                    recorder.test_started(key, name);
                    test_started.send_replace(());
                }
                Record::TestEnded {
                    key,
                    status,
                    duration,
                    problem,
                } => {
                    recorder.test_ended(key, status, duration, problem);
                }
                Record::Stdout(text) => recorder.current_streams().stdout.push(text),
                Record::Stderr(text) => recorder.current_streams().stderr.push(text),
                Record::Ready => break Some(Stop::Ready),
                Record::ClassEnded(end) => break Some(Stop::ClassEnded(end)),
                Record::OutOfMemory => {
                    break Some(Stop::Ended(died(
                        "ran out of heap (java.lang.OutOfMemoryError)",
                    )));
                }
            },
        }
    };
    bytes.drain(..bytes.len() - rest.len());
    stop
}

fn ending_of(status: Option<ExitStatus>) -> Ending {
    match (
        status.and_then(|it| it.code()),
        status.and_then(|it| it.signal()),
    ) {
        (Some(code), _) => died(&format!("exited with status {code}")),
        (_, Some(signal)) if signal != Signal::KILL.as_raw() => {
            died(&format!("died of signal {signal}"))
        }
        _ => Ending::Lost {
            reason: "the JVM was killed from outside, as when a host runs out of memory".to_owned(),
        },
    }
}

fn garbled() -> Ending {
    died("wrote something to furrow's pipe that was no result")
}

fn died(how: &str) -> Ending {
    Ending::Died {
        how: how.to_owned(),
    }
}
