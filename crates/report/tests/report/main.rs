//! Feeds events to a reporter and reads what it printed and wrote.

mod any_text;
mod causes;
mod files;
mod harness;
mod terminal;
mod verdicts;
