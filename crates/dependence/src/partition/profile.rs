//! What one test class is likely to load, to exercise and to cost.

use std::cmp::Reverse;

use furrow_protocol::Load;
use rustc_hash::FxHashMap;

use super::calls::{CallGraph, Stage};
use super::cost::{CLASS_US, Effort, LOAD_US};
use super::reach::{MAX_DOUBT, Reached};
use crate::Project;
use crate::hierarchy::simple_name;

/// By doubt, how many of fifteen classes really load.
const CHANCES: [u8; MAX_DOUBT as usize + 1] = [15, 13, 12, 10, 8, 6, 4, 3, 2, 2, 2, 1, 1, 1];

pub struct Profile {
    pub cost_ms: u32,
    /// The class that it is there to test.
    pub subject: Option<usize>,
    /// What it may load, ascending, each with its chance out of [`Load::CERTAIN`].
    pub classes: Vec<(u32, u8)>,
    /// The methods under test, each with the chance that a fault in it fails this class.
    pub methods: Vec<(u32, f32)>,
}

impl Profile {
    /// Takes the test's binary name.
    pub fn new(project: &Project, graph: &CallGraph, test: &str, reached: &[Reached]) -> Self {
        let (mut classes, mut methods) = (Vec::new(), Vec::new());
        let (mut effort, mut loading_us) = (Effort::default(), 0);
        let mut uses = FxHashMap::<usize, u32>::default();
        for place in reached {
            let chance = CHANCES[usize::from(place.doubt)];
            if let Some(class) = graph.class_of(place.node, Stage::Loaded) {
                classes.push((class as u32, chance));
                loading_us += LOAD_US * u64::from(chance) / u64::from(Load::CERTAIN);
            } else if let Some(index) = graph.method_of(place.node) {
                let method = &graph.methods[index];
                effort.add(&method.effort, chance, Load::CERTAIN);
                if method.is_test {
                    let edges = graph.edges[place.node as usize].iter();
                    let used = edges.filter_map(|it| graph.class_of(it.to, Stage::Initialized));
                    used.for_each(|it| *uses.entry(it).or_default() += 1);
                } else {
                    methods.push((index as u32, chance_of_finding(place)));
                }
            }
        }
        classes.sort_unstable();
        methods.retain(|&(_, chance)| chance > 0.002);
        let cost_ms = (CLASS_US + loading_us + effort.micros()) / 1000;
        Self {
            cost_ms: cost_ms.try_into().unwrap_or(u32::MAX),
            subject: subject(project, test, uses),
            classes,
            methods,
        }
    }

    pub fn may_load(&self, class: usize) -> bool {
        let found = self
            .classes
            .binary_search_by_key(&class, |it| it.0 as usize);
        found.is_ok()
    }
}

/// A test seldom notices a fault in what it reaches only through other classes, and the more ways
/// it has to a method, the more of that method it tries.
fn chance_of_finding(method: &Reached) -> f32 {
    let callers = method.callers as f32;
    let odds = 6.0 * 0.55f32.powi(method.doubt.into()) * 0.1f32.powi(method.depth.into());
    let odds = odds * callers * callers.sqrt();
    odds / (1.0 + odds)
}

/// Of the classes that its code uses, the one that it is named after, or else the most used.
fn subject(project: &Project, test: &str, uses: FxHashMap<usize, u32>) -> Option<usize> {
    let claim = |&(class, count): &(usize, u32)| {
        let name = simple_name(&project.classes[class].name);
        let shared = simple_name(test).contains(name).then_some(name.len());
        (shared, count, Reverse(class))
    };
    let under_test = uses.into_iter().filter(|it| !project.classes[it.0].is_test);
    under_test.max_by_key(claim).map(|(class, _)| class)
}
