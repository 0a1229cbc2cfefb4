//! Declared constraints on a farm.
