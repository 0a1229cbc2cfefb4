//! The flags of `furrow coordinator`.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use furrow_files::Location;
use humantime::{format_duration, parse_duration};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
const CENTURY: Duration = Duration::from_secs(36_525 * 86_400);

// No `Debug`, since the database's URL may hold a password.
#[derive(Clone, clap::Args)]
pub struct Arguments {
    /// The address to serve on. With port 0, the system picks one
    #[arg(
        long,
        env = "FURROW_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7420"
    )]
    pub(crate) listen: SocketAddr,

    /// postgres://… or sqlite:… [default: the local history]
    #[arg(
        long,
        env = "FURROW_DATABASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    pub(crate) database_url: Option<String>,

    /// Where uploads are kept: a folder or s3://bucket/prefix [default: `files` in furrow's home]
    #[arg(long, env = "FURROW_FILES", value_name = "LOCATION")]
    pub(crate) files: Option<Location>,

    /// How long an agent may be silent before its classes go to others
    #[arg(long, env = "FURROW_LEASE", value_name = "TIME", default_value = "10s")]
    #[arg(value_parser = duration_in(SECOND / 10..=HOUR))]
    pub(crate) lease: Duration,

    /// How long a job waits for an agent that matches it before it ends as an error
    #[arg(
        long,
        env = "FURROW_UNMATCHED_LIMIT",
        value_name = "TIME",
        default_value = "30m"
    )]
    #[arg(value_parser = duration_in(SECOND..=CENTURY))]
    pub(crate) unmatched_limit: Duration,

    /// How long ended jobs and their files are kept
    #[arg(
        long,
        env = "FURROW_RETENTION",
        value_name = "TIME",
        default_value = "30d"
    )]
    #[arg(value_parser = duration_in(SECOND..=CENTURY))]
    pub(crate) retention: Duration,

    /// A PEM file with the certificate chain
    #[arg(
        long,
        env = "FURROW_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    pub(crate) tls_cert: Option<PathBuf>,

    /// A PEM file with the certificate's private key
    #[arg(
        long,
        env = "FURROW_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    pub(crate) tls_key: Option<PathBuf>,

    /// Serve without TLS beyond loopback, as behind a proxy that has TLS
    #[arg(long, env = "FURROW_ALLOW_HTTP", value_parser = BoolishValueParser::new())]
    pub(crate) allow_http: bool,

    /// Requests a second for each token, and for each agent
    #[arg(
        long,
        env = "FURROW_RATE_LIMIT",
        value_name = "N",
        default_value = "2000"
    )]
    pub(crate) rate_limit: NonZeroU32,

    /// Open event streams and waits for each token
    #[arg(
        long,
        env = "FURROW_STREAM_LIMIT",
        value_name = "N",
        default_value = "1000"
    )]
    pub(crate) stream_limit: NonZeroU32,
}

fn duration_in(
    range: RangeInclusive<Duration>,
) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| match parse_duration(text) {
        Ok(duration) if range.contains(&duration) => Ok(duration),
        Ok(_) => Err(format!(
            "it must be from {} to {}",
            format_duration(*range.start()),
            format_duration(*range.end())
        )),
        Err(error) => Err(error.to_string()),
    }
}
