//! Picks the cause of a failure out of Maven's output.

use std::collections::HashSet;

const MAX_LINES: usize = 40;
const ADVICE: [&str; 7] = [
    "To see the full stack trace",
    "Re-run Maven using",
    "For more information about the errors",
    "After correcting the problems",
    "mvn <",
    "[Help ",
    "COMPILATION ERROR",
];

/// The errors, each once. If there are none, as when Maven's script fails, the last lines.
pub fn failure_in(output: &str) -> String {
    let output = console::strip_ansi_codes(output);
    // An unknown option is followed by a list of all the known ones.
    let output = output.split("\nusage: mvn").next().unwrap_or(&output);
    // The summary repeats what some plugins have logged, but not all.
    let (log, summary) = output.rsplit_once("BUILD FAILURE").unwrap_or(("", output));
    let summary = errors(summary);
    let repeated: HashSet<_> = summary.iter().map(|line| line.trim()).collect();
    let mut lines = errors(log);
    lines.retain(|line| !repeated.contains(line.trim()));
    // The summary matters more, so the log gets only the room that it leaves.
    lines.truncate(MAX_LINES.saturating_sub(summary.len()));
    lines.extend(summary);
    if lines.is_empty() {
        lines = output
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        lines.drain(..lines.len().saturating_sub(MAX_LINES));
    }
    let mut text: Vec<_> = lines
        .iter()
        .take(MAX_LINES)
        .map(|line| format!("  {line}"))
        .collect();
    if lines.len() > MAX_LINES {
        text.push(format!(
            "  ({} more lines; --verbose shows them)",
            lines.len() - MAX_LINES
        ));
    }
    text.join("\n")
}

/// The lines marked as errors, and those that continue them, without Maven's standard advice.
fn errors(output: &str) -> Vec<&str> {
    let mut in_error = false;
    let mut lines = Vec::new();
    for line in output.lines() {
        let marked = line
            .split_once("[ERROR]")
            .or_else(|| line.split_once("[FATAL]"));
        let has_other_level = ["[INFO]", "[WARNING]", "[DEBUG]"]
            .iter()
            .any(|level| line.contains(level));
        in_error = marked.is_some() || (in_error && !has_other_level);
        let text = marked.map_or(line, |(_, text)| text.strip_prefix(' ').unwrap_or(text));
        let text = text.split("-> [Help ").next().unwrap_or(text);
        let text = text.trim_start_matches("[ERROR] ").trim_end();
        let is_advice = ADVICE
            .iter()
            .any(|advice| text.trim_start().starts_with(advice));
        if in_error && !is_advice && !matches!(text.trim(), "" | "@") {
            lines.push(text);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compile_error_appears_once_and_without_advice() {
        let output = "\
[INFO] Compiling 1 source file
[ERROR] COMPILATION ERROR : 
[INFO] -------
[ERROR] /p/Cart.java:[3,5] cannot find symbol
  symbol:   class Tax
[INFO] 1 error
[INFO] BUILD FAILURE
[\x1b[1;31mERROR\x1b[m] Failed to execute goal compile: Compilation failure
[ERROR] /p/Cart.java:[3,5] cannot find symbol
[ERROR]   symbol:   class Tax
[ERROR] -> [Help 1]
[ERROR] 
[ERROR] Re-run Maven using the -X switch to enable full debug logging.
";
        let expected = [
            "  Failed to execute goal compile: Compilation failure",
            "  /p/Cart.java:[3,5] cannot find symbol",
            "    symbol:   class Tax",
        ];
        assert_eq!(failure_in(output), expected.join("\n"));
    }

    #[test]
    fn what_only_the_log_says_is_kept() {
        let output = "[ERROR] Cart.java:3: too long\n[INFO] BUILD FAILURE\n[ERROR] 1 violation -> [Help 1]\n";
        assert_eq!(failure_in(output), "  Cart.java:3: too long\n  1 violation");
    }

    #[test]
    fn output_with_no_errors_gives_its_end() {
        let failure = failure_in(&("noise\n".repeat(100) + "JAVA_HOME is wrong\n"));
        assert_eq!(failure.lines().count(), MAX_LINES);
        assert!(failure.ends_with("JAVA_HOME is wrong"));
    }

    #[test]
    fn a_flood_of_errors_is_cut() {
        let failure = failure_in(&"[ERROR] bad\n".repeat(100));
        assert!(failure.ends_with("(60 more lines; --verbose shows them)"));
    }
}
