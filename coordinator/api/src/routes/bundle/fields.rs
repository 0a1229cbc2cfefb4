//! The settings that come with a bundle.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use furrow_protocol::{Isolation, check_path};
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use utoipa::ToSchema;

use crate::problem::Problem;
use crate::routes::files::Binary;
use crate::routes::files::form::Part;

const MAX_VALUE_BYTES: usize = 16 << 10;

/// A field that is a list is given once for each item.
#[derive(Default, ToSchema)]
#[schema(as = Bundle)]
pub struct Fields {
    /// Jars to look for tests in. They come first on the class path.
    #[schema(value_type = Vec<Binary>, min_items = 1)]
    pub tests: Vec<String>,
    /// The rest of the class path, in order.
    #[schema(value_type = Vec<Binary>, required = false)]
    pub lib: Vec<String>,
    /// The key of the history. By default, the name of the first jar of tests.
    #[schema(nullable = false)]
    pub project: Option<String>,
    /// Free text to find the job by.
    #[schema(nullable = false)]
    pub label: Option<String>,
    /// Higher goes first.
    #[schema(nullable = false, minimum = -100, maximum = 100)]
    pub priority: Option<i32>,
    /// A feature release. By default, the oldest that an agent has and that can load the classes.
    #[schema(nullable = false, minimum = 8)]
    pub jdk: Option<u32>,
    /// Patterns, as for Surefire's `-Dtest`.
    #[schema(required = false)]
    pub test: Vec<String>,
    /// Flags for the test JVMs.
    #[schema(required = false)]
    pub jvm_arg: Vec<String>,
    /// The limit for each class, such as `10s`, or `0` for none. By default, `30m`.
    #[schema(value_type = String, required = false)]
    pub timeout: Option<Duration>,
    #[schema(value_type = Isolation, required = false)]
    pub isolation: Option<Isolation>,
    /// How many classes may run at once. By default, as many as the farm can.
    #[schema(nullable = false)]
    pub workers: Option<usize>,
    /// How often a failed class runs again.
    #[schema(nullable = false)]
    pub retries: Option<u32>,
    /// Labels that an agent must have.
    #[schema(required = false)]
    pub require: BTreeSet<String>,
    /// Whether to require the label `docker`. By default, if a jar is named `testcontainers*.jar`.
    #[schema(nullable = false)]
    pub docker: Option<bool>,
    /// Globs, from the working folder, of files that tests write and that are to be kept.
    #[schema(required = false)]
    pub output: Vec<String>,
}

impl Fields {
    pub async fn set(&mut self, part: Part) -> Result<(), Problem> {
        let name = part.name().to_owned();
        let wrong = |why: &dyn Display| Problem::invalid(format!("the field {name:?} {why}"));
        let (mut chunks, mut bytes) = (part.chunks(), Vec::new());
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_VALUE_BYTES {
                return Err(wrong(&"is too long. Jars go in `tests` and `lib`"));
            }
        }
        let text = String::from_utf8(bytes).ok();
        let text = (text.filter(|it| !it.contains('\0')))
            .ok_or_else(|| wrong(&"is not text. Jars go in `tests` and `lib`"))?;
        self.set_text(&name, text).map_err(|why| wrong(&why))
    }

    fn set_text(&mut self, name: &str, text: String) -> Result<(), String> {
        let word = text.trim();
        match name {
            "project" => return once(&mut self.project, text.parse()),
            "label" => return once(&mut self.label, text.parse()),
            "priority" => return once(&mut self.priority, word.parse()),
            "jdk" => return once(&mut self.jdk, word.parse()),
            "docker" => return once(&mut self.docker, word.parse()),
            "workers" => return once(&mut self.workers, word.parse()),
            "retries" => return once(&mut self.retries, word.parse()),
            "timeout" => return once(&mut self.timeout, humantime::parse_duration(word)),
            "isolation" => {
                let isolation = Isolation::deserialize(StrDeserializer::<Error>::new(word));
                return once(&mut self.isolation, isolation);
            }
            "test" => self.test.push(text),
            "jvm_arg" => self.jvm_arg.push(text),
            "require" => drop(self.require.insert(text)),
            "output" if check_path(&format!("/{text}")).is_ok() => self.output.push(text),
            "output" => return Err("must be a glob inside the working folder".to_owned()),
            _ => return Err("is unknown".to_owned()),
        }
        Ok(())
    }
}

fn once<T>(field: &mut Option<T>, value: Result<T, impl Display>) -> Result<(), String> {
    match field.replace(value.map_err(|why| format!("is not valid: {why}"))?) {
        Some(_) => Err("is given twice".to_owned()),
        None => Ok(()),
    }
}
