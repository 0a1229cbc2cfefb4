//! Analyses class files. It runs in the sealed child, in their folder.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use furrow_build::check_jars;
use furrow_dependence::Sources;
use furrow_deps::Question;
use furrow_protocol::Launch;
use serde::{Deserialize, Serialize};

use super::JarsToAnalyse;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub subject: Subject,
    pub java_home: Option<PathBuf>,
    pub java_version: u32,
    pub question: Question,
}

#[derive(Serialize, Deserialize)]
pub enum Subject {
    Jars(JarsToAnalyse),
    /// The launch and the test classes of each.
    Suites(Vec<(Launch, Vec<String>)>),
}

/// The child may start no other.
pub fn use_only_this_thread() -> Result<(), rayon::ThreadPoolBuildError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.use_current_thread().build_global()
}

/// The outer error says what is wrong with the request.
pub fn answer(request: Request, out: &mut impl Write) -> Result<io::Result<()>, String> {
    let mut sources = match request.subject {
        Subject::Jars(jars) => Sources {
            classes: jars.classes,
            tests: jars.tests,
            libraries: jars.lib,
            java_home: None,
            java_version: request.java_version,
        },
        Subject::Suites(suites) => join(&suites),
    };
    sources.java_home = request.java_home;
    for list in [&sources.classes, &sources.tests, &sources.libraries] {
        check_jars(list).map_err(|it| it.to_string())?;
    }
    let answer = furrow_deps::answer(sources, &request.question, None);
    Ok(answer.map_err(|it| it.to_string())?.write(out))
}

/// One module's tests may be on the class path of another, and are still tests.
fn join(suites: &[(Launch, Vec<String>)]) -> Sources {
    let mut all = Sources::default();
    for (launch, tests) in suites {
        let one = Sources::of_launch(launch).with_tests(tests.iter().map(String::as_str));
        all.tests.extend(one.tests);
        all.classes.extend(one.classes);
        all.libraries.extend(one.libraries);
        all.java_version = all.java_version.max(one.java_version);
    }
    let mut seen = HashSet::new();
    for list in [&mut all.tests, &mut all.classes, &mut all.libraries] {
        list.retain(|entry| seen.insert(entry.clone()));
    }
    all
}
