//! Compiles each Java part into a jar that the library embeds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use walkdir::WalkDir;

fn main() {
    println!("cargo::rerun-if-env-changed=JAVA_HOME");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    std::thread::scope(|scope| {
        for part in ["maven", "reset", "runner"] {
            scope.spawn(|| build_jar(Path::new(part), &out));
        }
    });
}

/// `src` is compiled against the signatures in `stubs`, and packed with all of `resources`.
fn build_jar(part: &Path, out: &Path) {
    println!("cargo::rerun-if-changed={}", part.display());
    let classes = out.join(part);
    if classes.exists() {
        fs::remove_dir_all(&classes).expect("remove old classes");
    }
    let sources = WalkDir::new(part.join("src"))
        .into_iter()
        .map(|entry| entry.expect("list Java sources").into_path())
        .filter(|path| path.extension().is_some_and(|ext| ext == "java"));
    run(jdk_tool("javac")
        // Newer compilers warn that release 8 is old, which `-options` silences.
        .args(["--release", "8", "-Xlint:all,-options", "-Werror"])
        .args(["-encoding", "UTF-8", "-implicit:none", "-sourcepath"])
        .arg(part.join("stubs"))
        .arg("-d")
        .arg(&classes)
        .args(sources));

    let mut jar = jdk_tool("jar");
    jar.args(["--create", "--no-compress", "--no-manifest", "--file"])
        .arg(classes.with_extension("jar"))
        .arg("-C")
        .args([&classes, Path::new(".")]);
    let resources = part.join("resources");
    if resources.exists() {
        jar.arg("-C").args([&resources, Path::new(".")]);
    }
    run(&mut jar);
}

fn jdk_tool(name: &str) -> Command {
    let mut command = match env::var_os("JAVA_HOME") {
        Some(home) => Command::new(Path::new(&home).join("bin").join(name)),
        None => Command::new(name),
    };
    command.arg("-J-XX:TieredStopAtLevel=1");
    command
}

fn run(command: &mut Command) {
    let tool = command.get_program().display().to_string();
    let status = command.status().unwrap_or_else(|error| {
        panic!("building furrow needs a JDK, 17 or later: {tool}: {error}")
    });
    assert!(status.success(), "{tool} failed");
}
