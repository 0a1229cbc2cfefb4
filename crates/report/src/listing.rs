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

#[cfg(test)]
mod tests {
    use furrow_protocol::TestClass;
    use serde_json::{Value, json};

    use super::*;

    fn suite(module: &str, class: &str) -> Suite {
        Suite {
            module: module.into(),
            classes: vec![TestClass {
                name: class.into(),
                ..TestClass::default()
            }],
            ..Suite::default()
        }
    }

    #[test]
    fn suites_are_named_only_if_several_have_classes() {
        assert_eq!(
            listing(&[suite("core", "a.A"), Suite::default()], false),
            "a.A\n"
        );
        assert_eq!(
            listing(&[suite("core", "a.A"), suite("web", "b\x1b")], false),
            "core:\n    a.A\nweb:\n    b\\u001b\n"
        );
    }

    #[test]
    fn json_names_each_class_as_a_run_does() {
        let listed: Value = serde_json::from_str(&listing(&[suite("core", "a.A")], true)).unwrap();
        assert_eq!(
            listed,
            json!({"classes": [{"name": "a.A", "module": "core", "execution": ""}]})
        );
    }
}
