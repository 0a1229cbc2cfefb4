//! Finds the tests in a bundle's jars. It runs in the sealed child, in their folder.

use std::collections::BTreeSet;
use std::path::PathBuf;

use furrow_build::Bundle;
use furrow_protocol::{Provider, TestClass};
use serde::{Deserialize, Serialize};

/// With no agent to go by, a job waits for one of these.
const LONG_TERM_RELEASES: [u32; 3] = [17, 21, 25];

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub tests: Vec<String>,
    pub libraries: Vec<String>,
    pub patterns: Vec<String>,
    pub jdk: Option<u32>,
    /// The JDKs that agents have.
    pub offered: BTreeSet<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub jdk: u32,
    pub provider: Provider,
    pub classes: Vec<TestClass>,
}

/// An error says what is wrong with the bundle.
pub fn answer(question: Question) -> Result<Found, String> {
    let paths = |jars: &[String]| jars.iter().map(PathBuf::from).collect();
    let bundle = Bundle {
        tests: paths(&question.tests),
        libraries: paths(&question.libraries),
    };
    let patterns = (!question.patterns.is_empty()).then(|| question.patterns.join(","));
    let selection = patterns.as_deref().map(str::parse).transpose();
    let selection = selection.map_err(explain)?;
    let needed = bundle.release_of_tests().map_err(explain)?;
    let jdk = match question.jdk {
        Some(jdk) if jdk < needed => {
            return Err(format!("the tests need Java {needed}, and `jdk` is {jdk}"));
        }
        Some(jdk) => jdk,
        None => choose_jdk(&question.offered, needed, || bundle.release_of_libraries())?,
    };
    let (provider, classes) = bundle.select(jdk, selection).map_err(explain)?;
    if classes.is_empty() {
        return Err(match patterns {
            Some(patterns) => format!("no class in `tests` matches {patterns}"),
            None => "no class in `tests` is named Test*, *Test, *Tests or *TestCase: select some \
                     with the field `test`"
                .to_owned(),
        });
    }
    Ok(Found {
        jdk,
        provider,
        classes,
    })
}

/// The oldest that can load every class, or else the newest, if it can load the tests.
fn choose_jdk(
    offered: &BTreeSet<u32>,
    needed: u32,
    of_libraries: impl FnOnce() -> Result<u32, furrow_build::Error>,
) -> Result<u32, String> {
    let able = Vec::from_iter(offered.range(needed..).copied());
    // Reading every class of every library takes time.
    if let [only] = able[..] {
        return Ok(only);
    }
    let wanted = needed.max(of_libraries().map_err(explain)?);
    let Some(newest) = offered.last() else {
        let mut usual = LONG_TERM_RELEASES.into_iter();
        return Ok(usual.find(|it| *it >= wanted).unwrap_or(wanted));
    };
    let chosen = able.iter().find(|it| **it >= wanted).or(able.last());
    chosen.copied().ok_or_else(|| {
        format!(
            "the tests need Java {needed}, and no agent has a JDK newer than {newest}: \
             set the field `jdk` to wait for one"
        )
    })
}

fn explain(error: furrow_build::Error) -> String {
    match error {
        // The rest is about a flag of the command line.
        furrow_build::Error::Unsupported { reason, .. } => reason,
        error => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jdk_suits_the_classes_and_the_fleet() {
        let choose = |offered: &[u32], tests, libraries| {
            choose_jdk(&offered.iter().copied().collect(), tests, || Ok(libraries))
        };
        assert_eq!(choose(&[11, 17, 25], 8, 8), Ok(11));
        assert_eq!(choose(&[11, 17, 25], 8, 17), Ok(17));
        assert_eq!(choose(&[11, 17, 25], 21, 8), Ok(25));
        assert_eq!(choose(&[11, 17], 8, 22), Ok(17));
        assert_eq!(choose(&[], 8, 8), Ok(17));
        assert_eq!(choose(&[], 26, 8), Ok(26));
        assert!(choose(&[17], 21, 8).unwrap_err().contains("need Java 21"));
    }
}
