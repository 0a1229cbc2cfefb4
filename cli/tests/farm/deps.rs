//! Dependence through REST on a farm.
