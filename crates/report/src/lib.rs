//! Shows a run on the terminal, and writes its XML and JSON reports.
