//! `furrow deps` on class paths and Maven builds.

mod maven_project;
mod support;

use std::fs;
use std::process::Command;

use furrow_dependence::{ClassGraph, Sources};
use serde_json::{Value, json};

use crate::maven_project::Project;
use crate::support::{Corpus, Run, files_under, furrow, libraries, succeed};

struct Shop(Corpus);

impl Shop {
    /// With the main classes in `classes`, and the tests in `tests`.
    fn compile() -> Self {
        let corpus = Corpus::compile(&["deps"], 17, "junit5");
        fs::create_dir_all(corpus.path("tests/shop")).unwrap();
        for name in ["CartTest", "CartTest$Free"] {
            let place = |root: &str| corpus.path(&format!("{root}/shop/{name}.class"));
            fs::rename(place("classes"), place("tests")).unwrap();
        }
        Self(corpus)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = furrow(&self.0.path("home"));
        command.current_dir(&self.0.dir).arg("deps");
        command.args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// On the whole class path.
    #[track_caller]
    fn deps(&self, arguments: &str) -> Run {
        let mut command = self.command(arguments);
        command.args(["--tests", "tests", "--classpath", &self.0.class_path]);
        Run::of(&mut command).expect_status(0)
    }

    fn pack(&self, folder: &str) {
        let mut jar = Command::new(self.0.java_home.join("bin/jar"));
        jar.args(["cf", &format!("{folder}.jar"), "-C", folder, "."]);
        succeed(jar.current_dir(&self.0.dir));
    }
}

fn names(list: &str) -> Value {
    let names = list.split_whitespace();
    names.map(|name| format!("shop.{name}")).collect()
}

#[test]
fn ord_follows_names_and_subtypes_but_not_siblings_or_tests() {
    let shop = Shop::compile();
    let json = shop.deps("--analysis ord --json").json;
    let depends = json!({
        "shop.Bell": [],
        "shop.Cart": names("Bell Duty Fixed Price Reduced Tax"),
        "shop.Duty": names("Tax"),
        "shop.Fixed": names("Price"),
        "shop.Main": names("Bell Cart Duty Fixed Price Reduced Tax"),
        "shop.Price": [],
        "shop.Reduced": names("Price"),
        "shop.Tax": names("Duty"),
    });
    assert_eq!(json["depends"], depends);
    assert_eq!(json["cycles"], json!([names("Duty Tax")]));
    let waves = ["Bell Duty Price Tax", "Fixed Reduced", "Cart", "Main"];
    assert_eq!(json["waves"], json!(waves.map(names)));
    assert_eq!([&json["pairs"], &json["ord_pairs"]], [17, 17]);

    let with_tests = shop.deps("--analysis ord --json --with-tests").json;
    let of_test = names("Bell Cart CartTest$Free Duty Fixed Price Reduced Tax");
    assert_eq!(with_tests["depends"]["shop.CartTest"], of_test);
    assert_eq!(with_tests["depends"]["shop.Cart"], depends["shop.Cart"]);
    assert_eq!(with_tests["waves"], json["waves"]);

    let some = shop.deps("--analysis ord --json --only shop.Main --only shop.T");
    let depends = json!({ "shop.Main": names("Tax"), "shop.Tax": [] });
    assert_eq!(some.json["depends"], depends);

    assert_eq!(
        shop.deps("--analysis ord --why Cart shop.Fixed").text,
        "shop.Cart depends on shop.Fixed under ORD:
  shop.Cart
    names
  shop.Price
    whose place may be taken by its subtype
  shop.Fixed
"
    );
    let sibling = shop.deps("--analysis ord --why Fixed Reduced --json");
    assert_eq!(sibling.json["chain"], Value::Null);
}

#[test]
fn the_class_graph_has_every_edge_that_jdeps_finds_in_junit() {
    let junit = libraries("junit5");
    let project = furrow_dependence::Project::read(Sources {
        classes: junit.split(':').map(Into::into).collect(),
        ..Sources::default()
    });
    let references = ClassGraph::new(&project).references;
    let mut jdeps = Command::new(support::jdk(17).join("bin/jdeps"));
    jdeps.args(["-verbose:class", "-filter:none", "--multi-release", "base"]);
    let listing = succeed(jdeps.args(junit.split(':')));
    let edges = listing.lines().filter_map(|line| {
        let mut words = line.split_whitespace().step_by(2);
        let mut class = || project.index_of(&words.next()?.replace('.', "/"));
        Some((class()?, class()?, line))
    });
    let edges = Vec::from_iter(edges.filter(|(from, to, _)| from != to));
    assert!(edges.len() > 1000, "{listing}");
    for (from, to, line) in edges {
        assert!(references[from].contains(&(to as u32)), "{line}");
    }
}

#[test]
fn entry_points_decide_what_flows_in() {
    let shop = Shop::compile();
    for (flags, kind, of_cart) in [
        ("--entry shop.Main", "main", "Duty Reduced Tax"),
        ("", "tests", "Duty Fixed Tax"),
        ("--public", "public", "Duty Fixed Reduced Tax"),
    ] {
        if kind == "tests" {
            // No test calls it, but it would be analysed all the same.
            fs::remove_file(shop.0.path("classes/shop/Main.class")).unwrap();
        }
        let json = shop.deps(&format!("--json {flags}")).json;
        assert_eq!([&json["analysis"], &json["entry_points"]], ["obr", kind]);
        assert_eq!(json["depends"]["shop.Cart"], names(of_cart), "{kind}");
        assert!(json["reduction"].as_f64().unwrap() > 0.0);
    }
    let without_tests = shop.run("--classpath classes --json").expect_status(0);
    assert_eq!(without_tests.json["entry_points"], "public");

    let why = shop.deps("--why CartTest Fixed --json").json;
    let chain = why["chain"].as_array().unwrap();
    let last = json!({ "name": "shop.Fixed.cents()", "reason": "result" });
    assert_eq!(chain[0]["name"], "shop.CartTest.adds()");
    assert_eq!(chain.last(), Some(&last));
    let none = "shop.Cart does not depend on shop.Bell under OBR.\n";
    assert_eq!(shop.deps("--why Cart Bell").text, none);
}

#[test]
fn the_cache_serves_only_the_same_question_and_never_a_fallback_as_finer() {
    let shop = Shop::compile();
    let hurried = shop.deps("--json --budget 1ns");
    assert_eq!(hurried.json["analysis"], "ord");
    let given_up = ["obr", "0cfa", "vta"].map(|it| json!({ "analysis": it, "out_of": "time" }));
    assert_eq!(hurried.json["fallbacks"], json!(given_up));
    assert!(hurried.text.contains("OBR was over its budget of time"));

    let is_cached = |flags: &str| shop.deps(&format!("--json {flags}")).json["cached"] == true;
    let mut first = shop.deps("--json").json;
    assert_eq!(first["cached"], false);
    first["cached"] = true.into();
    assert_eq!(shop.deps("--json --budget 1ns").json, first);
    assert!(is_cached("--only shop.Cart"));
    assert!(!is_cached("--analysis ob"));
    assert!(!is_cached("--public"));
    let on_jdk = |release| is_cached(&format!("--java-home {}", support::jdk(release).display()));
    assert_ne!(support::JDKS.map(on_jdk), [true; 2]);

    for file in files_under(&shop.0.path("home/deps")) {
        fs::write(file, "damaged").unwrap();
    }
    assert!(!is_cached(""));
    assert!(is_cached(""));

    fs::create_dir_all(shop.0.path("lib/shop")).unwrap();
    let with_library = || shop.run("--classes classes --classpath lib --json").json;
    assert_eq!(with_library()["cached"], false);
    let bell = |root: &str| shop.0.path(&format!("{root}/shop/Bell.class"));
    fs::copy(bell("classes"), bell("lib")).unwrap();
    assert_eq!(with_library()["cached"], false);
    assert_eq!(with_library()["cached"], true);
    fs::remove_file(bell("classes")).unwrap();
    assert_eq!(with_library()["cached"], false);
}

#[test]
fn the_project_is_found_among_folders_and_jars() {
    let shop = Shop::compile();
    shop.pack("classes");
    shop.pack("tests");
    let expected = shop.deps("--analysis ord --json").json;
    let junit = libraries("junit5");
    for flags in [
        "--classpath classes.jar".to_owned(),
        format!("--classpath classes.jar:{junit} --tests tests.jar"),
        format!("--classpath classes.jar:tests.jar:{junit} --classes classes.jar"),
    ] {
        let run = shop.run(&format!("--analysis ord --json {flags}"));
        assert_eq!(run.json["depends"], expected["depends"], "{flags}");
    }
    let settings = "classpath = \"classes\"\ntests = [\"tests\"]";
    fs::write(shop.0.path("furrow.toml"), settings).unwrap();
    assert_eq!(shop.run("--analysis ord --json").json, expected);

    let mixed = Shop(Corpus::compile(&["deps"], 17, "junit5"));
    let run = mixed.run("--analysis ord --json --classpath classes --tests classes");
    assert_eq!(run.json, expected);
}

#[test]
fn the_summary_and_the_drawings_show_the_order() {
    let shop = Shop::compile();
    assert_eq!(
        shop.deps("--analysis ord").text,
        "8 classes in shop, analysed by ORD

            Pairs  Cycles  Largest cycle
  ORD          17       1              2

Cycles, whose classes have to be integrated together:
  2 classes    Duty, Tax

Integration order, in which a wave needs only those before it:
   1. 4 classes    Bell, Duty, Price, Tax
   2. 2 classes    Fixed, Reduced
   3. 1 class      Cart
   4. 1 class      Main
"
    );
    let dot = shop.deps("--analysis ord --dot").text;
    assert_eq!(dot.matches(" -> ").count(), 7, "{dot}");
    assert_eq!(dot.matches("rank=same").count(), 4);
    assert!(dot.contains(r#"label="Duty\nTax""#));

    let svg = shop.deps("--analysis ord --svg").text;
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let tips = svg
        .descendants()
        .filter(|it| it.has_attribute("marker-end"));
    assert_eq!(tips.count(), 7);
    let mut cycles = (svg.descendants()).filter(|it| it.attribute("class") == Some("cycle"));
    let lines = cycles.next().unwrap().children().filter_map(|it| it.text());
    assert!(lines.eq(["cycle of 2", "Duty", "Tax"]));
    let packages = shop.deps("--analysis ord --dot --by package").text;
    assert!(packages.contains("\"1 package,"), "{packages}");
}

#[test]
fn what_cannot_be_read_is_reported() {
    let shop = Shop::compile();
    fs::write(shop.0.path("classes/shop/Duty.class"), "damaged").unwrap();
    let json = shop.deps("--json").json;
    assert_eq!(json["missing_classes"], names("Duty"));
    assert_eq!(json["classes"], 7);
    let text = shop.deps("").text;
    for part in [
        "1 class missing from the class path:\n  shop.Duty\n",
        "1 file that could not be read:\n  shop/Duty: not a valid class file",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn bad_input_gets_one_clear_error() {
    let shop = Shop::compile();
    fs::write(shop.0.path("broken.jar"), "not a zip").unwrap();
    fs::create_dir(shop.0.path("empty")).unwrap();
    for (flags, message) in [
        ("", "has no pom.xml"),
        ("absent", "absent does not exist"),
        ("--tests tests", "--tests needs --classpath"),
        ("--classpath empty", "no classes found"),
        ("--classpath absent", "absent does not exist"),
        ("--classpath classes/shop", "its file holds shop/"),
        ("--classpath classes:broken.jar", "not a valid jar"),
        (
            "--classpath classes --tests absent",
            "absent does not exist",
        ),
        ("--classpath classes --java-home empty", "no JDK found"),
        ("--classpath classes --entry Absent", "has no class Absent"),
        ("--classpath classes --entry Cart", "shop.Cart has no main"),
        (
            "--classpath classes --why Cart Cart",
            "two different classes",
        ),
        (
            "--classpath classes --why Cart Tax --svg",
            "not as a drawing",
        ),
        ("--classpath classes --only bank", "starts with bank"),
        ("--classpath classes --json --dot", "cannot be used with"),
        ("--classpath classes --analysis cha", "possible values"),
        ("--classpath classes -- -Pci", "go to Maven"),
    ] {
        let text = shop.run(flags).expect_status(2).text;
        assert!(text.contains(message), "{flags}: {text}");
    }
}

#[test]
fn a_maven_build_gives_all_its_modules_and_runs_no_test() {
    let deps = |project: &Project, arguments: &[&str]| {
        let mut command = furrow(&project.dir.with_file_name("home"));
        command.args(["deps", "--json"]).arg(&project.dir);
        Run::of(command.args(arguments))
    };
    let project = Project::copy("frameworks");
    let json = deps(&project, &["--with-tests"]).expect_status(0).json;
    assert_eq!(json["waves"], json!([names("Price vault.Vault")]));
    assert!(json["depends"]["shop.vault.VaultTest"].is_array());
    assert_eq!(json["missing_classes"], json!([]));
    assert!(!project.has("junit5/target/surefire-reports"));

    let project = Project::copy("frameworks");
    let untested = ["--", "-Dmaven.test.skip", "-pl", "untested,modular"];
    let run = deps(&project, &untested).expect_status(0);
    assert_eq!(run.json["entry_points"], "public");
    assert_eq!(run.json["waves"], json["waves"]);

    let refused = deps(&project, &["--", "package"]).expect_status(2);
    assert!(
        refused.text.contains("no tests are run"),
        "{}",
        refused.text
    );
    project.write("untested/src/main/java/shop/Price.java", "class");
    let broken = deps(&project, &untested).expect_status(2);
    assert!(broken.text.contains("Price.java"), "{}", broken.text);
}
