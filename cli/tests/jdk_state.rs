//! The JDK's own state is restored between classes, or else the JVM is retired.

mod support;

use std::collections::BTreeSet;
use std::process::Command;

use support::{Corpus, JDKS, Run, files_under, succeed};

/// What the fixtures need in order to reach into the JDK.
const OPENED: [&str; 3] = ["java.lang", "java.util", "jdk.internal.loader"];

/// For each pair in `retired`, a part of the reason why its first class ends a JVM.
const RETIREMENTS: [(&str, &str); 20] = [
    ("AddedTransformer", "Java agent"),
    ("CaughtSignal", "signal handler"),
    ("ChildProcess", "child process"),
    ("ClosedInput", "closed a standard stream"),
    ("CommonTask", "common pool"),
    ("CopiedProperties", "sun.net.http.allowRestrictedHeaders"),
    ("DelayedTask", "left the thread"),
    ("EditedProvider", "security providers"),
    ("ImagePlugins", "image plug-ins"),
    ("JvmSetting", "setting of the JVM"),
    ("KeptProvider", "FileTypeDetector"),
    ("LongerClassPath", "class path"),
    ("NativeLibrary", "native library"),
    ("OpenedPackage", "module's package"),
    ("ReflectedStatic", "ProcessHandleImpl.completions"),
    ("SlowHook", "shutdown hook"),
    ("SwingDefaults", "Swing"),
    ("UnsafeStatic", "File.pathSeparator"),
    ("VirtualTask", "running"),
    ("ZoneProvider", "time zone rules"),
];

fn corpus(release: u32) -> Corpus {
    Corpus::compile(
        &["jdk-state/src", "jdk-state/resources"],
        release,
        "junit5,mockito",
    )
}

/// With no history, the classes run in the order of their names.
fn run(corpus: &Corpus, pattern: &str, isolation: &str) -> Run {
    let mut command = corpus.command(&["--workers", "1", "--test", pattern]);
    command.args(["--isolation", isolation]);
    command.args(OPENED.map(|it| format!("--jvm-arg=--add-opens=java.base/{it}=ALL-UNNAMED")));
    Run::of(&mut command)
}

fn failed(run: &Run) -> BTreeSet<&str> {
    let outcomes = run.outcomes().into_iter();
    outcomes
        .filter_map(|(class, outcome)| (outcome == "failed").then_some(class))
        .collect()
}

#[test]
fn what_can_be_restored_costs_no_jvm() {
    for release in JDKS {
        let run = run(&corpus(release), "restored/*", "reset").expect_clean();
        assert!(run.outcomes().len() > 80, "{}", run.text);
        assert_eq!(run.jvms_used(), 1, "{}", run.text);
    }
}

#[test]
fn what_cannot_be_restored_retires_the_jvm_and_says_why() {
    for release in JDKS {
        let run = run(&corpus(release), "retired/*", "reset").expect_clean();
        let reasons = run.by_class("retirements", "reason");
        for (pair, expected) in RETIREMENTS {
            let reason = reasons.get(format!("retired.{pair}FirstTest").as_str());
            assert!(
                reason.is_some_and(|it| it.contains(expected)),
                "{pair} on JDK {release}: {reasons:#?}"
            );
        }
    }
}

#[test]
fn no_class_passes_thanks_to_an_earlier_one() {
    for release in JDKS {
        let corpus = corpus(release);
        for pair in ["Driver", "Kept", "Read"] {
            let pattern = format!("mirrored/{pair}*");
            run(&corpus, &pattern, "none").expect_status(0);
            corpus.forget_history();
            let run = run(&corpus, &pattern, "reset").expect_status(1);
            let victim = format!("mirrored.{pair}VictimTest");
            assert_eq!(failed(&run), BTreeSet::from([victim.as_str()]));
            corpus.forget_history();
        }
    }
}

#[test]
fn all_that_the_tables_name_exists() {
    for release in JDKS {
        let corpus = corpus(release);
        // A run leaves the reset's jar in its home.
        run(&corpus, "restored/MainThread*", "reset").expect_clean();
        let jars = files_under(&corpus.path("home/jars"));
        let reset = jars
            .iter()
            .find(|it| it.to_string_lossy().contains("furrow-reset-"))
            .unwrap();
        let said = succeed(
            Command::new(corpus.java_home.join("bin/java"))
                .arg(format!("-Xbootclasspath/a:{}", reset.display()))
                .arg("--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED")
                .arg("--add-opens=java.base/java.lang=ALL-UNNAMED")
                .args(["-cp", &corpus.class_path, "tables.CheckTables"]),
        );
        let checked = said.trim().parse::<u32>();
        assert!(checked.is_ok_and(|it| it > 200), "JDK {release}: {said}");
    }
}
