//! Where the operator wants files kept, and how to reach it.

use std::error::Error;
use std::fmt;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};

/// A download may take any time, as long as it moves.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// Clients try again by themselves, so trouble is better told than sat out.
const RETRY_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum Location {
    Folder(PathBuf),
    Bucket {
        bucket: String,
        prefix: String,
        /// The `AWS_*` variables that say how to reach it.
        variables: Vec<(String, String)>,
    },
}

impl Location {
    pub(crate) fn connect(&self) -> Result<Arc<dyn ObjectStore>, Box<dyn Error + Send + Sync>> {
        match self {
            Self::Folder(folder) => {
                (DirBuilder::new().recursive(true).mode(0o700)).create(folder)?;
                let store = LocalFileSystem::new_with_prefix(folder)?;
                // Without this it syncs nothing. With it, a write syncs the file and its folder.
                Ok(Arc::new(store.with_fsync(true)))
            }
            Self::Bucket {
                bucket,
                prefix,
                variables,
            } => {
                let store = configure(variables)?.with_bucket_name(bucket).build()?;
                Ok(Arc::new(PrefixStore::new(store, Path::parse(prefix)?)))
            }
        }
    }
}

fn configure(variables: &[(String, String)]) -> Result<AmazonS3Builder, &'static str> {
    use AmazonS3ConfigKey::*;
    let client = ClientOptions::new().with_timeout_disabled();
    let mut builder = AmazonS3Builder::new()
        .with_client_options(client.with_read_timeout(SILENCE_LIMIT))
        .with_retry(RetryConfig {
            retry_timeout: RETRY_LIMIT,
            ..RetryConfig::default()
        });
    for (name, value) in variables.iter().filter(|(_, value)| !value.is_empty()) {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    // With none of these, the library would ask whatever answers at the metadata address.
    let sources: [&[_]; 5] = [
        &[AccessKeyId, SecretAccessKey],
        &[WebIdentityTokenFile, RoleArn],
        &[ContainerCredentialsRelativeUri],
        &[ContainerCredentialsFullUri, ContainerAuthorizationTokenFile],
        &[MetadataEndpoint],
    ];
    let is_set = |key| builder.get_config_value(key).is_some();
    if !sources.iter().any(|keys| keys.iter().all(is_set)) {
        return Err(
            "there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
             or AWS_METADATA_ENDPOINT to use the instance's role",
        );
    }
    Ok(builder)
}

impl FromStr for Location {
    type Err = &'static str;

    /// A bucket takes its variables from this process's environment.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let wrong = "it must be a folder or s3://bucket/prefix";
        let Some(rest) = text.strip_prefix("s3://") else {
            let is_path = !text.is_empty() && !text.contains("://");
            return is_path.then(|| Self::Folder(text.into())).ok_or(wrong);
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if bucket.is_empty() || !bucket.chars().all(is_plain) {
            return Err(wrong);
        }
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, _)| name.starts_with("AWS_"));
        Ok(Self::Bucket {
            bucket: bucket.to_owned(),
            prefix: prefix.to_owned(),
            variables: variables.collect(),
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(folder) => write!(out, "{}", folder.display()),
            Self::Bucket { bucket, prefix, .. } => write!(out, "s3://{bucket}/{prefix}"),
        }
    }
}

/// Leaves out the variables, which hold secrets.
impl fmt::Debug for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_a_folder_or_a_bucket() {
        let shown = |text: &str| text.parse::<Location>().map(|it| it.to_string()).ok();
        assert_eq!(shown("my files").unwrap(), "my files");
        assert_eq!(shown("s3://ci").unwrap(), "s3://ci/");
        assert_eq!(shown("s3://ci/a/b").unwrap(), "s3://ci/a/b");
        for text in ["", "s3://", "s3:///a", "gs://ci", "s3://key:secret@ci"] {
            assert_eq!(shown(text), None, "{text}");
        }
    }

    /// This only fills in a builder, and so reaches no address.
    #[test]
    fn credentials_come_only_from_a_source_that_was_named() {
        let passes = |names: &[&str], value: &str| {
            let variables = names.iter().map(|it| (format!("AWS_{it}"), value.into()));
            configure(&variables.collect::<Vec<_>>()).is_ok()
        };
        assert!(passes(&["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"], "x"));
        assert!(passes(&["WEB_IDENTITY_TOKEN_FILE", "ROLE_ARN"], "x"));
        assert!(passes(&["METADATA_ENDPOINT"], "x"));
        assert!(!passes(&["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"], ""));
        assert!(!passes(&["ROLE_ARN", "REGION", "ENDPOINT_URL"], "x"));
        assert!(!passes(&["CONTAINER_CREDENTIALS_FULL_URI"], "x"));
    }
}
