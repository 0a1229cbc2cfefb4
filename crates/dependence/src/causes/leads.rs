//! Works out from class files which methods could have made a class fail.

use std::collections::BTreeMap;

use furrow_protocol::{ClassRun, Ending, Lead, MAX_SUSPECTS, Suspect, TestResult};
use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{Calls, Cost, Identify, Role};
use super::reach::{FAR, Scene, Search, Test};
use super::stack::{Frame, frames, null_source};
use crate::Project;
use crate::hierarchy::simple_name;

/// To learn how widely each method is tested, about this many tests are followed all the way, and
/// the others only up to the cost `NEAR`.
const SAMPLED_TESTS: usize = 800;
const NEAR: Cost = 20;
/// The most failed tests of one class that are followed.
const SAMPLED_FAILURES: usize = 6;
/// How much likelier a method is that the exception's message names.
const NAMED: Cost = 60;
const MOST_FRAMES: usize = 40;
/// How much likelier than the test's other code the method is that threw, as a cost.
const THROWN: Cost = 15;
/// The cost of the method that called it, and then of each further frame.
const CALLER: Cost = 10;
const CALLER_STEP: Cost = 3;
/// Each method counts as noticed by this many more tests than are seen to reach it.
const UNSEEN_TESTS: f32 = 0.7;
/// The chance of a fault grows with these powers of a method's size and of the number of its tests.
const SIZE: f32 = 0.8;
const EXPOSURE: f32 = 0.3;
/// How much less likely a fault is in the tests' own helpers, as a logarithm.
const HELPER: f32 = 3.0;

/// What the class files of one suite say about its failures.
pub struct Inspector {
    calls: Calls,
    /// The top-level classes that are not tests, by simple name.
    namesakes: FxHashMap<String, Vec<usize>>,
    /// For each method, how many tests are expected to notice a fault in it.
    exposure: Vec<f32>,
    /// For each method, the logarithm of its share of all faults.
    priors: Vec<f32>,
}

impl Inspector {
    /// `selected` says whether a top-level test class is part of the run.
    /// `identify` gives a method its id, from its class's internal name, its name and its descriptor.
    pub fn new(project: &Project, selected: impl Fn(&str) -> bool, identify: Identify) -> Self {
        let calls = Calls::new(project, identify);
        let mut namesakes = FxHashMap::<_, Vec<_>>::default();
        for (number, class) in calls.classes.iter().enumerate() {
            if class.outer == number && !class.is_test {
                let name = simple_name(&class.name).to_owned();
                namesakes.entry(name).or_default().push(number);
            }
        }
        let mut inspector = Self {
            exposure: Vec::new(),
            priors: Vec::new(),
            namesakes,
            calls,
        };
        inspector.exposure = inspector.exposure(selected);
        inspector.priors = inspector.priors();
        inspector
    }

    fn priors(&self) -> Vec<f32> {
        let priors = Vec::from_iter(self.calls.methods.iter().zip(&self.exposure).map(
            |(method, exposure)| {
                let helper = f32::from(self.calls.classes[method.class].is_test) * HELPER;
                SIZE * (method.size as f32 + 1.0).ln() + EXPOSURE * (exposure + UNSEEN_TESTS).ln()
                    - helper
            },
        ));
        let total = super::log_sum(priors.iter().copied());
        priors.into_iter().map(|it| it - total).collect()
    }

    fn exposure(&self, selected: impl Fn(&str) -> bool) -> Vec<f32> {
        let calls = &self.calls;
        let mut classes = Vec::new();
        for (number, class) in calls.classes.iter().enumerate() {
            if class.is_test && !class.is_abstract && selected(&calls.classes[class.outer].name) {
                let methods = calls.methods_of(number).map(|it| &calls.methods[it]);
                let tests = methods.filter(|it| it.role == Role::Test);
                classes.push((number, Vec::from_iter(tests.map(|it| it.name.as_str()))));
            }
        }
        let total: usize = classes.iter().map(|it| it.1.len()).sum();
        let chances = Vec::from_iter((0..FAR).map(|it| (-whole(it)).exp()));
        let mut exposure = vec![0.0; calls.methods.len()];
        let mut search = Search::new(calls);
        for (class, names) in classes.into_iter().filter(|it| !it.1.is_empty()) {
            let subjects = &self.subjects(class);
            let step = total.div_ceil(SAMPLED_TESTS).min(names.len());
            let weight = names.len() as f32 / names.len().div_ceil(step) as f32;
            for (place, name) in names.into_iter().enumerate() {
                let test = Test {
                    class,
                    name,
                    subjects,
                };
                let (reach, weight) = match place % step {
                    0 => (FAR, weight),
                    _ => (NEAR, 0.0),
                };
                for (method, cost) in search.run(&test, &Scene::default(), reach) {
                    let weight = if cost < NEAR { 1.0 } else { weight };
                    exposure[method] += weight * chances.get(usize::from(cost)).unwrap_or(&0.0);
                }
            }
        }
        exposure
    }

    /// The classes with the longest name that is a run of words in the test class's name. Those of
    /// its own package go before others.
    fn subjects(&self, test: usize) -> Vec<usize> {
        let classes = &self.calls.classes;
        let test = &classes[classes[test].outer].name;
        let name = simple_name(test);
        let breaks = name.char_indices().filter(|it| !it.1.is_lowercase());
        let breaks = Vec::from_iter(breaks.map(|it| it.0).take(32).chain([name.len()]));
        let runs = (breaks.iter())
            .flat_map(|&from| breaks.iter().filter_map(move |&to| name.get(from..to)));
        let named = runs.filter_map(|it| self.namesakes.get_key_value(it)).rev();
        let mut subjects = named
            .max_by_key(|it| it.0.len())
            .map_or(Vec::new(), |it| it.1.clone());
        let is_near = |class: &usize| package(&classes[*class].name) == package(test);
        if subjects.iter().any(is_near) {
            subjects.retain(is_near);
        }
        subjects
    }

    /// Of a failed run of the class with this binary name. `ran` holds the ids of the methods that
    /// the class was seen to run, if it was observed.
    pub fn leads(&self, class: &str, run: &ClassRun, ran: Option<&[u32]>) -> Vec<Lead> {
        let calls = &self.calls;
        let Some(class) = calls.class(class) else {
            return Vec::new();
        };
        let ran = ran.map(|ids| {
            let ids = FxHashSet::from_iter(ids);
            Vec::from_iter(calls.methods.iter().map(|it| ids.contains(&it.id)))
        });
        let (mut nearness, in_trace) = self.follow(class, run, ran.as_deref());
        let own = calls.classes[class].outer;
        nearness.retain(|it| {
            calls.class_of(it.0).outer != own && calls.methods[it.0].role != Role::Test
        });
        nearness.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut suspects = BTreeMap::<usize, Vec<_>>::new();
        for (method, nearness) in nearness.into_iter().take(MAX_SUSPECTS) {
            let tenths = |logarithm: f32| (logarithm * 10.0).round() as i16;
            suspects
                .entry(calls.class_of(method).outer)
                .or_default()
                .push(Suspect {
                    id: calls.methods[method].id,
                    prior: tenths(self.priors[method]),
                    exposure: tenths((self.exposure[method] + UNSEEN_TESTS).ln()),
                    nearness: tenths(nearness),
                });
        }
        let subjects = self.subjects(class);
        let lead = |(class, suspects): (usize, _)| Lead {
            class: calls.classes[class].name.clone(),
            is_subject: subjects.contains(&class),
            is_in_trace: in_trace.contains(&class),
            suspects,
        };
        suspects.into_iter().map(lead).collect()
    }

    /// Gives each method's mean nearness to the failures, and the top-level classes on their stacks.
    fn follow(
        &self,
        class: usize,
        run: &ClassRun,
        ran: Option<&[bool]>,
    ) -> (Vec<(usize, f32)>, FxHashSet<usize>) {
        let calls = &self.calls;
        let failures = failed_methods(run);
        let sample = failures
            .iter()
            .step_by(failures.len().div_ceil(SAMPLED_FAILURES).max(1));
        let share = 1.0 / sample.len() as f32;
        // What ran is a suspect even if no path to it is seen.
        let observed = ran.into_iter().flatten().enumerate().filter(|it| *it.1);
        let mut nearness = FxHashMap::from_iter(observed.map(|it| (it.0, -whole(FAR))));
        let mut in_trace = FxHashSet::default();
        let mut search = Search::new(calls);
        for failure in sample {
            let trace = match (&run.ending, &failure.problem) {
                (Ending::TimedOut { thread_dump, .. }, _) if !thread_dump.is_empty() => thread_dump,
                (_, problem) => problem.as_ref().map_or("", |it| &it.trace),
            };
            let scene = Scene {
                ran,
                ..self.scene(trace)
            };
            in_trace.extend(scene.frames.iter().map(|it| calls.class_of(it.0).outer));
            let class = calls.class(&failure.class).unwrap_or(class);
            let test = Test {
                class,
                name: method_name(failure),
                subjects: &self.subjects(class),
            };
            let named = self.null_sources(trace);
            for (method, cost) in search.run(&test, &scene, FAR) {
                let bonus = Cost::from(named.contains(&method)) * NAMED;
                let nearer = (scene.start + FAR).saturating_sub(cost) + bonus;
                *nearness.entry(method).or_insert(-whole(FAR)) += share * whole(nearer);
            }
        }
        (nearness.into_iter().collect(), in_trace)
    }

    /// The methods that the JVM may mean when it says where a null came from.
    fn null_sources(&self, trace: &str) -> FxHashSet<usize> {
        let calls = &self.calls;
        let named = null_source(trace).and_then(|it| Some((calls.class(it.class)?, it.method)));
        let Some((class, name)) = named else {
            return FxHashSet::default();
        };
        let heirs =
            (0..calls.classes.len()).filter(|&it| calls.classes[it].ancestry.contains(&class));
        let methods = heirs.flat_map(|it| calls.methods_of(it));
        methods
            .filter(|&it| calls.methods[it].name == name)
            .collect()
    }

    fn scene(&self, trace: &str) -> Scene<'static> {
        let mut scene = Scene::default();
        let mut in_tests = Vec::new();
        let mut seen = FxHashSet::default();
        for frame in frames(trace) {
            let Some(method) = self.method_at(&frame).filter(|&it| seen.insert(it)) else {
                continue;
            };
            scene.lines.extend(frame.line.map(|line| (method, line)));
            match scene.frames.len() {
                _ if self.calls.class_of(method).is_test => in_tests.push(method),
                0 if in_tests.is_empty() => scene.frames.push((method, 0)),
                depth => {
                    let steps = depth.min(MOST_FRAMES).saturating_sub(1) as Cost;
                    let cost = CALLER + CALLER_STEP * steps;
                    scene.frames.push((method, cost.min(THROWN)));
                }
            }
        }
        if !scene.frames.is_empty() {
            scene.start = THROWN;
        }
        (scene.frames).extend(in_tests.into_iter().map(|it| (it, scene.start)));
        scene
    }

    /// Overloads are told apart by their lines.
    fn method_at(&self, frame: &Frame) -> Option<usize> {
        let methods = self.calls.classes[self.calls.class(frame.class)?]
            .methods
            .clone();
        let named = methods.filter(|&it| self.calls.methods[it].name == frame.method);
        named.min_by_key(|&it| {
            let lines = &self.calls.methods[it].lines;
            (
                !frame.line.is_some_and(|it| lines.contains(&it)),
                lines.len(),
            )
        })
    }
}

fn whole(cost: Cost) -> f32 {
    f32::from(cost) / 10.0
}

/// One failure for each test method that has any. The cases of a parameterized test count as one.
pub fn failed_methods(run: &ClassRun) -> Vec<&TestResult> {
    let mut seen = FxHashSet::default();
    let failures = run.failures();
    (failures.filter(|it| seen.insert((&it.class, method_name(it))))).collect()
}

fn method_name(test: &TestResult) -> &str {
    test.name.split(['(', '[', '{']).next().unwrap_or_default()
}

fn package(class: &str) -> &str {
    &class[..class.len() - simple_name(class).len()]
}
