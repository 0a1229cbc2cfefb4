//! Turns class files into a [`Survey`].

use std::cmp::Reverse;

use furrow_protocol::{Footprint, Load, Survey};

use super::calls::{CallGraph, Stage};
use super::profile::Profile;
use super::rank::ranks;
use super::reach::Search;
use crate::Project;

/// The edges that all searches together may follow. A count, unlike a clock, gives the same survey
/// on every machine.
const STEPS: usize = 30_000_000;

/// A survey, with the names that it leaves out.
pub struct Findings {
    pub survey: Survey,
    /// For each cluster, the binary name of its first class.
    pub names: Vec<String>,
}

impl Findings {
    /// Takes binary names. A class that the project lacks loads nothing.
    pub fn new(project: &Project, tests: &[String]) -> Self {
        let graph = CallGraph::new(project);
        let mut search = Search::new(&graph);
        let profile = |test: &String| {
            let class = project.index_of(&test.replace('.', "/"));
            let root = class.map(|it| graph.node(it, Stage::Tested));
            let reached = root.map(|it| search.from(it, STEPS / tests.len()));
            Profile::new(project, &graph, test, &reached.unwrap_or_default())
        };
        let profiles = Vec::from_iter(tests.iter().map(profile));
        let ranks = ranks(&profiles, &graph);

        let mut users = vec![0; project.classes.len()];
        for &(class, _) in profiles.iter().flat_map(|it| &it.classes) {
            users[class as usize] += 1;
        }
        // A test's own classes load once, wherever it runs.
        let counts = |&class: &usize| users[class] > usize::from(project.classes[class].is_test);
        let counted = Vec::from_iter((0..users.len()).filter(counts));
        // Neighbours by name are nested in each other, or at least share a package.
        let clusters = counted.chunks(counted.len().div_ceil(Survey::MAX_CLUSTERS).max(1));
        let mut cluster_of = vec![None; users.len()];
        for (cluster, members) in clusters.clone().enumerate() {
            (members.iter()).for_each(|&it| cluster_of[it] = Some(cluster));
        }

        let footprint = |(mut profile, rank): (Profile, u32)| {
            // Of equal chances, the rarer class says more about where a test belongs.
            (profile.classes).sort_by_key(|&(it, chance)| (Reverse(chance), users[it as usize]));
            let load = |&(class, chance): &(u32, u8)| {
                let cluster = cluster_of[class as usize]?;
                Some(Load { cluster, chance })
            };
            let loads = profile.classes.iter().filter_map(load);
            let mut loads = Vec::from_iter(loads.take(Survey::MAX_LOADS / tests.len()));
            loads.sort_by_key(|it| it.cluster);
            loads.dedup_by_key(|it| it.cluster);
            Footprint::new(profile.cost_ms, rank, loads)
        };
        let name = |members: &[usize]| project.classes[members[0]].binary_name();
        Self {
            names: clusters.clone().map(name).collect(),
            survey: Survey {
                suite: 0,
                clusters: clusters.map(|it| it.len() as u16).collect(),
                classes: profiles.into_iter().zip(ranks).map(footprint).collect(),
            },
        }
    }
}
