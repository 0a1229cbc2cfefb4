//! The libraries that stay initialized. They take long to start, and hold no state of a test's
//! that the runtime does not clear.

use furrow_bytecode::Root;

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

pub fn is_kept_jar(root: &Root) -> bool {
    let mut classes = root.class_names();
    root.digest().is_some() && classes.all(|it| is_kept_name(it) || it == "module-info")
}

/// Whether a class that was made at run time can stay without being noticed: Mockito keeps using its
/// own, and ByteBuddy's have random names.
pub fn is_made_by_kept_library(class: &str) -> bool {
    is_kept_name(class) || class.contains("$MockitoMock$") || class.contains("$ByteBuddy$")
}

/// Whether a `-javaagent` option names an agent whose state is kept. A reset would wipe what any
/// other set up at the JVM's start.
pub fn is_kept_agent(option: &str) -> bool {
    let jar = option.split_once('=').map_or(option, |(jar, _)| jar);
    let file = jar.rsplit_once('/').map_or(jar, |(_, file)| file);
    ["jacoco", "mockito-core", "byte-buddy-agent"]
        .iter()
        .any(|it| file.contains(it))
}
