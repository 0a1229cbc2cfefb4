//! Rewrites classes so that they can be initialized again.
