//! What `--changed` leaves out, and why each other class runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use furrow_protocol::{Output, Problem, Status, TestResult};

use crate::text;
use crate::theme::{Theme, Tone};

/// Up to this many classes are each named on a line of their own.
const FEW_CLASSES: usize = 20;
const REASONS: usize = 20;
const UNCHANGED: &str = "unchanged since it last passed";

#[derive(Clone, Copy, Default)]
pub struct Unchanged {
    pub classes: usize,
    /// As counted when they last passed.
    pub tests: usize,
}

impl Unchanged {
    /// Empty if there are none.
    pub fn row(self, theme: Theme) -> String {
        let since = match self.classes {
            0 => return String::new(),
            1 => UNCHANGED,
            _ => "unchanged since they last passed",
        };
        let (classes, tests) = (
            text::count(self.classes, "class"),
            text::count(self.tests, "test"),
        );
        let row = format_args!("{classes} ({tests}), {since}");
        theme.row(Tone::Neutral, "Skipped", row)
    }
}

/// What stands for the tests of an unchanged class in its report.
pub fn placeholder(class: &str) -> TestResult {
    TestResult {
        class: class.to_owned(),
        name: String::new(),
        display_name: None,
        method: None,
        status: Status::Skipped,
        duration: Duration::ZERO,
        problem: Some(Problem {
            message: UNCHANGED.to_owned(),
            ..Problem::default()
        }),
        output: Output::default(),
    }
}

/// Takes the title of each class that runs, and the reason. The commonest reason comes first.
pub fn reasons(theme: Theme, classes: &[(String, &str)], verbose: bool) -> String {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (title, why) in classes {
        groups.entry(why).or_default().push(title.as_str());
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, titles)| Reverse(titles.len()));
    let names_all = verbose || classes.len() <= FEW_CLASSES;
    let shown = if names_all { groups.len() } else { REASONS };
    let mut page = String::new();
    for (why, titles) in groups.iter().take(shown) {
        let row = format!(
            "{}: {}",
            text::count(titles.len(), "class"),
            text::line(why)
        );
        page += &theme.row(Tone::Neutral, "Running", row);
        let named = if names_all { titles.len() } else { 3 };
        page.extend(titles.iter().take(named).map(|it| theme.detail(it)));
        page += &theme.rest(titles.len(), named, "more class");
    }
    page + &theme.rest(groups.len(), shown, "more reason")
}
