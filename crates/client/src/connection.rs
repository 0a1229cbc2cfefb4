//! Where the farm is, and the token that opens it.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use reqwest::{Certificate, Url};

use crate::Error;

pub const TOKEN_VARIABLE: &str = "FURROW_TOKEN";
pub const TOKEN_FILE_VARIABLE: &str = "FURROW_TOKEN_FILE";

// The token is no flag, since every user of a machine can read a command line.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Connection {
    /// The coordinator's address. The token comes from FURROW_TOKEN, or the file that FURROW_TOKEN_FILE names
    #[arg(long, value_name = "URL", env = "FURROW_FARM")]
    pub farm: Option<String>,
    /// Trust only the certificates in this PEM file [default: the system's]
    #[arg(long, value_name = "FILE", env = "FURROW_CA_FILE")]
    pub ca_file: Option<PathBuf>,
    /// Send the token in clear to an http:// address beyond this machine
    #[arg(long, env = "FURROW_ALLOW_HTTP", value_parser = BoolishValueParser::new())]
    pub allow_http: bool,
}

impl Connection {
    /// An empty address counts as none, so that `--farm=` can undo the variable.
    pub fn address(&self) -> Option<&str> {
        self.farm.as_deref().filter(|it| !it.is_empty())
    }

    pub(crate) fn url(&self) -> Result<Url, Error> {
        let refuse = |why: &str| Error::Settings(why.to_owned());
        let address = self
            .address()
            .ok_or_else(|| refuse("name the farm with --farm URL or FURROW_FARM"))?;
        let url = Url::parse(address)
            .ok()
            .filter(|it| matches!(it.scheme(), "http" | "https"))
            .ok_or_else(|| refuse("--farm needs a URL that starts with https:// or http://"))?;
        let has_user = !url.username().is_empty() || url.password().is_some();
        if has_user || url.query().is_some() || url.fragment().is_some() {
            return Err(refuse(
                "--farm takes a URL without a user, a query or a fragment",
            ));
        }
        if url.scheme() == "http" && !is_loopback(&url) && !self.allow_http {
            return Err(refuse(&format!(
                "{url} would get the token in clear: use https://, or give --allow-http"
            )));
        }
        Ok(url)
    }

    /// `None` stands for the system's, which take a while to load and may be absent.
    pub(crate) fn roots(&self, url: &Url) -> Result<Option<Vec<Certificate>>, Error> {
        let Some(path) = &self.ca_file else {
            return Ok((url.scheme() == "http").then(Vec::new));
        };
        let roots = Certificate::from_pem_bundle(read(path)?.as_bytes()).unwrap_or_default();
        if roots.is_empty() {
            let path = path.display();
            return Err(Error::Settings(format!("{path} holds no PEM certificate")));
        }
        Ok(Some(roots))
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|it| it.is_loopback())
}

pub(crate) fn token() -> Result<String, Error> {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty());
    match (variable(TOKEN_VARIABLE), variable(TOKEN_FILE_VARIABLE)) {
        (Some(token), _) => Ok(token.to_string_lossy().into_owned()),
        (None, Some(path)) => read(path.as_ref()),
        (None, None) => Err(Error::Settings(format!(
            "the farm needs a token: set {TOKEN_VARIABLE} or {TOKEN_FILE_VARIABLE}"
        ))),
    }
}

fn read(path: &Path) -> Result<String, Error> {
    std::fs::read_to_string(path).map_err(|cause| Error::File {
        path: path.to_owned(),
        cause,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(address: &str, allow_http: bool) -> bool {
        let connection = Connection {
            farm: Some(address.to_owned()),
            ca_file: None,
            allow_http,
        };
        connection.url().is_ok()
    }

    #[test]
    fn a_token_goes_in_clear_only_to_this_machine_or_by_consent() {
        for address in ["http://localhost:1", "http://127.0.0.2", "http://[::1]:1/x"] {
            assert!(accepts(address, false), "{address}");
        }
        for address in ["http://farm.example", "http://localhost.example"] {
            assert!(!accepts(address, false), "{address}");
            assert!(accepts(address, true), "{address}");
        }
        assert!(accepts("https://farm.example", false));
    }

    #[test]
    fn an_address_is_a_plain_web_url() {
        for address in ["", "farm:7420", "ftp://x", "https://a:b@x", "https://x?y"] {
            assert!(!accepts(address, true), "{address}");
        }
    }
}
