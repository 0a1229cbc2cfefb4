//! `--changed` runs the classes that a change can affect, and no others.

mod changed_project;
mod maven_project;
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use changed_project::{Shop, expect_reasons, reasons};
use maven_project::Project;
use support::{Corpus, JDKS, Run, eventually, files_under, jdk, succeed};

enum Change {
    /// Replaces one text of the sources with another.
    Source(&'static str, &'static str),
    Write(&'static str, &'static str),
    Remove(&'static str),
    /// It is made elsewhere, or none is needed.
    Other,
}
use Change::*;

/// Each change, the classes that it must make run, and their reason. A class that is not here must
/// be skipped.
#[rustfmt::skip]
const CASES: &[(Change, &str, &str)] = &[
    (Source("return 11", "return 110"), "Method MethodAgain", "shop.Prices.total changed"),
    (Source("// room for a static method", "static String unused() { return \"new\"; }"), "", ""),
    (Source("-> 13", "-> 130"), "Lambda LambdaAgain", "shop.Deferred.lambda$static$0 changed"),
    (Source("MOST = 14", "MOST = 140"), "Constant ConstantAgain", "the static initializer of shop.Limits changed"),
    (Source("weight + 15", "weight + 150"), "Enum EnumAgain", "a constructor of shop.Size changed"),
    (Source("return 16", "return 160"), "Initializer InitializerAgain", "shop.Supplies.first changed"),
    (Source("/* room for an override */", "int legs() { return 2; }"), "Override", "the declarations of shop.Bird changed"),
    (Source("/* room for a method that nobody calls */", "int weight() { return 2; }"), "", ""),
    (Source("/* room for one of Object's */", "public String toString() { return \"\"; }"), "ObjectMethod", "the declarations of shop.Plain changed"),
    (Source("/* room to hide a default */", "public int price() { return 2; }"), "Default", "the declarations of shop.Crate changed"),
    (Source("/* room to hide a default of the JDK's */", "public void forEachRemaining(java.util.function.Consumer<? super String> it) {}"), "OutsideDefault", "the declarations of shop.Shelf changed"),
    (Source("/* room for a static that hides */", "static int size() { return 2; }"), "Hiding", "the declarations of shop.Branch changed"),
    (Source("/* room for a supertype */", "extends Cloneable"), "Supertype SupertypeAgain", "the declarations of shop.Marked changed"),
    (Source("return 17", "return 170"), "Thread", "shop.Worker.work changed"),
    (Source("// room for lines", "\n\n"), "", ""),
    (Source("int before = 1; return before", "int after = 1; return after"), "", ""),
    (Source("// room for more lines", "\n\n"), "LineNumber", "changed, and the test reads stack traces"),
    (Source("return 21", "return 210"), "ByName ByNameAgain", "shop.Plugin.run changed"),
    (Source("/* room for a private method */", "private void more() {}"), "Members MembersAgain", "the declarations of shop.Listed changed"),
    (Source("/* room for another private method */", "private void more() {}"), "", ""),
    (Source("default 22", "default 220"), "Annotation AnnotationAgain", "the declarations of shop.Label changed"),
    (Source("since = \"23\"", "since = \"230\""), "FieldType", "the declarations of shop.Line changed"),
    (Source("/* room for a serialization hook */", "private Object writeReplace() { return 1; }"), "Serial SerialAgain", "the declarations of shop.Saved changed"),
    (Source("/* room for a feature */", "static void feature() {}"), "Handle", "the declarations of shop.Featured changed"),
    (Source("/* room for an abstract method */", "int tip();"), "Mock MockAgain", "the declarations of shop.Gateway changed"),
    (Source("// room for a class", "class Optional {} class NewTest { @Test void runs() {} }"), "New", "it has not passed here yet"),
    (Source("value = 24", "value = 240"), "OwnLoader", "the file classes/shop/Isolated.class changed"),
    (Other, "AbsentClass", "shop.Optional is new"),
    (Write("classes/data/edited.txt", "second"), "Resource", "the resource data/edited.txt changed"),
    (Write("classes/data/added.txt", ""), "AbsentResource", "the resource data/added.txt is new"),
    (Write("classes/words_fr.properties", "greeting=salut"), "Bundle BundleAgain", "the resource words_fr.properties is new"),
    (Write("classes/META-INF/services/shop.Payment", ""), "Service", "the resource META-INF/services/shop.Payment is new"),
    (Write("classes/scanned/second.txt", ""), "Scan", "the list of files in classes/scanned changed"),
    (Write("classes/data/table.csv", "2"), "Table", "the resource data/table.csv changed"),
    (Write("files/stream.txt", "longer"), "Stream Size", "the file files/stream.txt changed"),
    (Write("files/random.txt", "other"), "RandomAccess Link PassingLink", "the file files/random.txt changed"),
    (Write("files/channel.txt", "other"), "Channel FailedWrite", "the file files/channel.txt changed"),
    (Write("files/copied.txt", "other"), "Copy", "the file files/copied.txt changed"),
    (Write("files/same.txt", "first"), "", ""),
    (Write("files/added.txt", ""), "Exists", "the file files/added.txt is new"),
    (Remove("files/removed.txt"), "PathExists Append", "the file files/removed.txt is gone"),
    (Write("files/folder/second.txt", ""), "List Walk", "the list of files in files/folder changed"),
    (Other, "Variable", "the variable SHOP_MODE changed"),
    (Other, "AllVariables AllVariablesAgain", "the environment changed"),
    (Other, "Permissions", "it reads a file's permissions"),
    (Other, "Move", "it moves a folder"),
    (Other, "Process", "it starts a process"),
    (Other, "OtherServer", "it uses the network"),
];

const FILES: [&str; 8] = [
    "stream",
    "random",
    "channel",
    "copied",
    "same",
    "removed",
    "folder/first",
    "moved/first",
];

#[test]
fn each_kind_of_change_runs_the_classes_that_it_affects() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = format!(
        "--jvm-arg=-Dshop.port={}",
        server.local_addr().unwrap().port()
    );
    for release in JDKS {
        let shop = Shop::new(&["src"], release, "junit5,mockito");
        for file in FILES {
            shop.write(&format!("files/{file}.txt"), "first");
        }
        let run = |flags: &[&str], mode: &str| {
            let flags = [&["--workers", "1", "--order", "name", &port], flags].concat();
            Run::of(shop.corpus.command(&flags).env("SHOP_MODE", mode)).expect_clean()
        };
        assert_eq!(run(&[], "first").jvms_used(), 1);
        let always = [
            ("MoveTest", "it moves a folder"),
            ("OtherServerTest", "it uses the network"),
            ("PermissionsTest", "it reads a file's permissions"),
            ("ProcessTest", "it starts a process"),
        ];
        let made_folder = [("OwnFilesTest", "the file output is new")];
        expect_reasons(
            &run(&["--changed"], "first"),
            &[&always[..], &made_folder].concat(),
        );

        let edits = CASES.iter().filter_map(|(change, ..)| match change {
            Source(from, to) => Some((*from, *to)),
            _ => None,
        });
        shop.edit(&Vec::from_iter(edits));
        let mut expected = BTreeMap::new();
        for (change, classes, why) in CASES {
            match change {
                Write(file, text) => shop.write(file, text),
                Remove(file) => fs::remove_file(shop.corpus.path(file)).unwrap(),
                Source(..) | Other => {}
            }
            expected.extend(
                classes
                    .split_whitespace()
                    .map(|it| (format!("{it}Test"), *why)),
            );
        }
        let changed = run(&["--changed"], "second");
        let reasons = reasons(&changed);
        let context = format!("JDK {release}: {reasons:#?}");
        for (class, why) in &expected {
            let given = reasons.get(class.as_str());
            assert!(
                given.is_some_and(|it| it.contains(why)),
                "{class} on {context}"
            );
        }
        assert_eq!(reasons.len(), expected.len(), "{context}");
        expect_reasons(&run(&["--changed"], "second"), &always);
    }
}

fn small(more: &[&str]) -> Shop {
    let shop = Shop::new(&[&["small"], more].concat(), 17, "junit5");
    shop.corpus.run(&["--test", "*Test,!Rates*"]).expect_clean();
    shop
}

/// The classes that `--changed` would run, without their package.
#[track_caller]
fn listed(shop: &Shop, arguments: &[&str]) -> Vec<String> {
    let run = shop.changed(&[&["--list"], arguments].concat());
    let run = run.expect_status(0);
    let names = run.list("classes").iter();
    Vec::from_iter(names.map(|it| it["name"].as_str().unwrap().replace("shop.", "")))
}

#[test]
fn a_run_with_nothing_to_do_passes_and_reports_what_it_skipped() {
    let shop = small(&[]);
    let run = shop.changed(&[]).expect_clean();
    expect_reasons(&run, &[]);
    assert_eq!((run.outcomes().len(), run.jvms_used()), (3, 0));
    let report = shop.corpus.report("shop.CartTest");
    assert!(
        report.contains("<skipped message=\"unchanged since it last passed\""),
        "{report}"
    );
    assert!(run.text.contains("unchanged"), "{}", run.text);
    assert_eq!(listed(&shop, &[]), [""; 0]);
    shop.changed(&["--test", "Missing*"]).expect_status(2);
}

#[test]
fn a_failure_runs_until_it_is_mended_and_a_partial_pass_does_not_count() {
    let shop = small(&[]);
    shop.edit(&[("return 1", "return 0")]);
    shop.corpus
        .run(&["--test", "CartTest#doesNothing"])
        .expect_clean();
    assert_eq!(listed(&shop, &[]), ["CartTest"]);
    let run = shop.changed(&[]).expect_status(1);
    expect_reasons(&run, &[("CartTest", "shop.Cart.total changed")]);
    assert!(run.text.contains("shop.Cart.total changed"), "{}", run.text);
    shop.changed(&[]).expect_status(1);

    shop.edit(&[("return 0", "return 1")]);
    let run = shop.changed(&[]).expect_clean();
    expect_reasons(&run, &[("CartTest", "it failed last time")]);
    assert_eq!(listed(&shop, &[]), [""; 0]);
    assert_eq!(listed(&shop, &["--test", "CartTest#adds"]), ["CartTest"]);
}

#[test]
fn any_setting_that_tests_can_notice_runs_them_all() {
    let mut shop = small(&[]);
    for flag in [
        "--jvm-arg=-Da=b",
        "--env=A=b",
        "--timeout=9m",
        "--isolation=fork",
    ] {
        assert_eq!(listed(&shop, &[flag]).len(), 3, "{flag}");
    }
    assert_eq!(listed(&shop, &["--workers=1", "--retries=1"]), [""; 0]);
    let mut zoned = shop.corpus.command(&["--changed", "--test", "Cart*"]);
    let run = Run::of(zoned.env("TZ", "Pacific/Chatham")).expect_clean();
    expect_reasons(&run, &[("CartTest", "the variable TZ changed")]);
    shop.corpus.java_home = jdk(25);
    let run = shop.changed(&["--test", "File*"]).expect_clean();
    expect_reasons(&run, &[("FileTest", "the JDK changed")]);
}

#[test]
fn a_folder_that_the_jvm_reads_for_itself_counts_for_every_class() {
    let shop = Shop::new(&["small"], 17, "junit5");
    shop.write("boot/deep/note.txt", "first");
    let flags = ["--jvm-arg=-Xbootclasspath/a:boot"];
    shop.corpus.run(&flags).expect_clean();
    assert_eq!(listed(&shop, &flags), [""; 0]);
    shop.write("boot/deep/note.txt", "other");
    assert_eq!(listed(&shop, &flags).len(), 3);
}

#[test]
fn a_jvm_for_each_class_is_observed_on_request() {
    let shop = small(&[]);
    let fork = ["--isolation", "fork"];
    shop.corpus.run(&fork).expect_clean();
    let run = shop.changed(&fork).expect_clean();
    assert_eq!(
        reasons(&run)["CartTest"],
        "it last ran in a JVM that was not observed"
    );
    shop.edit(&[("return 1", "return 2")]);
    shop.write("prices.txt", "right");
    let expected = [
        ("CartTest", "shop.Cart.total changed"),
        ("FileTest", "the file prices.txt is new"),
    ];
    expect_reasons(&shop.changed(&fork).expect_clean(), &expected);

    shop.changed(&["--isolation", "none"]).expect_clean();
    assert_eq!(listed(&shop, &["--isolation", "none"]).len(), 3);
}

#[test]
fn a_jar_of_the_project_counts_by_method_and_a_library_as_a_whole() {
    for (jar, affected) in [("rates.jar", 1), ("rates-1.0.jar", 6)] {
        let mut shop = Shop::new(&["small", "special"], 17, "junit5");
        let library = Shop::new(&["library"], 17, "junit5");
        let jar = shop.corpus.path(jar);
        let pack = |Corpus { java_home, dir, .. }: &Corpus| {
            let mut command = Command::new(java_home.join("bin/jar"));
            command.arg("cf").arg(&jar).args(["-C", "classes", "."]);
            succeed(command.current_dir(dir));
        };
        pack(&library.corpus);
        shop.corpus.class_path += &format!(":{}", jar.display());
        shop.corpus.run(&[]).expect_clean();
        pack(&library.corpus);
        assert_eq!(listed(&shop, &[]), [""; 0]);

        library.edit(&[("return 1", "return 2")]);
        let (hider, hidden) = ("classes/lib", library.corpus.path("classes/lib"));
        std::os::unix::fs::symlink(hidden, shop.corpus.path(hider)).unwrap();
        assert_eq!(listed(&shop, &[]).len(), affected);
        fs::remove_file(shop.corpus.path(hider)).unwrap();
        assert_eq!(listed(&shop, &[]), [""; 0]);

        pack(&library.corpus);
        let listed = listed(&shop, &[]);
        assert!(listed.len() == affected && listed.contains(&"RatesTest".to_owned()));
    }
}

#[test]
fn a_file_that_is_edited_during_the_run_counts_as_it_was_read() {
    let shop = Shop::new(&["special"], 17, "junit5");
    shop.write("edited.txt", "first");
    let mut run = shop.corpus.command(&["--test", "Slow*"]);
    let run = run.stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = run.spawn().unwrap();
    eventually("the file was read", || {
        shop.corpus.path("has-read").exists()
    });
    shop.write("edited.txt", "other");
    Run::from(run.wait_with_output().unwrap()).expect_clean();
    assert_eq!(listed(&shop, &["--test", "Slow*"]), ["SlowTest"]);
}

#[test]
fn what_the_jvm_does_only_once_counts_for_every_later_class() {
    let flags = [
        "--workers=1",
        "--order=name",
        "--jvm-arg=-Djava.util.logging.config.file=log.txt",
    ];
    let shop = Shop::new(&["once"], 17, "junit5,mockito");
    shop.write("log.txt", "");
    assert_eq!(shop.corpus.run(&flags).expect_clean().jvms_used(), 1);
    let expect_from = |first: usize| {
        let all = [
            "ALogTest",
            "BLogTest",
            "CPackageTest",
            "DPackageTest",
            "EMockTest",
            "FMockTest",
        ];
        assert_eq!(listed(&shop, &flags), all[first..]);
    };
    expect_from(6);
    shop.edit(&[("return 1", "return 2")]);
    expect_from(4);
    shop.write("classes/shop/package-info.class", "");
    expect_from(2);
    shop.write("log.txt", ".level=OFF");
    expect_from(0);
}

#[test]
fn a_flaky_class_runs_again() {
    let shop = small(&["special"]);
    shop.write("tries", "");
    let flags = ["--test", "Flaky*", "--retries", "3"];
    shop.changed(&flags).expect_status(0);
    fs::remove_file(shop.corpus.path("tries")).unwrap();
    let run = shop.changed(&flags).expect_clean();
    expect_reasons(&run, &[("FlakyTest", "it passed only at a later attempt")]);
}

#[test]
fn a_chain_runs_as_a_whole_every_time() {
    let shop = small(&[]);
    let chain = "[[constraints.chain]]\nclasses = [\"CartTest\", \"FileTest\"]";
    shop.write("furrow.toml", chain);
    shop.changed(&[]).expect_clean();
    assert_eq!(listed(&shop, &[]), ["CartTest", "FileTest"]);
}

#[test]
fn a_damaged_record_is_as_good_as_none() {
    let shop = small(&[]);
    let records = files_under(&shop.corpus.path("home/passes"));
    let mut flipped = fs::read(&records[0]).unwrap();
    *flipped.last_mut().unwrap() ^= 1;
    fs::write(&records[0], flipped).unwrap();
    fs::write(&records[1], "").unwrap();
    let run = shop.changed(&[]).expect_clean();
    assert_eq!(
        Vec::from_iter(reasons(&run).into_values()),
        ["it has not passed here yet"; 2]
    );
    assert_eq!(listed(&shop, &[]), [""; 0]);
}

#[test]
fn a_change_reaches_the_modules_that_use_it() {
    let project = Project::copy("shaded");
    project.run(&[]).expect_clean();
    expect_reasons(&project.run(&["--changed"]).expect_clean(), &[]);
    project.edit("lib/src/main/java/lib/Coin.java", "{}", "{ int value; }");
    let run = project.run(&["--changed"]).expect_clean();
    assert_eq!(
        reasons(&run)["CoinTest"],
        "the declarations of lib.Coin changed"
    );
    assert!(reasons(&run).contains_key("TillTest"), "{}", run.text);
}

#[test]
fn classes_are_observed_beside_jacoco() {
    let project = Project::copy("coverage");
    project.run(&["--workers", "1"]).expect_clean();
    project.edit(
        "src/test/java/shop/FewItemsTest.java",
        "percent(1)",
        "percent(2)",
    );
    let run = project.run(&["--changed"]).expect_clean();
    expect_reasons(
        &run,
        &[("FewItemsTest", "shop.FewItemsTest.getNothing changed")],
    );
    project.edit(
        "src/main/java/shop/Discount.java",
        "items >= 10",
        "items >= 20",
    );
    let run = project.run(&["--changed"]).expect_status(1);
    assert_eq!(
        reasons(&run)["ManyItemsTest"],
        "shop.Discount.percent changed"
    );
}
