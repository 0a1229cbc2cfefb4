//! Trivial JUnit 5 tests, and a Maven build of many modules.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::runner::Runner;

const GROUP_AND_VERSION: &str = "<groupId>generated</groupId><version>1</version>";

const SETTINGS: &str = "<packaging>pom</packaging>
<properties>
  <maven.compiler.release>8</maven.compiler.release>
  <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
</properties>
<dependencies><dependency>
  <groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId>
  <version>5.10.1</version><scope>test</scope>
</dependency></dependencies>
<build><plugins>
  <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
  <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
  <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.2</version></plugin>
</plugins></build>";

/// The minimal runner on JUnit 5, which Maven resolves for a build of one module.
pub fn runner(folder: &Path) -> Result<Runner> {
    let probe = folder.join("probe");
    write_build(&probe, 1)?;
    let mut maven = Command::new("mvn");
    maven
        .current_dir(probe.join(module_name(0)))
        .args(["-B", "test"]);
    Runner::build(maven, &folder.join("runner"))
}

pub fn test_name(index: usize) -> String {
    format!("Generated{index}Test")
}

pub fn module_name(index: usize) -> String {
    format!("module{index}")
}

/// A class with static state to reset, whose one test passes if the expression `one` is 1.
pub fn test(index: usize, one: &str) -> String {
    let name = test_name(index);
    format!(
        "class {name} {{
    static int[] runs = {{0}};

    @org.junit.jupiter.api.Test
    void runsOnce() {{
        org.junit.jupiter.api.Assertions.assertEquals({one}, ++runs[0]);
    }}
}}
"
    )
}

/// Writes modules that depend on each other as a binary tree. Every third has no tests, and the
/// others have one. Returns the number of tests.
pub fn write_build(root: &Path, modules: usize) -> Result<usize> {
    let mut listed = String::new();
    let mut tests = 0;
    for index in 0..modules {
        let name = module_name(index);
        let module = root.join(&name);
        listed += &format!("<module>{name}</module>\n");
        let (dependency, one) = match index.checked_sub(1).map(|previous| previous / 2) {
            Some(used) => (
                format!(
                    "<dependency>{}</dependency>",
                    coordinates(&module_name(used))
                ),
                format!("Library{used}.one()"),
            ),
            None => (String::new(), "1".to_owned()),
        };
        let parent = coordinates("parent");
        let body = format!("<parent>{parent}</parent><dependencies>{dependency}</dependencies>");
        write_pom(&module, &name, &body)?;
        let library = format!("class Library{index} {{ static int one() {{ return {one}; }} }}\n");
        write(
            &module.join("src/main/java"),
            &format!("Library{index}.java"),
            &library,
        )?;
        if index % 3 != 2 {
            let source = test(index, &format!("Library{index}.one()"));
            write(
                &module.join("src/test/java"),
                &format!("{}.java", test_name(index)),
                &source,
            )?;
            tests += 1;
        }
    }
    write_pom(
        root,
        "parent",
        &format!("{SETTINGS}\n<modules>\n{listed}</modules>"),
    )?;
    Ok(tests)
}

fn coordinates(artifact: &str) -> String {
    format!("{GROUP_AND_VERSION}<artifactId>{artifact}</artifactId>")
}

fn write_pom(folder: &Path, artifact: &str, body: &str) -> Result<()> {
    let own = coordinates(artifact);
    let pom = format!("<project><modelVersion>4.0.0</modelVersion>{own}\n{body}\n</project>\n");
    write(folder, "pom.xml", &pom)
}

fn write(folder: &Path, name: &str, text: &str) -> Result<()> {
    fs::create_dir_all(folder)?;
    Ok(fs::write(folder.join(name), text)?)
}
