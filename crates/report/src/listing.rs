//! Lists the classes that a run would look for tests in.

use std::io;

use furrow_protocol::Suite;
use serde::Serialize;

use crate::json::{self, Name};
use crate::ledger::SuiteName;
use crate::{Result, screen, text};

#[derive(Serialize)]
struct Listing<'a> {
    classes: Vec<Name<'a>>,
}

/// Prints one class a line, under its suite's name if there are several suites.
pub fn list(suites: &[Suite], json: bool) -> Result<()> {
    screen::write_document(&mut io::stdout(), &listing(suites, json))
}

fn listing(suites: &[Suite], json: bool) -> String {
    let suites: Vec<_> = (suites.iter())
        .filter(|suite| !suite.classes.is_empty())
        .map(|suite| (SuiteName::of(suite), &suite.classes))
        .collect();
    if json {
        let classes = suites.iter().flat_map(|(suite, classes)| {
            classes.iter().map(move |class| Name {
                name: &class.name,
                suite,
            })
        });
        return json::document(&Listing {
            classes: classes.collect(),
        });
    }
    let mut page = String::new();
    for (suite, classes) in &suites {
        let mut indent = "";
        if suites.len() > 1 {
            page += &format!("{}:\n", suite.label());
            indent = "    ";
        }
        for class in *classes {
            page += &format!("{indent}{}\n", text::printable(&class.name));
        }
    }
    page
}
