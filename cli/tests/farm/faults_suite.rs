//! Generated suites whose every result is known.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use fastrand::Rng;
use tempfile::TempDir;

use crate::support::Corpus;

/// Tests' names and statuses, sorted. A test that was counted twice is here twice.
pub type Tests = Vec<(String, String)>;
/// By class.
pub type Results = BTreeMap<String, Tests>;

/// Classes that take the properties of `fixtures/farm/paced/Pace.java`.
pub struct Suite {
    pub corpus: Corpus,
    planted: Results,
}

impl Suite {
    /// Classes of one passing test.
    pub fn plain(classes: usize) -> Self {
        Self::compile(&vec![vec!["passed"]; classes])
    }

    /// 10,000 tests. Some are skipped, as is one whole class, and four fail in a red run.
    pub fn large(rng: &mut Rng) -> Self {
        let mut status = || {
            if rng.u8(..32) == 0 {
                "skipped"
            } else {
                "passed"
            }
        };
        let mut classes: Vec<Vec<_>> = (0..250)
            .map(|_| (0..40).map(|_| status()).collect())
            .collect();
        classes[0].fill("skipped");
        classes[1][rng.usize(..40)] = "failed";
        classes[2][rng.usize(..40)] = "errored";
        classes[3][0] = "failed";
        classes[3][39] = "errored";
        rng.shuffle(&mut classes);
        Self::compile(&classes)
    }

    fn compile(classes: &[Vec<&str>]) -> Self {
        let sources = TempDir::new().unwrap();
        let mut planted = Results::new();
        for (number, statuses) in classes.iter().enumerate() {
            let name = format!("C{number:03}Test");
            let tests: Tests = (statuses.iter().enumerate())
                .map(|(number, &status)| (format!("t{number:02}"), status.to_owned()))
                .collect();
            let file = sources.path().join(format!("{name}.java"));
            fs::write(file, source(&name, &tests)).unwrap();
            planted.insert(format!("paced.{name}"), tests);
        }
        let folders = ["farm/paced", sources.path().to_str().unwrap()];
        let corpus = Corpus::compile(&folders, 17, "junit5");
        Self { corpus, planted }
    }

    pub fn expected(&self, is_red: bool) -> Results {
        let mut results = self.planted.clone();
        for (_, status) in results.values_mut().flatten() {
            if !is_red && is_failure(status) {
                "passed".clone_into(status);
            }
        }
        results
    }
}

pub fn is_failure(status: &str) -> bool {
    matches!(status, "failed" | "errored")
}

fn source(class: &str, tests: &Tests) -> String {
    let mut text = format!(
        "package paced;\nimport org.junit.jupiter.api.*;\nclass {class} {{\n\
         @BeforeAll static void begin() throws Exception {{ Pace.begin(\"{class}\"); }}\n"
    );
    for (name, status) in tests {
        let (annotation, body) = match status.as_str() {
            "skipped" => ("@Disabled", ""),
            "failed" => ("", "Pace.failIfRed();"),
            "errored" => ("", "Pace.throwIfRed();"),
            _ => ("", ""),
        };
        writeln!(text, "@Test {annotation} void {name}() {{ {body} }}").unwrap();
    }
    text + "}\n"
}
