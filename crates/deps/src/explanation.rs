//! Why one class depends on another.

use std::io::{self, Write};

use furrow_dependence::Project;
use furrow_dependence::methods::{self, Cause, Step};
use furrow_report::line;
use serde::Serialize;
use utoipa::ToSchema;

use crate::diagram::{Diagram, Tie};
use crate::{Analysis, Error, Fallback, Question, analysis, names};

/// Why one class depends on another.
#[derive(Serialize, ToSchema)]
pub struct Explanation {
    /// The one that gave this result.
    analysis: Analysis,
    /// The finer ones that were over their budget.
    pub(crate) fallbacks: Vec<Fallback>,
    from: String,
    to: String,
    /// A short one. It is null if there is no such dependence.
    chain: Option<Vec<Link>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ChainLink)]
struct Link {
    /// A method, or under ORD a class.
    name: String,
    reason: Reason,
    /// For `heap`, what is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<String>,
}

/// How the link before depends on this one.
#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ChainReason)]
enum Reason {
    Start,
    Result,
    Throw,
    Heap,
    Control,
    Reflection,
    Inheritance,
    Association,
    Polymorphism,
}

impl Explanation {
    pub(crate) fn new(
        project: &Project,
        question: &Question,
        from: &str,
        to: &str,
    ) -> Result<Self, Error> {
        let (from, to) = (names::find(project, from)?, names::find(project, to)?);
        if from == to {
            return Err(Error::Conflict("a chain needs two different classes"));
        }
        let entries = analysis::entries(project, question)?;
        let outcome = analysis::within_budget(question, |configuration, budget| {
            methods::why(project, configuration, &entries, budget, [from, to])
        })?;
        let name_of = |class: usize| project.classes[class].binary_name();
        let of_class = |class, reason| Link {
            name: name_of(class),
            reason,
            place: None,
        };
        let chain = match outcome.found {
            Some(steps) => steps.map(|it| it.into_iter().map(Link::from).collect()),
            None => Diagram::new(project).chain(from, to).map(|chain| {
                let rest = (chain.into_iter()).map(|(class, tie)| of_class(class, tie.into()));
                [of_class(from, Reason::Start)]
                    .into_iter()
                    .chain(rest)
                    .collect()
            }),
        };
        Ok(Self {
            analysis: outcome.analysis,
            fallbacks: outcome.fallbacks,
            from: name_of(from),
            to: name_of(to),
            chain,
        })
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (from, to, analysis) = (line(&self.from), line(&self.to), self.analysis);
        let Some(chain) = &self.chain else {
            return writeln!(out, "{from} does not depend on {to} under {analysis}.");
        };
        writeln!(out, "{from} depends on {to} under {analysis}:")?;
        for link in chain {
            let place = line(link.place.as_deref().unwrap_or_default());
            let through_heap = format!("reads or hands out {place}, which is written by");
            let words = match link.reason {
                Reason::Start => None,
                Reason::Result => Some("uses the result of"),
                Reason::Throw => Some("may get an exception from"),
                Reason::Heap => Some(through_heap.as_str()),
                Reason::Control => Some("is called by"),
                Reason::Reflection => Some("may reach, by reflection or native code,"),
                Reason::Inheritance => Some("inherits from"),
                Reason::Association => Some("names"),
                Reason::Polymorphism => Some("whose place may be taken by its subtype"),
            };
            if let Some(words) = words {
                writeln!(out, "    {words}")?;
            }
            writeln!(out, "  {}", line(&link.name))?;
        }
        Ok(())
    }
}

impl From<Step> for Link {
    fn from(Step { method, cause }: Step) -> Self {
        let (reason, place) = match cause {
            Cause::Callable => (Reason::Start, None),
            Cause::Result => (Reason::Result, None),
            Cause::Throw => (Reason::Throw, None),
            Cause::Heap(place) => (Reason::Heap, Some(place)),
            Cause::Control => (Reason::Control, None),
            Cause::Reflection => (Reason::Reflection, None),
        };
        Self {
            name: method,
            reason,
            place,
        }
    }
}

impl From<Tie> for Reason {
    fn from(tie: Tie) -> Self {
        match tie {
            Tie::Supertype => Self::Inheritance,
            Tie::Named => Self::Association,
            Tie::Subclass => Self::Polymorphism,
        }
    }
}
