//! Groups failures by cause.
