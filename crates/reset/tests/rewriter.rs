//! What gets rewritten, what is cached, and that no bytes can upset the rewriter.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use furrow_bytecode::{ClassFile, ClassPath, RootCache};
use furrow_reset::{Doubt, HookSite, Loader, Rewriter, Rewritten, add_hooks};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use tempfile::TempDir;

fn tool(name: &str, dir: &Path, arguments: &[&str]) {
    let status = Command::new(name).args(arguments).current_dir(dir).status();
    assert!(status.unwrap().success(), "{name} {arguments:?}");
}

/// The folder holds the source, and its classes.
fn compile(source: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("Source.java"), source).unwrap();
    tool("javac", dir.path(), &["-g", "Source.java"]);
    dir
}

fn jar(classes: &TempDir, class: &str) -> PathBuf {
    let name = format!("{class}.jar");
    tool(
        "jar",
        classes.path(),
        &["cf", &name, &format!("{class}.class")],
    );
    classes.path().join(name)
}

fn bytes(classes: &TempDir, class: &str) -> Vec<u8> {
    fs::read(classes.path().join(format!("{class}.class"))).unwrap()
}

fn rewriter(paths: &[PathBuf], cache: &Path, version: u64) -> Rewriter {
    Rewriter::new(
        ClassPath::open(paths, 17, &RootCache::default()),
        cache.to_owned(),
        version,
    )
}

#[test]
fn only_classes_whose_statics_can_differ_are_reset() {
    let classes = compile(
        r#"import java.util.*;
        class SameEmpty { int field; }
        class SameConstants { static final int A = 1; static final Long B = 2L; static final Class<?> C = List.class; }
        class SameAsserting { void check(int it) { assert it > 0; } }
        class SamePattern { static final java.util.regex.Pattern P = java.util.regex.Pattern.compile("a+"); }
        enum SameEnum { A("a"), B("b"); final String label; SameEnum(String label) { this.label = label; } }
        final class SameSingleton { static final SameSingleton IT = new SameSingleton(); }
        class ResetField { static int count; }
        class ResetHeir extends ResetField {}
        class ResetArray { static final int[] CELLS = {1}; }
        class ResetProperty { static final String HOME = System.getProperty("user.home"); }
        class ResetLocale { static final String LOUD = "i".toUpperCase(); }
        class ResetBoxed { static final Integer LIMIT = Integer.getInteger("limit"); }
        class ResetCopy { static final int COPY = ResetField.count; }
        class ResetEffect { static { ResetField.count++; } }
        interface ResetInterface { List<String> ALL = new ArrayList<>(); }
        enum ResetEnum { A; int uses; }
        enum ResetEnumList { A; final List<String> seen = new ArrayList<>(); }
        enum ResetEnumEffect { A; ResetEnumEffect() { ResetField.count++; } }
        final class ResetSingleton { static final ResetSingleton IT = new ResetSingleton(); int uses; }"#,
    );
    let rewriter = rewriter(&[classes.path().to_owned()], classes.path(), 0);
    let files = fs::read_dir(classes.path())
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    let names = Vec::from_iter(files.filter_map(|it| Some(it.strip_suffix(".class")?.to_owned())));
    assert_eq!(names.len(), 19);
    for name in names {
        let rewritten = rewriter.rewrite(&bytes(&classes, &name), Loader::Application);
        assert_eq!(
            rewritten.statics.is_some(),
            name.starts_with("Reset"),
            "{name}"
        );
        assert_eq!(
            rewritten.bytes.is_some(),
            name.starts_with("Reset"),
            "{name}"
        );
    }
}

#[test]
fn a_class_that_is_not_on_the_class_path_retires_only_the_application_loader() {
    let classes = compile("class Made { static int count; }");
    let rewriter = rewriter(&[], classes.path(), 0);
    let doubt = |loader| rewriter.rewrite(&bytes(&classes, "Made"), loader).doubt;
    assert_eq!(
        doubt(Loader::Application),
        Some(Doubt::Retire("defined Made at run time".to_owned()))
    );
    assert_eq!(doubt(Loader::Other), None);
}

#[test]
fn a_cached_class_counts_only_while_what_it_uses_is_the_same() {
    let user = "class User { Object make() { return new Used(); } }";
    let before = compile(&format!("{user} class Used {{ static int count; }}"));
    let after = compile(&format!("{user} class Used {{}}"));
    let (user_jar, cache) = (jar(&before, "User"), tempfile::tempdir().unwrap());
    let rewrite = |used_jar: &PathBuf, version| -> Rewritten {
        let rewriter = rewriter(&[user_jar.clone(), used_jar.clone()], cache.path(), version);
        let rewritten = rewriter.rewrite(&bytes(&before, "User"), Loader::Application);
        let write = |name: &str, contents: &[u8]| fs::write(cache.path().join(name), contents);
        rewriter.save(write).unwrap();
        rewritten
    };
    let stateful = jar(&before, "Used");
    let guarded = rewrite(&stateful, 1);
    assert_eq!(guarded.relocations.len(), 1);

    let file = fs::read_dir(cache.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let written = || file.metadata().unwrap().modified().unwrap();
    let (first, whole) = (written(), fs::read(&file).unwrap());
    assert_eq!((rewrite(&stateful, 1), written()), (guarded.clone(), first));

    fs::write(&file, &whole[..whole.len() - 1]).unwrap();
    assert_eq!(
        (rewrite(&stateful, 1), fs::read(&file).unwrap()),
        (guarded.clone(), whole.clone())
    );
    assert_eq!(rewrite(&stateful, 2), guarded);
    assert_ne!(fs::read(&file).unwrap(), whole);
    assert_eq!(rewrite(&jar(&after, "Used"), 2), Rewritten::default());
}

#[test]
fn damaged_classes_are_refused_or_rewritten_whole() {
    let classes = compile(
        r#"interface Shared { long[] STAMPS = {System.nanoTime()}; }
        class Busy implements Shared {
            static final StringBuilder LOG = new StringBuilder();
            static double weight;
            Object pick(int key, long wide, String[] names) {
                try {
                    switch (key) { case 1: case 2: case 3: weight++; break; default: LOG.append(wide); }
                    switch (key) { case 10: return STAMPS; case 9000: return (Runnable) () -> weight--; }
                    for (String name : names) { LOG.append(new StringBuilder(weight > 0 ? name : "" + key)); }
                } catch (RuntimeException failed) { return new Busy(); }
                return null;
            }
        }"#,
    );
    let rewriter = rewriter(&[classes.path().to_owned()], classes.path(), 0);
    let sites = [false, true].map(|on_return| HookSite {
        hook: 1,
        method: String::new(),
        on_return,
    });
    let sound = bytes(&classes, "Busy");
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 20_000,
        ..ProptestConfig::default()
    };
    let damage = prop::collection::vec((any::<Index>(), any::<u8>()), 1..4);
    let checked = TestRunner::new(config).run(&damage, |damage| {
        let mut damaged = sound.clone();
        for (place, value) in damage {
            *place.get_mut(&mut damaged) = value;
        }
        let rewritten =
            [Loader::Application, Loader::Other].map(|it| rewriter.rewrite(&damaged, it).bytes);
        for bytes in rewritten
            .into_iter()
            .chain(add_hooks(&damaged, &sites).ok())
            .flatten()
        {
            prop_assert!(ClassFile::parse(&bytes).is_ok());
        }
        Ok(())
    });
    checked.unwrap();
}
