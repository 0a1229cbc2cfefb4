//! Pulls units and runs them in JVMs.
