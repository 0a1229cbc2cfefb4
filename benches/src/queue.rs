//! How many empty units a second go through HTTP and Postgres, beside graphile-worker's jobs.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use furrow_client::Client;
use furrow_protocol::{
    AGENT_KEY_HEADER, Briefing, Course, Footprint, JobState, JobStatus, Orders, Report, Shift,
    ShiftEnd, ShiftRequest, Survey, SurveyOrder, Welcome,
};
use reqwest::{Method, StatusCode};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::farm::Farm;
use crate::graphile::Graphile;
use crate::results::median;
use crate::{Bench, simulated};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    /// The graphile-worker program, from npm
    #[arg(long, value_name = "FILE")]
    peer: Option<PathBuf>,
    #[arg(long, default_value_t = 1000, value_name = "N")]
    agents: usize,
    /// The size of each job. Up to 20,000, it is partitioned
    #[arg(long, default_value_t = 100_000, value_name = "N")]
    units: usize,
    /// Measure again once this many results are stored
    #[arg(long, default_value_t = 1_000_000, value_name = "N")]
    stored: usize,
    #[arg(long, default_value_t = 3, value_name = "N")]
    repeat: usize,
}

pub fn run(bench: &Bench, options: &Options) -> Result<()> {
    let folder = bench.work.join("queue");
    let farm = Farm::start(bench, &folder, 0)?;
    println!("| Contender | Setting | Each second |\n| --- | --- | ---: |");
    let peer = (options.peer.as_ref()).map(|it| Graphile::new(it, &farm.postgres, &folder));
    let best = peer.transpose()?.map(|it| it.best_rates()).transpose()?;
    let show = |setting: &str, rate: f64| {
        let ratios = best.map_or(String::new(), |(unbatched, batched)| {
            let (unbatched, batched) = (rate / unbatched, rate / batched);
            format!(" ({unbatched:.2}× the best unbatched, {batched:.2}× the best batched)")
        });
        println!("| furrow | {setting} | {rate:.0}{ratios} |");
    };

    Runtime::new()?.block_on(async {
        let (admin, mut agents) = (farm.client(&farm.admin_token)?, JoinSet::new());
        let client = farm.client(&farm.agent_token)?;
        for _ in 0..options.agents {
            let register = || {
                client
                    .request(Method::POST, "/agents")
                    .json(&simulated::hello())
            };
            agents.spawn(serve(
                client.clone(),
                client.json(PATIENCE, register).await?,
            ));
        }
        let mut rate = async |project: &str, is_batched| -> Result<f64> {
            tokio::select! {
                rate = one_job(&admin, project, options.units, is_batched) => rate,
                Some(failed) = agents.join_next() => failed?.map(|()| 0.0),
            }
        };
        let mut projects = 0;
        for stored in [0, options.stored] {
            let results = || farm.number("SELECT COUNT(*) FROM test_results");
            while results()? < stored as f64 {
                rate("1", true).await?;
            }
            let (before, mut new, mut known) = (results()?, Vec::new(), Vec::new());
            for _ in 0..options.repeat {
                projects += 1;
                new.push(rate(&projects.to_string(), false).await?);
                known.push(rate(&projects.to_string(), true).await?);
            }
            let expected = 2 * options.repeat * options.units;
            ensure!(
                results()? - before == expected as f64,
                "results are missing"
            );
            show(
                &format!("new classes, one lease a request, {before} results stored"),
                median(new),
            );
            show(
                &format!("known classes, in batches, {before} results stored"),
                median(known),
            );
        }
        Ok(())
    })
}

/// Units a second, from before the submission to the job's end.
async fn one_job(admin: &Client, project: &str, units: usize, is_batched: bool) -> Result<f64> {
    let classes = (0..units).map(|index| format!("com.acme.shop.Generated{index}Test"));
    let mut submission = simulated::submission(project, vec![simulated::suite("shop", classes)]);
    submission.job.fail_fast = !is_batched;
    let start = Instant::now();
    let submit = || admin.request(Method::POST, "/jobs").json(&submission);
    let mut status: JobStatus = admin.json(PATIENCE, submit).await?;
    let path = format!("/jobs/{}?wait=10", status.id);
    while !status.state.has_ended() {
        let wait = || admin.request(Method::GET, &path);
        status = admin.json(PATIENCE, wait).await?;
    }
    let is_whole = status.state == JobState::Passed && status.tests.passed as usize == units;
    ensure!(is_whole, "the job did not pass: {status:?}");
    Ok(units as f64 / start.elapsed().as_secs_f64())
}

/// One agent, for ever.
async fn serve(client: Client, welcome: Welcome) -> Result<()> {
    let call = |method, path: &str| {
        let request = client.request(method, &format!("/agents/{}{path}", welcome.id));
        request.header(AGENT_KEY_HEADER, &welcome.key)
    };
    loop {
        let ask = || call(Method::POST, "/shifts").json(&ShiftRequest::default());
        let answer = client.send(PATIENCE, ask).await?;
        if answer.status() == StatusCode::NO_CONTENT {
            continue;
        }
        let Shift { job, number, .. } = answer.json().await?;
        let brief = || call(Method::GET, &format!("/jobs/{job}"));
        client.json::<Briefing>(PATIENCE, brief).await?;
        let post = |what| call(Method::POST, &format!("/jobs/{job}/shifts/{number}/{what}"));
        let (mut leases, mut survey) = (Vec::new(), None);
        loop {
            let report = Report {
                survey,
                ..simulated::report(&leases, |_| Duration::ZERO)
            };
            let orders: Orders = client
                .json(PATIENCE, || post("reports").json(&report))
                .await?;
            if orders.course != Course::Continue {
                break;
            }
            (leases, survey) = (orders.leases, orders.survey.map(blank_survey));
        }
        (client.send(PATIENCE, || post("end").json(&ShiftEnd::default()))).await?;
    }
}

fn blank_survey(order: SurveyOrder) -> Survey {
    Survey {
        suite: order.suite,
        classes: vec![Footprint::default(); order.classes.len()],
        ..Survey::default()
    }
}
