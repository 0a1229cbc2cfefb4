//! Chooses how jobs are kept from the token, the caches and each other, and proves that it works.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, path};

use furrow_client::{TOKEN_FILE_VARIABLE, TOKEN_VARIABLE};
use rustix::process::geteuid;

use crate::Error;
use crate::arguments::{Arguments, Confine};
use crate::cache::Cache;
use crate::cell::Cell;
use crate::jdks::{self, Jdks};
use crate::job_user::JobUser;
use crate::premises::Premises;
use crate::sandbox::Sandbox;

/// With neither, jobs are trusted.
pub struct Confinement {
    pub sandbox: Option<Sandbox>,
    pub user: Option<JobUser>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// Even without capabilities, root would own the host's devices and be trusted by its services.
    SandboxAndUser,
    Sandbox,
    User,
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
        match (&self.sandbox, &self.user) {
            (Some(_), Some(_)) => "sandbox and user",
            (Some(_), None) => "sandbox",
            (None, Some(_)) => "user",
            (None, None) => "none",
        }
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
    let sandbox = || {
        let private = [Some(home.to_owned()), env::home_dir(), token_file.clone()];
        let hidden = private.iter().flatten().flat_map(|it| it.canonicalize());
        Sandbox::new(jdks.values().cloned().collect(), &exposed, hidden.collect())
    };

    let mut obstacles = BTreeMap::new();
    for way in ways(arguments)? {
        let unusable = || Error::host(format!("use {} as furrow's home", home.display()));
        let mut premises = Premises::take(home).map_err(unusable())?;
        let named = arguments.job_user.as_deref();
        let obstacle = match arrange(way, named, sandbox, &mut premises) {
            Ok(confinement) => {
                let cache = Cache::open(premises.files(), premises.shelves());
                let site = Arc::new(Site {
                    confinement,
                    premises,
                    cache: cache.map_err(unusable())?.into(),
                    environment: job_environment(&arguments.job_env)?,
                });
                let token_file = token_file.as_ref().filter(|_| way != Way::Trust);
                match prove(&site, &jdks, &exposed, token_file).await {
                    Ok(jdks) => return settle(site, jdks, &obstacles),
                    Err(obstacle) => obstacle,
                }
            }
            Err(obstacle) => obstacle,
        };
        let lack = match way {
            Way::SandboxAndUser | Way::Sandbox => "a sandbox",
            Way::User => "another user",
            Way::Trust => "no confinement",
        };
        obstacles.insert(lack, obstacle);
    }
    let obstacles = obstacles
        .iter()
        .map(|(way, why)| format!("  with {way}: {why}\n"));
    Err(Error::Settings(format!(
        "jobs cannot be confined here\n{}Mend that, or give --trust-jobs to let tests read the agent's token and each other's files",
        String::from_iter(obstacles)
    )))
}

fn ways(arguments: &Arguments) -> Result<Vec<Way>, Error> {
    if let Some(named) = &arguments.job_user {
        JobUser::for_sandbox(Some(named)).map_err(Error::Settings)?;
    }
    let may_sandbox = arguments.confine != Confine::User;
    let ways = [
        (Way::SandboxAndUser, may_sandbox && geteuid().is_root()),
        // Root does not stand in for a user that was named.
        (
            Way::Sandbox,
            may_sandbox && !(geteuid().is_root() && arguments.job_user.is_some()),
        ),
        (Way::User, arguments.confine != Confine::Sandbox),
        (Way::Trust, arguments.trust_jobs),
    ];
    Ok(ways.into_iter().filter(|it| it.1).map(|it| it.0).collect())
}

fn arrange(
    way: Way,
    job_user: Option<&str>,
    sandbox: impl Fn() -> Result<Sandbox, String>,
    premises: &mut Premises,
) -> Result<Confinement, String> {
    let (sandbox, user) = match way {
        Way::SandboxAndUser => (Some(sandbox()?), Some(JobUser::for_sandbox(job_user)?)),
        Way::Sandbox => (Some(sandbox()?), None),
        Way::User if !geteuid().is_root() => return Err("the agent is not root".to_owned()),
        Way::User => {
            let user = JobUser::claim(job_user)?;
            let unfit = |cause| format!("furrow's home is no place for it: {cause}");
            premises.open_to(user.owner).map_err(unfit)?;
            (None, Some(user))
        }
        Way::Trust => (None, None),
    };
    Ok(Confinement { sandbox, user })
}

fn settle(
    site: Arc<Site>,
    jdks: Jdks,
    obstacles: &BTreeMap<&str, String>,
) -> Result<(Arc<Site>, Jdks), Error> {
    if jdks.is_empty() {
        let fault = "there is no JDK that jobs can use; name one with --java-home";
        return Err(Error::Settings(fault.to_owned()));
    }
    if !obstacles.is_empty() {
        let confinement = site.confinement.name();
        tracing::warn!(
            confinement,
            ?obstacles,
            "jobs are less confined than they could be"
        );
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
