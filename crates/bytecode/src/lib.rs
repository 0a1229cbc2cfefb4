//! Reads class paths, jars and class files.
