//! Failures by cause on a farm.
