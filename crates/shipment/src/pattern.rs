//! A path or a glob that the user gave.

use std::path::{Path, PathBuf};

use furrow_protocol::parse_glob;
use globset::GlobMatcher;

use crate::{Error, Result, real_path};

/// A folder that matches stands for all that it holds.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(crate) text: String,
    /// The part before any wildcard, as the user spelled it.
    pub(crate) start: PathBuf,
    pub(crate) is_literal: bool,
    /// It came from the project itself, so it may not reach beyond it, and need not match.
    pub(crate) is_confined: bool,
    matcher: GlobMatcher,
}

impl Pattern {
    /// A relative one starts at `base`, which is absolute. A path that exists is never a glob.
    pub fn new(base: &Path, text: &str) -> Result<Self> {
        let whole = base.join(text);
        let wildcard = text.find(['*', '?', '[', '{']);
        let (start, rest) = match wildcard.filter(|_| whole.symlink_metadata().is_err()) {
            Some(at) => text.split_at(text[..at].rfind('/').map_or(0, |slash| slash + 1)),
            None => (text, ""),
        };
        let start = base.join(start);
        // A link that is named stands for itself here. `--send` follows it from `start`.
        let real = match (rest, start.parent(), start.file_name()) {
            ("", Some(folder), Some(name)) => real_path(folder).join(name),
            _ => real_path(&start),
        };
        let glob = match rest.trim_end_matches('/') {
            "" => literal(&real),
            rest => format!("{}/{rest}", literal(&real).trim_end_matches('/')),
        };
        let glob = parse_glob(&glob).map_err(|it| fault(text, it.kind()))?;
        if text.is_empty() {
            return Err(fault("''", "is no path"));
        }
        Ok(Self {
            text: text.to_owned(),
            start,
            is_literal: rest.is_empty(),
            is_confined: false,
            matcher: glob.compile_matcher(),
        })
    }

    /// For a pattern that a checked-out project gave: it must stay inside `base`.
    pub fn confined(base: &Path, text: &str) -> Result<Self> {
        let pattern = Self::new(base, text)?;
        let real = real_path(&pattern.start);
        if !real.starts_with(real_path(base)) || real.iter().any(|part| part == ".git") {
            return Err(fault(
                text,
                "leads out of the project's files, which only a flag or a variable may do",
            ));
        }
        Ok(Self {
            is_confined: true,
            ..pattern
        })
    }

    pub(crate) fn glob(&self) -> &str {
        self.matcher.glob().glob()
    }

    pub(crate) fn matches(&self, real: &Path) -> bool {
        real.ancestors().any(|path| self.matcher.is_match(path))
    }

    /// How many folders deep a match can begin, below the start.
    pub(crate) fn depth(&self) -> Option<usize> {
        (!self.text.contains("**")).then(|| Path::new(&self.text).components().count())
    }
}

pub(crate) fn fault(pattern: &str, fault: impl ToString) -> Error {
    Error::Pattern {
        pattern: pattern.to_owned(),
        fault: fault.to_string(),
    }
}

/// The glob that matches this path alone.
pub(crate) fn literal(path: &Path) -> String {
    globset::escape(&path.to_string_lossy()).replace('\\', r"\\")
}
