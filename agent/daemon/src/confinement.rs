//! Chooses how jobs are kept from the token, the caches and each other, and proves that it works.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, path};

use furrow_client::{TOKEN_FILE_VARIABLE, TOKEN_VARIABLE};

use crate::Error;
use crate::arguments::{Arguments, Confine};
use crate::cache::Cache;
use crate::cell::Cell;
use crate::jdks::{self, Jdks};
use crate::job_user::{JobUser, Owner};
use crate::premises::Premises;
use crate::sandbox::Sandbox;

pub enum Confinement {
    Sandbox(Sandbox),
    User(JobUser),
    Trust,
}

/// What all of an agent's cells have in common.
pub struct Site {
    pub confinement: Confinement,
    pub premises: Premises,
    pub cache: Arc<Cache>,
    /// What the operator gives to every job.
    pub environment: BTreeMap<String, String>,
}

impl Confinement {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Sandbox(_) => "sandbox",
            Self::User(_) => "user",
            Self::Trust => "none",
        }
    }

    pub fn sandbox(&self) -> Option<&Sandbox> {
        match self {
            Self::Sandbox(sandbox) => Some(sandbox),
            _ => None,
        }
    }

    pub fn user(&self) -> Option<&JobUser> {
        match self {
            Self::User(user) => Some(user),
            _ => None,
        }
    }

    pub fn owner(&self) -> Option<Owner> {
        self.user().map(|it| it.owner)
    }
}

/// Takes the first way that works. Also gives the JDKs that jobs can reach that way.
pub async fn choose(arguments: &Arguments, home: &Path) -> Result<(Arc<Site>, Jdks), Error> {
    if cfg!(not(target_os = "linux")) {
        return Err(Error::Settings("an agent needs Linux".to_owned()));
    }
    let jdks = jdks::find(&arguments.java_home)?;
    let exposed = arguments.expose.iter().map(|it| {
        let found = it.metadata().and_then(|_| path::absolute(it));
        found.map_err(|cause| Error::Settings(format!("--expose {}: {cause}", it.display())))
    });
    let exposed = exposed.collect::<Result<Vec<_>, _>>()?;
    let token_file =
        env::var_os(TOKEN_FILE_VARIABLE).and_then(|it| Path::new(&it).canonicalize().ok());
    let mut ways = match arguments.confine {
        Confine::Auto => vec![Some(Confine::Sandbox), Some(Confine::User)],
        way => vec![Some(way)],
    };
    ways.extend(arguments.trust_jobs.then_some(None));

    let mut obstacles = Vec::new();
    for way in ways {
        let unusable = || Error::host(format!("use {} as furrow's home", home.display()));
        let mut premises = Premises::take(home).map_err(unusable())?;
        let confinement = match way {
            Some(Confine::Sandbox) => {
                let private = [Some(home.to_owned()), env::home_dir(), token_file.clone()];
                let hidden = private.iter().flatten().flat_map(|it| it.canonicalize());
                let homes = jdks.values().cloned().collect();
                Sandbox::new(homes, &exposed, hidden.collect()).map(Confinement::Sandbox)
            }
            Some(_) => another_user(arguments, &mut premises),
            None => Ok(Confinement::Trust),
        };
        let obstacle = match confinement {
            Ok(confinement) => {
                let cache = Cache::open(premises.files(), premises.shelves()).map_err(unusable())?;
                let site = Arc::new(Site {
                    confinement,
                    premises,
                    cache: cache.into(),
                    environment: job_environment(&arguments.job_env)?,
                });
                let token_file = token_file.as_ref().filter(|_| way.is_some());
                match prove(&site, &jdks, &exposed, token_file).await {
                    Ok(jdks) => return settle(site, jdks, &obstacles),
                    Err(obstacle) => obstacle,
                }
            }
            Err(obstacle) => obstacle,
        };
        obstacles.push(match way {
            Some(Confine::Sandbox) => format!("no sandbox: {obstacle}"),
            Some(_) => format!("no other user: {obstacle}"),
            None => format!("not even unconfined: {obstacle}"),
        });
    }
    Err(Error::Settings(format!(
        "jobs cannot be confined here\n  {}\nMend that, or give --trust-jobs to let tests read the agent's token and each other's files",
        obstacles.join("\n  ")
    )))
}

fn another_user(arguments: &Arguments, premises: &mut Premises) -> Result<Confinement, String> {
    if !rustix::process::geteuid().is_root() {
        return Err("the agent is not root".to_owned());
    }
    let user = JobUser::find(arguments.job_user.as_deref())?;
    let opened = premises.open_to_others();
    opened
        .map_err(|cause| format!("it cannot reach furrow's home, and /var/tmp failed: {cause}"))?;
    Ok(Confinement::User(user))
}

fn settle(site: Arc<Site>, jdks: Jdks, obstacles: &[String]) -> Result<(Arc<Site>, Jdks), Error> {
    if jdks.is_empty() {
        let fault = "there is no JDK that jobs can use; name one with --java-home";
        return Err(Error::Settings(fault.to_owned()));
    }
    let obstacles = obstacles.join("; ");
    match site.confinement {
        Confinement::Trust => tracing::warn!(obstacles, "jobs run with the agent's own rights"),
        Confinement::User(_) => tracing::info!(obstacles, "jobs run as another user"),
        Confinement::Sandbox(_) => {}
    }
    Ok((site, jdks))
}

/// Starts a cell, and has it try what jobs must and must not be able to open.
async fn prove(
    site: &Arc<Site>,
    jdks: &Jdks,
    exposed: &[PathBuf],
    token_file: Option<&PathBuf>,
) -> Result<Jdks, String> {
    let javas = jdks.values().map(|it| jdks::java_in(it));
    let paths = javas.chain(exposed.iter().chain(token_file).cloned());
    let readable = Cell::probe(site, paths.collect()).await?;
    if let Some(file) = token_file.filter(|it| readable.contains(it)) {
        return Err(format!("jobs could read the token in {}", file.display()));
    }
    if let Some(path) = exposed.iter().find(|it| !readable.contains(it)) {
        return Err(format!("jobs could not use {}", path.display()));
    }
    let mut usable = jdks.clone();
    usable.retain(|_, home| {
        let is_usable = readable.contains(&jdks::java_in(home));
        if !is_usable {
            tracing::warn!(jdk = %home.display(), "jobs cannot reach this JDK, so it is not offered");
        }
        is_usable
    });
    Ok(usable)
}

fn job_environment(settings: &[String]) -> Result<BTreeMap<String, String>, Error> {
    let variable = |setting: &String| match setting.split_once('=') {
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None if setting == TOKEN_VARIABLE => Err(format!("--job-env cannot pass {setting} on")),
        None => match env::var(setting) {
            Ok(value) => Ok((setting.clone(), value)),
            Err(cause) => Err(format!("--job-env {setting}: {cause}")),
        },
    };
    let variables = settings.iter().map(variable);
    variables.collect::<Result<_, _>>().map_err(Error::Settings)
}
