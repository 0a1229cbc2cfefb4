//! Failures by cause. Properties switch the fixture's faults on, so its class files never differ.

mod support;

use std::fs;

use support::{Corpus, JDKS, Run, files_under};

/// With its tests and its other classes in folders of their own.
fn shop(release: u32) -> Corpus {
    let mut corpus = Corpus::compile(&["causes"], release, "junit5");
    let main = corpus.path("main/shop");
    fs::create_dir_all(&main).unwrap();
    for file in files_under(&corpus.path("classes")) {
        if !file.to_string_lossy().ends_with("Test.class") {
            fs::rename(&file, main.join(file.file_name().unwrap())).unwrap();
        }
    }
    corpus.class_path += &format!(":{}", corpus.path("main").display());
    corpus
}

fn broken(corpus: &Corpus, faults: &[&str], arguments: &[&str]) -> Run {
    let mut command = corpus.command(arguments);
    command.args(
        faults
            .iter()
            .map(|it| format!("--jvm-arg=-Dbreak.{it}=true")),
    );
    let run = Run::of(&mut command).expect_status(1);
    corpus.forget_history();
    run
}

/// Each cause with its classes, in order of name.
fn groups(run: &Run) -> Vec<String> {
    let describe = |cause: &serde_json::Value| {
        let classes = cause["classes"].as_array().unwrap().iter();
        let mut names = Vec::from_iter(classes.map(|it| it["name"].as_str().unwrap()));
        names.sort_unstable();
        format!("{}: {}", cause["cause"].as_str().unwrap(), names.join(" ")).replace("shop.", "")
    };
    run.list("causes").iter().map(describe).collect()
}

#[test]
fn the_blame_goes_as_deep_as_the_failures_do() {
    let corpus = shop(17);
    for isolation in ["reset", "fork"] {
        let arguments = ["--isolation", isolation];
        let run = broken(&corpus, &["Money"], &arguments);
        assert_eq!(groups(&run), ["Money: CartTest InvoiceTest MoneyTest"]);
        assert_eq!(run.json["causes"][0]["first"]["test"], "adds");
        assert_eq!(
            run.json["causes"][0]["reasons"][0],
            "its own test class fails"
        );
        let run = broken(&corpus, &["Cart"], &arguments);
        assert_eq!(groups(&run), ["Cart: CartTest InvoiceTest"]);
    }
}

#[test]
fn separate_faults_get_separate_groups_and_a_stray_failure_gets_none() {
    for release in JDKS {
        let run = broken(&shop(release), &["Money", "Alphabet", "weather"], &[]);
        let expected = [
            "Money: CartTest InvoiceTest MoneyTest",
            "Alphabet: AddressTest LabelTest",
        ];
        assert_eq!(groups(&run), expected);
        let summary = run.text.split_once("──────────").unwrap().1;
        let labels = summary
            .lines()
            .filter_map(|it| it.split_whitespace().next());
        let labels = labels.filter(|it| ["CAUSE", "FAIL", "OTHER"].contains(it));
        assert_eq!(
            Vec::from_iter(labels).join(" "),
            "CAUSE FAIL FAIL FAIL CAUSE FAIL FAIL OTHER FAIL"
        );
        assert!(summary.contains("it is in the stack traces of 2 classes"));
    }
}

#[test]
fn tests_and_code_may_share_a_folder_and_a_green_run_has_no_causes() {
    let corpus = Corpus::compile(&["causes"], 17, "junit5");
    let run = broken(&corpus, &["Cart"], &[]);
    assert_eq!(groups(&run), ["Cart: CartTest InvoiceTest"]);
    assert_eq!(
        run.json["causes"][0]["reasons"][0],
        "its own test class fails"
    );
    assert!(groups(&corpus.run(&[]).expect_clean()).is_empty());
}
