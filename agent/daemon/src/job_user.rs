//! The user that runs the jobs of an agent that is root.

use std::fs;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::linux;

/// Neither `useradd` nor systemd hands these out, and a container with 65,536 ids has them.
const SPARE_IDS: RangeInclusive<u32> = 60800..=61100;
const NOBODY: &str = "65534";
const SHARED_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
}

type Account = (String, Owner);

pub struct JobUser {
    pub owner: Owner,
    pub has_account: bool,
    /// Tells other agents on this host that the user is taken. Without it, the user is shared.
    claim: Option<UnixListener>,
}

impl JobUser {
    /// Sandboxes keep jobs apart by themselves, so any number of them can have the same user.
    pub fn for_sandbox(named: Option<&str>) -> Result<Self, String> {
        let accounts = accounts();
        let owner = look_up(named.unwrap_or(NOBODY), &accounts)?;
        Ok(Self::new(owner, &accounts))
    }

    /// One that no other agent on this host has, if that can be.
    pub fn claim(named: Option<&str>) -> Result<Self, String> {
        let accounts = accounts();
        let of = |owner: Owner| Self {
            claim: linux::claim(&format!("furrow-job-user-{}", owner.uid)).ok(),
            ..Self::new(owner, &accounts)
        };
        let Some(named) = named else {
            let mut spare = SPARE_IDS.map(|id| of(Owner { uid: id, gid: id }));
            let free = spare.find(|it| !it.has_account && it.claim.is_some());
            return free.ok_or_else(|| "no user id is free; name one with --job-user".to_owned());
        };
        let user = of(look_up(named, &accounts)?);
        if user.claim.is_none() {
            tracing::warn!("another agent has the job user {named}, so their jobs are not apart");
        }
        Ok(user)
    }

    fn new(owner: Owner, accounts: &[Account]) -> Self {
        Self {
            owner,
            has_account: accounts.iter().any(|(_, it)| it.uid == owner.uid),
            claim: None,
        }
    }

    /// What the user has put in the host's own temporary folders, where the next job could read it.
    pub fn litter(&self, since: SystemTime) -> Vec<PathBuf> {
        let since = since.duration_since(UNIX_EPOCH).unwrap_or_default();
        let since = since.as_secs() as i64;
        // An account's older files may be somebody's. Those of a bare id are an earlier agent's.
        let is_litter = |it: fs::Metadata| {
            it.uid() == self.owner.uid && (it.ctime() >= since || !self.has_account)
        };
        let folders = SHARED_FOLDERS.iter().filter(|_| self.claim.is_some());
        let entries = folders.flat_map(fs::read_dir).flatten().flatten();
        let litter = entries.filter(|it| it.metadata().is_ok_and(is_litter));
        litter.map(|it| it.path()).collect()
    }
}

fn accounts() -> Vec<Account> {
    let lines = fs::read_to_string("/etc/passwd").unwrap_or_default();
    lines.lines().filter_map(parse_account).collect()
}

fn parse_account(line: &str) -> Option<Account> {
    let mut fields = line.split(':');
    let name = fields.next()?;
    let (uid, gid) = (fields.nth(1)?.parse().ok()?, fields.next()?.parse().ok()?);
    Some((name.to_owned(), Owner { uid, gid }))
}

fn look_up(named: &str, accounts: &[Account]) -> Result<Owner, String> {
    let (user, group) = match named.split_once(':') {
        Some((user, group)) => (user, Some(group)),
        None => (named, None),
    };
    let id = user.parse().ok();
    let mut accounts = accounts.iter();
    let account = accounts.find(|(name, it)| *name == user || Some(it.uid) == id);
    let owner = (account.map(|&(_, owner)| owner))
        .or(id.map(|id| Owner { uid: id, gid: id }))
        .ok_or_else(|| format!("--job-user: there is no user {user:?}"))?;
    let gid = group.map_or(Ok(owner.gid), str::parse);
    let gid = gid.map_err(|_| "--job-user takes a group as a number".to_owned())?;
    // The largest id means "unchanged" to the system.
    if [owner.uid, gid]
        .iter()
        .any(|it| matches!(*it, 0 | u32::MAX))
    {
        return Err("--job-user must be neither root nor in root's group".to_owned());
    }
    Ok(Owner { gid, ..owner })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_is_a_name_or_a_number_and_never_root() {
        let accounts = ["root:x:0:0::/root:/bin/sh", "ci:x:1000:100::/home/ci:"];
        let accounts = accounts.map(|it| parse_account(it).unwrap());
        let ids = |named| look_up(named, &accounts).ok().map(|it| (it.uid, it.gid));
        assert_eq!(ids("ci"), Some((1000, 100)));
        assert_eq!(ids("1000"), Some((1000, 100)));
        assert_eq!(ids("ci:999"), Some((1000, 999)));
        assert_eq!(ids("2000"), Some((2000, 2000)));
        for refused in ["root", "0", "ci:0", "ci:wheel", "stranger", "4294967295"] {
            assert_eq!(ids(refused), None, "{refused}");
        }
    }

    #[test]
    fn agents_on_one_host_get_different_users() {
        let [first, second] = [(); 2].map(|()| JobUser::claim(None).unwrap());
        assert_ne!(first.owner, second.owner);
    }
}
