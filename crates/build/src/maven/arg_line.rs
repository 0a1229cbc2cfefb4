//! Surefire's `argLine`.

use furrow_protocol::FORK_NUMBER;

use super::messages::Properties;
use crate::{Error, Result};

/// Fills in `@{name}` from the project's properties as they are now, and splits the line.
pub fn jvm_args(line: &str, project_properties: &Properties) -> Result<Vec<String>> {
    let mut line = line.to_owned();
    if line.contains("@{") {
        for (name, value) in project_properties {
            line = line.replace(&format!("@{{{name}}}"), value);
        }
    }
    let unbalanced = || Error::Setting(format!("argLine has an unbalanced quote: {line}"));
    let args = split(&with_fork_number(&line)).ok_or_else(unbalanced)?;
    match args
        .iter()
        .find(|arg| arg.starts_with("@{") || arg.starts_with("${"))
    {
        Some(unset) => Err(Error::Setting(format!(
            "argLine refers to {unset}, which is not set"
        ))),
        None => Ok(args),
    }
}

/// Replaces the older name of the placeholder.
pub fn with_fork_number(text: &str) -> String {
    text.replace("${surefire.threadNumber}", FORK_NUMBER)
}

/// Quotes group words. Unlike a shell's, a backslash stays, and only disarms the quote after it.
fn split(line: &str) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    let mut open_quote = None;
    for c in line
        .chars()
        .map(|c| if c.is_ascii_whitespace() { ' ' } else { c })
    {
        let word = words.last_mut()?;
        match c {
            '"' | '\'' if !word.ends_with('\\') && open_quote.is_none_or(|open| open == c) => {
                open_quote = open_quote.xor(Some(c));
            }
            ' ' if open_quote.is_none() => words.push(String::new()),
            _ => word.push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    open_quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn args(line: &str) -> Result<Vec<String>> {
        jvm_args(
            line,
            &Properties::from([("agent".to_owned(), r#""-javaagent:/a b/c.jar""#.to_owned())]),
        )
    }

    #[test]
    fn late_properties_are_filled_in_before_splitting() {
        assert_eq!(
            args("@{agent}\n\t-Xmx25m").unwrap(),
            ["-javaagent:/a b/c.jar", "-Xmx25m"]
        );
    }

    #[test]
    fn quotes_group_and_backslashes_stay() {
        assert_eq!(
            args(r#"-Da="x 'y'" -Db='"' -Dc=\d"#).unwrap(),
            ["-Da=x 'y'", "-Db=\"", r"-Dc=\d"]
        );
    }

    #[test]
    fn the_fork_number_is_left_for_the_agent() {
        assert_eq!(
            args("-Dn=${surefire.threadNumber}").unwrap(),
            [format!("-Dn={FORK_NUMBER}")]
        );
    }

    #[test]
    fn what_the_jvm_would_choke_on_is_named() {
        for line in ["@{jacoco}", "${jacoco}", "-Da='b"] {
            assert!(args(line).unwrap_err().to_string().contains(line));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quoted_words_come_back(words in prop::collection::vec("[a-c é'=]{1,8}", 0..5)) {
            let line: String = words.iter().map(|word| format!("\"{word}\" ")).collect();
            prop_assert_eq!(split(&line), Some(words));
        }

        #[test]
        fn no_word_is_empty(line in r#"[a "'\\\n]{0,20}"#) {
            prop_assert!(split(&line).into_iter().flatten().all(|word| !word.is_empty()));
        }
    }
}
