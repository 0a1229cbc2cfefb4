//! Tells the classes of `fixtures/constraints` what to do, and so sees when they run.

#![allow(dead_code, reason = "each test file uses a part of this")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use furrow_testbed::free_port;

use crate::support::{Corpus, Run};

pub const CHAIN: &str =
    "[[constraints.chain]]\nclasses = ['OpenTest', 'FillTest', 'bound.CloseTest']\n";

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Director {
    listener: TcpListener,
    /// What the `Port` classes bind.
    port: u16,
}

/// A class that runs, and waits for an answer.
pub struct Visit {
    /// Without `Test`.
    pub class: String,
    pub jvm: u32,
    stream: TcpStream,
}

impl Director {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = free_port();
        Self { listener, port }
    }

    /// The classes, with these settings.
    pub fn corpus(&self, settings: &str) -> Corpus {
        let corpus = Corpus::compile(&["constraints"], 17, "junit5");
        self.configure(&corpus, settings);
        corpus
    }

    pub fn configure(&self, corpus: &Corpus, settings: &str) {
        let (own, port) = (self.listener.local_addr().unwrap().port(), self.port);
        let flags = format!("jvm-arg = ['-Ddirector={own}', '-Dport={port}']");
        fs::write(corpus.path("furrow.toml"), format!("{flags}\n{settings}")).unwrap();
    }

    /// A name that no other test on this host has.
    pub fn lock_name(&self, label: &str) -> String {
        format!("{label}-{}", self.port)
    }

    pub fn lock(&self, label: &str, classes: &str) -> String {
        let name = self.lock_name(label);
        format!("[[constraints.lock]]\nname = '{name}'\nclasses = ['{classes}']\n")
    }

    pub fn is_held(&self, label: &str) -> bool {
        let sockets = fs::read_to_string("/proc/net/unix").unwrap();
        sockets.contains(&format!("furrow-lock/{}\n", self.lock_name(label)))
    }

    pub fn visit_within(&self, patience: Duration) -> Option<Visit> {
        let since = Instant::now();
        let stream = loop {
            match self.listener.accept() {
                Ok((stream, _)) => break stream,
                Err(_) if since.elapsed() > patience => return None,
                Err(_) => thread::sleep(Duration::from_millis(10)),
            }
        };
        let mut line = String::new();
        BufReader::new(&stream).read_line(&mut line).unwrap();
        let (class, jvm) = line.trim().split_once(' ').unwrap();
        Some(Visit {
            class: class.to_owned(),
            jvm: jvm.parse().unwrap(),
            stream,
        })
    }

    /// The next class to run, whose name must start with `class`.
    #[track_caller]
    pub fn expect(&self, class: &str) -> Visit {
        let visit = self.visit_within(PATIENCE);
        let visit = visit.unwrap_or_else(|| panic!("{class} did not run"));
        assert!(
            visit.class.starts_with(class),
            "{} ran for {class}",
            visit.class
        );
        visit
    }

    /// Runs the command to its end. Also gives the classes that ran, in order.
    pub fn direct(
        &self,
        mut command: Command,
        mut answer: impl FnMut(&Visit) -> &'static str,
    ) -> (Run, String) {
        let run = thread::spawn(move || Run::of(&mut command));
        let mut classes = Vec::new();
        let since = Instant::now();
        while !run.is_finished() {
            assert!(
                since.elapsed() < 3 * PATIENCE,
                "the run hangs after {classes:?}"
            );
            if let Some(visit) = self.visit_within(Duration::from_millis(50)) {
                classes.push(visit.class.clone());
                let answer = answer(&visit);
                visit.answer(answer);
            }
        }
        (run.join().unwrap(), classes.join(" "))
    }
}

impl Visit {
    /// `pass`, `fail`, `exit`, or the milliseconds to sleep before it passes.
    pub fn answer(mut self, answer: &str) {
        writeln!(self.stream, "{answer}").unwrap();
    }
}

/// Answers `answer` to the first so many visits of `class`, and lets all else pass.
pub fn at_first(
    mut times: usize,
    class: &'static str,
    answer: &'static str,
) -> impl FnMut(&Visit) -> &'static str {
    move |visit| match visit.class == class && times > 0 {
        true => {
            times -= 1;
            answer
        }
        false => "pass",
    }
}

/// Such as `Close:passed Fill:failed`, with one word for each result.
pub fn verdicts(run: &Run) -> String {
    let word = |class: &serde_json::Value| {
        let [name, outcome] = ["name", "outcome"].map(|it| class[it].as_str().unwrap());
        format!(
            "{}:{outcome}",
            name.replace("bound.", "").replace("Test", "")
        )
    };
    let mut words = Vec::from_iter(run.list("classes").iter().map(word));
    words.sort();
    words.join(" ")
}
