//! Cuts stack traces and thread dumps down to the frames that say something about a test.

use crate::text;

/// Code that drives tests or raises their assertion errors.
const FRAMEWORK: &[&str] = &["org.junit.", "junit.", "org.opentest4j.", "furrow."];
const REFLECTION: &[&str] = &["java.lang.reflect.", "java.lang.invoke."];
const REFLECTION_INTERNALS: &[&str] = &["jdk.internal.reflect.", "sun.reflect."];
const JDK: &[&str] = &["java.", "javax.", "jdk.", "sun.", "com.sun."];

/// How many frames stay of a stack that has none of the user's.
const FOREIGN_FRAMES: usize = 6;
const THREADS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Framework,
    ReflectionInternals,
    Reflection,
    Jdk,
    /// The application, its libraries, or a test's base class.
    User,
    Test,
}

/// Trims each stack in `trace`. Messages, causes and suppressed exceptions stay.
pub fn trim_trace(trace: &str, test_class: &str) -> Vec<String> {
    let lines = classify(trace, test_class);
    text::head_and_tail(trim_stacks(&lines), 80, 40)
}

/// Keeps the threads that run the test's code, then others that run the user's.
pub fn trim_thread_dump(dump: &str, test_class: &str) -> Vec<String> {
    // After the threads, HotSpot repeats any that are deadlocked and describes the heap.
    let (dump, epilogue) = dump.split_once("\nJNI global ref").unwrap_or((dump, ""));
    let lines = classify(dump, test_class);
    let mut threads: Vec<_> = lines
        .chunk_by(|_, (next, _)| !next.starts_with('"'))
        .map(|thread| (thread.iter().filter_map(|&(_, owner)| owner).max(), thread))
        .collect();
    threads.sort_by_key(|&(owner, _)| std::cmp::Reverse(owner));
    let shown = match threads.partition_point(|&(owner, _)| owner >= Some(Owner::User)) {
        0 => threads.len(),
        in_user_code => in_user_code,
    }
    .min(THREADS);

    let mut kept = Vec::new();
    for (_, thread) in &threads[..shown] {
        let mut lines = trim_stacks(thread);
        lines.retain(|line| !line.trim().is_empty());
        kept.extend(text::head_and_tail(lines, 20, 10));
    }
    let is_thread = |lines: &[Line]| lines[0].0.starts_with('"');
    let hidden = threads[shown..]
        .iter()
        .filter(|(_, t)| is_thread(t))
        .count();
    if hidden > 0 {
        kept.push(format!("[… {}]", text::count(hidden, "more thread")));
    }
    let is_deadlock_count = |line: &&str| line.starts_with("Found ") && line.ends_with('.');
    kept.extend(epilogue.lines().rfind(is_deadlock_count).map(str::to_owned));
    kept
}

/// A line, and whose code it is if it is part of a stack.
type Line<'a> = (&'a str, Option<Owner>);

fn classify<'a>(trace: &'a str, test_class: &str) -> Vec<Line<'a>> {
    let test_class = text::top_level(test_class);
    let mut previous = None;
    let mut lines = Vec::new();
    for line in trace.lines() {
        let body = line.trim_start();
        let indented = body.len() < line.len();
        previous = match body.strip_prefix("at ").and_then(|f| f.split_once('(')) {
            Some((method, _)) if indented => Some(owner(method, test_class)),
            // In a thread dump, a frame's locks follow it.
            _ if indented && body.starts_with("- ") => previous,
            // "... 70 more" counts frames that are mostly trimmed from the enclosing trace.
            _ if indented && body.starts_with("... ") && previous.is_some() => continue,
            _ => None,
        };
        lines.push((line, previous));
    }
    lines
}

/// `method` reads like `loader/module@1.0/a.Class.method`. A hidden class has an address after one
/// more slash.
fn owner(method: &str, test_class: &str) -> Owner {
    let is_address = |part: &str| part.starts_with(|c: char| c.is_ascii_digit());
    let name = method
        .rsplit('/')
        .find(|part| !is_address(part))
        .unwrap_or(method);
    let is_in = |packages: &[&str]| packages.iter().any(|package| name.starts_with(package));
    match name.strip_prefix(test_class) {
        Some(member) if member.starts_with(['.', '$']) => Owner::Test,
        _ if is_in(FRAMEWORK) => Owner::Framework,
        _ if is_in(REFLECTION_INTERNALS) => Owner::ReflectionInternals,
        _ if is_in(REFLECTION) => Owner::Reflection,
        _ if is_in(JDK) => Owner::Jdk,
        _ => Owner::User,
    }
}

fn trim_stacks(lines: &[Line]) -> Vec<String> {
    lines
        .chunk_by(|a, b| a.1.is_some() == b.1.is_some())
        .flat_map(|chunk| match chunk[0].1 {
            Some(_) => text::head_and_tail(fold_repeats(&telling_frames(chunk)), 20, 10),
            None => text::head_and_tail(chunk.iter().map(|l| l.0.to_owned()).collect(), 40, 20),
        })
        .collect()
}

fn telling_frames<'a>(stack: &[Line<'a>]) -> Vec<&'a str> {
    // The framework calls a test by reflection. Extensions' frames may lie below that call. An
    // inherited test has no frame of its own class.
    let test = stack
        .iter()
        .rposition(|line| line.1 == Some(Owner::Test))
        .unwrap_or(0);
    let is_call =
        |pair: &[Line]| (pair[0].1, pair[1].1) == (Some(Owner::Reflection), Some(Owner::Framework));
    let call = stack[test..]
        .windows(2)
        .position(is_call)
        .map_or(stack.len(), |call| test + call);
    match stack[..call]
        .iter()
        .rposition(|line| line.1 >= Some(Owner::User))
    {
        Some(last) => (stack[..=last].iter())
            .filter(|line| line.1 >= Some(Owner::Reflection))
            .map(|line| line.0)
            .collect(),
        None => stack
            .iter()
            .take(FOREIGN_FRAMES)
            .map(|line| line.0)
            .collect(),
    }
}

fn fold_repeats(frames: &[&str]) -> Vec<String> {
    frames
        .chunk_by(|a, b| a == b)
        .map(|same| match same.len() {
            1 => same[0].to_owned(),
            times => format!("{} [{times} times]", same[0]),
        })
        .collect()
}
