//! The end of a run on the terminal. What matters most comes last, where the eye lands.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::causes::Cause;
use crate::ledger::{ClassId, ClassRecord, Ledger, Stage};
use crate::theme::{Theme, Tone};
use crate::{End, Settings, Verdict, explain, text};

const SLOWEST_CLASSES: usize = 5;
/// A class that is quicker than this is not worth naming as slow.
const SLOW_ENOUGH: Duration = Duration::from_millis(100);
const RETIREMENT_REASONS: usize = 5;
const FAILURES_PER_CLASS: usize = 5;
const FAILURES_PER_CAUSE: usize = 8;
/// The most failures, findings or running classes that are listed.
const LIST_LENGTH: usize = 50;

pub struct Summary<'a> {
    pub ledger: &'a Ledger,
    pub causes: Vec<Cause<'a>>,
    pub settings: &'a Settings,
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
            ledger.unchanged.row(theme),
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
            page += &theme.detail(&format!("after {}", text::some_of(classes)));
        }
        page + &theme.rest(groups.len(), RETIREMENT_REASONS, "more reason")
    }

    fn findings(&self, theme: Theme) -> String {
        let mut page = String::new();
        for finding in self.ledger.findings.iter().take(LIST_LENGTH) {
            page += &theme.row(
                Tone::Warning,
                "NOTE",
                self.ledger.class_title(theme, &finding.class),
            );
            page += &theme.detail(&finding.description);
        }
        page + &theme.rest(self.ledger.findings.len(), LIST_LENGTH, "more note")
    }

    /// Those that share a cause come first, under it.
    fn failures(&self, theme: Theme) -> String {
        let shared = self.causes.iter().filter(|it| it.members.len() > 1);
        let mut page: String = shared.clone().map(|it| self.cause(theme, it)).collect();
        let grouped = BTreeSet::from_iter(shared.flat_map(|it| &it.members).map(|it| it.0));
        let others = (self.ledger.classes.iter())
            .filter(|(id, class)| class.tests.failed > 0 && !grouped.contains(id));
        let others = Vec::from_iter(others);
        if !page.is_empty() && !others.is_empty() {
            let classes = text::count(others.len(), "failed class");
            let row = format_args!("{classes} with no cause in common with another");
            page += &theme.row(Tone::Bad, "OTHER", row);
        }
        page + &self.failure_list(theme, &others, FAILURES_PER_CLASS, LIST_LENGTH)
    }

    fn cause(&self, theme: Theme, cause: &Cause) -> String {
        let row = format!(
            "{} is the likeliest cause of {} in {}",
            text::line(cause.class),
            text::count(cause.failed_tests(), "failure"),
            text::count(cause.members.len(), "class"),
        );
        let mut page = theme.row(Tone::Bad, "CAUSE", row);
        page += &theme.detail(&format!("why: {}", cause.reasons.join("; ")));
        if !cause.alternatives.is_empty() {
            page += &theme.detail(&format!("or else: {}", text::some_of(&cause.alternatives)));
        }
        let first = &cause.members[0].1.failures[0];
        let command = explain::rerun_command(self.settings, &first.pattern);
        page += &theme.detail(&format!("start with: {command}"));
        let per_class = (FAILURES_PER_CAUSE / cause.members.len()).max(1);
        page + &self.failure_list(theme, &cause.members, per_class, FAILURES_PER_CAUSE)
    }

    fn failure_list(
        &self,
        theme: Theme,
        classes: &[(&ClassId, &ClassRecord)],
        per_class: usize,
        in_all: usize,
    ) -> String {
        let failures = classes.iter().flat_map(|(id, class)| {
            let failures = class.failures.iter().take(per_class);
            failures.map(|failure| (id.suite, failure))
        });
        let mut listed = 0;
        let mut page = String::new();
        for (suite, failure) in failures.take(in_all) {
            let name = explain::test_name(&failure.class, &failure.name);
            page += &theme.row(Tone::Bad, "FAIL", self.ledger.title(theme, suite, name));
            page += &theme.detail(&explain::headline(&failure.kind, &failure.message));
            listed += 1;
        }
        let total = classes.iter().map(|it| it.1.tests.failed).sum();
        page + &theme.rest(total, listed, "more failure")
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
        page += &theme.rest(running.len(), LIST_LENGTH, "more class");
        if !waiting.is_empty() {
            let names: Vec<_> = waiting.iter().map(|class| &class.class.name).collect();
            page += &theme.row(Tone::Warning, "NOT RUN", text::count(names.len(), "class"));
            page += &theme.detail(&text::some_of(&names));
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
