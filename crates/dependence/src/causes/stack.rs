//! Reads the frames of stack traces and thread dumps.

#[derive(Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// The binary name.
    pub class: &'a str,
    pub method: &'a str,
    pub line: Option<u32>,
}

/// Innermost first, which puts a cause before the exception that wraps it.
pub fn frames(trace: &str) -> impl Iterator<Item = Frame<'_>> {
    (trace.rsplit("\nCaused by: ").flat_map(str::lines)).filter_map(frame)
}

/// The method that the JVM says returned the null that was then used.
pub fn null_source(trace: &str) -> Option<Frame<'_>> {
    let (_, named) = trace.split_once(" because the return value of \"")?;
    let (class, method) = named.split_once('(')?.0.rsplit_once('.')?;
    Some(Frame {
        class,
        method,
        line: None,
    })
}

/// Such as `at loader/module@1.0/a.Class.method(Class.java:7)`.
fn frame(line: &str) -> Option<Frame<'_>> {
    let indented = line.strip_prefix(['\t', ' '])?;
    let (name, place) = indented.trim_start().strip_prefix("at ")?.split_once('(')?;
    let (class, method) = name.rsplit('/').next()?.rsplit_once('.')?;
    let number = place.split(')').next()?.rsplit(':').next()?;
    Some(Frame {
        class,
        method,
        line: number.parse().ok(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_comes_before_what_wraps_it() {
        let trace = "a.Wrapper: look\r\nat a.Text.only(Text.java:1)\r\n\
            \tat app//a.Outer.call(Outer.java:7)\r\n\
            Caused by: a.Root\r\n\
            \tat shop@1.0/a.Inner$1.<init>(Unknown Source)\r\n\t... 3 more\r\n";
        let found = Vec::from_iter(frames(trace).map(|it| (it.class, it.method, it.line)));
        let expected = [("a.Inner$1", "<init>", None), ("a.Outer", "call", Some(7))];
        assert_eq!(found, expected);
    }
}
