//! Jobs that curl submits as jars, and the reports and outputs that it fetches.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use furrow_protocol::PROTOCOL_VERSION;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Call, Farm, text};
use crate::support::{Corpus, Run, eventually, files_under, jdk, libraries, succeed};

fn jar_tool() -> Command {
    Command::new(jdk(17).join("bin/jar"))
}

fn jar(corpus: &Corpus, name: &str) -> PathBuf {
    let mut command = jar_tool();
    command.current_dir(corpus.path("classes"));
    succeed(command.arg("cf").arg(corpus.path("packed.jar")).arg("."));
    fs::rename(corpus.path("packed.jar"), corpus.path(name)).unwrap();
    corpus.path(name)
}

/// With all of JUnit but the jars whose names hold `without`.
fn bundle_without(farm: &Farm, tests: &Path, without: &str, fields: &[&str]) -> Call {
    let mut call = farm.call("POST", "/jobs/bundle").token(&farm.tokens.submit);
    call = call.curl(&["--form", &format!("tests=@{}", tests.display())]);
    let junit = libraries("junit5");
    for jar in junit.split(':').filter(|it| !it.contains(without)) {
        call = call.curl(&["--form", &format!("lib=@{jar}")]);
    }
    let add = |call: Call, field: &&str| call.curl(&["--form-string", field]);
    fields.iter().fold(call, add)
}

fn bundle(farm: &Farm, tests: &Path, fields: &[&str]) -> Call {
    bundle_without(farm, tests, "no jar has this name", fields)
}

fn wait(farm: &Farm, job: &Value) -> Value {
    farm.get(&format!("/jobs/{job}?wait=60"))
}

fn read_all(folder: &Path) -> BTreeMap<String, String> {
    let name = |it: &Path| it.strip_prefix(folder).unwrap().display().to_string();
    let files = files_under(folder).into_iter();
    (files.map(|it| (name(&it), fs::read_to_string(it).unwrap()))).collect()
}

/// Another program than furrow unpacks them.
fn reports(farm: &Farm, job: i64) -> BTreeMap<String, String> {
    let call = farm.call("GET", &format!("/jobs/{job}/reports"));
    let reply = call.token(&farm.tokens.read).send().expect_status(200);
    assert_eq!(reply.header("content-type"), Some("application/zip"));
    let (dir, zip) = (TempDir::new().unwrap(), farm.path("reports.zip"));
    fs::write(&zip, reply.body).unwrap();
    succeed(jar_tool().current_dir(&dir).arg("xf").arg(zip));
    read_all(dir.path())
}

#[test]
fn one_request_with_jars_makes_a_job() {
    let corpus = Corpus::compile(&["farm/verdicts", "farm/bundle"], 17, "junit5");
    let tests = jar(&corpus, "café tests.jar");
    let farm = Farm::start();
    let homes = [17, 25].map(|release| format!("--java-home={}", jdk(release).display()));
    let _agent = farm.agent(&[&homes[0], &homes[1]]);

    let call = bundle(&farm, &tests, &[]).header("idempotency-key", "build 7");
    let job = call.clone().send().expect_status(201).json();
    assert_eq!(job["project"], "café tests");
    assert_eq!(call.send().expect_status(200).json()["id"], job["id"]);
    let classes = json!({ "passed": 3, "failed": 1, "skipped": 1 });
    assert_eq!(wait(&farm, &job["id"])["classes"], classes);
    let sent = farm.get("/jobs/1/submission");
    assert_eq!(sent["job"]["suites"][0]["launch"]["java_version"], 17);
    let stored = files_under(&farm.path("files"));

    let fields = [
        "test=*Check#has*",
        "test=Sound1Test",
        "jvm_arg=-Dword=a;b c",
        "output=out/**",
        "project=shop",
        "label=main",
        "priority=-3",
        "timeout=90s",
        "isolation=fork",
        "jdk=25",
        "workers=1",
        "retries=2",
    ];
    let job = bundle(&farm, &tests, &fields).send().expect_status(201);
    let status = wait(&farm, &job.json()["id"]);
    let id = &status["id"];
    assert_eq!(status["state"], "passed");
    assert_eq!(status["tests"]["passed"], 2);
    let sent = farm.get(&format!("/jobs/{id}/submission"));
    let (job, suite) = (&sent["job"], &sent["job"]["suites"][0]);
    let settings = [&job["project"], &sent["label"], &sent["priority"]];
    assert_eq!(json!(settings), json!(["shop", "main", -3]));
    let settings = [&job["isolation"], &job["workers"], &suite["retries"]];
    assert_eq!(json!(settings), json!(["fork", 1, 2]));
    assert_eq!(suite["timeout_us"], 90_000_000);

    let outputs = farm.get(&format!("/jobs/{id}/outputs"));
    assert_eq!(outputs[0]["path"], "/bundle/out/page.html");
    let path = format!("/jobs/{id}/outputs/{}", text(&outputs[0]["digest"]));
    let page = farm.call("GET", &path).token(&farm.tokens.read).send();
    assert_eq!(page.text(), "<script>25");
    assert_eq!(page.header("x-content-type-options"), Some("nosniff"));
    assert!((page.header("content-disposition").unwrap()).starts_with("attachment"));
    // The jars were not stored again, and none waits on the coordinator's disk.
    assert_eq!(files_under(&farm.path("files")).len(), stored.len() + 1);
    let scratch = farm.coordinators[0].home().join("scratch");
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
}

#[test]
fn a_bad_bundle_is_refused_with_its_cause_and_stores_nothing() {
    let corpus = Corpus::compile(&["farm/verdicts"], 25, "junit5");
    let tests = jar(&corpus, "tests.jar");
    let farm = Farm::start();
    let refuses = |call: Call, cause: &str| {
        let detail = text(&call.send().expect_status(422).json()["detail"]);
        assert!(detail.contains(cause), "{detail}");
        assert!(
            !detail.contains("scratch") && !detail.contains("--"),
            "{detail}"
        );
    };
    for (without, cause) in [
        (
            "launcher",
            "org.junit.platform:junit-platform-launcher:1.10.1",
        ),
        (
            "jupiter-engine",
            "org.junit.jupiter:junit-jupiter-engine:5.10.1",
        ),
        ("junit", "org.junit, which is not on the class path"),
    ] {
        refuses(bundle_without(&farm, &tests, without, &[]), cause);
    }
    for (fields, cause) in [
        (&["jdk=17"][..], "need Java 25"),
        (&["test=Absent"], "matches Absent"),
        (&["test=%regex[(]"], "bad test pattern"),
        (&["tset=x"], "\"tset\" is unknown"),
        (&["timeout=soon"], "\"timeout\" is not valid"),
        (&["label=a", "label=b"], "twice"),
        (&["output=../x"], "inside the working folder"),
        (&["lib=shop.jar"], "must be a file"),
    ] {
        refuses(bundle(&farm, &tests, fields), cause);
    }
    let broken = corpus.path("broken.jar");
    fs::write(&broken, &fs::read(&tests).unwrap()[..500]).unwrap();
    refuses(bundle(&farm, &broken, &[]), "broken.jar: not a valid jar");
    let empty = farm.call("POST", "/jobs/bundle");
    refuses(empty.curl(&["--form", "label=x"]), "has no tests");
    let hello = json!({ "protocol": PROTOCOL_VERSION, "slots": 1, "jdks": [17] });
    let register = farm.call("POST", "/agents").token(&farm.tokens.agent);
    register.json(&hello).send().expect_status(201);
    refuses(
        bundle(&farm, &tests, &[]),
        "no agent has a JDK newer than 17",
    );
    assert_eq!(files_under(&farm.path("files")).len(), 1);
}

#[test]
fn the_names_of_jars_neither_escape_nor_clash() {
    let corpus = Corpus::compile(&["farm/verdicts"], 17, "junit5");
    let farm = Farm::start();
    let _agent = farm.agent(&[]);
    let tests = jar(&corpus, "a.jar");
    let mut call = bundle_without(&farm, &tests, ".jar", &["test=Sound1Test"]);
    for jar in libraries("junit5").split(':') {
        call = call.curl(&["--form", &format!("lib=@{jar};filename=../../a.jar")]);
    }
    let job = call.send().expect_status(201).json();
    assert_eq!(wait(&farm, &job["id"])["state"], "passed");
    let sent = farm.get("/jobs/1/submission");
    let class_path = &sent["job"]["suites"][0]["launch"]["class_path"];
    assert_eq!(class_path[0], "/bundle/a.jar");
    assert_eq!(class_path[2], "/bundle/2/a.jar");
}

#[test]
fn the_reports_are_those_of_the_command_line() {
    let corpus = Corpus::compile(&["farm/verdicts"], 17, "junit5");
    let farm = Farm::start();
    let _agent = farm.agent(&[]);
    let run = farm
        .run(&corpus, &["--jvm-arg=-Dpause=300"])
        .expect_status(1);
    let written = read_all(&corpus.path("reports"));
    assert_eq!(written.len(), 5);
    // The submission names this folder, and the coordinator could reach it.
    fs::remove_dir_all(corpus.path("reports")).unwrap();
    assert_eq!(reports(&farm, 1), written);
    let mut summary = farm.get("/jobs/1/summary");
    assert!(!corpus.path("reports").exists());

    assert!(summary["seconds"].as_f64().unwrap() > 0.9);
    assert_eq!(summary, farm.get("/jobs/1/summary"));
    let rerun = "furrow run --test 'verdicts.BrokenTest#compares'";
    assert_eq!(summary["failures"][0]["rerun"], rerun);
    summary["failures"][0]["rerun"] = run.json["failures"][0]["rerun"].clone();
    for clock in ["seconds", "build_seconds", "test_phase_seconds"] {
        summary[clock] = run.json[clock].clone();
    }
    assert_eq!(summary, run.json);
}

#[test]
fn a_job_that_was_cut_short_is_never_reported_as_passed() {
    let corpus = Corpus::compile(&["farm/verdicts"], 17, "junit5");
    let tests = jar(&corpus, "tests.jar");
    let farm = Farm::start();
    let submit = |fields: &[&str]| bundle(&farm, &tests, fields).send().expect_status(201);
    let ended = |job: i64| {
        wait(&farm, &job.into());
        let json = farm.get(&format!("/jobs/{job}/summary"));
        assert_eq!(json["outcome"], "unfinished");
        let (status, text) = (0, json.to_string());
        Run { status, json, text }
    };
    let cancel = |job: i64| farm.call("POST", &format!("/jobs/{job}/cancel")).send();

    submit(&[]);
    for document in ["summary", "reports"] {
        let get = |job: i64| farm.call("GET", &format!("/jobs/{job}/{document}")).send();
        get(1).expect_status(409);
        get(9).expect_status(404);
    }
    cancel(1);
    assert_eq!(ended(1).list("unfinished").len(), 5);
    assert_eq!(reports(&farm, 1), BTreeMap::new());

    let _agent = farm.agent(&[]);
    submit(&["test=Sound1Test", "jvm_arg=-Dpause=600000"]);
    eventually("the class began", || {
        let events = farm.call("GET", "/jobs/2/events");
        (events.curl(&["--max-time", "1"]).send().text()).contains(r#""started""#)
    });
    cancel(2);
    let summary = ended(2);
    assert_eq!(summary.json["end"], "interrupted");
    let stages = summary.by_class("unfinished", "stage");
    assert_eq!(stages, [("verdicts.Sound1Test", "running")].into());
    let report = &reports(&farm, 2)["TEST-verdicts.Sound1Test.xml"];
    assert!(report.contains("interrupted while this class was running"));

    submit(&["jvm_arg=-XX:+NoSuchFlag"]);
    assert!(text(&ended(3).json["error"]).contains("NoSuchFlag"));
}

#[test]
fn a_bundle_with_testcontainers_requires_docker_unless_it_says_otherwise() {
    let corpus = Corpus::compile(&["farm/verdicts"], 17, "junit5");
    let (plain, containers) = (jar(&corpus, "a.jar"), jar(&corpus, "testcontainers-1.jar"));
    let farm = Farm::start();
    for (library, fields, wanted) in [
        (&plain, &[][..], false),
        (&plain, &["docker=true"], true),
        (&containers, &[], true),
        (&containers, &["docker=false"], false),
    ] {
        let library = format!("lib=@{}", library.display());
        let call = bundle(&farm, &plain, fields).curl(&["--form", &library]);
        let id = &call.send().expect_status(201).json()["id"];
        let sent = farm.get(&format!("/jobs/{id}/submission"));
        assert_eq!(sent["requires"] == json!(["docker"]), wanted, "{fields:?}");
    }
}
