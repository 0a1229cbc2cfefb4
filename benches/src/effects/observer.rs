//! The JVM that runs traced tests. `Observer.java` describes its requests and answers.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::process;
use crate::subject::Subject;

const ASM: &str = "org.ow2.asm:asm:9.11.1";

macro_rules! source {
    ($class:literal) => {
        (
            $class,
            include_str!(concat!("../../java/effects/", $class, ".java")),
        )
    };
}

const SOURCES: [(&str, &str); 5] = [
    source!("Fingerprint"),
    source!("Observer"),
    source!("Probe"),
    source!("Tracing"),
    source!("TracingLoader"),
];

const FLAGS: [&str; 6] = [
    "-Xmx768m",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Test {
    pub class: String,
    pub id: String,
}

/// How one test went, with or without a mutant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub passed: bool,
    /// How many calls came before the site first ran, if it ran.
    pub calls_before: Option<u64>,
    /// The calls that were under way at that moment, outermost first.
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    pub method: String,
    /// The class that the method was called on. Empty if only that class itself can call it.
    pub subject: String,
    /// What it returned, or `throws` and a class.
    pub value: String,
    /// A hash of all that the returned value holds.
    pub contents: String,
    /// A hash of the receiver's private fields afterwards.
    pub fields: String,
}

pub struct Observer {
    java: Command,
    jvm: Option<Child>,
}

impl Observer {
    /// Compiles the Java in `folder`. `probed` stands in for the subject's main classes.
    pub fn new(subject: &Subject, folder: &Path, probed: &Path) -> Result<Self> {
        let (folders, mut class_path): (Vec<PathBuf>, Vec<PathBuf>) =
            (subject.runner.class_path.iter().cloned()).partition(|entry| entry.is_dir());
        class_path.push(process::maven_artifact(ASM, folder)?);
        let main = if subject.runner.is_on_platform() {
            source!("PlatformObserver")
        } else {
            source!("JUnit3Observer")
        };
        let sources: BTreeMap<_, _> = (SOURCES.into_iter().chain([main]))
            .map(|(class, text)| (class.into(), text.into()))
            .collect();
        let mut compiler = subject.runner.clone();
        compiler.class_path.clone_from(&class_path);
        compiler.compile(&sources, &folder.join("observer"))?;
        class_path.push(folder.join("observer"));

        let mut java = subject.runner.jvm(&FLAGS.map(String::from), &class_path)?;
        java.arg(main.0);
        for entry in &folders {
            java.arg(if *entry == subject.classes {
                probed
            } else {
                entry
            });
        }
        java.stdin(Stdio::piped()).stdout(Stdio::piped());
        java.stderr(File::create(folder.join("observer.log"))?);
        Ok(Self { java, jvm: None })
    }

    /// For each site that the class reaches, the first of its passing tests to do so.
    pub fn cover(&mut self, class: &str) -> Result<Vec<(Test, Vec<u16>)>> {
        let mut covering = Vec::new();
        for line in self.ask(&["cover", class])?.unwrap_or_default() {
            let mut fields = line.split('\t');
            let test = Test {
                class: class.into(),
                id: fields.next().unwrap_or_default().into(),
            };
            covering.push((test, fields.map(str::parse).collect::<Result<_, _>>()?));
        }
        Ok(covering)
    }

    /// `mutated` is a class's name and its new file. Gives nothing if the test hung or died.
    pub fn watch(
        &mut self,
        test: &Test,
        site: u16,
        mutated: Option<(&str, &Path)>,
    ) -> Result<Option<Trace>> {
        let site = site.to_string();
        let mut request = vec!["watch", &test.class, &test.id, &site];
        if let Some((class, file)) = mutated {
            request.extend([class, file.to_str().context("the path is not UTF-8")?]);
        }
        let Some(lines) = self.ask(&request)? else {
            return Ok(None);
        };
        let head = lines.first().and_then(|line| line.split_once('\t'));
        let (passed, calls_before) = head.context("the observer gave no verdict")?;
        Ok(Some(Trace {
            passed: passed.parse()?,
            calls_before: calls_before.parse().ok(),
            calls: (lines[1..].iter().map(|line| Call::parse(line))).collect::<Result<_>>()?,
        }))
    }

    /// Gives nothing if the JVM ends first. The next request then starts another.
    fn ask(&mut self, request: &[&str]) -> Result<Option<Vec<String>>> {
        let jvm = match &mut self.jvm {
            Some(jvm) => jvm,
            none => none.insert(self.java.spawn()?),
        };
        let input = jvm.stdin.as_mut().expect("piped");
        if writeln!(input, "{}", request.join("\t")).is_ok() {
            let mut answer = Vec::new();
            // Nothing follows an answer until the next request, so the buffer loses nothing.
            for line in BufReader::new(jvm.stdout.as_mut().expect("piped")).lines() {
                match line? {
                    line if line.is_empty() => return Ok(Some(answer)),
                    line => answer.push(line),
                }
            }
        }
        self.stop();
        Ok(None)
    }

    fn stop(&mut self) {
        if let Some(mut jvm) = self.jvm.take() {
            let _ = jvm.kill();
            let _ = jvm.wait();
        }
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Call {
    fn parse(line: &str) -> Result<Self> {
        let [method, subject, value, contents, fields] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            bail!("the observer said {line:?}");
        };
        Ok(Self {
            method: method.into(),
            subject: subject.into(),
            value: value.into(),
            contents: contents.into(),
            fields: fields.into(),
        })
    }
}
