//! The README's first command, and what the example says of itself.

mod support;

use std::path::Path;

use support::{Run, furrow};

#[test]
fn the_example_passes_in_one_jvm_but_only_with_a_reset() {
    let home = tempfile::tempdir().unwrap();
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples/shop");
    let run = |isolation| {
        let mut command = furrow(home.path());
        Run::of(
            command
                .args(["run", "--json", "--workers", "1", "--isolation", isolation])
                .arg(&example),
        )
    };
    let reset = run("reset").expect_clean();
    assert_eq!((reset.outcomes().len(), reset.jvms_used()), (4, 1));
    assert!(
        example
            .join("target/surefire-reports/TEST-shop.TaxTest.xml")
            .exists()
    );
    run("none").expect_status(1);
}
