//! Counts the classes that each JVM loads, with and without partitioning.

mod loads;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use furrow_coordinator::Coordinator;
use furrow_dependence::partition::survey;
use furrow_protocol::{Footprint, Launch, Lease, Load, Order, Survey};
use tokio::runtime::Runtime;

use self::loads::Classes;
use crate::project::Project;
use crate::subject::Subject;
use crate::{Bench, simulated};

#[derive(clap::Args)]
pub struct Options {
    /// The numbers of workers to simulate
    #[arg(long, value_delimiter = ',', default_value = "4,16", value_parser = clap::value_parser!(u16).range(1..))]
    fleets: Vec<u16>,
    /// How many histories to average over
    #[arg(long, default_value = "10", value_parser = clap::value_parser!(u64).range(1..))]
    trials: u64,
    /// By how many percent a duration in a history may be off
    #[arg(long, default_value = "20", value_parser = clap::value_parser!(u8).range(..100))]
    noise: u8,
    /// Also count what real JVMs load, with these numbers of workers
    #[arg(long, value_delimiter = ',', value_name = "FLEETS")]
    real: Vec<u16>,
}

/// A suite as it really ran.
struct Recording {
    names: Vec<String>,
    durations: Vec<Duration>,
    loads: Vec<Classes>,
}

/// Means over trials.
#[derive(Default)]
struct Figures {
    loaded: f64,
    seconds: f64,
}

pub fn run(bench: &Bench, projects: &[Project], options: &Options) -> Result<bool> {
    println!(
        "| Project | Workers | One class loads | A JVM, longest first | A JVM, partitioned | Fewer \
        | Makespan | Fewer, with the true loads | Fewer, at most |"
    );
    println!("| --- |{}", " ---: |".repeat(8));
    let mut real = Vec::new();
    for project in projects {
        let subject = Subject::open(bench, project)?;
        let (names, durations): (Vec<_>, _) =
            loads::durations(bench, &subject)?.into_iter().unzip();
        let recording = Recording {
            loads: loads::of_each(&subject, &names)?,
            names,
            durations,
        };
        Runtime::new()?.block_on(simulate(&subject, &recording, options))?;
        for &workers in &options.real {
            let [plain, parted] = loads::of_real_runs(bench, &subject, workers)?;
            let fewer = fewer(parted.mean, plain.mean);
            let name = &project.name;
            real.push(format!(
                "| {name} | {workers} | {plain} | {parted} | {fewer} |"
            ));
        }
    }
    if !real.is_empty() {
        println!("\n| Real runs | Workers | A JVM, longest first | A JVM, partitioned | Fewer |");
        println!("| --- |{}\n{}", " ---: |".repeat(4), real.join("\n"));
    }
    Ok(true)
}

async fn simulate(subject: &Subject<'_>, recording: &Recording, options: &Options) -> Result<()> {
    let launch = Launch {
        class_path: subject.runner.class_path.clone(),
        java_version: 17,
        ..Launch::default()
    };
    let guessed = survey(0, &launch, &recording.names);
    let known = recording.with_true_loads(&guessed);
    let farm = simulated::farm(&subject.folder.join("partition-farm")).await?;
    let alone: usize = recording.loads.iter().map(Classes::len).sum();
    let alone = alone as f64 / recording.names.len() as f64;
    for &workers in &options.fleets {
        let workers = usize::from(workers);
        let figures = async |name, survey| {
            let project = format!("{name}-{workers}");
            (recording.trials(&farm, &project, workers, survey, options)).await
        };
        let plain = figures("plain", None).await?;
        let parted = figures("parted", Some(&guessed)).await?;
        let best = figures("known", Some(&known)).await?;
        let least = recording.least_loads(plain.seconds) / workers as f64;
        println!(
            "| {} | {workers} | {alone:.1} | {:.1} | {:.1} | {} | {:.3} | {} | {} |",
            subject.checkout.project.name,
            plain.loaded,
            parted.loaded,
            fewer(parted.loaded, plain.loaded),
            parted.seconds / plain.seconds,
            fewer(best.loaded, plain.loaded),
            fewer(least, plain.loaded),
        );
    }
    Ok(())
}

fn fewer(loaded: f64, before: f64) -> String {
    format!("{:.1}%", 100.0 * (1.0 - loaded / before))
}

impl Recording {
    /// Each trial gives the coordinator a history that is off, and then the true durations.
    async fn trials(
        &self,
        farm: &Coordinator,
        project: &str,
        workers: usize,
        survey: Option<&Survey>,
        options: &Options,
    ) -> Result<Figures> {
        let index = |lease: &Lease| self.names.partition_point(|it| *it < lease.class.name);
        let surveys = Vec::from_iter(survey.cloned());
        let (mut figures, trials) = (Figures::default(), options.trials as f64);
        for trial in 0..options.trials {
            let suite = simulated::suite("", self.names.iter().cloned());
            let mut submission = simulated::submission(&format!("{project}-{trial}"), vec![suite]);
            let mut rng = fastrand::Rng::with_seed(trial);
            let noise = f64::from(options.noise) / 100.0;
            let blur = |it: &Duration| it.mul_f64(1.0 + noise * (2.0 * rng.f64() - 1.0));
            let past = Vec::from_iter(self.durations.iter().map(blur));
            submission.job.order = Order::Longest;
            simulated::simulate(farm, &submission, 1, |it| past[index(it)], &[]).await?;

            submission.job.order = survey.map_or(Order::Longest, |_| Order::Dependence);
            let duration = |lease: &Lease| self.durations[index(lease)];
            let run = simulated::simulate(farm, &submission, workers, duration, &surveys).await?;
            let jvms = run.agents.iter().filter(|it| !it.is_empty()).map(|leases| {
                BTreeSet::from_iter(leases.iter().flat_map(|it| &self.loads[index(it)])).len()
            });
            figures.loaded += jvms.clone().sum::<usize>() as f64 / jvms.count() as f64 / trials;
            figures.seconds += run.makespan.as_secs_f64() / trials;
        }
        Ok(figures)
    }

    fn all_loads(&self) -> Vec<&String> {
        Vec::from_iter(BTreeSet::from_iter(self.loads.iter().flatten()))
    }

    /// The survey that a perfect analysis would give.
    fn with_true_loads(&self, guessed: &Survey) -> Survey {
        let all = self.all_loads();
        let load = |class: &String| Load {
            cluster: all.partition_point(|it| *it < class),
            chance: Load::CERTAIN,
        };
        let footprint = |(guess, loads): (&Footprint, &Classes)| {
            Footprint::new(guess.cost_ms, guess.rank, loads.iter().map(load))
        };
        Survey {
            suite: 0,
            clusters: vec![1; all.len()],
            classes: (guessed.classes.iter().zip(&self.loads))
                .map(footprint)
                .collect(),
        }
    }

    /// In all JVMs together, under any schedule that ends within `seconds`: a class loads in at
    /// least as many as its tests' time fills.
    fn least_loads(&self, seconds: f64) -> f64 {
        let jvms = |class: &String| {
            let users = (self.loads.iter().zip(&self.durations)).filter(|it| it.0.contains(class));
            let time: Duration = users.map(|it| it.1).sum();
            (time.as_secs_f64() / seconds - 1e-6).ceil().max(1.0)
        };
        self.all_loads().into_iter().map(jvms).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_loads_in_as_many_jvms_as_its_tests_fill() {
        let loads = [&["core", "a"][..], &["core"], &["core", "a", "b"]];
        let recording = Recording {
            names: Vec::new(),
            durations: [4, 4, 1].map(Duration::from_secs).into(),
            loads: (loads.map(|it| it.iter().map(|it| it.to_string()).collect())).into(),
        };
        assert_eq!(recording.least_loads(4.0), 3.0 + 2.0 + 1.0);
        assert_eq!(recording.least_loads(9.0), 3.0);
    }
}
