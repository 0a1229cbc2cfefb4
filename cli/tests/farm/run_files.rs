//! What `furrow run --farm` sends, and what it brings back.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::harness::{Farm, metric};
use crate::maven_project::Project;
use crate::run::verdicts;
use crate::support::{Run, fixture, succeed};

fn on_farm(farm: &Farm, project: &Project, arguments: &[&str]) -> Run {
    let mut command = project.command(arguments);
    command.env("FURROW_FARM", &farm.url);
    Run::of(command.env("FURROW_TOKEN", &farm.tokens.submit))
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
