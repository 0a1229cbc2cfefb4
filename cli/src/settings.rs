//! The settings of `furrow run`: flags first, then `FURROW_*` variables, then `furrow.toml`.

use std::io::ErrorKind;
use std::mem::take;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Args};
use furrow_client::Connection;
use furrow_protocol::{Isolation, Order};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::constraints::Constraints;
use crate::error::Error;
use crate::farm::FarmSettings;
use crate::shard::Shard;

#[derive(Args)]
pub struct RunArguments {
    /// The project's folder
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    #[command(flatten)]
    pub settings: Settings,
    /// Run only the classes that failed when they last ran
    #[arg(long)]
    pub failed: bool,
    /// Run only the I-th of N parts, which together hold each class once
    #[arg(long, value_name = "I/N", env = "FURROW_SHARD")]
    pub shard: Option<Shard>,
    /// List the test classes without running them
    #[arg(long)]
    pub list: bool,
    /// Print one JSON document on standard output, and all else on standard error
    #[arg(long)]
    pub json: bool,
    /// Arguments for Maven
    #[arg(last = true)]
    pub maven_args: Vec<String>,
    #[command(flatten, next_help_heading = "On a farm")]
    pub connection: Connection,
    /// Submit the tests as one job, print its id, and do not wait for it
    #[arg(long, conflicts_with_all = ["list", "dry_run"])]
    pub detach: bool,
    /// Build, and list all that would leave this machine, but send nothing
    #[arg(long, conflicts_with = "list")]
    pub dry_run: bool,
    #[command(flatten)]
    pub farm: FarmSettings,
}

/// Each field is a flag, a variable and a key of `furrow.toml`.
#[derive(Args, Deserialize, Default)]
#[command(mut_args = as_switch)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// Run without a build tool, on this whole class path
    #[arg(long, value_name = "CP", env = "FURROW_CLASSPATH")]
    pub classpath: Option<String>,
    /// The folder or jar of the class path that holds the tests
    #[arg(long, value_name = "DIR_OR_JAR", env = "FURROW_TESTS")]
    pub tests: Vec<PathBuf>,
    /// Select tests as Surefire's -Dtest does, such as 'Cart*Test#adds*,!SlowTest'
    #[arg(long, value_name = "PATTERN", env = "FURROW_TEST")]
    pub test: Vec<String>,
    /// Reset one JVM between classes, fork one for each, or share one as it is [default: reset]
    #[arg(long, value_name = "MODE", env = "FURROW_ISOLATION", value_parser = one_of::<Isolation>(&["reset", "fork", "none"]))]
    pub isolation: Option<Isolation>,
    /// Which class runs when, and on which worker [default: dependence]
    #[arg(long, value_name = "ORDER", env = "FURROW_ORDER", value_parser = one_of::<Order>(&["dependence", "longest", "name"]))]
    pub order: Option<Order>,
    /// How many classes run at once [default: the number of cores, or the whole farm]
    #[arg(long, value_name = "N", env = "FURROW_WORKERS")]
    pub workers: Option<NonZeroUsize>,
    /// The time limit for each class, such as 10s or 5m; 0 for none [default: the build's, or 30m]
    #[arg(long, value_name = "TIME", env = "FURROW_TIMEOUT")]
    pub timeout: Option<TimeLimit>,
    /// The JDK that runs the tests [default: the build's]
    #[arg(long, value_name = "DIR", env = "FURROW_JAVA_HOME")]
    pub java_home: Option<PathBuf>,
    /// A flag for the test JVMs, after the build's own
    #[arg(
        long,
        value_name = "ARG",
        env = "FURROW_JVM_ARG",
        allow_hyphen_values = true
    )]
    pub jvm_arg: Vec<String>,
    /// Where the XML reports go [default: where Surefire puts them]
    #[arg(long, value_name = "DIR", env = "FURROW_REPORTS")]
    pub reports: Option<PathBuf>,
    /// Run a failed class again up to N times [default: the build's rerunFailingTestsCount]
    #[arg(long, value_name = "N", env = "FURROW_RETRIES")]
    pub retries: Option<u32>,
    /// Ignore a build setting that furrow cannot honour
    #[arg(
        long,
        value_name = "SETTING",
        env = "FURROW_WAIVE",
        value_delimiter = ','
    )]
    pub waive: Vec<String>,
    /// Run each passing class again in a fresh JVM, and fail on any difference
    #[arg(long, env = "FURROW_AUDIT")]
    pub audit: Option<bool>,
    /// Run only the classes that a change can affect since they last passed
    #[arg(long, env = "FURROW_CHANGED")]
    pub changed: Option<bool>,
    /// Start no more classes once one has failed
    #[arg(long, env = "FURROW_FAIL_FAST")]
    pub fail_fast: Option<bool>,
    /// Show Maven's output, and that of passing tests
    #[arg(long, short, env = "FURROW_VERBOSE")]
    pub verbose: Option<bool>,
    #[arg(skip)]
    pub constraints: Constraints,
    /// The file's `[farm]` table.
    #[arg(skip)]
    farm: FarmSettings,
}

impl RunArguments {
    /// Fills in what is not set from the project's `furrow.toml`, if it has one.
    pub fn read_file(&mut self) -> Result<(), Error> {
        let mut file = Settings::of_file(&self.dir)?;
        self.farm = take(&mut self.farm).or(take(&mut file.farm));
        self.settings = take(&mut self.settings).or(file);
        Ok(())
    }

    /// Whether the tests are packed for a farm.
    pub fn is_for_farm(&self) -> bool {
        self.connection.address().is_some() || self.detach || self.dry_run
    }
}

impl Settings {
    /// Those of the `furrow.toml` in `dir`, or the defaults if there is none.
    pub fn of_file(dir: &Path) -> Result<Self, Error> {
        let path = dir.join("furrow.toml");
        let file: Result<Self, Box<dyn std::error::Error>> = match std::fs::read_to_string(&path) {
            Ok(text) => toml::from_str(&text).map_err(Into::into),
            Err(absent) if absent.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            Err(unreadable) => Err(unreadable.into()),
        };
        let mut file = file.map_err(|cause| Error::File {
            path: path.clone(),
            cause,
        })?;
        file.constraints.check(&path)?;
        // Paths in the file start at its folder.
        let inside = |path: PathBuf| dir.join(path);
        let entries_inside = |entries: String| {
            let entries = entries
                .split(':')
                .map(|it| dir.join(it).display().to_string());
            Vec::from_iter(entries).join(":")
        };
        Ok(Self {
            classpath: file.classpath.map(entries_inside),
            tests: file.tests.into_iter().map(inside).collect(),
            java_home: file.java_home.map(inside),
            reports: file.reports.map(inside),
            ..file
        })
    }

    fn or(self, file: Self) -> Self {
        Self {
            classpath: self.classpath.or(file.classpath),
            tests: or_list(self.tests, file.tests),
            test: or_list(self.test, file.test),
            isolation: self.isolation.or(file.isolation),
            order: self.order.or(file.order),
            workers: self.workers.or(file.workers),
            timeout: self.timeout.or(file.timeout),
            java_home: self.java_home.or(file.java_home),
            jvm_arg: or_list(self.jvm_arg, file.jvm_arg),
            reports: self.reports.or(file.reports),
            retries: self.retries.or(file.retries),
            waive: or_list(self.waive, file.waive),
            audit: self.audit.or(file.audit),
            fail_fast: self.fail_fast.or(file.fail_fast),
            verbose: self.verbose.or(file.verbose),
            changed: self.changed.or(file.changed),
            constraints: file.constraints,
            farm: file.farm,
        }
    }
}

/// Where history and caches live.
pub fn home() -> Result<PathBuf, Error> {
    let named = std::env::var_os("FURROW_HOME").filter(|it| !it.is_empty());
    let home = named
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".furrow")));
    absolute(&home.ok_or(Error::Usage("there is no home folder: set FURROW_HOME"))?)
}

pub fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(|cause| Error::File {
        path: path.to_owned(),
        cause: cause.into(),
    })
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct TimeLimit(pub Option<Duration>);

impl TimeLimit {
    pub fn or_for_ever(self) -> Duration {
        self.0.unwrap_or(Duration::MAX)
    }
}

impl FromStr for TimeLimit {
    type Err = humantime::DurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(
            Some(humantime::parse_duration(text)?).filter(|it| !it.is_zero()),
        ))
    }
}

impl TryFrom<String> for TimeLimit {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Reads a flag's value by the names that it has in files and on the wire.
pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    let parse = |name: String| -> Result<_, serde::de::value::Error> {
        T::deserialize(name.into_deserializer())
    };
    PossibleValuesParser::new(names).try_map(parse)
}

/// A switch stays unset unless given, so that the file can set it and `--audit=false` can clear it.
pub fn as_switch(setting: Arg) -> Arg {
    if !matches!(
        setting.get_id().as_str(),
        "audit" | "changed" | "docker" | "fail_fast" | "verbose"
    ) {
        return setting;
    }
    setting
        .action(ArgAction::Set)
        .value_parser(BoolishValueParser::new())
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .hide_possible_values(true)
}

pub fn or_list<T>(given: Vec<T>, otherwise: Vec<T>) -> Vec<T> {
    if given.is_empty() { otherwise } else { given }
}
