//! The tokens that a coordinator has before anyone can ask it for one.

use std::io::{self, Write};
use std::path::Path;

use furrow_protocol::Role;
use tempfile::NamedTempFile;

use super::{Tokens, new_secret};
use crate::Error;

const MIN_SECRET_CHARS: usize = 16;
const ADMIN_VARIABLE: &str = "FURROW_ADMIN_TOKEN";
const AGENT_VARIABLE: &str = "FURROW_AGENT_TOKEN";
const ADMIN_FILE: &str = "admin-token";

/// Secrets that the operator chose.
#[derive(Clone, Default)]
pub struct Seeds {
    pub admin: Option<String>,
    pub agent: Option<String>,
}

impl Seeds {
    pub fn from_environment() -> Self {
        // A secret that came from a file often ends in a line break.
        let read = |name| {
            let secret = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
            Some(secret).filter(|it| !it.is_empty())
        };
        Self {
            admin: read(ADMIN_VARIABLE),
            agent: read(AGENT_VARIABLE),
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        for (variable, _, secret) in self.given() {
            if secret.len() < MIN_SECRET_CHARS || !secret.bytes().all(|it| it.is_ascii_graphic()) {
                return Err(Error::Usage(format!(
                    "{variable} must have at least {MIN_SECRET_CHARS} characters, \
                     all ASCII and none a space"
                )));
            }
        }
        if self.admin.is_some() && self.admin == self.agent {
            let fault = format!("{ADMIN_VARIABLE} and {AGENT_VARIABLE} must differ");
            return Err(Error::Usage(fault));
        }
        Ok(())
    }

    fn given(&self) -> impl Iterator<Item = (&'static str, Role, &str)> + Send {
        let admin = (self.admin.as_deref()).map(|it| (ADMIN_VARIABLE, Role::Admin, it));
        let agent = (self.agent.as_deref()).map(|it| (AGENT_VARIABLE, Role::Agent, it));
        admin.into_iter().chain(agent)
    }
}

impl Tokens {
    /// Any number of replicas may do this at once.
    pub async fn seed(&self, seeds: &Seeds, home: &Path) -> Result<(), Error> {
        for (variable, role, secret) in seeds.given() {
            let token = self.store.add(secret, role, variable, variable).await?;
            if token.role != role {
                return Err(Error::Usage(format!(
                    "{variable} holds the secret of token {}, which has another role",
                    token.id
                )));
            }
            if token.revoked_at.is_some() {
                tracing::warn!("{variable} holds a revoked token; give it a new value");
            }
            self.store.retire_old_values(variable).await?;
        }
        let live = self.store.live().await?;
        if live.values().any(|it| it.role == Role::Admin) {
            return Ok(());
        }
        // The file comes first, so that a crash cannot leave an admin whose secret nobody has.
        let secret = new_secret();
        let path = home.join(ADMIN_FILE);
        write_private(home, &path, &secret)
            .map_err(Error::io(format!("write {}", path.display())))?;
        (self.store.add(&secret, Role::Admin, "first admin", "")).await?;
        tracing::warn!(
            "there was no admin token; a new one is in {}",
            path.display()
        );
        Ok(())
    }
}

fn write_private(folder: &Path, path: &Path, secret: &str) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    // A temporary file has mode 0600 from the start.
    let mut file = NamedTempFile::new_in(folder)?;
    writeln!(file, "{secret}")?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
