//! Surefire's patterns for classes and methods.

use std::str::FromStr;

use fancy_regex::{Regex, escape};

use crate::{Error, Result};

pub(crate) const DEFAULT_INCLUDES: [&str; 4] =
    ["**/Test*", "**/*Test", "**/*Tests", "**/*TestCase"];
pub(crate) const DEFAULT_EXCLUDES: [&str; 1] = ["**/*$*"];

/// Which tests run. It parses from the syntax of `-Dtest`.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub(crate) includes: Vec<Pattern>,
    pub(crate) excludes: Vec<Pattern>,
    /// Whether this came from `-Dtest` and not from a build's lists.
    pub(crate) is_specific: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    class: ClassPattern,
    /// A Java regular expression.
    pub method: Option<String>,
}

#[derive(Clone, Debug)]
enum ClassPattern {
    Any,
    /// For the binary name. Java reads it as Rust does.
    Name(Regex),
    /// For the path of the class file.
    File(Regex),
}

/// Where the path in a glob starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    AnyPackage,
    /// As in the lists of Surefire before 2.19.
    Root,
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(patterns: &str) -> Result<Self> {
        let selection = Self::from_lists(&[patterns], &[], Start::AnyPackage)?;
        if selection.includes.is_empty() && selection.excludes.is_empty() {
            return Err(bad(patterns, "it names no test"));
        }
        Ok(Self {
            is_specific: true,
            ..selection
        })
    }
}

impl Selection {
    pub(crate) fn from_lists(includes: &[&str], excludes: &[&str], start: Start) -> Result<Self> {
        let mut selection = Self::default();
        for (list, is_exclusion) in [(includes, false), (excludes, true)] {
            for request in list
                .iter()
                .flat_map(|entry| entry.split(','))
                .map(str::trim)
            {
                let negated = request.strip_prefix('!');
                let pattern = parse_request(negated.unwrap_or(request).trim(), start)?;
                if is_exclusion || negated.is_some() {
                    selection.excludes.extend(pattern);
                } else {
                    selection.includes.extend(pattern);
                }
            }
        }
        Ok(selection)
    }

    /// Whether any test in the class with this internal name could run.
    pub fn admits(&self, class: &str) -> bool {
        let included = self.includes.is_empty() || self.includes.iter().any(|p| p.matches(class));
        included
            && !self
                .excludes
                .iter()
                .any(|p| p.method.is_none() && p.matches(class))
    }

    pub(crate) fn names_methods(&self) -> bool {
        self.includes
            .iter()
            .chain(&self.excludes)
            .any(|pattern| pattern.method.is_some())
    }
}

impl Pattern {
    pub fn matches(&self, class: &str) -> bool {
        // Matching fails only when backtracking runs away, which is not a match.
        match &self.class {
            ClassPattern::Any => true,
            ClassPattern::Name(regex) => regex.is_match(&binary_name(class)).unwrap_or(false),
            ClassPattern::File(regex) => regex.is_match(&format!("{class}.class")).unwrap_or(false),
        }
    }

    /// A Java regular expression for binary names that agrees with this pattern on `candidates`.
    pub fn class_regex(&self, candidates: &[&str]) -> String {
        match &self.class {
            ClassPattern::Any => ".*".to_owned(),
            ClassPattern::Name(regex) => regex.as_str().to_owned(),
            ClassPattern::File(_) => any_of(
                candidates
                    .iter()
                    .copied()
                    .filter(|class| self.matches(class)),
            ),
        }
    }
}

pub(crate) fn binary_name(internal_name: &str) -> String {
    internal_name.replace('/', ".")
}

/// A Java regular expression for the binary names of these classes.
pub(crate) fn any_of<'a>(classes: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = classes
        .map(|class| escape(&binary_name(class)).into_owned())
        .collect();
    names.join("|")
}

fn parse_request(request: &str, start: Start) -> Result<Option<Pattern>> {
    let compile =
        |regex: &str| Regex::new(&format!("^(?:{regex})$")).map_err(|error| bad(request, error));
    let is_regex = request.contains("%regex[");
    let body = if is_regex {
        let inner = request
            .strip_prefix("%regex[")
            .and_then(|rest| rest.strip_suffix(']'));
        inner.ok_or_else(|| bad(request, "expected %regex[class#method]"))?
    } else {
        request
    };
    let (class, methods) = body.split_once('#').unwrap_or((body, ""));
    let (class, methods) = (class.trim(), methods.trim());
    if class.is_empty() && methods.is_empty() {
        return Ok(None);
    }
    let class = match class {
        "" => ClassPattern::Any,
        regex if is_regex => ClassPattern::File(compile(regex)?),
        glob => ClassPattern::Name(compile(&class_glob(glob, start))?),
    };
    let method = match methods {
        "" => None,
        regex if is_regex => Some(compile(regex).map(|_| regex.to_owned())?),
        globs => {
            let each: Vec<_> = globs
                .split('+')
                .map(|glob| wildcards(glob.trim(), "."))
                .collect();
            Some(each.join("|"))
        }
    };
    Ok(Some(Pattern { class, method }))
}

/// Translates an Ant glob for a class file, or a name with wildcards, for binary names.
fn class_glob(glob: &str, start: Start) -> String {
    let file = glob
        .strip_suffix(".java")
        .or_else(|| glob.strip_suffix(".class"));
    // Class files have no other extension, so `Cart.*` is `Cart`.
    let stem = file.or_else(|| glob.strip_suffix(".*"));
    let mut path = stem.unwrap_or(glob).to_owned();
    if file.is_some() || !glob.contains('/') {
        path = path.replace('.', "/");
    }
    let mut folders: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let name = folders.pop().unwrap_or_default();

    const ANY_PACKAGE: &str = r"(?:.*\.)?";
    let mut regex = String::from(if start == Start::AnyPackage {
        ANY_PACKAGE
    } else {
        ""
    });
    for folder in folders {
        match folder {
            "**" if regex.ends_with(ANY_PACKAGE) => {}
            "**" => regex += ANY_PACKAGE,
            _ => regex += &format!(r"{}\.", path_part(folder)),
        }
    }
    if name == "**" && stem.is_none() {
        regex + ".*"
    } else {
        regex + &path_part(name)
    }
}

/// No name holds a slash, so a dot that is left in a path matches nothing, as in Surefire.
fn path_part(glob: &str) -> String {
    wildcards(&glob.replace('.', "/"), "[^.]")
}

fn wildcards(glob: &str, any_character: &str) -> String {
    escape(glob)
        .replace(r"\*", &format!("{any_character}*"))
        .replace(r"\?", any_character)
}

fn bad(pattern: &str, reason: impl ToString) -> Error {
    Error::Pattern {
        pattern: pattern.to_owned(),
        reason: reason.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const CLASSES: [&str; 6] = [
        "CartTest",
        "a/CartTest",
        "a/CartTest$Empty",
        "a/b/CartIT",
        "a/b/TestTax",
        "c/a/PayTest",
    ];

    #[track_caller]
    fn check(patterns: &str, expected: &str) {
        let selection: Selection = patterns.parse().unwrap();
        let admitted: Vec<_> = CLASSES
            .into_iter()
            .filter(|class| selection.admits(class))
            .collect();
        assert_eq!(admitted.join(" "), expected, "{patterns}");
    }

    #[test]
    fn names_and_globs_match_in_any_package() {
        check("CartTest", "CartTest a/CartTest");
        check("a.CartTest", "a/CartTest");
        check("a/CartTest.java", "a/CartTest");
        check("a.CartTest.class", "a/CartTest");
        check("CartTest.*", "CartTest a/CartTest");
        check("Cart*", "CartTest a/CartTest a/CartTest$Empty a/b/CartIT");
        check("Cart??", "a/b/CartIT");
        check("CartTest$Empty", "a/CartTest$Empty");
        check("a.*Test", "a/CartTest c/a/PayTest");
        check("a.b.**", "a/b/CartIT a/b/TestTax");
        check("a/**/*T??.java", "a/b/TestTax");
        check("a/**.java", "a/CartTest a/CartTest$Empty c/a/PayTest");
        check("a/b.CartIT", "");
        check("art", "");
    }

    #[test]
    fn exclusions_win_unless_they_name_a_method() {
        check("*Test, !Pay*", "CartTest a/CartTest");
        check("!Cart*", "a/b/TestTax c/a/PayTest");
        check("PayTest,!PayTest#slow", "c/a/PayTest");
        check("PayTest#a+b,,!", "c/a/PayTest");
    }

    #[test]
    fn a_regex_matches_the_whole_path_of_the_class_file() {
        check(r"%regex[a/.*Test\.class]", "a/CartTest");
        check(r"%regex[a/(?!.*Cart).*]", "a/b/TestTax");
        check("%regex[.*Pay.*#pays.*]", "c/a/PayTest");
        check("%regex[Cart]", "");
    }

    #[test]
    fn old_lists_start_at_the_root() {
        let selection = Selection::from_lists(&["CartTest.java"], &[], Start::Root).unwrap();
        assert!(selection.admits("CartTest"));
        assert!(!selection.admits("a/CartTest"));
    }

    #[test]
    fn method_globs_become_one_regex() {
        let selection: Selection = "Cart#adds[*] + pay?".parse().unwrap();
        assert_eq!(
            selection.includes[0].method.as_deref(),
            Some(r"adds\[.*\]|pay.")
        );
    }

    #[test]
    fn malformed_patterns_are_named() {
        for pattern in [
            "%regex[(]",
            "%regex[a#(]",
            "%regex[open",
            "x%regex[a]",
            " , ",
        ] {
            let message = pattern.parse::<Selection>().unwrap_err().to_string();
            assert!(message.contains(pattern), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_glob_parses(glob in r"A[a-cé*?./$#+!,\\\[\](){}|^ ]{0,16}") {
            prop_assert!(glob.parse::<Selection>().is_ok());
        }

        #[test]
        fn a_name_selects_itself_and_not_a_longer_one(name in r"([a-cé]{1,3}\.){0,3}[A-C][a-c$_0-9]{0,5}") {
            let selection: Selection = name.parse().unwrap();
            let class = name.replace('.', "/");
            prop_assert!(selection.admits(&class));
            prop_assert!(!selection.admits(&(class + "x")));
        }
    }
}
