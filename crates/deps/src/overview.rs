//! All that is known of a project's dependence, ready to be shown.

use fixedbitset::FixedBitSet;
use furrow_dependence::Project;
use furrow_dependence::methods::{self, Assumptions, Entries};

use crate::analysis::{self, Fallback};
use crate::cache::{Cache, Found, Inputs};
use crate::diagram::Diagram;
use crate::order::Order;
use crate::relation::Relation;
use crate::{Analysis, Error, Question};

pub struct Overview {
    /// The binary name of each class.
    pub names: Vec<String>,
    /// The one that gave the result.
    pub analysis: Analysis,
    pub fallbacks: Vec<Fallback>,
    pub entries: Entries,
    pub is_cached: bool,
    /// The classes that are asked about, and the dependence among them. They may include tests.
    pub listed: FixedBitSet,
    pub relation: Relation,
    /// Those of them that are not tests. The order and the counts are of these.
    pub counted: FixedBitSet,
    pub order: Order,
    pub counts: Counts,
    pub ord: Counts,
    pub assumptions: Assumptions,
    pub unreadable: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Counts {
    pub pairs: usize,
    pub cycles: usize,
    pub largest_cycle: usize,
}

impl Counts {
    /// Of the transitive closure of a graph, which is given as the successors of each node.
    pub fn of_closure(edges: &[Vec<u32>]) -> Self {
        let all = FixedBitSet::from_iter(0..edges.len());
        measure(&Relation::closure(edges, edges.len()), &all).1
    }
}

impl Overview {
    pub fn new(
        project: &Project,
        question: &Question,
        cache: Option<&Cache>,
    ) -> Result<Self, Error> {
        let names = Vec::from_iter(project.classes.iter().map(|it| it.binary_name()));
        let mut listed = with_prefixes(&names, &question.only)?;
        let mut counted = FixedBitSet::with_capacity(names.len());
        counted.extend(listed.ones().filter(|&it| !project.classes[it].is_test));
        if !question.with_tests {
            listed.intersect_with(&counted);
        }

        let entries = analysis::entries(project, question)?;
        let cache = cache.filter(|_| question.analysis != Analysis::Ord);
        let cache =
            cache.and_then(|it| Some((it, Inputs::new(project, &entries, question.budget_bytes)?)));
        let outcome = analysis::within_budget(question, |configuration, budget| {
            if let Some(found) = cache.and_then(|(it, inputs)| it.get(inputs, configuration)) {
                return Ok((found, true));
            }
            let dependence = methods::analyse(project, configuration, &entries, budget)?;
            let found = Found {
                relation: Relation {
                    rows: dependence.depends,
                },
                assumptions: dependence.assumptions,
            };
            if let Some((cache, inputs)) = cache {
                cache.put(inputs, configuration, &found);
            }
            Ok((found, false))
        })?;

        let baseline = Diagram::new(project).relation();
        let (ord_order, ord) = measure(&baseline, &counted);
        let (relation, (order, counts), assumptions, is_cached) = match outcome.found {
            Some((found, is_cached)) => {
                let measured = measure(&found.relation, &counted);
                (found.relation, measured, found.assumptions, is_cached)
            }
            None => (baseline, (ord_order, ord), Assumptions::default(), false),
        };
        Ok(Self {
            names,
            analysis: outcome.analysis,
            fallbacks: outcome.fallbacks,
            entries,
            is_cached,
            relation: relation.among(&listed),
            listed,
            counted,
            order,
            counts,
            ord,
            assumptions,
            unreadable: project.unreadable.clone(),
        })
    }

    /// How many fewer pairs there are than under ORD, as a share of those. Since ORD does not see
    /// side effects, it can be below zero.
    pub fn reduction(&self) -> f64 {
        (self.ord.pairs as f64 - self.counts.pairs as f64) / self.ord.pairs.max(1) as f64
    }

    pub fn names_of(&self, classes: &[usize]) -> Vec<&str> {
        classes.iter().map(|&it| self.names[it].as_str()).collect()
    }

    /// The classes of each wave, sorted.
    pub fn waves(&self) -> impl Iterator<Item = Vec<usize>> {
        self.order.waves.iter().map(|wave| {
            let steps = wave.iter().map(|&step| &self.order.steps[step]);
            let mut classes = Vec::from_iter(steps.flatten().copied());
            classes.sort_unstable();
            classes
        })
    }
}

/// The classes that have one of the prefixes, or all if there are none.
fn with_prefixes(names: &[String], prefixes: &[String]) -> Result<FixedBitSet, Error> {
    let mut chosen = FixedBitSet::with_capacity(names.len());
    chosen.set_range(.., prefixes.is_empty());
    for prefix in prefixes {
        let found = Vec::from_iter((0..names.len()).filter(|&it| names[it].starts_with(prefix)));
        if found.is_empty() {
            return Err(Error::UnknownPrefix(prefix.clone()));
        }
        chosen.extend(found);
    }
    Ok(chosen)
}

fn measure(relation: &Relation, classes: &FixedBitSet) -> (Order, Counts) {
    let relation = relation.among(classes);
    let order = Order::new(&relation, classes);
    let cycles = order.cycles();
    let counts = Counts {
        pairs: relation.pairs(),
        cycles: cycles.len(),
        largest_cycle: cycles.first().map_or(0, |it| it.len()),
    };
    (order, counts)
}
