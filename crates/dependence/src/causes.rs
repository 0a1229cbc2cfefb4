//! Groups failed classes under the deepest dependence that they share.
