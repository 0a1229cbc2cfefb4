//! Which edits of a class change its digests, and that no bytes can upset an observer.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use furrow_bytecode::{ClassFile, RootCache};
use furrow_changes::{Inputs, Observer, Trace, World, method_id, methods_run};
use furrow_protocol::Launch;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use tempfile::TempDir;

/// The first method is the constructor, and the second is `run`.
const SOURCE: &str = r#"
    import java.lang.annotation.*;
    @Note(names = {"one"}, kind = ElementType.FIELD, inner = @Deprecated(since = "1"))
    record Subject(@Mark(1) int part) {
        static final long LIMIT = 5;
        Subject {}
        Object run(int number, @Mark(2) String text) throws Exception {
            switch (number) { case 1: return "a"; case 2: return 1.5; case 3: break; }
            switch (number) { case 10: number++; break; case 9000: number--; }
            try { number /= 77777; } catch (ArithmeticException e) { return new int[2][3]; }
            Runnable task = System::gc;
            return number > 4 ? "x" + text : task;
        }
        private java.util.List<@Mark(3) String> spare() { return null; }
    }
    @Retention(RetentionPolicy.RUNTIME) @interface Note { String[] names(); ElementType kind(); Deprecated inner(); }
    @Retention(RetentionPolicy.RUNTIME) @Target(ElementType.TYPE_USE) @interface Mark { int value(); }
"#;

/// Compiles each source into a folder of its own, named by its place, with one start of `javac`.
fn compile(sources: &[String]) -> TempDir {
    const COMPILER: &str = r#"class Compiler {
        public static void main(String[] files) {
            for (String file : files) {
                if (com.sun.tools.javac.Main.compile(new String[] {"-g", "-parameters", file}) != 0) System.exit(1);
            }
        }
    }"#;
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("Compiler.java"), COMPILER).unwrap();
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "Compiler.java"]);
    for (place, source) in sources.iter().enumerate() {
        let file = format!("{place}/Source.java");
        fs::create_dir(dir.path().join(place.to_string())).unwrap();
        fs::write(dir.path().join(&file), source).unwrap();
        java.arg(file);
    }
    assert!(java.current_dir(&dir).status().unwrap().success());
    dir
}

/// What a test has used that ran the first two methods of `Subject`, and that class with its probes.
fn observe(classes: &Path, is_inspected: bool) -> (Inputs, Option<Vec<u8>>) {
    let launch = Launch {
        class_path: vec![classes.to_owned()],
        ..Launch::default()
    };
    let mut observer = Observer::new(World::of_launch(&launch, &RootCache::default()));
    let probed = observer.load(&fs::read(classes.join("Subject.class")).unwrap(), None);
    let trace = Trace {
        hits: vec![1, 1],
        inspected: Vec::from_iter(is_inspected.then(|| "Subject".to_owned())),
        ..Trace::default()
    };
    (observer.finish(trace), probed)
}

#[test]
fn a_digest_changes_with_what_the_jvm_would_do() {
    #[derive(Debug, PartialEq)]
    enum Affects {
        Nobody,
        Reflection,
        Everybody,
    }
    use Affects::*;
    let many = String::from_iter((0..300).map(|it| format!("\"{it}\",")));
    let crowd = format!("return java.util.List.of({many}\"\"); }}");
    let cases = [
        ("switch (number)", "\n\nswitch (number)", Nobody),
        ("task", "job", Nobody),
        ("return null; }", &crowd, Nobody),
        ("{\"one\"}", "{\"two\"}", Reflection),
        ("ElementType.FIELD", "ElementType.METHOD", Reflection),
        ("since = \"1\"", "since = \"2\"", Reflection),
        ("@Mark(1)", "@Mark(4)", Reflection),
        ("@Mark(2)", "@Mark(4)", Reflection),
        ("@Mark(3)", "@Mark(4)", Reflection),
        ("3) String>", "3) Long>", Reflection),
        ("text", "words", Reflection),
        ("throws Exception", "throws Error", Reflection),
        ("private java", "public java", Everybody),
        ("LIMIT = 5", "LIMIT = 6", Everybody),
        ("Object run", "synchronized Object run", Everybody),
        ("\"a\"", "\"\\0\"", Everybody),
        ("1.5", "2.5", Everybody),
        ("case 1:", "case 4:", Everybody),
        ("9000", "9001", Everybody),
        ("77777", "77778", Everybody),
        ("ArithmeticException", "RuntimeException", Everybody),
        ("System::gc", "Thread::yield", Everybody),
        ("\"x\" +", "\"y\" +", Everybody),
        ("number > 4", "number >= 4", Everybody),
    ];
    let edited = cases.iter().map(|(from, to, _)| SOURCE.replace(from, to));
    let sources = Vec::from_iter(edited.chain([SOURCE.to_owned()]));
    let dir = compile(&sources);
    let inputs =
        |place: usize| [false, true].map(|it| observe(&dir.path().join(place.to_string()), it).0);
    let before = inputs(cases.len());
    let ran = methods_run(&before[0].encode()).unwrap();
    assert_eq!(ran[0], method_id("Subject", "<init>", "(I)V"));
    for (place, (from, _, expected)) in cases.iter().enumerate() {
        assert_ne!(sources[place], SOURCE, "{from}");
        let affects = match inputs(place) {
            after if after[0] != before[0] => Everybody,
            after if after[1] != before[1] => Reflection,
            _ => Nobody,
        };
        assert_eq!(affects, *expected, "{from}");
    }
}

fn runner() -> TestRunner {
    TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 1500,
        failure_persistence: None,
        ..ProptestConfig::default()
    })
}

fn damaged(bytes: &[u8]) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop::collection::vec((any::<Index>(), any::<u8>()), 1..4);
    edits.prop_map(|edits| {
        let mut damaged = bytes.to_owned();
        for (place, byte) in edits {
            *place.get_mut(&mut damaged) = byte;
        }
        damaged
    })
}

#[test]
fn a_damaged_class_is_probed_or_passed_over_and_damaged_inputs_are_read_or_refused() {
    let dir = compile(&[SOURCE.to_owned()]);
    let classes = dir.path().join("0");
    let encoded = BASE64_STANDARD.decode(observe(&classes, true).0.encode());
    let decode = |bytes: Vec<u8>| {
        if let Some(inputs) = Inputs::decode(&BASE64_STANDARD.encode(bytes)) {
            prop_assert_eq!(Inputs::decode(&inputs.encode()), Some(inputs));
        }
        Ok(())
    };
    runner().run(&damaged(&encoded.unwrap()), decode).unwrap();

    let file = classes.join("Subject.class");
    let load = |bytes: Vec<u8>| {
        fs::write(&file, bytes).unwrap();
        let (inputs, probed) = observe(&classes, true);
        prop_assert!(probed.is_none_or(|it| ClassFile::parse(&it).is_ok()));
        prop_assert_eq!(Inputs::decode(&inputs.encode()), Some(inputs));
        Ok(())
    };
    runner()
        .run(&damaged(&fs::read(&file).unwrap()), load)
        .unwrap();
}
