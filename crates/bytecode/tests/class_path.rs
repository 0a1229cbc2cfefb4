//! Classes are found where the JVM would find them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use furrow_bytecode::{ClassPath, Root, RootCache};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use rawzip::{CompressionMethod, ZipArchiveWriter};

fn write(dir: &Path, files: &[(&str, &str)]) {
    for (name, contents) in files {
        fs::create_dir_all(dir.join(name).with_file_name("")).unwrap();
        fs::write(dir.join(name), contents).unwrap();
    }
}

fn jar(path: PathBuf, files: &[(&str, &str)]) -> PathBuf {
    let mut archive = ZipArchiveWriter::new(fs::File::create(&path).unwrap());
    for (name, contents) in files {
        let file = archive
            .new_file(*name)
            .compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
        writer.write_all(contents.as_bytes()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    path
}

fn read(paths: &[PathBuf], java_version: u32, class: &str) -> Option<String> {
    let class_path = ClassPath::open(paths, java_version, &RootCache::default());
    Some(String::from_utf8(class_path.find(class)?.read(class).unwrap()).unwrap())
}

#[test]
fn the_first_entry_wins_and_a_manifest_links_to_more() {
    let dir = tempfile::tempdir().unwrap();
    let manifest = "Manifest-Version: 1.0\r\nClass-Path: first.jar my%20cla\r\n sses/\r\n\r\n";
    let first = jar(
        dir.path().join("first.jar"),
        &[("META-INF/MANIFEST.MF", manifest), ("a/A.class", "first")],
    );
    write(
        dir.path(),
        &[
            ("my classes/a/A.class", "linked"),
            ("my classes/a/B.class", "linked"),
            ("läst/a/B.class", "last"),
            ("läst/a/C.class", "last"),
        ],
    );
    let paths = [dir.path().join("absent"), first, dir.path().join("läst")];
    let found =
        ["a/A", "a/B", "a/C", "a/D"].map(|class| read(&paths, 17, class).unwrap_or_default());
    assert_eq!(found, ["first", "linked", "last", ""]);
}

#[test]
fn a_multi_release_jar_gives_the_newest_class_that_the_jdk_takes() {
    let dir = tempfile::tempdir().unwrap();
    for (manifest, expected) in [
        ("Multi-Release: true\n", ["base", "11", "21"]),
        ("", ["base"; 3]),
    ] {
        let files = [
            ("META-INF/MANIFEST.MF", manifest),
            ("META-INF/versions/21/A.class", "21"),
            ("META-INF/versions/11/A.class", "11"),
            ("A.class", "base"),
        ];
        let paths = [jar(dir.path().join("a.jar"), &files)];
        assert_eq!(
            [8, 17, 25].map(|version| read(&paths, version, "A").unwrap()),
            expected
        );
    }
}

#[test]
fn a_damaged_jar_is_an_error_or_reads_true() {
    let dir = tempfile::tempdir().unwrap();
    let contents = "some text that deflates, some text that deflates";
    let path = jar(
        dir.path().join("a.jar"),
        &[("META-INF/MANIFEST.MF", "A: b\n"), ("A.class", contents)],
    );
    let sound = fs::read(&path).unwrap();
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 2_000,
        ..ProptestConfig::default()
    };
    let checked = TestRunner::new(config).run(&(any::<Index>(), any::<u8>()), |(place, value)| {
        let mut damaged = sound.clone();
        *place.get_mut(&mut damaged) = value;
        fs::write(&path, damaged).unwrap();
        match Root::open(&path, 17).and_then(|root| root.read("A")) {
            Ok(bytes) => prop_assert_eq!(bytes, contents.as_bytes()),
            Err(error) => prop_assert!(error.to_string().contains("a.jar")),
        }
        Ok(())
    });
    checked.unwrap();
}
