//! The method-level analysis, on programs whose dependences are known.

mod support;

use std::fs;
use std::time::Duration;

use furrow_dependence::methods::Configuration::{Ob, Obr, Vta, ZeroCfa};
use furrow_dependence::methods::{self, Budget, Cause, Dependence, Entries, Error};
use furrow_dependence::{Project, Sources};

use crate::support::{Corpus, fixture};

const FOLDERS: [&str; 2] = ["dependence", "dependence-routes"];
const AMPLE: Budget = Budget {
    time: Duration::from_secs(600),
    bytes: 1 << 30,
};

struct Row {
    pair: [usize; 2],
    depends: bool,
    line: String,
}

fn compile(release: u32) -> (Corpus, Project) {
    let corpus = Corpus::compile(&FOLDERS, release, "junit5");
    let project = Project::read(Sources {
        classes: vec![corpus.path("classes")],
        java_home: Some(corpus.java_home.clone()),
        java_version: release,
        ..Sources::default()
    });
    (corpus, project)
}

fn class(project: &Project, name: &str) -> usize {
    project.index_of(&name.replace('.', "/")).expect(name)
}

fn mains(project: &Project) -> Entries {
    let is_main = |&it: &usize| project.classes[it].name.ends_with("/Main");
    Entries::Mains((0..project.classes.len()).filter(is_main).collect())
}

fn rows(project: &Project) -> Vec<Row> {
    let tables = FOLDERS.map(|it| fs::read_to_string(fixture(it).join("expected.tsv")).unwrap());
    let lines = tables.iter().flat_map(|it| it.lines().skip(1));
    let rows = Vec::from_iter(lines.map(|line| {
        let cells = Vec::from_iter(line.split('\t'));
        Row {
            pair: [class(project, cells[0]), class(project, cells[1])],
            depends: cells[2] == "yes",
            line: line.to_owned(),
        }
    }));
    assert!(rows.len() > 90);
    rows
}

/// The rows that it misses, and those that it finds in vain.
fn mistakes(project: &Project, found: &Dependence) -> (Vec<String>, Vec<String>) {
    let mut wrong = rows(project);
    wrong.retain(|it| found.depends[it.pair[0]][it.pair[1]] != it.depends);
    let lines = |depends| {
        let some = wrong.iter().filter(|it| it.depends == depends);
        some.map(|it| it.line.clone()).collect()
    };
    (lines(true), lines(false))
}

#[test]
fn no_configuration_misses_a_dependence_and_each_is_finer_than_the_last() {
    for release in [17, 25] {
        let (_corpus, project) = compile(release);
        let counts = [Vta, ZeroCfa, Ob, Obr].map(|configuration| {
            let [_, in_vain] = [Entries::Public, mains(&project)].map(|entries| {
                let found = methods::analyse(&project, configuration, &entries, AMPLE).unwrap();
                let (missed, in_vain) = mistakes(&project, &found);
                assert!(missed.is_empty(), "{configuration:?}: {missed:#?}");
                in_vain
            });
            assert!(configuration != Obr || in_vain.is_empty(), "{in_vain:#?}");
            in_vain.len()
        });
        assert!(counts.is_sorted_by(|a, b| a > b), "{counts:?}");
    }
}

#[test]
fn each_dependence_has_a_chain_that_says_how() {
    let (_corpus, project) = compile(17);
    let why = |pair| methods::why(&project, Obr, &mains(&project), AMPLE, pair).unwrap();
    for Row {
        pair,
        depends,
        line,
    } in rows(&project)
    {
        let chain = why(pair);
        assert_eq!(chain.is_some(), depends, "{line}");
        if let Some(chain) = chain {
            let to = project.classes[pair[1]].binary_name();
            assert_eq!(chain[0].cause, Cause::Callable, "{line}");
            assert!(chain.last().unwrap().method.starts_with(&to), "{line}");
        }
    }
    let constant = Cause::Heap("initializers.Sizes.DOOR".to_owned());
    for (from, to, cause) in [
        ("texts.Banner", "texts.Name", Cause::Result),
        ("failures.Opener", "failures.Valve", Cause::Throw),
        ("initializers.Door", "initializers.Sizes", constant),
        ("mirrors.ByAnything", "mirrors.Clock", Cause::Reflection),
    ] {
        let chain = why([from, to].map(|it| class(&project, it))).unwrap();
        assert_eq!(chain.last().unwrap().cause, cause, "{chain:?}");
    }
}

#[test]
fn what_it_cannot_see_is_reported() {
    let (_corpus, mut project) = compile(17);
    project.classes.remove(class(&project, "defaults.Marks"));
    let found = methods::analyse(&project, Obr, &mains(&project), AMPLE).unwrap();
    let assumed = found.assumptions;
    assert_eq!(assumed.missing_classes, ["defaults.Marks"]);
    assert_eq!(assumed.opaque_methods, ["mirrors.Native.load()"]);
    assert!(assumed.reflection.contains(&"mirrors.ByName.run()".into()));
    assert!(!assumed.is_blurred);
}

#[test]
fn short_of_memory_it_blurs_without_a_miss_and_then_gives_up() {
    let (corpus, project) = compile(17);
    let project = Project::read(Sources {
        classes: corpus.class_path.split(':').map(Into::into).collect(),
        ..project.sources
    });
    let within =
        |bytes| methods::analyse(&project, Obr, &Entries::Public, Budget { bytes, ..AMPLE });
    let budgets = std::iter::successors(Some(160 << 20), |it| Some(it / 4 * 3));
    let mut results = budgets.map(|it| within(it).unwrap());
    let blurred = results.find(|it| it.assumptions.is_blurred).unwrap();
    assert_eq!(mistakes(&project, &blurred).0, [""; 0]);
    assert_eq!(within(1 << 20).err(), Some(Error::OutOfMemory));
}

#[test]
fn damaged_code_never_stops_it() {
    let (_corpus, mut project) = compile(17);
    let sound = Vec::from_iter(project.classes.iter().map(|it| it.bytes.clone()));
    let mut random = fastrand::Rng::with_seed(4);
    let mut opaque = 0;
    for round in 0..200 {
        for (class, sound) in project.classes.iter_mut().zip(&sound) {
            let mut bytes = sound.clone();
            for _ in 0..random.usize(1..4) {
                // Code follows the constants.
                let start = [0, bytes.len() * 2 / 3][usize::from(random.bool())];
                let place = random.usize(start..bytes.len());
                bytes[place] = [random.u8(..), bytes[place].wrapping_add(1)][round % 2];
            }
            let parsed = furrow_bytecode::ClassFile::parse(&bytes);
            let is_kept = parsed.is_ok_and(|it| it.name == class.name);
            class.bytes = if is_kept { bytes } else { sound.clone() };
        }
        let configuration = [Vta, Obr, Obr][round % 3];
        let found = methods::analyse(&project, configuration, &Entries::Public, AMPLE);
        opaque += found.unwrap().assumptions.opaque_methods.len();
    }
    assert!(opaque > 1000, "{opaque}");
}
