//! The libraries that stay initialized. They take long to start, and hold no state of a test's
//! that the runtime does not clear.

const KEPT: [&str; 10] = [
    "com/vladium/emma/rt/",
    "furrow/",
    "junit/",
    "net/bytebuddy/",
    "org/apiguardian/",
    "org/jacoco/agent/rt/",
    "org/junit/",
    "org/mockito/",
    "org/objenesis/",
    "org/opentest4j/",
];

/// Other libraries that live under those names.
const GUESTS: [&str; 4] = [
    "org/junit/contrib/",
    "org/junit/support/",
    "org/mockito/kotlin/",
    "org/mockito/scalatest/",
];

/// JaCoCo adds these to a class. They lead to its probes, which must outlast every reset.
pub const JACOCO_FIELD: &str = "$jacocoData";
pub const JACOCO_METHOD: &str = "$jacocoInit";

pub fn is_kept_name(class: &str) -> bool {
    let is_under = |prefixes: &[&str]| prefixes.iter().any(|prefix| class.starts_with(prefix));
    is_under(&KEPT) && !is_under(&GUESTS)
}

/// Whether a class that was made at run time belongs to a library that is kept.
pub fn is_made_by_kept_library(class: &str) -> bool {
    is_kept_name(class) || class.contains("$MockitoMock$")
}
