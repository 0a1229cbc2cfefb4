//! Ignored files that the build has copied.

use furrow_shipment::Error;

use crate::workspace::Workspace;

const KEY: &str = "repo/cart/src/test/resources/key.pem";
const COPY: &str = "repo/cart/target/test-classes/key.pem";
const SECRET: &str = "a secret of some length";

/// Each source that needs consent, with what carries it.
fn unconsented(space: &Workspace) -> Vec<[String; 2]> {
    match space.try_pack() {
        Ok(_) => Vec::new(),
        Err(Error::Consent(files)) => {
            let short = |path| space.short(path);
            Vec::from_iter(files.iter().map(|it| [&it.source, &it.carrier].map(short)))
        }
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_copy_needs_consent_whether_it_is_plain_filtered_or_renamed() {
    let renamed = "repo/cart/target/keys/server.txt";
    for (copy, contents) in [(COPY, SECRET), (COPY, "filtered"), (renamed, SECRET)] {
        let mut space = Workspace::new();
        space.write(KEY, SECRET);
        assert!(unconsented(&space).is_empty());
        space.write(copy, contents);
        assert_eq!(unconsented(&space), [[KEY, copy]]);
        let error = space.try_pack().err().unwrap().to_string();
        assert!(error.contains(KEY) && error.contains("--send"), "{error}");

        space.withhold = vec![KEY];
        assert_eq!(unconsented(&space), [[KEY, copy]]);
        space.withhold = vec![copy];
        assert!(!space.extras().iter().any(|it| it == copy || it == KEY));
        (space.send, space.withhold) = (vec![KEY], Vec::new());
        assert!(space.extras().iter().any(|it| it == copy));
    }
}

#[test]
fn a_copy_in_a_siblings_jar_needs_consent() {
    let source = "repo/core/src/main/resources/tls/key.pem";
    for (jar, contents) in [
        ("repo/core/target/core-1.jar", "filtered"),
        ("m2/core-1-SNAPSHOT.jar", "filtered"),
        ("m2/core-1.jar", SECRET),
    ] {
        let mut space = Workspace::new();
        space.write("repo/core/pom.xml", "");
        space.write(source, SECRET);
        let path = space.jar(jar, &[("tls/key.pem", contents)]);
        space.suite.launch.class_path.push(path);
        assert_eq!(unconsented(&space), [[source, jar]]);
    }
}

#[test]
fn an_ignored_file_that_overrides_a_tracked_one_needs_consent() {
    let space = Workspace::new();
    let copy = "repo/cart/target/test-classes/app.properties";
    space.write("repo/cart/src/test/resources/app.properties", "password=");
    space.write("repo/cart/local/app.properties", SECRET);
    space.write(copy, "password=");
    assert!(unconsented(&space).is_empty());
    space.write(copy, SECRET);
    assert_eq!(
        unconsented(&space),
        [["repo/cart/local/app.properties", copy]]
    );
}

#[test]
fn chance_likeness_needs_none() {
    let mut space = Workspace::new();
    // An IDE's output, with its own copy of a filtered resource.
    space.write("repo/cart/src/test/resources/version.txt", "${version}");
    space.write(
        "repo/cart/target/test-classes/version.txt",
        "version 1.0 of the cart",
    );
    space.write("repo/local/ide/version.txt", "version 1.0 of the cart");
    space.write("repo/local/ide/acme/Cart.class", "");
    // A library's resource that has the name of an ignored one.
    space.write(KEY, SECRET);
    let library = space.jar("m2/tls-1.jar", &[("key.pem", "a sample")]);
    space.suite.launch.class_path.push(library);
    assert!(unconsented(&space).is_empty());
}

#[test]
fn a_source_folder_on_the_class_path_keeps_its_ignored_files() {
    let mut space = Workspace::new();
    space.write("repo/.env", SECRET);
    space.write("repo/local/A.class", "");
    let repository = space.path("repo");
    space.suite.launch.class_path.push(repository);
    assert_eq!(unconsented(&space), [["repo/.env", "repo/.env"]]);
    space.withhold = vec!["repo/.env"];
    assert_eq!(space.extras(), ["repo/local/A.class"]);
}

#[test]
fn what_a_link_leads_to_needs_consent_on_the_class_path() {
    let mut space = Workspace::new();
    let outside = space.write("outside/id", SECRET);
    let built = "repo/cart/target/test-classes/id";
    space.link(built, &outside);
    assert_eq!(unconsented(&space), [["outside/id", built]]);

    // Some versions of Maven copy what a link leads to.
    std::fs::remove_file(space.path(built)).unwrap();
    space.link("repo/cart/src/test/resources/id", &outside);
    space.write(built, SECRET);
    assert_eq!(
        unconsented(&space),
        [["repo/cart/src/test/resources/id", built]]
    );
    space.send = vec!["repo/cart/src/test/resources/id"];
    assert!(unconsented(&space).is_empty());
}

#[test]
fn a_copy_of_anything_withheld_needs_consent() {
    let copy = "repo/cart/target/test-classes/keys/key.txt";
    for (source, withheld) in [
        (
            "repo/cart/src/test/resources/local/key.txt",
            "repo/cart/src/test/resources/local",
        ),
        (
            "repo/cart/src/test/resources/keys/key.txt",
            "repo/cart/src/**/keys",
        ),
        (
            "repo/cart/src/test/resources/keys/key.txt",
            "repo/cart/src/*/*/keys/key.txt",
        ),
        ("outside/key.txt", "outside"),
    ] {
        let mut space = Workspace::new();
        space.write(source, SECRET);
        space.write(&source.replace("key.txt", "A.class"), "");
        space.write(copy, SECRET);
        space.withhold = vec![withheld];
        assert_eq!(unconsented(&space), [[source, copy]]);
        let error = space.try_pack().err().unwrap().to_string();
        assert!(error.contains("which is withheld"), "{error}");
        space.send = vec![copy];
        let extras = space.extras();
        assert!(extras.contains(&copy.to_owned()) && !extras.contains(&source.to_owned()));
    }
}
