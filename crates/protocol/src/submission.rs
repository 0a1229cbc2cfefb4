//! A job on its way to a farm.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Digest, Job};

/// What stands for a value that may be a secret.
pub const MASK: &str = "***";
/// The most workers that a job can have, and what it gets on a farm if it sets no number.
pub const MAX_WORKERS: usize = 4096;
pub const MAX_PRIORITY: i32 = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Submission {
    /// Its paths are the submitter's. With `workers` at 0, it may use the whole farm.
    pub job: Job,
    /// The listings that name its files. No two may name the same path.
    pub listings: Vec<Digest>,
    /// Globs on absolute paths. Files that tests make or change there come back.
    pub outputs: Vec<String>,
    /// Labels that an agent must have, such as `docker`. It must also have each suite's JDK.
    pub requires: BTreeSet<String>,
    /// From -100 to 100. Higher goes first.
    pub priority: i32,
    /// Free text to find the job by, such as a branch or a build number.
    pub label: String,
    /// A coordinator with an older protocol refuses the job, where it would otherwise pass over
    /// what it does not know. A job with constraints should name 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_protocol: Option<u32>,
}

impl Job {
    /// Hides the values of properties, parameters and environment variables, and of `-D` flags and
    /// agents' options.
    pub fn mask(&mut self) {
        for suite in &mut self.suites {
            let launch = &mut suite.launch;
            let values = (launch.properties.values_mut())
                .chain(launch.environment.values_mut().flatten())
                .chain(suite.framework.parameters.values_mut());
            values.for_each(|value| MASK.clone_into(value));
            let holds_value = |flag: &str| {
                ["-D", "-agent", "-javaagent"]
                    .iter()
                    .any(|it| flag.starts_with(it))
            };
            for flag in launch.jvm_args.iter_mut().filter(|it| holds_value(it)) {
                if let Some(equals) = flag.find('=') {
                    flag.replace_range(equals + 1.., MASK);
                }
            }
        }
    }
}
