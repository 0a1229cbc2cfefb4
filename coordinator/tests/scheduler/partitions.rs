//! Surveys, lanes and stealing, with one agent whose workers live in simulated time.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use furrow_coordinator::{History, preview};
use furrow_protocol::*;

use crate::rig::{Hand, Rig, constrained, numbered, replica, run, submission, survey};

on_both_databases!(
    each_worker_keeps_to_a_family_on_any_replica,
    idle_workers_steal_from_one_that_is_held_up,
    the_lanes_of_a_lost_agent_go_on_and_a_larger_crew_gets_new_ones,
    a_job_does_without_a_survey_that_is_unsound_or_never_comes,
    other_orders_ask_for_no_survey,
    a_small_suite_is_surveyed_unless_it_is_one_of_many,
);

const FAMILIES: usize = 4;

#[derive(Default)]
struct Worker {
    free_at: Duration,
    held: VecDeque<Lease>,
    /// Suites and classes' numbers.
    ran: Vec<(usize, usize)>,
}

fn number(lease: &Lease) -> usize {
    lease.class.name["Test".len()..].parse().unwrap()
}

/// Works to the job's end, and answers each survey order with the next report.
async fn simulate(hand: &Hand, time: impl Fn(usize, &Lease) -> Duration) -> Vec<Worker> {
    let numbers = &hand.shift.fork_numbers;
    let mut workers = Vec::from_iter(numbers.iter().map(|_| Worker::default()));
    let (mut active, mut ordered) = (BTreeSet::from_iter(0..workers.len()), VecDeque::new());
    while let Some(&place) = active.iter().min_by_key(|&&it| workers[it].free_at) {
        let finish = |lease: Lease| {
            let mut done = run(&lease);
            done.attempt.run.duration = time(place, &lease);
            done
        };
        let finished = workers[place].held.drain(..).map(finish).collect();
        let all_have_begun = workers.iter().all(|it| !it.ran.is_empty());
        let report = |finished, idle: &[usize], survey| Report {
            finished,
            holding: (workers.iter().flat_map(|it| &it.held).map(|it| it.id)).collect(),
            idle: Vec::from_iter(idle.iter().map(|&it| Some(workers[it].ran.last()?.0))),
            idle_workers: idle.iter().map(|&it| numbers[it]).collect(),
            survey,
            ..Report::default()
        };
        let answer = all_have_begun.then(|| ordered.pop_front()).flatten();
        let orders = match answer {
            Some(order) => {
                hand.report(report(finished, &[], Some(survey(&order, FAMILIES))))
                    .await;
                hand.report(report(Vec::new(), &[place], None)).await
            }
            None => hand.report(report(finished, &[place], None)).await,
        };
        ordered.extend(orders.survey);
        if orders.leases.is_empty() {
            active.remove(&place);
        }
        let worker = &mut workers[place];
        for lease in orders.leases {
            assert!(lease.worker.is_none_or(|it| it == numbers[place]));
            worker.free_at += time(place, &lease);
            worker.ran.push((lease.suite, number(&lease)));
            worker.held.push_back(lease);
        }
    }
    hand.end(None).await;
    workers
}

fn in_modules(modules: usize, classes: usize) -> Submission {
    let mut submission = numbered(classes);
    let suite = submission.job.suites.remove(0);
    let module = |it: usize| Suite {
        module: it.to_string(),
        ..suite.clone()
    };
    submission.job.suites = (0..modules).map(module).collect();
    submission
}

fn steady(_: usize, _: &Lease) -> Duration {
    Duration::from_millis(200)
}

fn families(workers: &[Worker]) -> usize {
    let of_one =
        |it: &Worker| BTreeSet::from_iter(it.ran.iter().map(|it| it.1 / 3 % FAMILIES)).len();
    workers.iter().map(of_one).sum()
}

fn partitions(hand: &Hand) -> u64 {
    let mut all = hand.farm.registry().gather().into_iter();
    let counter = all.find(|it| it.name() == "furrow_partitions_total");
    counter.unwrap().get_metric()[0].get_counter().get_value() as u64
}

/// Takes a first lease, and answers its survey order.
async fn begin(hand: &Hand, change: impl FnOnce(&mut Survey)) {
    let orders = hand.next(Vec::new()).await;
    let mut survey = survey(&orders.survey.expect("a survey is ordered"), FAMILIES);
    change(&mut survey);
    let report = Report {
        finished: orders.leases.iter().map(run).collect(),
        survey: Some(survey),
        ..Report::default()
    };
    hand.report(report.clone()).await;
    hand.report(report).await;
}

async fn each_worker_keeps_to_a_family_on_any_replica(rig: Rig) {
    // The job allows thousands of workers, and gets two.
    let job = rig.submit(numbered(97)).await;
    let mut hand = rig.hand(2).await;
    begin(&hand, |_| {}).await;
    hand.farm = replica(&rig.url, Duration::from_secs(600)).await;
    let workers = simulate(&hand, steady).await;
    assert_eq!(families(&workers), FAMILIES);
    assert_eq!(rig.results(job).await.len(), 97);
    assert_eq!(rig.farm.surveys(job).await.unwrap()[0].classes.len(), 97);
}

async fn idle_workers_steal_from_one_that_is_held_up(rig: Rig) {
    rig.submit(numbered(100)).await;
    let hand = rig.hand(4).await;
    let time = |worker, _: &Lease| Duration::from_secs(if worker == 0 { 1000 } else { 1 });
    let workers = simulate(&hand, time).await;
    assert_eq!(partitions(&hand), 1);
    let counts = Vec::from_iter(workers.iter().map(|it| it.ran.len()));
    assert_eq!(counts, [1, 33, 33, 33]);
}

async fn the_lanes_of_a_lost_agent_go_on_and_a_larger_crew_gets_new_ones(rig: Rig) {
    let job = rig.submit(numbered(100)).await;
    let first = rig.hand(2).await;
    begin(&first, |_| {}).await;
    first.next(Vec::new()).await;
    first.end(Some(Trouble::Host("no disk".to_owned()))).await;
    let second = rig.hand(2).await;
    assert!(second.next(Vec::new()).await.survey.is_none());
    assert_eq!(partitions(&second), 1);
    let third = rig.hand(2).await;
    assert_eq!(partitions(&third), 2);
    second.end(None).await;
    simulate(&third, steady).await;
    assert_eq!(rig.results(job).await.len(), 100);
    assert_eq!(rig.state(job).await, JobState::Passed);
}

async fn a_job_does_without_a_survey_that_is_unsound_or_never_comes(rig: Rig) {
    let faults: [fn(&mut Survey); 3] = [
        |it| it.suite = 7,
        |it| it.classes.truncate(3),
        |it| it.clusters.clear(),
    ];
    for fault in faults {
        let job = rig.submit(numbered(60)).await;
        let hand = rig.hand(1).await;
        begin(&hand, fault).await;
        hand.work().await;
        assert_eq!(rig.state(job).await, JobState::Passed);
        assert_eq!(rig.farm.surveys(job).await.unwrap(), []);
        assert_eq!(partitions(&hand), 0);
    }
}

async fn other_orders_ask_for_no_survey(rig: Rig) {
    let time = |_, lease: &Lease| Duration::from_secs(number(lease) as u64);
    let (ascending, descending) = (Vec::from_iter(10..40), Vec::from_iter((10..40).rev()));
    for (order, isolation, expected) in [
        (Order::Name, Isolation::Reset, &ascending),
        (Order::Longest, Isolation::Reset, &descending),
        (Order::Name, Isolation::Reset, &ascending),
        (Order::Dependence, Isolation::None, &descending),
    ] {
        let mut submission = submission((0..30).map(|it| format!("Test{}", 10 + it * 7 % 30)));
        (submission.job.order, submission.job.isolation) = (order, isolation);
        rig.submit(submission).await;
        let workers = simulate(&rig.hand(1).await, time).await;
        assert_eq!(
            Vec::from_iter(workers[0].ran.iter().map(|it| it.1)),
            *expected
        );
    }
    assert_eq!(rig.count("SELECT COUNT(*) FROM surveys").await, 0);
}

async fn a_small_suite_is_surveyed_unless_it_is_one_of_many(rig: Rig) {
    for (suites, classes, is_surveyed) in [(1, 2, false), (4, 3, true), (5, 16, false)] {
        rig.submit(in_modules(suites, classes)).await;
        let hand = rig.hand(1).await;
        let orders = hand.next(Vec::new()).await;
        assert_eq!(orders.survey.is_some(), is_surveyed, "{suites} suites");
        hand.work().await;
    }
}

/// Durations have a long tail, as in real suites, and differ by up to a tenth from run to run.
#[tokio::test(flavor = "multi_thread")]
async fn lanes_end_about_as_soon_as_longest_first() {
    let mut ratios = Vec::new();
    for (seed, suites, workers) in [(1, 1, 4), (2, 1, 16), (3, 3, 4), (4, 3, 16), (5, 1, 2)] {
        let (rig, mut random) = (Rig::sqlite().await, Rng::with_seed(seed));
        let mut submission = in_modules(suites, 180 / suites);
        let seconds = Vec::from_iter((0..180).map(|_| 0.02 * 300f64.powf(random.f64().powi(2))));
        let noise = Vec::from_iter((0..180).map(|_| 0.9 + 0.2 * random.f64()));
        let mut makespans = Vec::new();
        for (order, is_noisy) in [
            (Order::Longest, false),
            (Order::Longest, true),
            (Order::Longest, false),
            (Order::Dependence, true),
        ] {
            submission.job.order = order;
            rig.submit(submission.clone()).await;
            let time = |_, lease: &Lease| {
                let class = number(lease) * suites + lease.suite;
                Duration::from_secs_f64(seconds[class] * if is_noisy { noise[class] } else { 1.0 })
            };
            let workers = simulate(&rig.hand(workers).await, time).await;
            assert_eq!(workers.iter().map(|it| it.ran.len()).sum::<usize>(), 180);
            makespans.extend(workers.iter().map(|it| it.free_at).max());
        }
        ratios.push(makespans[3].div_duration_f64(makespans[1]));
    }
    assert!(ratios.iter().all(|&it| it < 1.02), "{ratios:?}");
}

#[test]
fn a_preview_has_each_class_once_and_chains_whole() {
    let plain = Vec::from_iter((4..60).map(|it| format!("T{it}"))).join(" ");
    let mut job = constrained(&format!("B<A A@port C@port D!db {plain}")).job;
    job.workers = 4;
    let classes = job.suites[0].classes.iter().map(|it| it.name.clone());
    let (suite, classes) = (0, classes.collect());
    let surveys = [survey(&SurveyOrder { suite, classes }, FAMILIES)];
    let workers = preview(&job, &History::default(), &surveys).unwrap();
    assert_eq!(workers[0][..2], [(0, 1), (0, 0)]);
    let mut all = workers.concat();
    all.sort();
    assert_eq!(all, Vec::from_iter((0..60).map(|it| (0, it))));
    assert!(workers.iter().all(|it| it.len() == 15), "{workers:?}");
}
