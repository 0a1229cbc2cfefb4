//! Packs real folders and repositories.

mod consent;
mod files;
mod locale;
mod outputs;
mod workspace;
