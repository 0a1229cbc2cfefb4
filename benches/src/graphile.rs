//! Times graphile-worker on jobs that do nothing.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use furrow_testbed::Postgres;
use serde_json::json;

/// Processes, and the jobs that each runs at once. Postgres takes 100 connections.
const UNBATCHED: [(usize, usize); 8] = [
    (1, 2),
    (1, 4),
    (1, 8),
    (1, 16),
    (1, 32),
    (2, 4),
    (2, 12),
    (2, 32),
];
/// The same, and how many jobs each fetches at once.
const BATCHED: [(usize, usize, usize); 4] =
    [(1, 24, 500), (2, 24, 500), (1, 96, 2000), (2, 96, 2000)];
const UNBATCHED_JOBS: usize = 20_000;
const BATCHED_JOBS: usize = 200_000;

pub struct Graphile<'a> {
    program: PathBuf,
    postgres: &'a Postgres,
    folder: &'a Path,
}

impl<'a> Graphile<'a> {
    pub fn new(program: &Path, postgres: &'a Postgres, folder: &'a Path) -> Result<Self> {
        fs::create_dir_all(folder.join("tasks"))?;
        fs::write(folder.join("tasks/empty.mjs"), "export default () => {};")?;
        let program = path::absolute(program)?;
        Ok(Self {
            program,
            postgres,
            folder,
        })
    }

    /// Prints each setting's rate, and gives the best without batching and with it.
    pub fn best_rates(&self) -> Result<(f64, f64)> {
        let mut best = (0.0, 0.0);
        for (processes, concurrency) in UNBATCHED {
            best.0 = self.rate(processes, concurrency, None)?.max(best.0);
        }
        for (processes, concurrency, batch) in BATCHED {
            best.1 = self.rate(processes, concurrency, Some(batch))?.max(best.1);
        }
        Ok(best)
    }

    /// Adding the jobs is not timed, and the time to start and stop with none is taken off.
    fn rate(&self, processes: usize, concurrency: usize, batch: Option<usize>) -> Result<f64> {
        let mut worker = json!({
            "connectionString": self.postgres.url(),
            "concurrentJobs": concurrency,
            "maxPoolSize": concurrency.min(32) + 1,
        });
        if let Some(size) = batch {
            worker["localQueue"] = json!({ "size": size });
            worker["completeJobBatchDelay"] = 0.into();
            worker["failJobBatchDelay"] = 0.into();
        }
        let settings = format!("export default {};", json!({ "worker": worker }));
        fs::write(self.folder.join("graphile.config.mjs"), settings)?;
        self.work(1)?;
        let idle_seconds = self.work(processes)?;

        let jobs = batch.map_or(UNBATCHED_JOBS, |_| BATCHED_JOBS);
        let query = |sql: &str| self.postgres.query(&self.postgres.url(), sql);
        query("TRUNCATE graphile_worker._private_jobs");
        query(&format!(
            "SELECT COUNT(*) FROM graphile_worker.add_jobs(ARRAY(
                SELECT ('empty', '{{}}', NULL, NULL, NULL, NULL, NULL, NULL)::graphile_worker.job_spec
                FROM generate_series(1, {jobs})))"
        ));
        query("VACUUM ANALYZE graphile_worker._private_jobs");
        let left = || query("SELECT COUNT(*) FROM graphile_worker.jobs").concat();
        ensure!(
            left() == [jobs.to_string()],
            "the peer's jobs were not added"
        );
        let rate = jobs as f64 / (self.work(processes)? - idle_seconds);
        ensure!(left() == ["0"], "the peer left jobs undone");

        let batching = batch.map_or("unbatched".to_owned(), |it| format!("batches of {it}"));
        println!(
            "| graphile-worker | {processes} × {concurrency} at once, {batching} | {rate:.0} |"
        );
        Ok(rate)
    }

    /// The seconds until the queue is empty and all processes have ended.
    fn work(&self, processes: usize) -> Result<f64> {
        let mut command = Command::new(&self.program);
        command
            .arg("--once")
            .current_dir(self.folder)
            .env("NO_LOG_SUCCESS", "1")
            .stdout(Stdio::null());
        let start = Instant::now();
        let workers = Vec::from_iter((0..processes).map(|_| command.spawn()));
        for worker in workers {
            ensure!(worker?.wait()?.success(), "graphile-worker failed");
        }
        Ok(start.elapsed().as_secs_f64())
    }
}
