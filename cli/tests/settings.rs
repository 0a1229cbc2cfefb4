//! Flags, variables and `furrow.toml`.

mod support;

use std::fs;

use support::{Corpus, Run};

fn listed(run: Run) -> Vec<String> {
    let run = run.expect_status(0);
    run.by_class("classes", "name")
        .into_keys()
        .map(str::to_owned)
        .collect()
}

#[test]
fn flags_come_before_variables_and_variables_before_the_file() {
    let corpus = Corpus::compile(&["confirm/broken"], 17, "junit5");
    // As Notepad saves it.
    fs::write(
        corpus.path("furrow.toml"),
        "\u{feff}test = [\"Sound1*\"]\r\nworkers = 1\r\n",
    )
    .unwrap();
    assert_eq!(listed(corpus.run(&["--list"])), ["confirm.Sound1Test"]);
    let with_variable =
        |arguments| Run::of(corpus.command(arguments).env("FURROW_TEST", "Sound2*"));
    assert_eq!(listed(with_variable(&["--list"])), ["confirm.Sound2Test"]);
    assert_eq!(
        listed(with_variable(&["--list", "--test", "Broken1*"])),
        ["confirm.Broken1Test"]
    );
    assert!(!corpus.path("runs").exists());
}

#[test]
fn a_switch_in_the_file_can_be_turned_off() {
    let corpus = Corpus::compile(&["confirm/broken"], 17, "junit5");
    fs::write(
        corpus.path("furrow.toml"),
        "audit = true\ntest = [\"Sound1*\"]\n",
    )
    .unwrap();
    assert_eq!(corpus.run(&[]).expect_clean().jvms_used(), 2);
    assert_eq!(corpus.run(&["--audit=false"]).expect_clean().jvms_used(), 1);
}

#[test]
fn a_bad_setting_is_named() {
    let corpus = Corpus::compile(&["confirm/broken"], 17, "junit5");
    for (file, arguments, named) in [
        ("wokers = 2", &[][..], "unknown field `wokers`"),
        ("workers = 0", &[], "nonzero"),
        ("timeout = \"soon\"", &[], "timeout"),
        ("isolation = \"total\"", &[], "unknown variant `total`"),
        ("", &["--timeout", "10"], "--timeout"),
        (
            "",
            &["--jvm-arg=-XX:+NoSuchFlag"],
            "Unrecognized VM option 'NoSuchFlag'",
        ),
    ] {
        fs::write(corpus.path("furrow.toml"), file).unwrap();
        let run = corpus.run(arguments).expect_status(2);
        assert_eq!(run.text.matches(named).count(), 1, "{}", run.text);
    }
}
