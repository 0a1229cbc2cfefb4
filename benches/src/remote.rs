//! What a farm costs its user: the wait for the first test, the upload, and the test phase.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::farm::Farm;
use crate::project::{Checkout, Project};
use crate::results::median;
use crate::{Bench, furrow, generated, mutation, process};

/// Between runs, as between a developer's. Agents get ready for the next job meanwhile.
const REST: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 5, value_name = "N")]
    repeat: usize,
}

pub fn run(bench: &Bench, projects: &[Project], options: &Options) -> Result<()> {
    let folder = bench.work.join("remote");
    process::empty_folder(&folder)?;
    latency(bench, &folder, 2 * options.repeat + 1)?;
    let workers = bench.workers;
    println!(
        "\n| Project | First upload, KB | After an edit, KB | {workers} local workers, s | {workers} agents, s | Ratio | Ratio of whole commands |"
    );
    println!("| --- |{}", " ---: |".repeat(6));
    for project in projects {
        beside_local(bench, project, &folder.join(&project.name), options.repeat)?;
    }
    Ok(())
}

/// A test, edited before each run, prints the time at which its method begins.
fn latency(bench: &Bench, folder: &Path, repeat: usize) -> Result<()> {
    let (runner, project) = (generated::runner(folder)?, folder.join("clock"));
    let classes = project.join("classes");
    fs::create_dir_all(&classes)?;
    let farm = Farm::start(bench, &folder.join("farm"), 1)?;
    let mut run = bench.furrow_run(&folder.join("home"));
    farm.receive(&mut run);
    run.current_dir(&project).args(["--verbose", "--classpath"]);
    run.arg(env::join_paths(runner.for_tests(&classes).class_path)?);
    run.arg("--tests").arg(&classes);

    let (log, printed) = (folder.join("furrow.log"), Regex::new(r"began (\d+)")?);
    let (mut from_command, mut from_submission) = (Vec::new(), Vec::new());
    // The first three fill the agent's caches.
    for edit in 0..3 + repeat {
        let source = format!(
            "class ClockTest {{ @org.junit.jupiter.api.Test void tells() {{
                long now = System.currentTimeMillis();
                System.out.println(\"edit {edit} began \" + now);
            }} }}"
        );
        runner.compile(
            &BTreeMap::from([("ClockTest".to_owned(), source)]),
            &classes,
        )?;
        thread::sleep(REST);
        let command_ms = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as f64;
        furrow::run(&mut run, &log)?;
        let output = fs::read_to_string(&log)?;
        ensure!(
            output.contains(&format!("edit {edit} ")),
            "an old class ran"
        );
        let began_ms: f64 = printed.captures(&output).context("no time")?[1].parse()?;
        if edit >= 3 {
            from_command.push(began_ms - command_ms);
            from_submission.push(began_ms - farm.number("SELECT MAX(submitted_at_ms) FROM jobs")?);
        }
    }
    println!("| To the first test, ms | Median | Worst |\n| --- | ---: | ---: |");
    for (title, times) in [
        ("submission", from_submission),
        ("command's start", from_command),
    ] {
        let worst = times.iter().copied().fold(0.0, f64::max);
        println!("| From the {title} | {:.0} | {worst:.0} |", median(times));
    }
    Ok(())
}

fn beside_local(bench: &Bench, project: &Project, folder: &Path, repeat: usize) -> Result<()> {
    let checkout = Checkout::open(project, &bench.work)?;
    let farm = Farm::start(bench, folder, bench.workers.get())?;
    let selection = project.selection(Path::new(""), &[]);
    let command = |home| checkout.furrow(bench.furrow_run(&folder.join(home)), &selection);
    let (mut local, mut remote, mut metered) = (command("local"), command("home"), command("home"));
    let (proxy, sent) = counting_proxy(&farm.url)?;
    farm.receive(&mut remote);
    farm.receive(&mut metered);
    metered.env("FURROW_FARM", proxy);
    let run = |command: &mut Command| {
        thread::sleep(REST);
        furrow::run(command, &folder.join("furrow.log"))
    };
    let mut upload_kb =
        || anyhow::Ok(run(&mut metered).map(|_| sent.swap(0, Ordering::SeqCst))? / 1000);

    let first_kb = upload_kb()?;
    run(&mut local)?;
    let (mut here, mut there) = (Vec::new(), Vec::new());
    for _ in 0..repeat {
        let (local, remote) = (run(&mut local)?, run(&mut remote)?);
        let tests = |it: &furrow::Summary| it.classes.iter().map(|it| it.tests).sum::<usize>();
        ensure!(
            tests(&local) == tests(&remote),
            "the numbers of tests differ"
        );
        here.push([local.test_phase_seconds, local.command_seconds]);
        there.push([remote.test_phase_seconds, remote.command_seconds]);
    }
    let edits = mutation::draw(project, 1)?;
    (edits.first().context("there is nothing to edit")?).plant(&checkout)?;
    let edit_kb = upload_kb()?;
    checkout.restore_source()?;
    let medians = |runs: Vec<[f64; 2]>| [0, 1].map(|part| median(runs.iter().map(|it| it[part])));
    let ([here, all_here], [there, all_there]) = (medians(here), medians(there));
    let (name, ratio, whole_ratio) = (&project.name, there / here, all_there / all_here);
    println!(
        "| {name} | {first_kb} | {edit_kb} | {here:.2} | {there:.2} | {ratio:.2} | {whole_ratio:.2} |"
    );
    Ok(())
}

/// Gives its URL, and the count of all bytes that clients send through it.
fn counting_proxy(url: &str) -> Result<(String, Arc<AtomicUsize>)> {
    struct Counted(TcpStream, Arc<AtomicUsize>);

    impl Read for Counted {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let count = self.0.read(buffer)?;
            self.1.fetch_add(count, Ordering::SeqCst);
            Ok(count)
        }
    }

    fn relay(mut from: impl Read + Send + 'static, mut to: TcpStream) {
        thread::spawn(move || {
            let _until_closed = io::copy(&mut from, &mut to);
            to.shutdown(Shutdown::Both)
        });
    }

    let (listener, sent) = (
        TcpListener::bind("127.0.0.1:0")?,
        Arc::<AtomicUsize>::default(),
    );
    let own_url = format!("http://{}", listener.local_addr()?);
    let (farm, counter) = (url.trim_start_matches("http://").to_owned(), sent.clone());
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (client, server) = (listener.accept()?.0, TcpStream::connect(&farm)?);
            relay(server.try_clone()?, client.try_clone()?);
            relay(Counted(client, counter.clone()), server);
        }
    });
    Ok((own_url, sent))
}
