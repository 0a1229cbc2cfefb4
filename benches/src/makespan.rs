//! Runs the real coordinator on recorded durations, with agents that live in simulated time.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use furrow_protocol::Lease;
use tokio::runtime::Runtime;

use crate::project::Project;
use crate::reports::Reports;
use crate::{Bench, simulated};

const FLEETS: [usize; 8] = [2, 4, 8, 16, 32, 64, 128, 256];
/// A class over this long is often the whole makespan, which any scheduler would reach.
const SLOW: Duration = Duration::from_secs(1);

/// A module's classes and their durations.
type Module = (String, BTreeMap<String, Duration>);

/// The durations of the project's classes, by name.
fn recorded(bench: &Bench, project: &Project) -> Result<BTreeMap<String, Duration>> {
    let folder = (bench.work.join(&project.name)).join("verdicts/unchanged/furrow");
    let (reports, name) = (Reports::read(&folder)?.0, &project.name);
    ensure!(!reports.is_empty(), "run `verdicts` on {name} first");
    let durations = reports.into_iter();
    Ok((durations.map(|(class, it)| (class, Duration::from_secs_f64(it.seconds)))).collect())
}

pub fn run(bench: &Bench, projects: &[Project]) -> Result<()> {
    let module = |it: &Project| Ok((it.name.clone(), recorded(bench, it)?));
    let all = Result::<Vec<_>>::from_iter(projects.iter().map(module))?;
    let mut quick = all.clone();
    (quick.iter_mut()).for_each(|(_, classes)| classes.retain(|_, time| *time <= SLOW));
    let copy = |number, (name, classes): &Module| (format!("{name}-{number}"), classes.clone());
    let copies = |modules: &[Module]| {
        Vec::from_iter((0..20).flat_map(|number| modules.iter().map(move |it| copy(number, it))))
    };
    let mut builds = Vec::from_iter(all.iter().map(|it| (it.0.clone(), vec![it.clone()])));
    builds.extend([
        ("All, as modules".to_owned(), all.clone()),
        ("20 copies of all".to_owned(), copies(&all)),
        ("All, without classes over 1 s".to_owned(), quick.clone()),
        ("20 copies of those".to_owned(), copies(&quick)),
    ]);

    let heads = FLEETS.map(|it| format!(" {it} |")).concat();
    println!("| Makespan ÷ ideal, by agents | Classes |{heads}");
    println!("| --- |{}", " ---: |".repeat(FLEETS.len() + 1));
    for (title, modules) in builds {
        let classes: usize = modules.iter().map(|(_, classes)| classes.len()).sum();
        // The runtime takes the coordinator's tasks with it.
        let ratios = Runtime::new()?.block_on(ratios(bench, &modules))?;
        let cells = String::from_iter(ratios.iter().map(|it| format!(" {it:.3} |")));
        println!("| {title} | {classes} |{cells}");
    }
    Ok(())
}

async fn ratios(bench: &Bench, modules: &[Module]) -> Result<Vec<f64>> {
    let farm = simulated::farm(&bench.work.join("makespan")).await?;
    let suite = |(name, classes): &Module| simulated::suite(name, classes.keys().cloned());
    let submission = simulated::submission("recorded", modules.iter().map(suite).collect());
    let duration = |lease: &Lease| modules[lease.suite].1[&lease.class.name];
    // The first run records the durations.
    simulated::simulate(&farm, &submission, 1, duration, &[]).await?;

    let times = || modules.iter().flat_map(|(_, classes)| classes.values());
    let mut ratios = Vec::new();
    for agents in FLEETS {
        let share = times().sum::<Duration>() / agents as u32;
        let ideal = times().copied().fold(share, Duration::max);
        let run = simulated::simulate(&farm, &submission, agents, duration, &[]).await?;
        ratios.push(run.makespan.div_duration_f64(ideal));
    }
    Ok(ratios)
}
