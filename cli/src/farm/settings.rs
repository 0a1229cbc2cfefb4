//! The settings of `furrow run` that only a farm has a use for.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::Args;
use furrow_shipment::Pattern;
use serde::Deserialize;

use super::{Error, Result};
use crate::settings::{TimeLimit, as_switch, or_list};

// Each field is a flag, a variable, and a key of the `[farm]` table in `furrow.toml`.
#[derive(Args, Deserialize, Default)]
#[command(mut_args = as_switch)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[serde(
    expecting = "a table of settings. The address gets your token, so only --farm or FURROW_FARM may give it"
)]
pub struct FarmSettings {
    /// The key of the farm's history [default: the pom's group and artifact, or the repository's name]
    #[arg(long, value_name = "KEY", env = "FURROW_PROJECT")]
    pub project: Option<String>,
    /// Text to find the job by, such as a branch
    #[arg(long, value_name = "TEXT", env = "FURROW_JOB_LABEL")]
    pub label: Option<String>,
    /// From -100 to 100; higher goes first [default: 0]
    #[arg(
        long,
        value_name = "N",
        env = "FURROW_PRIORITY",
        allow_negative_numbers = true
    )]
    pub priority: Option<i32>,
    /// The JDK release that agents use [default: that of the JDK here]
    #[arg(long, value_name = "N", env = "FURROW_JDK")]
    pub jdk: Option<NonZeroU32>,
    /// A label that agents must have
    #[arg(
        long,
        value_name = "LABEL",
        env = "FURROW_REQUIRE",
        value_delimiter = ','
    )]
    pub require: Vec<String>,
    /// Require the label `docker` [default: if Testcontainers is on the class path]
    #[arg(long, env = "FURROW_DOCKER")]
    pub docker: Option<bool>,
    /// Send this too, even if git ignores it
    #[arg(long, value_name = "PATH|GLOB", env = "FURROW_SEND")]
    pub send: Vec<String>,
    /// Never send this
    #[arg(long, value_name = "PATH|GLOB", env = "FURROW_WITHHOLD")]
    pub withhold: Vec<String>,
    /// Bring back what tests write here
    #[arg(long, value_name = "PATH|GLOB", env = "FURROW_FETCH")]
    pub fetch: Vec<String>,
    /// Give the tests a variable, with its value here unless you give one
    #[arg(
        long,
        value_name = "NAME[=VALUE]",
        env = "FURROW_ENV",
        hide_env_values = true
    )]
    pub env: Vec<String>,
    /// Send the files of this folder that git does not ignore [default: the repository's]
    #[arg(long, value_name = "DIR", env = "FURROW_ROOT")]
    #[serde(skip)]
    pub root: Option<PathBuf>,
    /// How long the farm may be out of reach before furrow gives up; 0 for ever [default: 5m]
    #[arg(long, value_name = "TIME", env = "FURROW_PATIENCE")]
    pub patience: Option<TimeLimit>,
    /// What the file says. A checkout wrote it, so it has less of a say than the user.
    #[arg(skip)]
    #[serde(skip)]
    file: Option<Box<Self>>,
}

/// The settings that name files.
pub struct Patterns {
    pub send: Vec<Pattern>,
    pub withhold: Vec<Pattern>,
    pub fetch: Vec<Pattern>,
}

impl FarmSettings {
    pub fn or(self, mut file: Self) -> Self {
        Self {
            project: self.project.or(file.project.take()),
            label: self.label.or(file.label.take()),
            priority: self.priority.or(file.priority),
            jdk: self.jdk.or(file.jdk),
            require: or_list(self.require, std::mem::take(&mut file.require)),
            docker: self.docker.or(file.docker),
            patience: self.patience.or(file.patience),
            file: Some(Box::new(file)),
            ..self
        }
    }

    /// Those of the flags start at `here`, and those of the file at `dir`. Both count.
    pub fn patterns(&self, here: &Path, dir: &Path) -> Result<Patterns> {
        type Reader = fn(&Path, &str) -> std::result::Result<Pattern, furrow_shipment::Error>;
        let read = |list: fn(&Self) -> &[String], in_file: Reader| {
            let given = list(self).iter().map(|it| Pattern::new(here, it));
            let filed = self.file.iter().flat_map(|it| list(it));
            let all = given.chain(filed.map(|it| in_file(dir, it)));
            all.map(|it| Ok(it?)).collect::<Result<_>>()
        };
        Ok(Patterns {
            send: read(|it| &it.send, Pattern::confined)?,
            withhold: read(|it| &it.withhold, Pattern::new)?,
            fetch: read(|it| &it.fetch, Pattern::confined)?,
        })
    }

    /// Spells out those that decide which agents run the tests, and which files they get.
    pub fn describe(&self) -> String {
        let files = |it: &Self| [it.send.clone(), it.withhold.clone()];
        let files = (files(self), self.file.as_deref().map(files), &self.root);
        format!("{:?}", (self.jdk, &self.require, self.docker, files))
    }

    /// The variables for the tests. A later one wins.
    pub fn variables(&self) -> Result<Vec<(String, Option<String>)>> {
        let filed = self.file.iter().flat_map(|it| &it.env);
        let variable = |(text, is_filed): (&String, bool)| {
            let fault = |why: &str| Error::Usage(format!("env {text} {why}"));
            match text.split_once('=') {
                Some(("", _)) => Err(Error::Usage("--env needs a variable's name".to_owned())),
                Some((name, value)) => Ok((name.to_owned(), Some(value.to_owned()))),
                None if is_filed => Err(fault(
                    "in furrow.toml needs a value: only --env may send one of your own variables",
                )),
                None => match std::env::var(text) {
                    Ok(value) => Ok((text.clone(), Some(value))),
                    Err(cause) => Err(fault(&format!("cannot be sent: {cause}"))),
                },
            }
        };
        let given = self.env.iter().map(|it| (it, false));
        filed
            .map(|it| (it, true))
            .chain(given)
            .map(variable)
            .collect()
    }
}
