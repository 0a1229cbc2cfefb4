//! Partitioning on a farm.
