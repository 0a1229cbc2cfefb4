//! Bad input gets status 2 and one message that names the cause.

mod maven_project;
mod support;

use std::fs;
use std::path::Path;

use maven_project::Project;
use support::{Corpus, Run, furrow};

#[track_caller]
fn expect_error(run: Run, causes: &[&str]) {
    let run = run.expect_status(2);
    assert_eq!(run.text.matches("error: ").count(), 1, "{}", run.text);
    for cause in causes {
        assert_eq!(
            run.text.matches(cause).count(),
            1,
            "`{cause}` in:\n{}",
            run.text
        );
    }
}

/// `shop.FewItemsTest` and `shop.ManyItemsTest`, which test `shop.Discount` with JUnit 5.
fn corpus() -> Corpus {
    Corpus::compile(&["maven/coverage/src"], 17, "junit5")
}

/// Keeps only the entries of the class path whose names hold none of these.
fn drop_jars(corpus: &mut Corpus, names: &[&str]) {
    let is_kept = |entry: &&str| !names.iter().any(|name| entry.contains(name));
    corpus.class_path = Vec::from_iter(corpus.class_path.split(':').filter(is_kept)).join(":");
}

fn mark_as_java_99(class: &Path) {
    let mut bytes = fs::read(class).unwrap();
    bytes[7] = 99 + 44;
    fs::write(class, bytes).unwrap();
}

#[test]
fn no_tests() {
    let corpus = corpus();
    expect_error(corpus.run(&["--test", "Absent*"]), &["no tests", "Absent*"]);
    expect_error(corpus.run(&["--test", "Discount"]), &["no tests"]);
    expect_error(
        corpus.run(&["--test", "FewItemsTest#absent"]),
        &["no tests"],
    );
    expect_error(
        corpus.run(&["--test", "%regex[(]"]),
        &["bad test pattern `%regex[(]`"],
    );
    expect_error(
        corpus.run(&["--tests", "absent"]),
        &["absent does not exist"],
    );
    expect_error(
        corpus.run(&["--tests", "."]),
        &["not the root of its packages"],
    );
}

#[test]
fn no_jdk() {
    let mut corpus = corpus();
    let mut command = furrow(&corpus.path("home"));
    command.current_dir(corpus.dir.path()).args([
        "run",
        "--classpath",
        "classes",
        "--tests",
        "classes",
    ]);
    expect_error(
        Run::of(command.env("JAVA_HOME", "/absent")),
        &["no JDK", "/absent/bin/java, from JAVA_HOME"],
    );
    expect_error(
        Run::of(command.env_remove("JAVA_HOME").env("PATH", "/absent")),
        &["no JDK", "no java on the PATH"],
    );

    corpus.java_home = corpus.path("classes");
    expect_error(corpus.run(&[]), &["no JDK", "--java-home"]);
}

#[test]
fn a_corrupt_jar_or_class() {
    let mut corpus = corpus();
    let class = corpus.path("classes/shop/FewItemsTest.class");
    fs::write(&class, &fs::read(&class).unwrap()[..100]).unwrap();
    expect_error(corpus.run(&[]), &["shop.FewItemsTest", "not a valid class"]);

    let jar = fs::read(corpus.class_path.rsplit(':').next().unwrap()).unwrap();
    fs::write(corpus.path("half.jar"), &jar[..jar.len() / 2]).unwrap();
    corpus.class_path += ":*";
    expect_error(corpus.run(&[]), &["half.jar", "not a valid jar"]);
}

#[test]
fn a_class_newer_than_the_jdk() {
    let corpus = corpus();
    mark_as_java_99(&corpus.path("classes/shop/Discount.class"));
    expect_error(corpus.run(&[]), &["shop.Discount", "Java 99", "Java 17"]);
    mark_as_java_99(&corpus.path("classes/shop/FewItemsTest.class"));
    expect_error(
        corpus.run(&["--waive", "classVersion"]),
        &["shop.FewItemsTest", "Java 99"],
    );
}

#[test]
fn a_class_path_without_junit() {
    let mut corpus = corpus();
    drop_jars(&mut corpus, &[".jar"]);
    expect_error(
        corpus.run(&[]),
        &["org.junit, which is not on the class path"],
    );
}

#[test]
fn a_missing_launcher_and_engine_are_fetched_once_or_else_named() {
    let mut corpus = corpus();
    let is_absent = ["-launcher", "-engine"];
    drop_jars(&mut corpus, &is_absent);
    corpus.run(&[]).expect_clean();

    // Away from the repository, and under names that tell nothing.
    fs::create_dir(corpus.path("lib")).unwrap();
    for (number, jar) in corpus.class_path.split(':').skip(1).enumerate() {
        fs::copy(jar, corpus.path(&format!("lib/{number}.jar"))).unwrap();
    }
    corpus.class_path = "classes:lib/*".to_owned();
    let without_maven = || {
        Run::of(
            corpus
                .command(&[])
                .env("HOME", "/absent")
                .env("PATH", "/absent"),
        )
    };
    expect_error(
        without_maven(),
        &[
            "junit-platform-launcher:1.",
            "junit-jupiter-engine:5.",
            "no mvn on the PATH",
        ],
    );
    // Maven takes its home from the JVM, not from this variable.
    Run::of(corpus.command(&[]).env("HOME", "/absent")).expect_clean();
    without_maven().expect_clean();
}

#[test]
fn an_unknown_setting() {
    let project = Project::copy("server");
    expect_error(
        project.run(&["--wrokers", "2"]),
        &["unexpected argument '--wrokers'"],
    );
    expect_error(
        project.run(&["--", "--wrokers"]),
        &["Unrecognized option: --wrokers"],
    );
    project.write("furrow.toml", "wrokers = 2\n");
    expect_error(
        project.run(&[]),
        &["furrow.toml", "unknown field `wrokers`"],
    );
}

#[test]
fn no_project_or_no_maven() {
    let project = Project::copy("server");
    expect_error(project.run(&["absent"]), &["absent does not exist"]);
    expect_error(project.run(&["back/src"]), &["has no pom.xml"]);
    expect_error(
        Run::of(project.command(&[]).env("PATH", "/absent")),
        &["no mvn on the PATH"],
    );
    expect_error(
        Run::of(project.command(&[]).env("JAVA_HOME", "/absent")),
        &["JAVA_HOME"],
    );
}

#[test]
fn a_compile_error_even_after_other_tests_have_run() {
    let project = Project::copy("server");
    project.edit(
        "back/src/test/java/shop/BackTest.java",
        "passes() {}",
        "passes() { absent(); }",
    );
    expect_error(
        project.run(&[]),
        &["BackTest.java:[7,", "cannot find symbol", "method absent()"],
    );
}

#[test]
fn a_broken_pom() {
    let project = Project::copy("server");
    project.edit("back/pom.xml", "</dependency>", "");
    let run = project.run(&[]).expect_status(2);
    assert!(
        run.text.contains("Non-parseable POM") && run.text.contains("back/pom.xml"),
        "{}",
        run.text
    );
}

#[test]
fn a_build_with_no_tests_to_run() {
    let project = Project::copy("frameworks");
    expect_error(
        project.run(&["--", "-pl", "junit5", "-DskipTests"]),
        &["no tests"],
    );
    expect_error(
        project.run(&["--", "-DfailIfNoTests"]),
        &["module untested", "failIfNoTests"],
    );
}

#[test]
fn a_setting_that_cannot_be_honoured_until_it_is_waived() {
    let project = Project::copy("testng");
    expect_error(project.run(&[]), &["module testng", "--waive testng"]);
    let arguments = [
        "--waive",
        "testng",
        "--",
        "-Dsurefire.suiteXmlFiles=all.xml",
    ];
    expect_error(project.run(&arguments), &["--waive suiteXmlFiles"]);
    let run = project
        .run(&[&["--waive", "suiteXmlFiles"], &arguments[..]].concat())
        .expect_clean();
    assert_eq!(run.outcomes(), [("shop.JunitTest", "passed")].into());
}
