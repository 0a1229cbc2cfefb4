//! Class data archives of JUnit and of what it loads from the JDK, which halve a JVM's start.
//!
//! The JVM uses an archive only if the jars in it open the class path, but moving JUnit's jars there
//! would change which resources tests find first. So a jar with only their classes goes there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use furrow_bytecode::{ClassPath, Root};
use furrow_protocol::Launch;
use furrow_reset::is_kept_jar;
use rawzip::ZipArchiveWriter;
use tempfile::TempPath;

use crate::home::{ARCHIVES, Home};

const JUNIT_PACKAGES: [&str; 3] = ["junit/", "org/junit/", "org/opentest4j/"];

const ENGINES: [&str; 2] = [
    "org.junit.jupiter.engine.JupiterTestEngine",
    "org.junit.vintage.engine.VintageTestEngine",
];

/// With any of these, an archive is of no use or the user has one already.
const CONFLICTING_FLAGS: [&str; 4] = [
    "-Xbootclasspath",
    "-Xshare",
    "-XX:AOT",
    "-XX:SharedArchiveFile",
];

/// The classes that the archive is trained on.
pub const SAMPLES: [&str; 2] = [
    "furrow.runner.training.JupiterSample",
    "furrow.runner.training.Junit4Sample",
];

/// One archive, which may not have been made yet. Suites with the same JDK and JUnit share it.
pub struct Archive {
    pub jar: PathBuf,
    file: PathBuf,
    junit_jars: Vec<Arc<Root>>,
    /// Classes that the project has its own version of, earlier on its class path.
    shadowed: Vec<String>,
}

impl Archive {
    /// `own_jars` are furrow's, which the archive also depends on.
    pub fn of(
        launch: &Launch,
        class_path: &ClassPath,
        own_jars: &[&Path],
        home: &Path,
    ) -> Option<Self> {
        let conflicts = |flag: &String| CONFLICTING_FLAGS.iter().any(|it| flag.starts_with(it));
        if launch.java_version < 17
            || !launch.module_path.is_empty()
            || launch.jvm_args.iter().any(conflicts)
        {
            return None;
        }
        // The JVM is told to pass over a whole jar of kept classes, so no other may be merged in.
        let is_junit = |root: &Root| {
            let is_junits = |class: &str| JUNIT_PACKAGES.iter().any(|it| class.starts_with(it));
            is_kept_jar(root) && root.class_names().any(is_junits)
        };
        let junit_jars =
            Vec::from_iter(class_path.roots().iter().filter(|it| is_junit(it)).cloned());
        let is_shadowed = |class: &&str| {
            let first = class_path.find(class);
            !first.is_some_and(|first| junit_jars.iter().any(|jar| Arc::ptr_eq(jar, first)))
        };
        let classes = junit_jars.iter().flat_map(|jar| jar.class_names());
        let mut shadowed = Vec::from_iter(classes.filter(is_shadowed).map(str::to_owned));
        shadowed.sort_unstable();

        let java = launch.java.canonicalize().ok()?;
        let mut key = DefaultHasher::new();
        (
            &java,
            java.metadata().ok()?.modified().ok()?,
            own_jars,
            &shadowed,
        )
            .hash(&mut key);
        junit_jars
            .iter()
            .for_each(|jar| jar.digest().hash(&mut key));
        let stem = home.join(format!("{ARCHIVES}/{:016x}", key.finish()));
        let (jar, file) = (stem.with_extension("jar"), stem.with_extension("jsa"));
        Some(Self {
            jar,
            file,
            junit_jars,
            shadowed,
        })
    }

    /// Whether nobody has tried to make it yet.
    pub fn is_untried(&self) -> bool {
        !self.file.exists()
    }

    /// The flags that make a JVM use it, if it has been made.
    pub fn flags(&self, java_version: u32) -> Option<[String; 2]> {
        self.file
            .metadata()
            .ok()
            .filter(|it| it.len() > 0 && self.jar.exists())?;
        // A JVM whose flags do not suit the archive does without, and need not say so.
        let quiet = if java_version < 25 {
            "-Xlog:cds*=off"
        } else {
            "-Xlog:cds*=off,aot*=off"
        };
        Some([
            format!("-XX:SharedArchiveFile={}", self.file.display()),
            quiet.to_owned(),
        ])
    }

    /// Writes the jar. Gives the launch of a JVM that dumps the archive as it exits, and where to.
    pub fn training(&self, suite: &Launch, home: &Home) -> io::Result<(Launch, TempPath)> {
        let jar = self.merge_jars().map_err(io::Error::other)?;
        home.keep(ARCHIVES, &name_of(&self.jar), &jar)?;
        let dir = home.scratch.clone();
        let dump = tempfile::NamedTempFile::new_in(&dir)?.into_temp_path();
        let launch = Launch {
            java: suite.java.clone(),
            java_version: suite.java_version,
            jvm_args: vec![
                format!("-XX:ArchiveClassesAtExit={}", dump.display()),
                "-XX:TieredStopAtLevel=1".to_owned(),
            ],
            class_path: vec![self.jar.clone()],
            working_dir: dir,
            ..Launch::default()
        };
        Ok((launch, dump))
    }

    /// Puts the dump in place. An empty file records that this JDK cannot make one.
    pub fn keep(&self, dump: TempPath, is_whole: bool, home: &Home) -> io::Result<()> {
        let contents = fs::read(dump).ok().filter(|_| is_whole);
        home.keep(
            ARCHIVES,
            &name_of(&self.file),
            &contents.unwrap_or_default(),
        )
    }

    fn merge_jars(&self) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
        let mut merged = ZipArchiveWriter::new(Vec::new());
        let mut add = |name: &str, contents: &[u8]| -> Result<(), rawzip::Error> {
            let (mut entry, config) = merged.new_file(name).start()?;
            let mut writer = config.wrap(&mut entry);
            writer.write_all(contents)?;
            let (_, descriptor) = writer.finish()?;
            entry.finish(descriptor).map(drop)
        };
        let mut taken = BTreeSet::from_iter(self.shadowed.iter().map(String::as_str));
        taken.insert("module-info");
        let mut versions = BTreeMap::new();
        for jar in &self.junit_jars {
            for class in jar.class_names().filter(|it| taken.insert(it)) {
                add(&format!("{class}.class"), &jar.read(class)?)?;
                let package = class.rsplit_once('/').map(|(package, _)| package);
                versions.extend(package.zip(jar.version()));
            }
        }
        // Training has only this jar: JDK 25 wants all of that class path to open any later one.
        let is_merged = |engine: &&str| {
            self.junit_jars
                .iter()
                .any(|it| it.contains(&engine.replace('.', "/")))
        };
        let engines = Vec::from_iter(ENGINES.into_iter().filter(is_merged)).join("\n");
        add(
            "META-INF/services/org.junit.platform.engine.TestEngine",
            engines.as_bytes(),
        )?;
        // JUnit reads its own version from its packages.
        let section =
            |(package, version)| format!("\nName: {package}/\nImplementation-Version: {version}\n");
        let sections = String::from_iter(versions.into_iter().map(section));
        add(
            "META-INF/MANIFEST.MF",
            format!("Manifest-Version: 1.0\n{sections}").as_bytes(),
        )?;
        Ok(merged.finish()?)
    }
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().display().to_string()
}
