//! A picture of the integration order: waves side by side, cycles as clusters, and only the arrows
//! that no others imply.

mod dot;
mod layout;
mod svg;

use std::collections::BTreeSet;
use std::io::{self, Write};

use fixedbitset::FixedBitSet;
use furrow_report::{count, line};

use crate::Grouping;
use crate::names::{package_of, shared_package, top_level_of};
use crate::order::Order;
use crate::overview::Overview;
use crate::relation::Relation;

/// With more names than this, a drawing is grouped more coarsely.
const READABLE_NAMES: usize = 300;
/// A larger cycle shows its first members, and counts the rest.
const MEMBERS_SHOWN: usize = 40;

struct Drawing {
    title: String,
    /// They are printable.
    labels: Vec<String>,
    order: Order,
}

pub fn write_dot(
    overview: &Overview,
    by: Option<Grouping>,
    out: &mut impl Write,
) -> io::Result<()> {
    dot::write(&Drawing::new(overview, by), out)
}

pub fn write_svg(
    overview: &Overview,
    by: Option<Grouping>,
    out: &mut impl Write,
) -> io::Result<()> {
    svg::write(&Drawing::new(overview, by), out)
}

impl Drawing {
    fn new(overview: &Overview, by: Option<Grouping>) -> Self {
        let classes = Vec::from_iter(overview.counted.ones());
        let names = overview.names_of(&classes);
        let (groups, unit) = group(&names, by);
        let distinct = Vec::from_iter(BTreeSet::from_iter(groups.iter().copied()));
        let mut group_of = vec![0; overview.names.len()];
        for (&class, group) in classes.iter().zip(&groups) {
            group_of[class] = distinct.partition_point(|it| it < group);
        }
        let mut relation = Relation::empty(distinct.len());
        for &class in &classes {
            let used = overview.relation.rows[class].intersection(&overview.counted);
            let row = &mut relation.rows[group_of[class]];
            row.extend(used.map(|it| group_of[it]));
            row.remove(group_of[class]);
        }
        let mut all = FixedBitSet::with_capacity(distinct.len());
        all.insert_range(..);

        let package = shared_package(distinct.iter().copied());
        let label = |name: &&str| match &name[package.len()..] {
            "" => "(unnamed package)".to_owned(),
            // XML has no way to write these two.
            rest => line(rest).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"),
        };
        let mut title = count(distinct.len(), unit);
        if let Some(package) = package.strip_suffix('.') {
            title += &format!(" in {}", package.escape_debug());
        }
        Self {
            title: format!(
                "{title}, by {}. An arrow points to what is needed first.",
                overview.analysis
            ),
            labels: distinct.iter().map(label).collect(),
            order: Order::new(&relation, &all),
        }
    }

    /// The names to show for a step.
    fn lines(&self, step: usize) -> Vec<String> {
        let members = &self.order.steps[step];
        let shown = members.iter().take(MEMBERS_SHOWN);
        let rest = members.len() - shown.len();
        let rest = (rest > 0).then(|| format!("and {rest} more"));
        shown
            .map(|&it| self.labels[it].clone())
            .chain(rest)
            .collect()
    }

    fn cycle_caption(&self, step: usize) -> Option<String> {
        let size = self.order.steps[step].len();
        (size > 1).then(|| format!("cycle of {size}"))
    }
}

/// The group of each class, and what such a group is called.
fn group<'a>(classes: &[&'a str], by: Option<Grouping>) -> (Vec<&'a str>, &'static str) {
    let grouped = |by| {
        let (group_of, unit): (fn(&str) -> &str, _) = match by {
            Grouping::Class => (|it| it, "class"),
            Grouping::TopLevel => (top_level_of, "top-level class"),
            Grouping::Package => (package_of, "package"),
        };
        (Vec::from_iter(classes.iter().copied().map(group_of)), unit)
    };
    if let Some(by) = by {
        return grouped(by);
    }
    let distinct = |groups: &[&str]| BTreeSet::from_iter(groups).len();
    let mut chosen = grouped(Grouping::Class);
    for coarser in [Grouping::TopLevel, Grouping::Package].map(grouped) {
        // A single box would show nothing.
        if distinct(&chosen.0) > READABLE_NAMES && distinct(&coarser.0) > 1 {
            chosen = coarser;
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_big_project_is_grouped_unless_that_leaves_one_box() {
        let unit = |packages: usize, outer: usize, nested: usize| {
            let name = |it| format!("p{}.C{}${it}", it % packages, it % outer);
            let names = Vec::from_iter((0..nested).map(name));
            group(&Vec::from_iter(names.iter().map(String::as_str)), None).1
        };
        assert_eq!(unit(2, 10, 300), "class");
        assert_eq!(unit(2, 10, 301), "top-level class");
        assert_eq!(unit(2, 400, 800), "package");
        assert_eq!(unit(1, 400, 800), "top-level class");
    }
}
