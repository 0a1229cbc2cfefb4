//! Reads a folder of Surefire XML reports.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passed,
    Failed,
    Error,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Test {
    pub class: String,
    pub name: String,
    pub verdict: Verdict,
}

impl Test {
    pub fn failed(&self) -> bool {
        matches!(self.verdict, Verdict::Failed | Verdict::Error)
    }
}

/// What was reported for a top-level class and the classes nested in it.
#[derive(Default)]
pub struct ClassReport {
    pub tests: Vec<Test>,
    pub seconds: f64,
    /// The system properties of its JVM.
    pub properties: BTreeMap<String, String>,
}

/// Reports by top-level class.
#[derive(Default)]
pub struct Reports(pub BTreeMap<String, ClassReport>);

impl Reports {
    /// Reads `folder`, which is missing if no class ran.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut reports = Self::default();
        if !folder.exists() {
            return Ok(reports);
        }
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(class) = name
                .strip_prefix("TEST-")
                .and_then(|n| n.strip_suffix(".xml"))
            {
                let outer = class.split_once('$').map_or(class, |(outer, _)| outer);
                let report = reports.0.entry(outer.to_owned()).or_default();
                (report.add(&String::from_utf8_lossy(&fs::read(&path)?)))
                    .with_context(|| format!("cannot read {}", path.display()))?;
            }
        }
        Ok(reports)
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.0.values().flat_map(|report| &report.tests)
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.tests().filter(|test| test.verdict == verdict).count()
    }

    pub fn failures(&self) -> usize {
        self.tests().filter(|test| test.failed()).count()
    }

    /// Surefire names a new settings file on each JVM's command line, and reports that line.
    /// It reports no properties for a class that is disabled as a whole.
    pub fn require_jvm_for_each_class(&self) -> Result<()> {
        let ran = |report: &&ClassReport| {
            report
                .tests
                .iter()
                .any(|test| test.verdict != Verdict::Skipped)
        };
        let commands: BTreeSet<_> = (self.0.values().filter(ran))
            .filter_map(|report| report.properties.get("sun.java.command"))
            .collect();
        let (classes, jvms) = (self.0.values().filter(ran).count(), commands.len());
        ensure!(
            classes == jvms,
            "Surefire ran {classes} classes in {jvms} JVMs"
        );
        Ok(())
    }
}

impl ClassReport {
    pub fn add(&mut self, xml: &str) -> Result<()> {
        let mut reader = Reader::from_str(xml);
        loop {
            match reader.read_event()? {
                Event::Start(element) | Event::Empty(element) => self.add_element(&element)?,
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn add_element(&mut self, element: &BytesStart) -> Result<()> {
        let attribute = |name: &str| -> Result<String> {
            Ok(match element.try_get_attribute(name)? {
                Some(found) => found
                    .normalized_value(XmlVersion::Implicit1_0)?
                    .into_owned(),
                None => String::new(),
            })
        };
        match element.name().as_ref() {
            "testsuite" => self.seconds = self.seconds.max(attribute("time")?.parse()?),
            "property" => {
                self.properties
                    .insert(attribute("name")?, attribute("value")?);
            }
            "testcase" => self.tests.push(Test {
                class: attribute("classname")?,
                name: normalize(&attribute("name")?),
                verdict: Verdict::Passed,
            }),
            "failure" => self.set_verdict(Verdict::Failed)?,
            "error" => self.set_verdict(Verdict::Error)?,
            "skipped" => self.set_verdict(Verdict::Skipped)?,
            _ => {}
        }
        Ok(())
    }

    fn set_verdict(&mut self, verdict: Verdict) -> Result<()> {
        self.tests
            .last_mut()
            .context("a verdict outside a test")?
            .verdict = verdict;
        Ok(())
    }
}

/// Surefire's versions spell parameter lists differently, as in `parse{String}[1]`, so those are
/// dropped. Some give a factory's tests no number, so those lose theirs.
fn normalize(name: &str) -> String {
    let Some((method, rest)) = name.split_once(['(', '{']) else {
        return name.to_owned();
    };
    match rest.split_once([')', '}']) {
        Some(("", _)) | None => method.to_owned(),
        Some((_, numbers)) => format!("{method}{numbers}"),
    }
}
