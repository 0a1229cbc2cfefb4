//! Keeps a job's secrets out of what is stored of its results.

use std::borrow::Cow;
use std::cmp::Reverse;

use furrow_protocol::{ClassResult, Ending, Event, Finding, Job, MASK, Output};

/// "key" alone would also match a cache's or a project's.
const TELLING_WORDS: [&str; 9] = [
    "accesskey",
    "apikey",
    "credential",
    "passphrase",
    "passw",
    "privatekey",
    "secret",
    "signingkey",
    "token",
];
/// A shorter value would also match where it is no secret.
const MIN_BYTES: usize = 6;

/// The values of the properties and variables whose names say that they are secret.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(job: &Job) -> Self {
        let is_secret = |(name, value): &(&str, &str)| {
            let name = name.replace(['_', '-', '.'], "").to_ascii_lowercase();
            value.len() >= MIN_BYTES && TELLING_WORDS.iter().any(|it| name.contains(it))
        };
        let mut values = Vec::new();
        for suite in &job.suites {
            let (launch, flags) = (&suite.launch, suite.launch.flags(|_| None));
            let variables = launch.environment.iter();
            let settings = (launch.properties.iter().chain(&suite.framework.parameters))
                .chain(variables.filter_map(|(name, value)| Some((name, value.as_ref()?))))
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .chain(
                    flags
                        .iter()
                        .filter_map(|it| it.strip_prefix("-D")?.split_once('=')),
                );
            values.extend(settings.filter(is_secret).map(|it| it.1.to_owned()));
        }
        // One secret may hold another.
        values.sort_unstable_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
        values.dedup();
        Self(values)
    }

    pub fn hidden(&self, mut text: String) -> String {
        self.hide(&mut text);
        text
    }

    /// The events as they may be stored.
    pub fn hidden_in<'a>(&self, events: &'a [Event]) -> Cow<'a, [Event]> {
        if self.0.is_empty() {
            return events.into();
        }
        let mut events = events.to_vec();
        for event in &mut events {
            match event {
                Event::Confirming(result) | Event::Finished(result) => self.hide_in_result(result),
                Event::Retired { reason, .. } => self.hide(reason),
                _ => {}
            }
        }
        events.into()
    }

    fn hide(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, MASK);
            }
        }
    }

    fn hide_in_result(&self, result: &mut ClassResult) {
        let run = &mut result.run;
        self.hide_in_output(&mut run.output);
        if let Ending::TimedOut { thread_dump, .. } = &mut run.ending {
            self.hide(thread_dump);
        }
        let earlier = match &mut result.finding {
            Some(Finding::Flaky { failures }) => &mut failures[..],
            Some(Finding::AuditDifference { tests }) => {
                tests.iter_mut().for_each(|it| self.hide(it));
                &mut []
            }
            _ => &mut [],
        };
        for test in run.tests.iter_mut().chain(earlier) {
            self.hide_in_output(&mut test.output);
            self.hide(&mut test.name);
            (test.display_name.iter_mut().chain(&mut test.method)).for_each(|it| self.hide(it));
            if let Some(problem) = &mut test.problem {
                self.hide(&mut problem.message);
                self.hide(&mut problem.trace);
            }
        }
    }

    fn hide_in_output(&self, output: &mut Output) {
        self.hide(&mut output.stdout);
        self.hide(&mut output.stderr);
    }
}
