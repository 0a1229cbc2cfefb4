//! The query of a request for an analysis.

use std::time::Duration;

use furrow_deps::{Analysis, Format, Grouping, Question};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::problem::Problem;

/// These leave the child enough of its own limits to read the classes and to answer.
const MAX_BUDGET: Duration = Duration::from_secs(40);
const BUDGET_BYTES: usize = 600 << 20;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Options {
    /// By default, `obr`.
    #[param(inline)]
    analysis: Option<Analysis>,
    /// Classes whose main methods are the entry points, with commas between them.
    entry: Option<String>,
    /// Start from all public methods, even if there are tests.
    public: bool,
    /// The time after which it gives a coarser answer, such as `5s`. By default and at most, `40s`.
    budget: Option<String>,
    /// `A,B` asks only for a chain by which class A depends on class B.
    why: Option<String>,
    /// Show only the classes with one of these prefixes, which have commas between them.
    only: Option<String>,
    /// Add the test classes to `depends`.
    with_tests: bool,
    /// Leave `depends` out. An answer may have at most 64 MiB.
    brief: bool,
    /// By default, `json`.
    #[param(inline)]
    format: Option<Format>,
    /// What a box of a drawing stands for. By default, the finest that stays readable.
    #[param(inline)]
    by: Option<Grouping>,
}

impl Options {
    pub fn question(self) -> Result<Question, Problem> {
        let split = |list: &str| Vec::from_iter(list.split(',').map(str::to_owned));
        let budget = self.budget.as_deref().map(humantime::parse_duration);
        let budget = (budget.transpose())
            .map_err(|why| Problem::invalid(format!("`budget` is not a time: {why}")))?;
        let why = self.why.map(|it| split(&it).try_into()).transpose();
        let question = Question {
            analysis: self.analysis.unwrap_or(Analysis::Obr),
            entries: self.entry.as_deref().map(split).unwrap_or_default(),
            public: self.public,
            budget: (budget.filter(|it| !it.is_zero())).map_or(MAX_BUDGET, |it| it.min(MAX_BUDGET)),
            budget_bytes: BUDGET_BYTES,
            why: why.map_err(|_| Problem::invalid("`why` takes two classes, as in `why=A,B`"))?,
            only: self.only.as_deref().map(split).unwrap_or_default(),
            with_tests: self.with_tests,
            brief: self.brief,
            format: self.format.unwrap_or(Format::Json),
            by: self.by,
        };
        question.check().map_err(Problem::invalid)?;
        Ok(question)
    }
}
