//! furrow runs a Maven project's tests as Surefire does.

mod maven_project;
mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use maven_project::Project;
use support::{Run, jdk};

/// Passes under both, with the same tests reported, and gives those.
#[track_caller]
fn agrees_with_surefire(project: &Project, arguments: &[&str]) -> Vec<String> {
    let mut command = project.command(&[&["--"], arguments].concat());
    Run::of(command.env("SHOP_SECRET", "hidden")).expect_clean();
    let tests = project.take_reported_tests();
    project.run_surefire(&[&["test"], arguments].concat());
    assert_eq!(tests, project.take_reported_tests());
    tests
}

#[test]
fn junit_3_to_6_under_surefire_2_12_to_3_6() {
    let tests = agrees_with_surefire(&Project::copy("frameworks"), &[]);
    assert_eq!(tests.len(), 19);
}

#[test]
fn the_settings_of_each_execution_reach_the_tests() {
    let project = Project::copy("settings");
    let tests = agrees_with_surefire(&project, &["-Duser=from the user"]);
    assert_eq!(tests.len(), 9);
}

#[test]
fn a_shaded_sibling_is_packaged_and_nothing_else() {
    let project = Project::copy("shaded");
    let run = project.run(&["--", "-T", "2"]).expect_clean();
    let expected = [
        ("app.TillTest", "app"),
        ("contract.RelocationTest", "app"),
        ("lib.CoinTest", "lib"),
    ];
    assert_eq!(run.by_class("classes", "module"), expected.into());
    assert!(!project.has("app/target/app-1.jar"));
}

#[test]
fn patterns_select_classes_methods_and_nested_classes() {
    let project = Project::copy("frameworks");
    let selected = |arguments: &[&str]| {
        project
            .run(&[arguments, &["-pl", "junit4,junit5"]].concat())
            .expect_clean();
        project.take_reported_tests()
    };
    let nested = [
        "CartTest$WhenEmptyTest#costsNothing",
        "CartTest$WhenEmptyTest$AfterLogin#staysEmpty",
    ];
    assert_eq!(
        selected(&["--test", "shop.CartTest$WhenEmptyTest", "--"]),
        nested
    );

    let whole = [
        "CartTest#adds",
        "CartTest#removes",
        "CartTest$ApartTest#runsOnlyWhenNamed",
    ];
    assert_eq!(
        selected(&["--test", "Cart*", "--"]),
        [&whole[..], &nested].concat()
    );

    let patterns =
        r"-Dtest=CartTest#add?+removes, !#rem*, %regex[.*Sizes.*#.*\[1\]], *Order*#inherited";
    let methods = [
        "CartTest#adds",
        "OrderTest#inherited",
        "SizesTest#isPositive[1]",
    ];
    assert_eq!(selected(&["--", patterns]), methods);
}

#[test]
fn jacoco_measures_the_same_coverage_and_its_check_can_fail_the_run() {
    let project = Project::copy("coverage");
    let take_coverage = || {
        fs::remove_file(project.dir.join("target/jacoco.exec")).unwrap();
        project.read("target/site/jacoco/jacoco.csv")
    };
    assert_eq!(
        project.run(&["--workers", "1"]).expect_clean().jvms_used(),
        1
    );
    let coverage = take_coverage();
    project.run_surefire(&["test"]);
    assert_eq!(coverage, take_coverage());

    let run = project.run(&["--", "-Dminimum=1.0"]).expect_status(1);
    assert!(
        run.text.contains("Coverage checks have not been met"),
        "{}",
        run.text
    );
}

#[test]
fn tests_run_between_the_plugins_around_them() {
    let project = Project::copy("server");
    project.run(&["--", "package"]).expect_clean();
    assert!(project.has("front/target/stopped"));
    assert!(project.has("back/target/back-1.jar"));
}

#[test]
fn red_tests_let_the_test_phase_finish() {
    let project = Project::copy("server");
    let run = project.run(&["--", "-Dred"]).expect_status(1);
    assert_eq!(
        run.outcomes(),
        [("shop.BackTest", "passed"), ("shop.FrontTest", "failed")].into()
    );
    assert_eq!(
        run.by_class("failures", "message")["shop.FrontTest"],
        "asked to fail"
    );
    assert!(project.has("front/target/stopped"));
}

#[test]
fn red_tests_stop_later_phases_whatever_maven_is_told() {
    let project = Project::copy("server");
    project
        .run(&[
            "--",
            "package",
            "-Dred",
            "--fail-never",
            "-Dmaven.test.failure.ignore",
        ])
        .expect_status(1);
    assert!(!project.has("front/target/front-1.jar"));
    assert!(!project.has("back/target/back-1.jar"));
}

#[test]
fn the_wrapper_is_used_from_a_module_and_keeps_the_users_extensions() {
    let project = Project::copy("server");
    project.write(
        "mvnw",
        "printf '%s\\n' \"$@\" > \"$(dirname \"$0\")/arguments\"\nexec mvn \"$@\"\n",
    );
    project.write(".mvn/maven.config", "-Dmaven.ext.class.path=spy.jar\n");
    let run = project.run(&["back"]).expect_clean();
    assert_eq!(run.outcomes(), [("shop.BackTest", "passed")].into());
    assert!(
        project
            .read("arguments")
            .contains("-Dmaven.ext.class.path=spy.jar:")
    );
}

#[test]
fn the_jdk_is_the_flags_or_else_the_toolchains() {
    let project = Project::copy("settings");
    let toolchain = "<configuration><jdkToolchain><version>25</version></jdkToolchain>";
    project.edit("pom.xml", "<configuration>", toolchain);
    let toolchains = format!(
        "<toolchains><toolchain><type>jdk</type><provides><version>25</version></provides>\
         <configuration><jdkHome>{}</jdkHome></configuration></toolchain></toolchains>",
        jdk(25).display()
    );
    project.write("toolchains.xml", &toolchains);
    let check =
        "assertEquals(Integer.getInteger(\"jdk\"), Runtime.version().feature()); boolean expected";
    project.edit(
        "src/test/java/shop/AssertionsTest.java",
        "boolean expected",
        check,
    );

    let arguments = [
        "--test",
        "AssertionsTest",
        "--",
        "--toolchains",
        "toolchains.xml",
    ];
    project
        .run(&[&arguments[..], &["-Djdk=25"]].concat())
        .expect_clean();
    let mut command = project.command(&[&arguments[..], &["-Djdk=17"]].concat());
    Run::of(command.env("FURROW_JAVA_HOME", jdk(17))).expect_clean();
}

#[test]
fn a_build_that_does_not_fork_passes_on_mavens_own_flags() {
    let project = Project::copy("server");
    let mut command = project.command(&["--", "-pl", "front", "-DforkCount=0"]);
    let run = Run::of(command.env("MAVEN_OPTS", "-Dred=true")).expect_status(1);
    assert_eq!(
        run.by_class("failures", "message")["shop.FrontTest"],
        "asked to fail"
    );
}

#[test]
fn an_accented_path_works_in_the_posix_locale() {
    let project = Project::copy("server");
    Run::of(project.command(&["back"]).env("LC_ALL", "C")).expect_clean();
}

#[test]
fn maven_does_not_outlive_a_killed_furrow() {
    let project = Project::copy("server");
    project.write("mvnw", "echo \"maven is $$\"\nexec mvn \"$@\"\n");
    project.edit(
        "front/pom.xml",
        "<touch ",
        "<sleep seconds=\"120\"/><touch ",
    );
    let mut furrow = project
        .command(&["--verbose"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(furrow.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let maven = lines
        .find_map(|line| Some(format!("/proc/{}/cwd", line.strip_prefix("maven is ")?)))
        .unwrap();
    assert!(lines.any(|line| line.contains("(start)")));
    assert!(Path::new(&maven).exists());

    furrow.kill().unwrap();
    furrow.wait().unwrap();
    let killed = Instant::now();
    while Path::new(&maven).exists() {
        assert!(killed.elapsed() < Duration::from_secs(20), "Maven lives on");
        std::thread::sleep(Duration::from_millis(20));
    }
}
