//! The JSON document.

use std::io::{self, Write};

use fixedbitset::FixedBitSet;
use furrow_dependence::methods::Entries;
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use crate::overview::Overview;
use crate::{Analysis, Fallback};

/// How a project's classes depend on each other. Classes go by their binary names. Counts, cycles
/// and waves leave out test classes.
#[derive(Serialize, ToSchema)]
#[schema(as = Dependence)]
pub struct Document<'a> {
    /// The one that gave this result.
    analysis: Analysis,
    /// The finer ones that were over their budget.
    fallbacks: Vec<Fallback>,
    /// `tests`, `public` or `main`.
    entry_points: &'a str,
    cached: bool,
    classes: usize,
    /// How many ordered pairs of classes have a dependence.
    pairs: usize,
    largest_cycle: usize,
    ord_pairs: usize,
    ord_largest_cycle: usize,
    /// `1 - pairs / ord_pairs`.
    reduction: f64,
    /// The largest first.
    cycles: Vec<Vec<&'a str>>,
    /// A class depends only on classes of earlier waves, and on those of its own cycle.
    waves: Vec<Vec<&'a str>>,
    /// The methods that use reflection.
    reflection: Vec<String>,
    /// Those that are used, and are not on the class path.
    missing_classes: Vec<String>,
    /// Those that are native, or whose code cannot be read.
    opaque_methods: Vec<String>,
    /// Whether some variables had so many objects that they were taken to hold any of their type.
    blurred: bool,
    /// Why each class that was left out could not be read.
    unreadable: Vec<String>,
    /// For each class, all those that it depends on. A brief document lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = BTreeMap<String, Vec<String>>, required = false)]
    depends: Option<Depends<'a>>,
}

/// It grows as the square of the project, so it is never held as text.
struct Depends<'a>(&'a Overview);

struct Row<'a>(&'a FixedBitSet, &'a [String]);

impl<'a> Document<'a> {
    pub(crate) fn new(overview: &'a Overview, is_brief: bool) -> Self {
        let cycles = overview.order.cycles().into_iter();
        let assumptions = overview.assumptions.clone();
        Self {
            analysis: overview.analysis,
            fallbacks: overview.fallbacks.clone(),
            entry_points: match overview.entries {
                Entries::Tests => "tests",
                Entries::Public => "public",
                Entries::Mains(_) => "main",
            },
            cached: overview.is_cached,
            classes: overview.counted.count_ones(..),
            pairs: overview.counts.pairs,
            largest_cycle: overview.counts.largest_cycle,
            ord_pairs: overview.ord.pairs,
            ord_largest_cycle: overview.ord.largest_cycle,
            reduction: overview.reduction(),
            cycles: cycles.map(|it| overview.names_of(it)).collect(),
            waves: overview.waves().map(|it| overview.names_of(&it)).collect(),
            reflection: assumptions.reflection,
            missing_classes: assumptions.missing_classes,
            opaque_methods: assumptions.opaque_methods,
            blurred: assumptions.is_blurred,
            unreadable: overview.unreadable.clone(),
            depends: (!is_brief).then_some(Depends(overview)),
        }
    }
}

impl Serialize for Depends<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Overview {
            names,
            relation,
            listed,
            ..
        } = self.0;
        let entry = |class: usize| (&names[class], Row(&relation.rows[class], names));
        serializer.collect_map(listed.ones().map(entry))
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.ones().map(|class| &self.1[class]))
    }
}

pub fn write(document: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, document)?;
    writeln!(out)
}
