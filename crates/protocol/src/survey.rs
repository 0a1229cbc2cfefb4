//! What an analysis of a suite's class files tells the coordinator.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What each test class of a suite is likely to load and to cost.
///
/// The project's classes are gathered in *clusters*, which tests are taken to load as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Survey {
    pub suite: usize,
    /// How many of the project's classes each cluster holds.
    pub clusters: Vec<u16>,
    /// One for each class of the suite, in its order.
    pub classes: Vec<Footprint>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Footprint {
    /// A guess at its duration, from class files alone.
    pub cost_ms: u32,
    /// Its place in the order that should find a fault soonest.
    pub rank: u32,
    /// Two bytes for each cluster that it may load, big-endian: 12 bits for the cluster, which
    /// ascends, and 4 for the chance in fifteenths.
    #[serde(with = "hex")]
    #[schema(value_type = String)]
    loads: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub cluster: usize,
    /// Out of [`Load::CERTAIN`].
    pub chance: u8,
}

impl Load {
    pub const CERTAIN: u8 = 15;
}

impl Footprint {
    pub fn new(cost_ms: u32, rank: u32, loads: impl IntoIterator<Item = Load>) -> Self {
        let pack = |load: Load| ((load.cluster as u16) << 4 | u16::from(load.chance)).to_be_bytes();
        Self {
            cost_ms,
            rank,
            loads: loads.into_iter().flat_map(pack).collect(),
        }
    }

    pub fn loads(&self) -> impl ExactSizeIterator<Item = Load> {
        self.loads.as_chunks().0.iter().map(|&pair| Load {
            cluster: usize::from(u16::from_be_bytes(pair) >> 4),
            chance: pair[1] & Load::CERTAIN,
        })
    }
}

impl Survey {
    pub const MAX_CLUSTERS: usize = 1 << 12;
    /// Of all footprints together.
    pub const MAX_LOADS: usize = 400_000;

    /// Checks a survey that an agent sent, for a suite of so many classes.
    pub fn validate(&self, classes: usize) -> Result<(), &'static str> {
        let loads: usize = self.classes.iter().map(|it| it.loads.len()).sum();
        let is_sound = |class: &Footprint| {
            let clusters = || class.loads().map(|it| it.cluster);
            class.loads.len().is_multiple_of(2)
                && clusters().is_sorted_by(|before, after| before < after)
                && clusters().all(|it| it < self.clusters.len())
        };
        if self.classes.len() != classes {
            Err("the survey does not have one footprint for each class")
        } else if self.clusters.len() > Self::MAX_CLUSTERS || loads > 2 * Self::MAX_LOADS {
            Err("the survey is too large")
        } else if !self.classes.iter().all(is_sound) {
            Err("a footprint's loads are not ascending clusters of the survey")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(clusters: usize, loads: &[u8], classes: usize) -> Result<(), &'static str> {
        let footprint = Footprint {
            loads: loads.to_vec(),
            ..Footprint::default()
        };
        let survey = Survey {
            suite: 0,
            clusters: vec![1; clusters],
            classes: vec![footprint; classes],
        };
        survey.validate(1000)
    }

    #[test]
    fn loads_come_back_as_they_went_in() {
        let loads = [(0, 1), (17, 15), (4095, 8)].map(|(cluster, chance)| Load { cluster, chance });
        assert!(Footprint::new(0, 0, loads).loads().eq(loads));
    }

    #[test]
    fn a_survey_must_fit_its_suite_and_the_limits() {
        assert_eq!(check(3, &[0, 0x0f, 0, 0x21], 1000), Ok(()));
        let unsound: [&[u8]; 4] = [&[0], &[0, 0x3f], &[0, 0x11, 0, 0x12], &[0, 0x21, 0, 0x11]];
        for loads in unsound {
            assert!(check(3, loads, 1000).unwrap_err().contains("ascending"));
        }
        assert!(check(3, &[], 999).unwrap_err().contains("each class"));
        assert!(check(4097, &[], 1000).unwrap_err().contains("too large"));
        let many = Vec::from_iter((0..401u16).flat_map(|it| (it << 4).to_be_bytes()));
        assert!(check(4096, &many, 1000).unwrap_err().contains("too large"));
    }
}
