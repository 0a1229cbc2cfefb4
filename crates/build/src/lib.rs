//! Turns a Maven build or a bare class path into suites.
