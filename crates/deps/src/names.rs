//! Finds the classes that a user means.

use furrow_dependence::Project;

use crate::Error;

const CANDIDATES_SHOWN: usize = 5;

/// Takes a binary name, a name as in source code, or an end of one that only one class has.
pub fn find(project: &Project, name: &str) -> Result<usize, Error> {
    if let Some(class) = project.index_of(&name.replace('.', "/")) {
        return Ok(class);
    }
    let as_in_source = |name: &str| format!(".{}", name.replace(['/', '$'], "."));
    let end = as_in_source(name);
    let all = 0..project.classes.len();
    let found = all.filter(|&it| as_in_source(&project.classes[it].name).ends_with(&end));
    let name = name.to_owned();
    match Vec::from_iter(found)[..] {
        [] => Err(Error::UnknownClass(name)),
        [class] => Ok(class),
        ref several => {
            let names = several.iter().map(|&it| project.classes[it].binary_name());
            let candidates = some_of(names, CANDIDATES_SHOWN);
            Err(Error::AmbiguousClass { name, candidates })
        }
    }
}

/// Where tests and the code that they test are in one folder or jar, Surefire's default patterns
/// say which are the tests.
pub fn tell_tests_apart(project: &mut Project) {
    if project.classes.iter().any(|it| !it.is_test) {
        return;
    }
    for class in &mut project.classes {
        let top_level = top_level_of(class.name.rsplit('/').next().unwrap_or_default());
        let endings = ["Test", "Tests", "TestCase"];
        class.is_test =
            top_level.starts_with("Test") || endings.iter().any(|it| top_level.ends_with(it));
    }
}

/// Takes a binary name. A `$` that begins the class's own name does not mark nesting.
pub fn top_level_of(class: &str) -> &str {
    let own = class.rsplit('.').next().unwrap_or_default();
    let nested = own.trim_start_matches('$');
    &class[..class.len() - nested.find('$').map_or(0, |at| nested.len() - at)]
}

pub fn package_of(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(package, _)| package)
}

/// The innermost package that holds all of these, with its final dot.
pub fn shared_package<'a>(mut names: impl Iterator<Item = &'a str>) -> &'a str {
    let first = names.next().unwrap_or_default();
    let through_last_dot = |name: &'a str| &name[..name.rfind('.').map_or(0, |at| at + 1)];
    names.fold(through_last_dot(first), |mut shared, name| {
        while !name.starts_with(shared) {
            shared = through_last_dot(&shared[..shared.len() - 1]);
        }
        shared
    })
}

/// The first few names, made printable, and a count of the rest.
pub fn some_of(names: impl ExactSizeIterator<Item = impl AsRef<str>>, shown: usize) -> String {
    let rest = names.len().saturating_sub(shown);
    let first = names.take(shown).map(|it| furrow_report::line(it.as_ref()));
    let first = Vec::from_iter(first).join(", ");
    match rest {
        0 => first,
        _ => format!("{first} and {rest} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dollar_marks_nesting_except_at_the_start() {
        assert_eq!(top_level_of("a.B$C$1"), "a.B");
        assert_eq!(top_level_of("a$b.$Proxy"), "a$b.$Proxy");
        assert_eq!(top_level_of("$Gson$Types"), "$Gson");
    }

    #[test]
    fn only_whole_packages_are_shared() {
        let shared = |names: &[&'static str]| shared_package(names.iter().copied());
        assert_eq!(shared(&["a.bc.D", "a.b.E"]), "a.");
        assert_eq!(shared(&["a.b.D", "a.b.c.E"]), "a.b.");
        assert_eq!(shared(&["a.B", "C"]), "");
        assert_eq!(shared(&[]), "");
    }
}
