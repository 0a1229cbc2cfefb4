//! The summary for a terminal.

use std::io::{self, Write};

use furrow_dependence::methods::Entries;
use furrow_report::{count, line};

use crate::Analysis;
use crate::names::{shared_package, some_of};
use crate::overview::{Counts, Overview};

const CYCLES_SHOWN: usize = 10;
const WAVES_SHOWN: usize = 20;
const ASSUMPTIONS_SHOWN: usize = 3;
/// A list of names is cut to about this many bytes.
const LIST_WIDTH: usize = 80;

pub fn write(overview: &Overview, out: &mut impl Write) -> io::Result<()> {
    let counted = overview.counted.ones();
    let package = shared_package(counted.map(|it| overview.names[it].as_str()));
    write_heading(overview, package, out)?;
    write_counts(overview, out)?;

    let cycles = overview.order.cycles();
    if !cycles.is_empty() {
        writeln!(
            out,
            "\nCycles, whose classes have to be integrated together:"
        )?;
    }
    for cycle in cycles.iter().take(CYCLES_SHOWN) {
        writeln!(out, "  {}", list(overview, package, cycle))?;
    }
    write_rest(cycles.len(), CYCLES_SHOWN, "cycle", out)?;

    let waves = overview.order.waves.len();
    if waves > 0 {
        writeln!(
            out,
            "\nIntegration order, in which a wave needs only those before it:"
        )?;
    }
    for (number, wave) in (1..).zip(overview.waves()).take(WAVES_SHOWN) {
        writeln!(out, "  {number:>2}. {}", list(overview, package, &wave))?;
    }
    write_rest(waves, WAVES_SHOWN, "wave", out)?;
    write_assumptions(overview, out)
}

fn write_heading(overview: &Overview, package: &str, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{}", count(overview.counted.count_ones(..), "class"))?;
    if let Some(package) = package.strip_suffix('.') {
        write!(out, " in {}", line(package))?;
    }
    write!(out, ", analysed by {}", overview.analysis)?;
    match &overview.entries {
        _ if overview.analysis == Analysis::Ord => {}
        Entries::Tests => write!(out, " from the tests")?,
        Entries::Public => write!(out, " from all public methods")?,
        Entries::Mains(mains) => {
            write!(out, " from {}", some_of(overview.names_of(mains).iter(), 3))?
        }
    }
    writeln!(out, "{}", if overview.is_cached { " (cached)" } else { "" })
}

fn write_counts(overview: &Overview, out: &mut impl Write) -> io::Result<()> {
    let row = |analysis: Analysis, counts: Counts| {
        let (name, pairs, cycles) = (analysis.to_string(), counts.pairs, counts.cycles);
        format!(
            "  {name:<5} {pairs:>9} {cycles:>7} {:>14}",
            counts.largest_cycle
        )
    };
    writeln!(
        out,
        "\n{:>17} {:>7} {:>14}",
        "Pairs", "Cycles", "Largest cycle"
    )?;
    writeln!(out, "{}", row(Analysis::Ord, overview.ord))?;
    if overview.analysis == Analysis::Ord {
        return Ok(());
    }
    let percent = overview.reduction() * 100.0;
    let change = match overview.ord.pairs {
        0 => String::new(),
        _ if percent < 0.0 => format!("   {:.1}% more pairs", -percent),
        _ => format!("   {percent:.1}% fewer pairs"),
    };
    writeln!(out, "{}{change}", row(overview.analysis, overview.counts))
}

fn list(overview: &Overview, package: &str, classes: &[usize]) -> String {
    let mut names = overview.names_of(classes);
    // Nested classes say less about a group than their outer ones do.
    names.sort_by_key(|it| it.contains('$'));
    let names = names.iter().map(|it| &it[package.len()..]);
    let mut width = 0;
    let fitting = names.clone().take_while(|name| {
        width += name.len() + 2;
        width <= LIST_WIDTH
    });
    let shown = some_of(names, fitting.count().max(1));
    format!("{:<12} {shown}", count(classes.len(), "class"))
}

fn write_rest(all: usize, shown: usize, noun: &str, out: &mut impl Write) -> io::Result<()> {
    if all > shown {
        let rest = count(all - shown, &format!("more {noun}"));
        writeln!(out, "  and {rest}, which the JSON lists")?;
    }
    Ok(())
}

fn write_assumptions(overview: &Overview, out: &mut impl Write) -> io::Result<()> {
    let assumed = &overview.assumptions;
    if assumed.is_blurred {
        writeln!(
            out,
            "\nThere were too many objects to keep apart, so many of these pairs cannot occur.\n\
             Fewer classes at a time, or tests as entry points, give a sharper answer."
        )?;
    }
    for (items, noun, before, after) in [
        (
            &assumed.reflection,
            "method",
            "Assumed the worst of",
            "with reflection",
        ),
        (
            &assumed.opaque_methods,
            "method",
            "Assumed the worst of",
            "with native or unreadable code",
        ),
        (
            &assumed.missing_classes,
            "class",
            "Assumed the worst of",
            "missing from the class path",
        ),
        (
            &overview.unreadable,
            "file",
            "Left out",
            "that could not be read",
        ),
    ] {
        if items.is_empty() {
            continue;
        }
        writeln!(out, "\n{before} {} {after}:", count(items.len(), noun))?;
        for item in items.iter().take(ASSUMPTIONS_SHOWN) {
            writeln!(out, "  {}", line(item))?;
        }
        write_rest(items.len(), ASSUMPTIONS_SHOWN, noun, out)?;
    }
    Ok(())
}
