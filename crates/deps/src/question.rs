//! What a user may ask.

use std::fmt;
use std::time::Duration;

use furrow_dependence::methods::Configuration;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Error;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub analysis: Analysis,
    /// The classes whose `main` methods are the entry points.
    pub entries: Vec<String>,
    /// Makes all public methods the entry points, even if there are tests.
    pub public: bool,
    /// For the analysis and all that it falls back to.
    pub budget: Duration,
    pub budget_bytes: usize,
    /// Asks only why the first class depends on the second.
    pub why: Option<[String; 2]>,
    /// Leaves out of the answer, but not of the analysis, classes with none of these prefixes.
    pub only: Vec<String>,
    /// Includes test classes in the JSON's `depends`.
    pub with_tests: bool,
    /// Leaves `depends` out of the JSON.
    pub brief: bool,
    pub format: Format,
    /// By default, the finest that leaves a drawing readable.
    pub by: Option<Grouping>,
}

/// From the coarsest to the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Analysis {
    Ord,
    Vta,
    #[serde(rename = "0cfa")]
    ZeroCfa,
    Ob,
    Obr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Json,
    Dot,
    Svg,
}

/// What a box of a drawing stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Grouping {
    Class,
    /// A class and those that are nested in it.
    TopLevel,
    Package,
}

impl Default for Question {
    fn default() -> Self {
        Self {
            analysis: Analysis::Obr,
            entries: Vec::new(),
            public: false,
            budget: Duration::from_secs(60),
            budget_bytes: 1600 << 20,
            why: None,
            only: Vec::new(),
            with_tests: false,
            brief: false,
            format: Format::Text,
            by: None,
        }
    }
}

impl Question {
    /// Refuses what contradicts itself, before any work is done.
    pub fn check(&self) -> Result<(), Error> {
        let is_drawing = matches!(self.format, Format::Dot | Format::Svg);
        let conflict = if self.public && !self.entries.is_empty() {
            "the entry points are either main methods or all public methods, not both"
        } else if self.why.is_some() && is_drawing {
            "a chain of dependence is given as text or JSON, not as a drawing"
        } else if self.by.is_some() && !is_drawing {
            "only a DOT or SVG drawing can be grouped"
        } else if (self.with_tests || self.brief) && self.format != Format::Json {
            "only JSON can be made brief, or have tests added"
        } else {
            return Ok(());
        };
        Err(Error::Conflict(conflict))
    }
}

impl Analysis {
    /// ORD has none, since it does not look at methods.
    pub(crate) fn configuration(self) -> Option<Configuration> {
        match self {
            Self::Ord => None,
            Self::Vta => Some(Configuration::Vta),
            Self::ZeroCfa => Some(Configuration::ZeroCfa),
            Self::Ob => Some(Configuration::Ob),
            Self::Obr => Some(Configuration::Obr),
        }
    }

    /// What to try when this one is over its budget. OB would save little over OBR, since their
    /// contexts are the same.
    pub(crate) fn cheaper(self) -> Self {
        match self {
            Self::Obr | Self::Ob => Self::ZeroCfa,
            Self::ZeroCfa => Self::Vta,
            Self::Vta | Self::Ord => Self::Ord,
        }
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Ord => "ORD",
            Self::Vta => "VTA",
            Self::ZeroCfa => "0-CFA",
            Self::Ob => "OB",
            Self::Obr => "OBR",
        })
    }
}
