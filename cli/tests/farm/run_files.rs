//! What `furrow run --farm` sends, and what it brings back.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::harness::{Farm, Server, metric};
use crate::maven_project::Project;
use crate::run::verdicts;
use crate::support::{Run, eventually, fixture, succeed};

fn on_farm(farm: &Farm, project: &Project, arguments: &[&str]) -> Run {
    Run::of(&mut farm_command(farm, project, arguments))
}

fn farm_command(farm: &Farm, project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.command(arguments);
    // A job needs an agent with its JDK.
    command.env("JAVA_HOME", crate::support::jdk(17));
    command.env("FURROW_FARM", &farm.url);
    command.env("FURROW_TOKEN", &farm.tokens.submit);
    command
}

/// Whether a dry run lists a file whose path ends so.
fn lists(run: &Run, end: &str) -> bool {
    let mut files = run.list("files").iter();
    files.any(|it| it["path"].as_str().unwrap().ends_with(end))
}

#[test]
fn a_maven_project_finds_its_files_and_gets_its_coverage_back() {
    let farm = Farm::start();
    let _agents = [farm.agent(&[]), farm.agent(&[])];
    let project = Project::copy("coverage");
    let take_coverage = || {
        let coverage = project.read("target/site/jacoco/jacoco.csv");
        fs::remove_dir_all(project.dir.join("target/site")).unwrap();
        fs::remove_file(project.dir.join("target/jacoco.exec")).unwrap();
        coverage
    };
    project.run(&[]).expect_status(0);
    let local_coverage = take_coverage();

    let test = fs::read_to_string(fixture("farm/checkout/CheckoutTest.java")).unwrap();
    for (name, text) in [
        ("src/test/java/shop/CheckoutTest.java", &*test),
        ("src/test/resources/key.pem", "a private key"),
        ("data/prix d'été.csv", "prices"),
        ("exit.sh", "#!/bin/sh\nexit 7\n"),
        (".env", "PASSWORD=1"),
        ("../shared.txt", "shared"),
        ("../.gitignore", "target/\n*.pem\n.env\n"),
    ] {
        project.write(name, text);
    }
    let path = |name| project.dir.join(name);
    fs::create_dir(path("data/empty")).unwrap();
    symlink("prix d'été.csv", path("data/latest")).unwrap();
    fs::set_permissions(path("exit.sh"), Permissions::from_mode(0o755)).unwrap();
    succeed(Command::new("git").arg("init").arg(path("..")));

    let refused = on_farm(&farm, &project, &[]).expect_status(2);
    let consent = "--send src/test/resources/key.pem";
    assert!(refused.text.contains(consent), "{}", refused.text);
    assert_eq!(
        metric(&farm.coordinators[0], "furrow_file_bytes_total"),
        0.0
    );

    let run = on_farm(&farm, &project, &Vec::from_iter(consent.split(' '))).expect_clean();
    assert_eq!(run.outcomes()["shop.CheckoutTest"], "passed");
    assert!(project.has("target/surefire-reports/TEST-shop.CheckoutTest.xml"));
    assert_eq!(take_coverage(), local_coverage);
    assert_eq!(farm.get("/jobs/1")["project"], "fixture:coverage");
}

#[test]
fn a_detached_build_is_one_job_unless_it_needs_verdicts() {
    let farm = Farm::start();
    let project = Project::copy("server");
    let refused = on_farm(&farm, &project, &["--detach", "--", "package"]).expect_status(2);
    assert!(
        refused.text.contains("go past the tests"),
        "{}",
        refused.text
    );
    let job = on_farm(&farm, &project, &["--detach"])
        .expect_status(0)
        .json;
    assert_eq!(job["id"], 1);
    let suites = &farm.get("/jobs/1/submission")["job"]["suites"];
    let modules = suites.as_array().unwrap().iter().map(|it| &it["module"]);
    assert_eq!(Vec::from_iter(modules).len(), 2, "{suites}");
}

#[test]
fn a_dry_run_needs_no_farm_and_names_all_that_would_leave_but_no_value() {
    let corpus = verdicts();
    for (name, text) in [
        (".gitignore", ".env\n"),
        (".env", "x"),
        ("data.csv", "1,2"),
        ("token", "t"),
    ] {
        fs::write(corpus.path(name), text).unwrap();
    }
    let mut command = corpus.command(&[
        "--dry-run",
        "--env",
        "DB=hunter2",
        "--jvm-arg=-Dpin=hunter2",
    ]);
    let run = Run::of(command.env("FURROW_TOKEN_FILE", "token")).expect_status(0);
    let reason_for = |end: &str| {
        let mut files = run.list("files").iter();
        let file = files.find(|it| it["path"].as_str().unwrap().ends_with(end))?;
        file["reason"].as_str()
    };
    assert_eq!(reason_for("/data.csv"), Some("project"));
    assert_eq!(reason_for("/BrokenTest.class"), Some("class_path"));
    assert_eq!(reason_for(".jar"), Some("class_path"));
    assert_eq!((reason_for("/.env"), reason_for("/token")), (None, None));
    assert!(run.list("variables").contains(&"DB".into()));
    assert!(run.list("jvm_args").contains(&"-Dpin=***".into()));
    assert!(!format!("{}{}", run.json, run.text).contains("hunter2"));
}

#[test]
fn a_resubmission_after_one_edited_class_uploads_little() {
    let (farm, corpus) = (Farm::start(), verdicts());
    fs::create_dir(corpus.path("classes/data")).unwrap();
    for number in 0..3000 {
        fs::write(
            corpus.path(&format!("classes/data/{number}")),
            number.to_string(),
        )
        .unwrap();
    }
    fs::write(corpus.path("large"), vec![7; 3 << 20]).unwrap();
    let submit = || {
        let text = farm.run(&corpus, &["--detach"]).expect_status(0).text;
        let (_, said) = text
            .split_once("uploaded ")
            .unwrap_or_else(|| panic!("{text}"));
        let words = Vec::from_iter(said.split_whitespace());
        let kilobytes = words[4].parse::<f64>().unwrap() * if words[5] == "MB" { 1e3 } else { 1.0 };
        (words[0].parse::<usize>().unwrap(), kilobytes)
    };
    let received = || metric(&farm.coordinators[0], "furrow_file_bytes_total");
    let (files, kilobytes) = submit();
    assert!(files > 3000 && kilobytes > 3000.0);
    assert_eq!(submit().0, 0);

    let before = received();
    let class = corpus.path("classes/verdicts/BrokenTest.class");
    let mut bytes = fs::read(&class).unwrap();
    let place = bytes.windows(6).position(|it| it == b"coffee").unwrap();
    bytes[place] = b't';
    fs::write(class, bytes).unwrap();
    let (files, kilobytes) = submit();
    assert!(
        files == 1 && kilobytes < 100.0,
        "{files} files, {kilobytes} kB"
    );
    assert!(received() - before < 100_000.0);
}

#[test]
fn option_variables_and_private_files_travel_only_when_named() {
    let (corpus, home) = (verdicts(), tempfile::tempdir().unwrap());
    let files = ["agent.jar", ".certs/me.p12", ".m2/repository/a/a.jar"];
    let [agent, key, jar] = files.map(|name| {
        let path = home.path().join(name);
        fs::create_dir_all(path.with_file_name("")).unwrap();
        fs::write(&path, name).unwrap();
        path.display().to_string()
    });
    let dry_run = |flags: &[&str]| {
        let mut command = corpus.command(&[&["--dry-run"], flags].concat());
        let options = format!("-javaagent:{agent} -Dkey={key} -Djar={jar}");
        command.env("HOME", home.path());
        let run = Run::of(command.env("JDK_JAVA_OPTIONS", options)).expect_status(0);
        (files.map(|name| lists(&run, name)), run.text)
    };
    let (sent, text) = dry_run(&[]);
    assert_eq!(sent, [false; 3]);
    assert!(text.contains("--env JDK_JAVA_OPTIONS"), "{text}");

    let (sent, text) = dry_run(&["--env", "JDK_JAVA_OPTIONS"]);
    assert_eq!(sent, [true, false, true]);
    assert!(!text.contains("--env JDK_JAVA_OPTIONS"), "{text}");
    assert!(text.contains("me.p12, which stays here"), "{text}");

    let (sent, text) = dry_run(&["--env", "JDK_JAVA_OPTIONS", "--send", &key]);
    assert_eq!(sent, [true; 3]);
    assert!(!text.contains("me.p12"), "{text}");
}

#[test]
fn maven_opts_travel_only_when_named_if_the_build_does_not_fork() {
    let project = Project::copy("server");
    project.write(
        ".mvn/jvm.config",
        "-Dbuilds=1\n--add-opens java.base/java.io=ALL-UNNAMED\n",
    );
    for (flags, is_named) in [(&[][..], false), (&["--env", "MAVEN_OPTS"], true)] {
        let maven = ["--dry-run", "--", "-pl", "front", "-DforkCount=0"];
        let mut command = project.command(&[flags, &maven].concat());
        let run = Run::of(command.env("MAVEN_OPTS", "-Dmine=1")).expect_status(0);
        let flags = run.json["jvm_args"].to_string();
        assert!(
            flags.contains("-Dbuilds") && flags.contains("--add-opens"),
            "{flags}"
        );
        assert_eq!(flags.contains("-Dmine"), is_named, "{flags}");
        assert_eq!(
            run.text.contains("--env MAVEN_OPTS"),
            !is_named,
            "{}",
            run.text
        );
    }
}

#[test]
fn a_coverage_check_that_lacks_a_lost_agents_data_is_no_verdict() {
    let (farm, project) = (Farm::with(&["--lease", "3s"]), Project::copy("coverage"));
    for class in ["Few", "Many"] {
        let file = format!("src/test/java/shop/{class}ItemsTest.java");
        project.edit(&file, "() {", "() throws Exception { Thread.sleep(3000);");
    }
    let mut lost = farm.agent(&[]);
    let arguments = ["--workers", "1", "--", "-Dminimum=1.0"];
    let mut run = Server::spawn(farm_command(&farm, &project, &arguments));
    eventually("a class passed", || run.log().contains("PASS"));
    lost.kill();
    let _agent = farm.agent(&[]);
    let run = run.finish().expect_status(3);
    assert!(
        run.text.contains("The farm may be at fault"),
        "{}",
        run.text
    );
}
