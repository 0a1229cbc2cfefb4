//! Small changes to a project's main sources, in a seeded order.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::project::{Checkout, Project};

const SOURCES: &str = "src/main/java";

const SWAPS: [(&str, &str); 11] = [
    (" == ", " != "),
    (" != ", " == "),
    (" < ", " >= "),
    (" >= ", " < "),
    (" > ", " <= "),
    (" <= ", " > "),
    (" && ", " || "),
    (" + 1", " + 2"),
    (" - 1", " - 2"),
    ("return true;", "return false;"),
    ("return false;", "return true;"),
];

pub struct Mutation {
    /// Relative to the project.
    file: String,
    line: usize,
    offset: usize,
    from: &'static str,
    to: &'static str,
}

/// Every mutation of the project's bug packages, or of all its packages, shuffled.
pub fn draw(project: &Project, seed: u64) -> Result<Vec<Mutation>> {
    let sources = project.path.join(SOURCES);
    let mut roots: Vec<PathBuf> = (project.bug_packages.iter())
        .map(|name| sources.join(name.replace('.', "/")))
        .collect();
    if roots.is_empty() {
        roots.push(sources);
    }
    let mut mutations = Vec::new();
    for entry in roots
        .iter()
        .flat_map(|root| WalkDir::new(root).sort_by_file_name())
    {
        let path = entry?.into_path();
        if path
            .extension()
            .is_some_and(|extension| extension == "java")
        {
            let file = path.strip_prefix(&project.path)?.to_string_lossy();
            mutations.extend(mutations_of(&file, &fs::read(&path)?));
        }
    }
    fastrand::Rng::with_seed(seed).shuffle(&mut mutations);
    Ok(mutations)
}

/// Looks at each line up to where a comment or a literal may begin.
fn mutations_of(file: &str, source: &[u8]) -> Vec<Mutation> {
    let mut mutations = Vec::new();
    let mut start = 0;
    for (line, text) in (1..).zip(source.split_inclusive(|byte| *byte == b'\n')) {
        let code = text
            .split(|byte| b"/*\"'".contains(byte))
            .next()
            .unwrap_or(text);
        for column in 0..code.len() {
            for (from, to) in SWAPS {
                if code[column..].starts_with(from.as_bytes()) {
                    let (file, offset) = (file.to_owned(), start + column);
                    mutations.push(Mutation {
                        file,
                        line,
                        offset,
                        from,
                        to,
                    });
                }
            }
        }
        start += text.len();
    }
    mutations
}

impl Mutation {
    pub fn plant(&self, checkout: &Checkout) -> Result<()> {
        let mut source = fs::read(checkout.project.path.join(&self.file))?;
        source.splice(self.offset..self.offset + self.from.len(), self.to.bytes());
        checkout.replace_source(&self.file, &source)
    }

    /// A name for the folder of its results.
    pub fn id(&self) -> String {
        format!(
            "{}-{}",
            self.in_sources().to_string_lossy().replace('/', "."),
            self.offset
        )
    }

    /// The mutated class's package, as a path.
    pub fn package(&self) -> &Path {
        self.in_sources().parent().expect("a file has a folder")
    }

    fn in_sources(&self) -> &Path {
        Path::new(&self.file)
            .strip_prefix(SOURCES)
            .expect("found under the sources")
    }
}

impl fmt::Display for Mutation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (file, from, to) = (
            self.in_sources().display(),
            self.from.trim(),
            self.to.trim(),
        );
        write!(f, "{file}:{}, `{from}` to `{to}`", self.line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_code_but_not_comments_or_literals() {
        let source = b" * a == b\r\nif (a <= b) f(\" == \");\r\nreturn true; // a == b\r\n";
        let found = mutations_of("A.java", source);
        let found: Vec<_> = found
            .iter()
            .map(|at| (at.line, at.offset, at.from))
            .collect();
        assert_eq!(found, [(2, 16, " <= "), (3, 35, "return true;")]);
    }
}
