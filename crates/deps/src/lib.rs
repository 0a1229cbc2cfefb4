//! Answers questions about how a project's classes depend on each other.
//!
//! The command line and the REST API both put a [`Question`] to [`answer`], and write the
//! [`Answer`] in a [`Format`].

mod analysis;
mod cache;
mod diagram;
mod drawing;
mod explanation;
mod json;
mod names;
mod order;
mod overview;
mod question;
mod relation;
mod summary;

use std::io::{self, Write};

use furrow_dependence::{Project, Sources};

pub use crate::analysis::Fallback;
pub use crate::cache::Cache;
pub use crate::explanation::Explanation;
pub use crate::json::Document;
pub use crate::overview::Counts;
use crate::overview::Overview;
pub use crate::question::{Analysis, Format, Grouping, Question};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no classes found{}", .0.as_ref().map(|it| format!(": {it}")).unwrap_or_default())]
    NoClasses(Option<String>),
    #[error("the project has no class {0}")]
    UnknownClass(String),
    #[error("{name} could be any of {candidates}")]
    AmbiguousClass { name: String, candidates: String },
    #[error("no class's name starts with {0}")]
    UnknownPrefix(String),
    #[error("{0} has no main method")]
    NoMain(String),
    #[error("{0}")]
    Conflict(&'static str),
}

pub struct Answer<'a> {
    question: &'a Question,
    content: Content,
}

enum Content {
    Overview(Box<Overview>),
    Explanation(Explanation),
}

pub fn answer<'a>(
    sources: Sources,
    question: &'a Question,
    cache: Option<&Cache>,
) -> Result<Answer<'a>, Error> {
    question.check()?;
    let mut project = Project::read(sources);
    if project.classes.is_empty() {
        return Err(Error::NoClasses(project.unreadable.pop()));
    }
    names::tell_tests_apart(&mut project);
    let content = match &question.why {
        Some([from, to]) => Content::Explanation(Explanation::new(&project, question, from, to)?),
        None => Content::Overview(Overview::new(&project, question, cache)?.into()),
    };
    Ok(Answer { question, content })
}

impl Answer<'_> {
    /// The analyses that were over their budget.
    pub fn fallbacks(&self) -> &[Fallback] {
        match &self.content {
            Content::Overview(overview) => &overview.fallbacks,
            Content::Explanation(explanation) => &explanation.fallbacks,
        }
    }

    /// Writes as it goes, in small pieces.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Question { format, by, .. } = *self.question;
        match (&self.content, format) {
            (Content::Explanation(it), Format::Json) => json::write(it, out),
            (Content::Explanation(it), _) => it.write(out),
            (Content::Overview(it), Format::Json) => {
                json::write(&Document::new(it, self.question.brief), out)
            }
            (Content::Overview(it), Format::Text) => summary::write(it, out),
            (Content::Overview(it), Format::Dot) => drawing::write_dot(it, by, out),
            (Content::Overview(it), Format::Svg) => drawing::write_svg(it, by, out),
        }
    }
}
