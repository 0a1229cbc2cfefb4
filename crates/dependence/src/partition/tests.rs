use fastrand::Rng;
use furrow_protocol::Footprint;

use super::*;

/// Each class is its guessed milliseconds, and the clusters that it loads for certain.
fn survey_of(clusters: usize, classes: &[(u32, Vec<usize>)]) -> Survey {
    let chance = Load::CERTAIN;
    let footprint = |((cost_ms, loads), rank): (&(u32, Vec<usize>), u32)| {
        let loads = loads.iter().map(|&cluster| Load { cluster, chance });
        Footprint::new(*cost_ms, rank, loads)
    };
    Survey {
        suite: 0,
        clusters: vec![1; clusters],
        classes: classes.iter().zip(0..).map(footprint).collect(),
    }
}

fn each_alone(durations: impl IntoIterator<Item = Option<Duration>>) -> Vec<Work> {
    let work = |(class, duration)| Work {
        classes: vec![class],
        duration,
    };
    durations.into_iter().enumerate().map(work).collect()
}

/// Mostly short, with a few long ones, as in real suites.
fn duration(rng: &mut Rng) -> Duration {
    Duration::from_micros(rng.u64(0..20_000) << rng.u32(0..4).pow(2))
}

fn arbitrary_survey(rng: &mut Rng, classes: usize) -> Survey {
    let clusters = rng.usize(..40);
    let mut footprint = |_| {
        let (cost_ms, rank) = (rng.u32(..) >> rng.u32(..32), rng.u32(..50));
        let loads = (0..clusters).filter_map(|cluster| {
            let chance = rng.u8(..64);
            (chance <= Load::CERTAIN).then_some(Load { cluster, chance })
        });
        Footprint::new(cost_ms, rank, loads)
    };
    Survey {
        suite: 0,
        classes: (0..classes).map(&mut footprint).collect(),
        clusters: (0..clusters).map(|_| rng.u16(..)).collect(),
    }
}

fn makespan(lanes: &[Vec<usize>], costs: &[Duration]) -> Duration {
    let length = |lane: &Vec<usize>| lane.iter().map(|&it| costs[it] + OVERHEAD).sum();
    lanes.iter().map(length).max().unwrap()
}

fn longest_first(costs: &[Duration], lanes: usize) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..costs.len());
    order.sort_by_key(|&it| std::cmp::Reverse(costs[it]));
    let mut lanes = vec![(Duration::ZERO, Vec::new()); lanes];
    for class in order {
        let (end, lane) = lanes.iter_mut().min_by_key(|it| it.0).unwrap();
        *end += costs[class] + OVERHEAD;
        lane.push(class);
    }
    lanes.into_iter().map(|it| it.1).collect()
}

#[test]
fn any_valid_survey_gives_each_piece_one_place_and_the_same_again() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..150 {
        let classes = rng.usize(1..30);
        let survey = arbitrary_survey(rng, classes);
        survey.validate(classes).unwrap();
        let some = |rng: &mut Rng| {
            let time = [Duration::ZERO, Duration::MAX, duration(rng)][rng.usize(..3)];
            let some = Vec::from_iter((0..rng.usize(..3)).map(|_| rng.usize(..classes)));
            (time, some)
        };
        let work = Vec::from_iter((0..rng.usize(..20)).map(|_| {
            let (time, classes) = some(rng);
            let duration = rng.bool().then_some(time);
            Work { classes, duration }
        }));
        let heads = (0..rng.usize(1..9)).map(|_| some(rng));
        let heads = Vec::from_iter(heads.map(|(busy, ran)| Head { busy, ran }));

        let lanes = partition_after(&survey, &work, &heads);
        assert_eq!(lanes.len(), heads.len());
        let mut placed = lanes.concat();
        placed.sort_unstable();
        assert_eq!(placed, Vec::from_iter(0..work.len()));
        assert_eq!(lanes, partition_after(&survey, &work, &heads));
    }
}

#[test]
fn lanes_end_within_a_hundredth_of_longest_first_and_none_is_idle() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..60 {
        let (classes, count) = (rng.usize(8..60), rng.usize(1..=8));
        let survey = arbitrary_survey(rng, classes);
        let work = each_alone((0..classes).map(|_| Some(duration(rng))));
        let costs = costs(&survey, &work);
        let lanes = partition(&survey, &work, count);
        let plain = makespan(&longest_first(&costs, count), &costs);
        assert!(makespan(&lanes, &costs) <= plain + plain / 100);
        assert!(lanes.iter().all(|it| !it.is_empty()));
    }
}

#[test]
fn a_family_goes_to_the_worker_that_has_begun_on_it() {
    let family = |class: usize| Vec::from_iter((0..5).map(|it| class % 4 * 5 + it));
    let survey = survey_of(20, &Vec::from_iter((0..36).map(|it| (10, family(it)))));
    let heads = [35, 34, 33, 32].map(|class| Head {
        busy: Duration::from_millis(10),
        ran: vec![class],
    });
    let lanes = partition_after(&survey, &each_alone([None; 32]), &heads);
    let expected = [3, 2, 1, 0].map(|first| Vec::from_iter((first..32).step_by(4)));
    assert_eq!(lanes, expected);
    assert_eq!(expected_loads(&survey, &lanes[0]), 5);
    assert_eq!(expected_loads(&survey, &[0, 1, 2]), 15);
}

#[test]
fn a_lane_follows_the_ranks_and_keeps_ballast_for_thieves() {
    let mut survey = survey_of(0, &vec![(10, Vec::new()); 4]);
    (survey.classes.iter_mut().zip([2, 0, 3, 1])).for_each(|(it, rank)| it.rank = rank);
    let work = each_alone([5, 900, 5, 5].map(|it| Some(Duration::from_millis(it))));
    assert_eq!(partition(&survey, &work, 1), [[1, 3, 0, 2]]);
    let busy = Head {
        busy: Duration::from_secs(9),
        ran: Vec::new(),
    };
    let lanes = partition_after(&survey, &work, &[Head::default(), busy]);
    assert_eq!(lanes, [vec![3, 0, 2, 1], vec![]]);
}

#[test]
fn a_guess_is_scaled_like_those_of_the_known_classes() {
    let survey = survey_of(0, &[10, 20, 10, 30].map(|it| (it, Vec::new())));
    let known = [Some(50), Some(100), Some(9000), None];
    let work = each_alone(known.map(|it| it.map(Duration::from_millis)));
    assert_eq!(costs(&survey, &work)[3], Duration::from_millis(150));
}

#[test]
fn ten_thousand_classes_load_far_less_when_partitioned() {
    let rng = &mut Rng::with_seed(3);
    // A class loads some of its own package, and some of a core.
    let class = |index: usize| {
        let package = 40 + index / 100 * 40;
        let all = (0..40).chain(package..package + 40);
        (10, Vec::from_iter(all.filter(|_| rng.u8(..5) < 2)))
    };
    let survey = survey_of(4040, &Vec::from_iter((0..10_000).map(class)));
    survey.validate(10_000).unwrap();
    let work = each_alone((0..10_000).map(|_| Some(duration(rng))));
    let costs = costs(&survey, &work);
    for count in [16, 256] {
        let lanes = partition(&survey, &work, count);
        let plain = longest_first(&costs, count);
        let [loads, plain_loads] = [&lanes, &plain]
            .map(|lanes| (lanes.iter().map(|it| expected_loads(&survey, it))).sum::<u64>());
        assert!(3 * loads < plain_loads, "{loads} against {plain_loads}");
        assert!(makespan(&lanes, &costs) <= makespan(&plain, &costs) * 101 / 100);
    }
}
