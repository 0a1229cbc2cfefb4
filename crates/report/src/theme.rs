//! The look of a line: a label on the left, colours where they are wanted.

use std::fmt::Display;
use std::time::Duration;

use console::Style;

use crate::ledger::Tally;
use crate::text;

/// Labels end at this column.
pub const LABEL_WIDTH: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Neutral,
    Faint,
}

#[derive(Clone, Copy, Debug)]
pub struct Theme {
    pub colour: bool,
}

impl Theme {
    pub fn paint(self, tone: Tone, text: impl Display) -> String {
        let style = Style::new().force_styling(self.colour);
        let style = match tone {
            Tone::Good => style.green().bold(),
            Tone::Bad => style.red().bold(),
            Tone::Warning => style.yellow().bold(),
            Tone::Neutral => style.cyan().bold(),
            Tone::Faint => style.dim(),
        };
        style.apply_to(text).to_string()
    }

    /// A whole line, with its line break. `text` must be printable already.
    pub fn row(self, tone: Tone, label: &str, text: impl Display) -> String {
        let label = self.paint(tone, format_args!("{label:>LABEL_WIDTH$}"));
        format!("{label} {text}\n")
    }

    pub fn timed_row(self, tone: Tone, label: &str, time: Duration, text: impl Display) -> String {
        let time = time.as_secs_f64();
        self.row(tone, label, format_args!("[{time:>7.3}s] {text}"))
    }

    /// A line that belongs to the one above it.
    pub fn detail(self, text: &str) -> String {
        match text {
            "" => String::new(),
            _ => self.row(Tone::Faint, "", format_args!("  {text}")),
        }
    }

    /// Counts what a list left out.
    pub fn rest(self, total: usize, listed: usize, noun: &str) -> String {
        match total.saturating_sub(listed) {
            0 => String::new(),
            rest => {
                let rest = text::count(rest, noun);
                self.row(Tone::Faint, "", format_args!("… and {rest}"))
            }
        }
    }

    /// Such as `3 passed, 1 failed`. Zeros are left out.
    pub fn tally(self, tally: Tally) -> String {
        let parts = [
            (tally.passed, "passed", Tone::Good),
            (tally.failed, "failed", Tone::Bad),
            (tally.skipped, "skipped", Tone::Warning),
        ];
        let parts: Vec<_> = (parts.into_iter())
            .filter(|&(number, ..)| number > 0)
            .map(|(number, word, tone)| self.paint(tone, format_args!("{number} {word}")))
            .collect();
        parts.join(", ")
    }
}
