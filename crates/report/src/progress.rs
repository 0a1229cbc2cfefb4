//! How far a job has come, and how long the rest should take. Time is passed in.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use furrow_protocol::Outcome;

use crate::ledger::{ClassId, Tally};
use crate::text;
use crate::theme::{LABEL_WIDTH, Theme, Tone};

const RUNNING_ROWS: usize = 8;
/// Without a live display, a class is named each time that it has run for this much longer.
const SLOW_PERIOD: Duration = Duration::from_secs(60);

pub struct Progress {
    began: Instant,
    first_start: Option<Instant>,
    workers: usize,
    /// On a farm, only the classes that run at once show how many workers the job has.
    counts_workers: bool,
    total: usize,
    /// Includes classes that turned out to hold no tests.
    ended: usize,
    outcomes: Tally,
    running: BTreeMap<ClassId, Running>,
    /// Classes that have not started.
    waiting: Work,
    /// Classes that have ended.
    done: Work,
    /// What the ended classes took: those with a recorded duration, and the others.
    took_known: f64,
    took_unknown: f64,
}

struct Running {
    title: String,
    since: Instant,
    estimate: Option<Duration>,
    confirming: bool,
    slow_notices: u32,
}

/// Some classes, and what history says of them.
#[derive(Default)]
struct Work {
    known: f64,
    known_seconds: f64,
    unknown: f64,
}

impl Work {
    fn add(&mut self, classes: f64, estimate: Option<Duration>) {
        match estimate {
            Some(estimate) => {
                self.known += classes;
                self.known_seconds += classes * estimate.as_secs_f64();
            }
            None => self.unknown += classes,
        }
    }
}

impl Progress {
    pub fn new(total: usize, workers: usize, now: Instant) -> Self {
        Self {
            began: now,
            first_start: None,
            workers: workers.clamp(1, total.max(1)),
            counts_workers: workers == 0,
            total,
            ended: 0,
            outcomes: Tally::default(),
            running: BTreeMap::new(),
            waiting: Work::default(),
            done: Work::default(),
            took_known: 0.0,
            took_unknown: 0.0,
        }
    }

    pub fn plan(&mut self, estimates: impl Iterator<Item = Option<Duration>>) {
        self.waiting = Work::default();
        estimates.for_each(|estimate| self.waiting.add(1.0, estimate));
    }

    pub fn start(
        &mut self,
        class: ClassId,
        title: String,
        estimate: Option<Duration>,
        now: Instant,
    ) {
        self.first_start.get_or_insert(now);
        let running = self.running.entry(class).or_insert_with(|| {
            self.waiting.add(-1.0, estimate);
            Running {
                title,
                since: now,
                estimate,
                confirming: false,
                slow_notices: 0,
            }
        });
        running.since = now;
        running.slow_notices = 0;
        if self.counts_workers {
            let at_once = self.running.values().filter(|it| !it.confirming).count();
            self.workers = self.workers.max(at_once);
        }
    }

    pub fn confirm(&mut self, class: &ClassId) {
        if let Some(running) = self.running.get_mut(class) {
            running.confirming = true;
        }
    }

    /// `result` is `None` for a class without tests.
    pub fn end(
        &mut self,
        class: &ClassId,
        estimate: Option<Duration>,
        result: Option<(Outcome, Duration)>,
    ) {
        if self.running.remove(class).is_none() {
            self.waiting.add(-1.0, estimate);
        }
        self.ended += 1;
        self.done.add(1.0, estimate);
        if let Some((outcome, took)) = result {
            self.outcomes.count(outcome);
            match estimate {
                Some(_) => self.took_known += took.as_secs_f64(),
                None => self.took_unknown += took.as_secs_f64(),
            }
        }
    }

    /// `None` until there is something to go by.
    fn time_left(&self, now: Instant) -> Option<Duration> {
        // A few seconds on both sides keep the first classes, on a cold JVM, from setting the pace.
        const DAMPING: f64 = 5.0;
        let (done, waiting) = (&self.done, &self.waiting);
        let pace = (self.took_known + DAMPING) / (done.known_seconds + DAMPING);
        let typical = if done.unknown > 0.0 {
            self.took_unknown / done.unknown
        } else if done.known + waiting.known > 0.0 {
            pace * (done.known_seconds + waiting.known_seconds) / (done.known + waiting.known)
        } else {
            return None;
        };

        let (mut spent, mut ahead, mut longest) = (self.took_known + self.took_unknown, 0.0, 0.0);
        for class in self.running.values() {
            let elapsed = (now - class.since).as_secs_f64();
            let expected = class.estimate.map_or(typical, |e| pace * e.as_secs_f64());
            let left = f64::max(expected - elapsed, 0.0);
            spent += elapsed;
            ahead += left;
            longest = f64::max(longest, left);
        }

        // Workers' time outside classes went on starting JVMs, resetting and confirming.
        let workers = self.workers as f64;
        let available = workers * (now - self.first_start.unwrap_or(now)).as_secs_f64();
        let overhead = f64::max(available - spent, 0.0) / (self.ended as f64 + workers);
        ahead += pace * waiting.known_seconds + typical * waiting.unknown;
        ahead += overhead * (waiting.known + waiting.unknown);
        Duration::try_from_secs_f64(f64::max(ahead / workers, longest).ceil()).ok()
    }

    /// The live display: the running classes, oldest first, above the bar.
    pub fn draw(&self, theme: Theme, rows: usize, columns: usize, now: Instant) -> String {
        let mut running: Vec<_> = self.running.values().collect();
        running.sort_by_key(|class| class.since);
        let shown = running.len().min(RUNNING_ROWS).min(rows.saturating_sub(3));
        let mut page = String::new();
        for class in &running[..shown] {
            let label = if class.confirming {
                "confirming"
            } else {
                "running"
            };
            let time = format!("[{:>8}] ", text::whole_seconds(now - class.since));
            let room = columns.saturating_sub(LABEL_WIDTH + 1 + time.len());
            page += &theme.row(Tone::Faint, label, time + &keep_end(&class.title, room));
        }
        if shown < running.len() {
            page += &theme.row(
                Tone::Faint,
                "",
                format_args!("and {} more", running.len() - shown),
            );
        }
        page + &self.bar(theme, columns, now)
    }

    fn bar(&self, theme: Theme, columns: usize, now: Instant) -> String {
        let mut counts = format!("{}/{}", self.ended, self.total);
        if self.outcomes.failed > 0 {
            let failed = theme.paint(Tone::Bad, format_args!("{} failed", self.outcomes.failed));
            counts += &format!(", {failed}");
        }
        if let Some(left) = self.time_left(now).filter(|left| !left.is_zero()) {
            counts += &format!(", ~{} left", text::whole_seconds(left));
        }
        let time = format!("[{:>8}] ", text::whole_seconds(now - self.began));
        let room = columns.saturating_sub(LABEL_WIDTH + 1 + time.len());
        let tone = if self.outcomes.failed > 0 {
            Tone::Bad
        } else {
            Tone::Good
        };
        // The width depends on the terminal alone, so that the bar stays put as the counts grow.
        let text = match room.saturating_sub(38).min(40) {
            _ if room < console::measure_text_width(&counts) => counts,
            0..5 => time + &counts,
            width => {
                let filled = (width * self.ended / self.total.max(1)).min(width);
                let done = theme.paint(tone, "━".repeat(filled));
                let ahead = theme.paint(Tone::Faint, "─".repeat(width - filled));
                format!("{time}{done}{ahead} {counts}")
            }
        };
        theme.row(tone, "Testing", text)
    }

    /// A line for each class that has newly run for another minute.
    pub fn slow_notices(&mut self, theme: Theme, now: Instant) -> String {
        let mut page = String::new();
        for class in self.running.values_mut() {
            let elapsed = now - class.since;
            if elapsed >= SLOW_PERIOD * (class.slow_notices + 1) {
                class.slow_notices += 1;
                let text = format_args!("{} is still running", class.title);
                page += &theme.timed_row(Tone::Warning, "SLOW", elapsed, text);
            }
        }
        page
    }
}

/// Drops leading packages until the name fits: its end says the most.
fn keep_end(title: &str, columns: usize) -> String {
    let mut kept = title.to_owned();
    while console::measure_text_width(&kept) > columns
        && let Some((package, rest)) = kept.split_once('.')
        && !package.contains(' ')
    {
        kept = format!("…{rest}");
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Theme = Theme { colour: false };

    fn id(number: u64) -> ClassId {
        ClassId {
            suite: 0,
            name: format!("com.acme.shop.checkout.Cart{number}Test"),
        }
    }

    /// One worker has run 20 of 30 classes, each for `took` seconds and then idle for `gap`.
    fn after_twenty(estimate: Option<u64>, took: u64, gap: u64) -> (Progress, Instant) {
        let estimate = estimate.map(Duration::from_secs);
        let mut now = Instant::now();
        let mut progress = Progress::new(30, 1, now);
        progress.plan(std::iter::repeat_n(estimate, 30));
        for number in 0..20 {
            progress.start(id(number), id(number).name, estimate, now);
            now += Duration::from_secs(took + gap);
            progress.end(
                &id(number),
                estimate,
                Some((Outcome::Passed, Duration::from_secs(took))),
            );
        }
        (progress, now)
    }

    #[test]
    fn the_estimate_follows_what_has_been_seen() {
        for (estimate, took, gap) in [
            (Some(4), 4, 0),
            (Some(4), 8, 0),
            (None, 3, 0),
            (Some(1), 1, 2),
        ] {
            let (progress, now) = after_twenty(estimate, took, gap);
            let left = progress.time_left(now).unwrap().as_secs();
            assert!(
                left.abs_diff(10 * (took + gap)) <= 3,
                "{left} for {estimate:?}, {took}, {gap}"
            );
        }
    }

    #[test]
    fn workers_share_classes_but_cannot_split_one() {
        let now = Instant::now();
        let mut progress = Progress::new(4, 4, now);
        assert_eq!(progress.time_left(now), None);
        let estimates = [60, 4, 4, 4].map(|seconds| Some(Duration::from_secs(seconds)));
        progress.plan(estimates.into_iter());
        assert_eq!(progress.time_left(now), Some(Duration::from_secs(18)));
        progress.start(id(0), id(0).name, estimates[0], now);
        assert_eq!(progress.time_left(now), estimates[0]);
    }

    #[test]
    fn a_farms_workers_are_counted_as_classes_start() {
        let (now, estimate) = (Instant::now(), Some(Duration::from_secs(10)));
        let mut progress = Progress::new(8, 0, now);
        progress.plan(std::iter::repeat_n(estimate, 8));
        (0..4).for_each(|number| progress.start(id(number), id(number).name, estimate, now));
        assert_eq!(progress.time_left(now), Some(Duration::from_secs(20)));
    }

    #[test]
    fn the_display_gives_way_on_a_small_terminal() {
        let (mut progress, now) = after_twenty(None, 3, 0);
        for number in 20..22 {
            progress.start(id(number), id(number).name, None, now);
        }
        progress.confirm(&id(21));
        let sizes = [(24, 79), (24, 44), (4, 30)];
        let pages = sizes.map(|(rows, columns)| progress.draw(PLAIN, rows, columns, now));
        insta::assert_snapshot!(pages.join("\n"));
    }

    #[test]
    fn a_slow_class_is_named_once_a_minute() {
        let start = Instant::now();
        let mut progress = Progress::new(1, 1, start);
        progress.start(id(0), id(0).name, None, start);
        let notices = [59, 60, 61, 120].map(|seconds| {
            let page = progress.slow_notices(PLAIN, start + Duration::from_secs(seconds));
            page.matches("Cart0Test").count()
        });
        assert_eq!(notices, [0, 1, 0, 1]);
    }
}
