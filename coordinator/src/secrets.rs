//! Keeps a job's secrets out of what its tests print.

use std::cmp::Reverse;

use furrow_protocol::{ClassRun, Ending, Job, MASK, Output};

const TELLING_WORDS: [&str; 6] = [
    "credential",
    "key",
    "passphrase",
    "passw",
    "secret",
    "token",
];
/// A shorter value would also match where it is no secret.
const MIN_BYTES: usize = 6;

/// The values of the properties and variables whose names say that they are secret.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(job: &Job) -> Self {
        let settings = job.suites.iter().flat_map(|suite| {
            let launch = &suite.launch;
            let flags = launch.jvm_args.iter();
            let variables = launch.environment.iter();
            (launch.properties.iter().chain(&suite.framework.parameters))
                .chain(variables.filter_map(|(name, value)| Some((name, value.as_ref()?))))
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .chain(flags.filter_map(|it| it.strip_prefix("-D")?.split_once('=')))
        });
        let is_secret = |(name, value): &(&str, &str)| {
            let name = name.to_ascii_lowercase();
            value.len() >= MIN_BYTES && TELLING_WORDS.iter().any(|it| name.contains(it))
        };
        let mut values = Vec::from_iter(settings.filter(is_secret).map(|it| it.1.to_owned()));
        // One secret may hold another.
        values.sort_unstable_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
        values.dedup();
        Self(values)
    }

    pub fn hide(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, MASK);
            }
        }
    }

    pub fn hide_in_run(&self, run: &mut ClassRun) {
        self.hide_in_output(&mut run.output);
        if let Ending::TimedOut { thread_dump, .. } = &mut run.ending {
            self.hide(thread_dump);
        }
        for test in &mut run.tests {
            self.hide_in_output(&mut test.output);
            test.display_name.iter_mut().for_each(|it| self.hide(it));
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
