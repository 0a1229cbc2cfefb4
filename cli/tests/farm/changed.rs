//! `--changed` on a farm.
