//! What the farm's commands print.

use std::io::{ErrorKind, Write};

use furrow_report::printable_lines;
use serde::Serialize;

use super::{Error, Result};

/// Columns two spaces apart. A cell may hold any text.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let cell = |text: String| printable_lines(&text.replace(['\n', '\t'], " ")).into_owned();
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(cell)));
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.max().unwrap_or(0).min(60)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths);
        let line = String::from_iter(cells.map(|(cell, width)| format!("{cell:width$}  ")));
        format!("{}\n", line.trim_end())
    };
    rows.iter().map(line).collect()
}

/// Prints the document if JSON is wanted, and otherwise the text.
pub fn show(json: bool, document: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
    let text = match json {
        true => serde_json::to_string_pretty(document).map_err(Error::garbled)? + "\n",
        false => text(),
    };
    match std::io::stdout().write_all(printable_lines(&text).as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::Write {
            path: "standard output".into(),
            cause,
        }),
        _ => Ok(()),
    }
}

/// The word that stands for a state or a role in JSON.
pub fn word(value: impl Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

pub fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(", ")
}

/// `512 B`, `1.5 kB`, `20.0 MB`.
pub fn size(bytes: u64) -> String {
    match bytes as f64 {
        ..1e3 => format!("{bytes} B"),
        bytes @ ..1e6 => format!("{:.1} kB", bytes / 1e3),
        bytes @ ..1e9 => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{:.1} GB", bytes / 1e9),
    }
}
