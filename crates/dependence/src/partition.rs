//! Splits a suite into parts whose classes share dependences.
