//! Makes tests' text safe and short enough to show, and words numbers.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::Duration;

/// The most bytes of a name or a message that go on one line.
const LINE_BYTES: usize = 300;

/// Whether a terminal would act on the character, or reorder text around it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells the unwanted characters as Java and JSON do, such as `\u001b`.
pub fn escape(text: &str, unwanted: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.chars().any(&unwanted) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if unwanted(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unprintable)
}

/// Cuts the middle out of text that is longer than `bytes`.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    let head = &text[..text.floor_char_boundary(bytes - bytes / 4)];
    let tail = &text[text.ceil_char_boundary(text.len() - bytes / 4)..];
    Cow::Owned(format!("{head}[…]{tail}"))
}

/// Any text as one printable line of bounded length.
pub fn line(text: &str) -> String {
    printable(&clip(text, LINE_BYTES)).into_owned()
}

/// Keeps the first `head` and last `tail` lines, and between them says how many were left out.
pub fn head_and_tail<T: From<String>>(mut lines: Vec<T>, head: usize, tail: usize) -> Vec<T> {
    let cut = lines.len().saturating_sub(head + tail);
    if cut > 1 {
        let gap = format!("[… {cut} more lines]");
        lines.splice(head..head + cut, [T::from(gap)]);
    }
    lines
}

/// Joins the first few names and counts the rest.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|n| line(n.as_ref())).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// `1 test`, `2 tests`, `2 classes`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// `0.25s`, `3m 07s`.
pub fn seconds(duration: Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{:.2}s", duration.as_secs_f64()),
        _ => whole_seconds(duration),
    }
}

/// `7s`, `3m 07s`, `1h 03m`.
pub fn whole_seconds(duration: Duration) -> String {
    match duration.as_secs() {
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m {:02}s", s / 60, s % 60),
        s => format!("{}h {:02}m", s / 3600, s / 60 % 60),
    }
}

/// `a.Outer` for `a.Outer$Nested`.
pub fn top_level(class: &str) -> &str {
    let simple = class.rfind('.').map_or(0, |dot| dot + 1);
    let nesting = class[simple..].match_indices('$').find(|&(at, _)| at > 0);
    nesting.map_or(class, |(at, _)| &class[..simple + at])
}

/// Text that is safe on a terminal, with its line breaks and tabs kept.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_unprintable(c) && !matches!(c, '\n' | '\t'))
}
