//! Runs the finest analysis that the budget allows.

use std::fmt;
use std::time::{Duration, Instant};

use furrow_dependence::Project;
use furrow_dependence::methods::{self, Budget, Configuration, Entries};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Analysis, Error, Question, names};

/// What each analysis may take of the time that is left, if a cheaper one can follow it.
const SHARE: f64 = 0.75;

/// An analysis that was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Fallback {
    pub analysis: Analysis,
    pub out_of: Resource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Time,
    Memory,
}

pub struct Outcome<T> {
    pub analysis: Analysis,
    pub fallbacks: Vec<Fallback>,
    /// Nothing if it came to ORD.
    pub found: Option<T>,
}

pub fn entries(project: &Project, question: &Question) -> Result<Entries, Error> {
    let mains = question.entries.iter().map(|it| names::find(project, it));
    let mut mains = mains.collect::<Result<Vec<_>, _>>()?;
    mains.sort_unstable();
    mains.dedup();
    Ok(if !mains.is_empty() {
        Entries::Mains(mains)
    } else if !question.public && project.classes.iter().any(|it| it.is_test) {
        Entries::Tests
    } else {
        Entries::Public
    })
}

/// Tries ever cheaper configurations, which between them keep to the question's budget.
pub fn within_budget<T>(
    question: &Question,
    mut attempt: impl FnMut(Configuration, Budget) -> Result<T, methods::Error>,
) -> Result<Outcome<T>, Error> {
    let start = Instant::now();
    let mut outcome = Outcome {
        analysis: question.analysis,
        fallbacks: Vec::new(),
        found: None,
    };
    while let Some(configuration) = outcome.analysis.configuration() {
        let analysis = outcome.analysis;
        // A solver adds its time to the clock's, which must not overflow.
        let left = question.budget.min(Duration::from_secs(u32::MAX.into()));
        let left = left.saturating_sub(start.elapsed());
        let is_last = analysis.cheaper() == Analysis::Ord;
        let budget = Budget {
            time: if is_last { left } else { left.mul_f64(SHARE) },
            bytes: question.budget_bytes,
        };
        let out_of = match attempt(configuration, budget) {
            Ok(found) => {
                outcome.found = Some(found);
                break;
            }
            Err(methods::Error::NoMain(class)) => return Err(Error::NoMain(class)),
            Err(methods::Error::OutOfTime) => Resource::Time,
            Err(methods::Error::OutOfMemory) => Resource::Memory,
        };
        outcome.fallbacks.push(Fallback { analysis, out_of });
        outcome.analysis = analysis.cheaper();
    }
    Ok(outcome)
}

impl fmt::Display for Fallback {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let resource = match self.out_of {
            Resource::Time => "time",
            Resource::Memory => "memory",
        };
        let (analysis, next) = (self.analysis, self.analysis.cheaper());
        write!(
            out,
            "{analysis} was over its budget of {resource}, and gave way to {next}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_configuration_that_fits_is_used_and_the_others_are_named() {
        let outcome = within_budget(
            &Question::default(),
            |configuration, _| match configuration {
                Configuration::Obr => Err(methods::Error::OutOfMemory),
                Configuration::ZeroCfa => Err(methods::Error::OutOfTime),
                fits => Ok(fits),
            },
        );
        let outcome = outcome.unwrap();
        assert_eq!(outcome.analysis, Analysis::Vta);
        assert_eq!(outcome.found, Some(Configuration::Vta));
        assert_eq!(
            Vec::from_iter(outcome.fallbacks.iter().map(Fallback::to_string)),
            [
                "OBR was over its budget of memory, and gave way to 0-CFA",
                "0-CFA was over its budget of time, and gave way to VTA"
            ]
        );
    }

    #[test]
    fn all_attempts_together_keep_to_the_budget() {
        let question = Question {
            budget: Duration::from_millis(90),
            ..Question::default()
        };
        let mut granted = Vec::new();
        let outcome = within_budget::<()>(&question, |_, budget| {
            granted.push(budget.time);
            std::thread::sleep(budget.time);
            Err(methods::Error::OutOfTime)
        });
        assert_eq!(outcome.unwrap().analysis, Analysis::Ord);
        assert_eq!(granted.len(), 3);
        assert!(granted.iter().sum::<Duration>() <= question.budget);
    }
}
