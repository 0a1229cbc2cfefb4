//! `furrow plan`, `--shard`, and what a partition does to real JVMs.

mod maven_project;
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use maven_project::Project;
use serde_json::Value;
use support::{Run, files_under, furrow, jdk, libraries, succeed};
use tempfile::TempDir;

/// Main classes and JUnit tests, compiled into folders of their own.
struct Shop {
    dir: TempDir,
}

impl Shop {
    /// Each class is its name and its body. Those named `...Test` get the body of a test method.
    fn compile(classes: impl IntoIterator<Item = (String, String)>) -> Self {
        let dir = TempDir::with_prefix("furrow café ").unwrap();
        let shop = Self { dir };
        let mut sources = BTreeMap::<_, Vec<_>>::new();
        for (name, mut body) in classes {
            let is_test = name.ends_with("Test");
            if is_test {
                body = format!(
                    "@org.junit.jupiter.api.Test void works() throws Exception {{ {body} }}"
                );
            }
            let file = shop.path(&format!("{name}.java"));
            fs::write(&file, format!("public class {name} {{ {body} }}")).unwrap();
            sources.entry(is_test).or_default().push(file);
        }
        for (is_test, files) in sources {
            let mut javac = Command::new(jdk(17).join("bin/javac"));
            javac.args(["-J-XX:TieredStopAtLevel=1", "-cp", &shop.class_path(), "-d"]);
            let output = shop.path(if is_test { "tests" } else { "main" });
            succeed(javac.arg(output).args(files));
        }
        shop
    }

    /// Four families of six classes, each with tests whose names do not give it away. They reach
    /// it through a lambda.
    fn families(tests: usize) -> Self {
        let mut classes = vec![];
        for family in 0..4 {
            let name = |level: usize| format!("Part{family}x{level}");
            for level in 0..6 {
                let below = match level {
                    0 => "1".to_owned(),
                    _ => format!("new {}().size()", name(level - 1)),
                };
                let body = format!("public int size() {{ return 1 + {below}; }}");
                classes.push((name(level), body));
            }
        }
        for test in 0..tests {
            let call = format!("new Part{}x5().size()", (test + test / 4) % 4);
            let pause = r#"Thread.sleep(Long.getLong("pause", 0));"#;
            let body = format!("{pause} ((Runnable) () -> {call}).run();");
            classes.push((format!("T{test:02}Test"), body));
        }
        Self::compile(classes)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn class_path(&self) -> String {
        let [tests, main] = ["tests", "main"].map(|it| self.path(it).display().to_string());
        format!("{tests}:{main}:{}", libraries("junit5"))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = furrow(&self.path("home"));
        command.current_dir(self.dir.path()).args(arguments);
        command.args(["--tests", "tests", "--classpath", &self.class_path()]);
        command
    }

    fn json(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(arguments).arg("--json"))
    }

    fn plan(&self, arguments: &[&str]) -> Run {
        self.json(&[&["plan"], arguments].concat()).expect_status(0)
    }
}

fn names(classes: &Value) -> Vec<String> {
    let classes = classes.as_array().unwrap().iter();
    (classes.map(|it| it["name"].as_str().unwrap().to_owned())).collect()
}

fn parts(plan: &Run) -> Vec<Vec<String>> {
    (plan.list("parts").iter().map(|it| names(&it["classes"]))).collect()
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

/// The mean number of main classes in the logs of the JVMs that loaded any.
fn mean_loaded(logs: &Path) -> f64 {
    let count = |log: &PathBuf| {
        let text = fs::read_to_string(log).unwrap();
        text.lines().filter(|it| it.starts_with("Part")).count()
    };
    let counts = Vec::from_iter(files_under(logs).iter().map(count).filter(|&it| it > 0));
    counts.iter().sum::<usize>() as f64 / counts.len() as f64
}

#[test]
fn jvms_load_fewer_classes_than_longest_first() {
    let shop = Shop::families(40);
    let loaded = |order: &str| {
        fs::create_dir(shop.path(order)).unwrap();
        let log = format!("--jvm-arg=-Xlog:class+load:file={order}/%p.log:none");
        let flags = [
            "run",
            "--workers=4",
            "--jvm-arg=-Dpause=250",
            "--order",
            order,
            &log,
        ];
        assert_eq!(shop.json(&flags).expect_clean().list("classes").len(), 40);
        mean_loaded(&shop.path(order))
    };
    let (plain, parted) = (loaded("longest"), loaded("dependence"));
    assert!(parted <= 0.75 * plain, "{parted} against {plain}");
}

#[test]
fn a_plan_gives_each_worker_a_family_and_uses_history_once_there_is_one() {
    let shop = Shop::families(24);
    let plan = shop.plan(&["--workers", "4"]);
    assert_eq!(
        plan.json["mean_loaded_classes"]
            .as_f64()
            .map(|it| it <= 6.0),
        Some(true)
    );
    assert!(plan.json["longest_first"]["mean_loaded_classes"].as_f64() > Some(12.0));
    for part in plan.list("parts") {
        assert_eq!(names(&part["classes"]).len(), 6);
        let shares = part["shares"].as_array().unwrap().iter();
        let families = BTreeSet::from_iter(shares.map(|it| &it.as_str().unwrap()[..5]));
        assert_eq!(families.len(), 1, "{part}");
        assert_eq!(part["classes"][0]["recorded"], false);
    }
    let text = Run::of(&mut shop.command(&["plan", "--workers=4"])).text;
    assert!(text.starts_with("Worker 1: 6 classes, "), "{text}");

    let flags = ["run", "--test", "T05Test", "--jvm-arg=-Dpause=300"];
    shop.json(&flags).expect_clean();
    let plan = shop.plan(&["--workers=1", "--test", "T05Test,T06Test"]);
    let classes = plan.json["parts"][0]["classes"].as_array().unwrap();
    let known = Vec::from_iter(classes.iter().filter(|it| it["recorded"] == true));
    assert_eq!((classes.len(), known.len()), (2, 1));
    assert!(known[0]["seconds"].as_f64() >= Some(0.3));
}

#[test]
fn without_history_foundations_come_before_what_builds_on_them() {
    // The alphabet runs from the top layer down.
    let layers = (0..6).flat_map(|layer| {
        let below = match layer {
            5 => "n".to_owned(),
            _ => format!("Layer{:02}.of(n)", layer + 1),
        };
        let name = format!("Layer{layer:02}");
        let body = format!("static int of(int n) {{ return 1 + {below}; }}");
        [
            (format!("{name}Test"), format!("{name}.of(1);")),
            (name, body),
        ]
    });
    let order = parts(&Shop::compile(layers).plan(&["--workers=1"])).concat();
    // The first class starts before any analysis.
    let expected = [0].into_iter().chain((1..6).rev());
    assert_eq!(
        order,
        Vec::from_iter(expected.map(|it| format!("Layer{it:02}Test")))
    );
}

#[test]
fn without_history_a_small_class_starts_while_the_suite_is_surveyed() {
    let test = |number: usize| {
        let lines = if number == 9 { 1 } else { 20 };
        (format!("T{number:02}Test"), "hashCode();".repeat(lines))
    };
    let main = ("Main".to_owned(), String::new());
    let shop = Shop::compile((0..16).map(test).chain([main]));
    for (flag, first) in [
        ("--order=dependence", "T09Test"),
        ("--isolation=none", "T00Test"),
    ] {
        assert_eq!(parts(&shop.plan(&["--workers=1", flag]))[0][0], first);
        let run = shop.json(&["run", "--workers=1", flag]).expect_clean();
        let line = run.text.lines().find(|it| it.contains("PASS ["));
        assert!(line.unwrap().contains(first), "{}", run.text);
        fs::remove_dir_all(shop.path("home")).unwrap();
    }
}

#[test]
fn shards_run_each_class_once_whatever_the_history_or_the_folder() {
    let shop = Shop::families(12);
    let planned = parts(&shop.plan(&["--shards", "4"]));
    assert_eq!(BTreeSet::from_iter(planned.concat()).len(), 12);
    let mut splits = BTreeSet::new();
    for (number, classes) in (1..).zip(&planned) {
        // Each run leaves a history that the next must ignore.
        let pause = format!("--jvm-arg=-Dpause={}", 200 / number);
        let run = shop.json(&["run", "--shard", &format!("{number}/4"), &pause]);
        let run = run.expect_clean();
        assert_eq!(sorted(names(&run.json["classes"])), sorted(classes.clone()));
        assert_eq!(classes.len(), 3);
        splits.insert(run.text.split_once("in split ").unwrap().1[..8].to_owned());
    }
    assert_eq!(splits.len(), 1);
    let elsewhere = Shop::families(12).plan(&["--shards=4", "--workers=7"]);
    assert_eq!(parts(&elsewhere), planned);
    for part in elsewhere.list("parts") {
        assert!(part["loaded_classes"].as_u64() <= Some(6), "{part}");
    }
}

#[test]
fn an_empty_shard_passes_and_no_tests_at_all_do_not() {
    let shop = Shop::families(1);
    let shard = |arguments: &[&str]| shop.json(&[&["run", "--shard"], arguments].concat());
    assert!(shard(&["2/2"]).expect_status(0).list("classes").is_empty());
    assert!(
        shard(&["2/2", "--list"])
            .expect_status(0)
            .list("classes")
            .is_empty()
    );
    shard(&["2/2", "--test", "Absent"]).expect_status(2);
    assert!(
        shard(&["3/2"])
            .expect_status(2)
            .text
            .contains("I from 1 to N")
    );
    shop.json(&["plan", "--test", "Absent"]).expect_status(2);
    let listed = Run::of(&mut shop.command(&["run", "--list", "--shard=1/2"]));
    assert_eq!(listed.text, "T00Test\n");
}

#[test]
fn a_chain_stays_in_one_shard_and_with_one_worker() {
    let shop = Shop::families(4);
    let chain = ["T03Test", "T00Test", "T02Test"];
    let settings = format!("[[constraints.chain]]\nclasses = {chain:?}");
    fs::write(shop.path("furrow.toml"), settings).unwrap();
    assert!(
        parts(&shop.plan(&["--workers=3"]))
            .iter()
            .any(|it| *it == chain)
    );
    let run = shop.json(&["run", "--shard=1/3"]).expect_clean();
    assert_eq!(
        sorted(names(&run.json["classes"])),
        ["T00Test", "T02Test", "T03Test"]
    );
}

#[test]
fn a_damaged_main_class_spoils_no_plan() {
    let shop = Shop::families(8);
    let rng = &mut fastrand::Rng::with_seed(5);
    let files = files_under(&shop.path("main"));
    let originals = Vec::from_iter(files.iter().map(|it| fs::read(it).unwrap()));
    for _ in 0..8 {
        for (file, mut bytes) in files.iter().zip(originals.clone()) {
            // A class for a newer JDK is refused, so the version stays.
            let place = rng.usize(8..bytes.len());
            bytes[place] = rng.u8(..);
            fs::write(file, bytes).unwrap();
        }
        assert_eq!(parts(&shop.plan(&["--shards=3"])).concat().len(), 8);
    }
}

/// The classes of each shard of a Maven build.
fn listed(project: &Project, count: usize, maven: &[&str]) -> Vec<Vec<String>> {
    let shard = |number| {
        let shard = format!("--shard={number}/{count}");
        let run = project.run(&[&["--list", &shard, "--"], maven].concat());
        sorted(names(&run.expect_status(0).json["classes"]))
    };
    (1..=count).map(shard).collect()
}

#[test]
fn small_modules_spread_over_the_shards() {
    let project = Project::copy("frameworks");
    let modules = ["-pl", "junit5,junit6,mixed,modular"];
    let shards = listed(&project, 3, &modules);
    assert_eq!(BTreeSet::from_iter(shards.concat()).len(), 5);
    assert_eq!(shards.concat().len(), 5);
    assert!(shards.iter().all(|it| !it.is_empty()), "{shards:?}");
}

#[test]
fn batches_are_shared_alike_in_a_parallel_build() {
    let project = Project::copy("server");
    let expected = [["shop.BackTest"], ["shop.FrontTest"]];
    assert_eq!(listed(&project, 2, &[]), expected);
    assert_eq!(listed(&project, 2, &["-T", "2"]), expected);
    let run = project
        .run(&["--shard=1/2", "--", "package"])
        .expect_status(2);
    assert!(run.text.contains("one shard does not have"), "{}", run.text);
}
