//! `--changed`.
