//! Dependence through REST, which must agree with the command line.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::harness::{Call, Farm};
use crate::support::{Corpus, Run, furrow, succeed};

fn local(corpus: &Corpus, flags: &[&str]) -> Run {
    let mut command = furrow(&corpus.path("home"));
    command.args(["deps", "--classpath", &corpus.class_path, "--tests"]);
    Run::of(command.arg(corpus.path("classes")).args(flags)).expect_status(0)
}

fn post(farm: &Farm, path: &str) -> Call {
    farm.call("POST", path).token(&farm.tokens.submit)
}

#[test]
fn uploaded_jars_are_analysed() {
    let corpus = Corpus::compile(&["deps"], 17, "junit5");
    let mut jar = Command::new(corpus.java_home.join("bin/jar"));
    jar.args(["cf", "shop.jar", "-C", "classes", "."]);
    succeed(jar.current_dir(&corpus.dir));
    fs::write(corpus.path("broken.jar"), "not a zip").unwrap();
    let farm = Farm::start();
    let ask = |query: &str, field: &str, jar: &str| {
        let own = format!("{field}=@{}", corpus.path(jar).display());
        let libraries = corpus.class_path.split(':').skip(1);
        let forms = libraries.map(|it| format!("lib=@{it}")).chain([own]);
        let call = post(&farm, &format!("/deps?{query}"));
        forms
            .fold(call, |call, form| call.curl(&["--form", &form]))
            .send()
    };
    let answer = |query| ask(query, "tests", "shop.jar").expect_status(200);

    let json = answer("").json();
    assert_eq!(json["analysis"], "obr");
    assert_eq!(json, local(&corpus, &["--json"]).json);
    let why = local(&corpus, &["--entry", "Main", "--why", "Cart", "Reduced"]);
    assert_eq!(
        answer("entry=Main&why=Cart,Reduced&format=text").text(),
        why.text
    );
    let svg = answer("analysis=ord&format=svg");
    assert_eq!(svg.header("content-type"), Some("image/svg+xml"));
    assert_eq!(
        svg.text(),
        local(&corpus, &["--analysis=ord", "--svg"]).text
    );
    assert_eq!(answer("budget=1ns").json()["analysis"], "ord");

    for (query, field, jar, status, detail) in [
        ("", "classes", "broken.jar", 422, "cannot read broken.jar"),
        ("", "lib", "shop.jar", 422, "nothing to analyse"),
        ("", "entry", "shop.jar", 422, "options go in the query"),
        (
            "entry=Absent",
            "classes",
            "shop.jar",
            422,
            "has no class Absent",
        ),
        ("why=Cart", "classes", "shop.jar", 422, "takes two classes"),
        ("budget=soon", "classes", "shop.jar", 422, "is not a time"),
        (
            "analysis=cha",
            "classes",
            "shop.jar",
            400,
            "unknown variant",
        ),
    ] {
        let text = ask(query, field, jar).expect_status(status).text();
        assert!(text.contains(detail), "{text}");
    }
}

#[test]
fn a_job_is_analysed_from_its_stored_files() {
    let corpus = Corpus::compile(&["deps"], 17, "junit5");
    let farm = Farm::start();
    farm.run(&corpus, &["--detach"]).expect_status(0);
    let json = post(&farm, "/jobs/1/deps").send().expect_status(200).json();
    assert_eq!(json, local(&corpus, &["--json"]).json);
    post(&farm, "/jobs/2/deps").send().expect_status(404);

    let launch = json!({ "java_version": 17, "working_dir": "/shop", "class_path": [corpus.path("classes")] });
    let suite = json!({ "launch": launch, "classes": [{ "name": "shop.CartTest" }] });
    let without_files = json!({ "job": { "project": "shop", "suites": [suite] } });
    post(&farm, "/jobs")
        .json(&without_files)
        .send()
        .expect_status(201);
    let text = post(&farm, "/jobs/2/deps").send().expect_status(422).text();
    assert!(text.contains("no classes found"), "{text}");
}
