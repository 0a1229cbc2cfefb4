//! Why a job cannot be packed.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}; --withhold would leave it here", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{pattern}: {fault}")]
    Pattern { pattern: String, fault: String },
    #[error("{} is on the class path, and is too wide a folder to send to a farm", .0.display())]
    TooWide(PathBuf),
    #[error("{0}; leave files here with --withhold, or choose a smaller folder with --root")]
    TooLarge(String),
    #[error(
        "a JVM setting's value is also the name of {}, which holds files that git ignores; give --send for that folder if tests need them, or else --withhold",
        .0.display()
    )]
    Ambiguous(PathBuf),
    #[error("{}", ask_consent(.0))]
    Consent(Vec<Unconsented>),
    #[error("cannot ask {} for its locale: {cause}", java.display())]
    Locale { java: PathBuf, cause: String },
}

/// A file that may not travel, but that the tests' class path or build outputs hold.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unconsented {
    pub source: PathBuf,
    /// The source itself, a copy of it, an archive that holds a copy, or a link to it.
    pub carrier: PathBuf,
    pub doubt: Doubt,
}

/// Why a source may not travel.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Ignored,
    Withheld,
    /// Only a link leads to it.
    Linked,
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Read {
            path: path.to_owned(),
            cause,
        }
    }
}

fn ask_consent(files: &[Unconsented]) -> String {
    const SHOWN: usize = 10;
    let here = std::env::current_dir().unwrap_or_default();
    let short = |path: &Path| {
        let path = path.strip_prefix(&here).unwrap_or(path);
        path.display().to_string()
    };
    let mut text = "these files would leave this machine, which needs your consent:\n".to_owned();
    for file in files.iter().take(SHOWN) {
        let (source, carrier) = (short(&file.source), short(&file.carrier));
        let _ = if file.doubt == Doubt::Linked {
            writeln!(text, "  {source}, which {carrier} links to")
        } else if file.doubt == Doubt::Withheld {
            writeln!(
                text,
                "  {source}, which is withheld, is copied in {carrier}"
            )
        } else if source == carrier {
            writeln!(text, "  {source}, which git ignores, is on the class path")
        } else {
            writeln!(
                text,
                "  {source}, which git ignores, is copied in {carrier}"
            )
        };
    }
    if files.len() > SHOWN {
        let _ = writeln!(text, "  and {} more", files.len() - SHOWN);
    }
    let word = |path: &Path| {
        let path = short(path);
        shlex::try_quote(&path).unwrap_or_default().into_owned()
    };
    if let Some(first) = files.first() {
        // `--send` does not win over `--withhold`.
        let source = match first.doubt {
            Doubt::Withheld => &first.carrier,
            Doubt::Ignored | Doubt::Linked => &first.source,
        };
        let (source, carrier) = (word(source), word(&first.carrier));
        let _ = write!(
            text,
            "Give --send {source} to send it, or --withhold {carrier} to run without it. Both take globs."
        );
    }
    text
}
