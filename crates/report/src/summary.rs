//! The end of a run on the terminal. What matters most comes last, where the eye lands.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::ledger::{Ledger, Stage};
use crate::theme::{Theme, Tone};
use crate::{End, Verdict, explain, text};

const SLOWEST_CLASSES: usize = 5;
/// A class that is quicker than this is not worth naming as slow.
const SLOW_ENOUGH: Duration = Duration::from_millis(100);
const RETIREMENT_REASONS: usize = 5;
const FAILURES_PER_CLASS: usize = 5;
/// The most failures, findings or running classes that are listed.
const LIST_LENGTH: usize = 50;

pub struct Summary<'a> {
    pub ledger: &'a Ledger,
    pub end: &'a End,
    /// Of the whole run.
    pub duration: Duration,
    /// Whether a build tool ran.
    pub built: bool,
}

impl Summary<'_> {
    /// All the time outside jobs.
    pub fn build_time(&self) -> Duration {
        self.duration.saturating_sub(self.ledger.test_phase())
    }

    /// Empty if no class ran and the caller has an error to give, which should stand alone.
    pub fn page(&self, theme: Theme) -> String {
        let ledger = self.ledger;
        let nothing_ran = ledger.classes.is_empty()
            && ledger
                .unfinished
                .iter()
                .all(|class| class.stage == Stage::NotStarted);
        let is_error =
            matches!(self.end, End::Aborted(_)) || ledger.verdict(self.end) == Verdict::NoTests;
        if nothing_ran && is_error {
            return String::new();
        }
        [
            theme.paint(Tone::Faint, "──────────") + "\n",
            self.slowest(theme),
            self.jvms(theme),
            self.retirements(theme),
            self.findings(theme),
            self.failures(theme),
            self.unfinished(theme),
            self.totals(theme),
        ]
        .concat()
    }

    fn slowest(&self, theme: Theme) -> String {
        let classes = &self.ledger.classes;
        let mut slow: Vec<_> = (classes.iter())
            .filter(|(_, class)| classes.len() > 1 && class.duration >= SLOW_ENOUGH)
            .collect();
        slow.sort_by_key(|(_, class)| Reverse(class.duration));
        let mut label = "Slowest";
        let mut page = String::new();
        for (id, class) in slow.into_iter().take(SLOWEST_CLASSES) {
            let title = self.ledger.class_title(theme, id);
            page += &theme.timed_row(
                Tone::Neutral,
                std::mem::take(&mut label),
                class.duration,
                title,
            );
        }
        page
    }

    fn jvms(&self, theme: Theme) -> String {
        let usage = self.ledger.usage();
        if usage.jvms_used == 0 {
            return String::new();
        }
        let mut facts = vec![format!("{} used", usage.jvms_used)];
        if !self.ledger.retirements.is_empty() {
            facts.push(format!("{} retired", self.ledger.retirements.len()));
        }
        facts.extend(
            usage
                .peak_rss_bytes
                .map(|bytes| format!("largest {} MiB", bytes >> 20)),
        );
        facts.extend(
            usage
                .median_pause
                .map(|pause| format!("{:.1}ms between classes", pause.as_secs_f64() * 1e3)),
        );
        theme.row(Tone::Neutral, "JVMs", facts.join(", "))
    }

    fn retirements(&self, theme: Theme) -> String {
        // Reasons that differ only in a thread's or a port's number are one reason.
        let mut groups = BTreeMap::new();
        for (class, reason) in &self.ledger.retirements {
            let key = reason.replace(|c: char| c.is_ascii_digit(), "");
            groups
                .entry(key)
                .or_insert((reason, Vec::new()))
                .1
                .push(&class.name);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|(_, classes)| Reverse(classes.len()));
        let mut label = "Retired";
        let mut page = String::new();
        for (reason, classes) in groups.iter().take(RETIREMENT_REASONS) {
            let text = format_args!("{}× {reason}", classes.len());
            page += &theme.row(Tone::Neutral, std::mem::take(&mut label), text);
            page += &detail(theme, &format!("after {}", text::some_of(classes)));
        }
        page + &rest(theme, groups.len(), RETIREMENT_REASONS, "more reason")
    }

    fn findings(&self, theme: Theme) -> String {
        let mut page = String::new();
        for finding in self.ledger.findings.iter().take(LIST_LENGTH) {
            page += &theme.row(
                Tone::Warning,
                "NOTE",
                self.ledger.class_title(theme, &finding.class),
            );
            page += &detail(theme, &finding.description);
        }
        page + &rest(theme, self.ledger.findings.len(), LIST_LENGTH, "more note")
    }

    fn failures(&self, theme: Theme) -> String {
        let failures = self.ledger.classes.iter().flat_map(|(id, class)| {
            class
                .failures
                .iter()
                .take(FAILURES_PER_CLASS)
                .map(|failure| (id.suite, failure))
        });
        let mut listed = 0;
        let mut page = String::new();
        for (suite, failure) in failures.take(LIST_LENGTH) {
            let name = explain::test_name(&failure.class, &failure.name);
            page += &theme.row(Tone::Bad, "FAIL", self.ledger.title(theme, suite, name));
            page += &detail(theme, &explain::headline(&failure.kind, &failure.message));
            listed += 1;
        }
        page + &rest(
            theme,
            self.ledger.test_tally().failed,
            listed,
            "more failure",
        )
    }

    fn unfinished(&self, theme: Theme) -> String {
        let (waiting, running): (Vec<_>, Vec<_>) =
            (self.ledger.unfinished.iter()).partition(|class| class.stage == Stage::NotStarted);
        let mut page = String::new();
        for class in running.iter().take(LIST_LENGTH) {
            let title = self.ledger.class_title(theme, &class.class);
            let state = match class.stage {
                Stage::Confirming => "had failed, and was being confirmed",
                _ => "was running",
            };
            page += &theme.row(Tone::Warning, "STOPPED", format_args!("{title} {state}"));
        }
        page += &rest(theme, running.len(), LIST_LENGTH, "more class");
        if !waiting.is_empty() {
            let names: Vec<_> = waiting.iter().map(|class| &class.class.name).collect();
            page += &theme.row(Tone::Warning, "NOT RUN", text::count(names.len(), "class"));
            page += &detail(theme, &text::some_of(&names));
        }
        page
    }

    fn totals(&self, theme: Theme) -> String {
        let ledger = self.ledger;
        let mut page = String::new();
        for (label, tally) in [
            ("Classes", ledger.class_tally()),
            ("Tests", ledger.test_tally()),
        ] {
            if tally.total() > 0 {
                page += &theme.row(Tone::Neutral, label, theme.tally(tally));
            }
        }
        let (tone, label) = match ledger.verdict(self.end) {
            Verdict::Passed => (Tone::Good, "PASSED"),
            Verdict::Failed => (Tone::Bad, "FAILED"),
            Verdict::NoTests => (Tone::Bad, "NO TESTS"),
            Verdict::Unfinished => (Tone::Bad, "UNFINISHED"),
        };
        let mut text = format!("in {}", text::seconds(self.duration));
        if self.built {
            let [build, tests] = [self.build_time(), ledger.test_phase()].map(text::seconds);
            text += &format!(" (build {build}, tests {tests})");
        }
        text += match self.end {
            End::Complete if ledger.lost > 0 => ": a host failed",
            End::Complete if !ledger.unfinished.is_empty() => ": not every class has a result",
            End::Complete => "",
            End::FailedFast => ": stopped at the first failure",
            End::Interrupted => ": interrupted",
            End::Aborted(_) => ": stopped by an error",
        };
        page + &theme.row(tone, label, text)
    }
}

/// A line that belongs to the one above it.
fn detail(theme: Theme, text: &str) -> String {
    match text {
        "" => String::new(),
        _ => theme.row(Tone::Faint, "", format_args!("  {text}")),
    }
}

/// Counts what a list left out.
fn rest(theme: Theme, total: usize, listed: usize, noun: &str) -> String {
    match total.saturating_sub(listed) {
        0 => String::new(),
        rest => theme.row(
            Tone::Faint,
            "",
            format_args!("… and {}", text::count(rest, noun)),
        ),
    }
}
