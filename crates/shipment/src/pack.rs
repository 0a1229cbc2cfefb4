//! Chooses a job's files.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use furrow_bytecode::Root;
use furrow_protocol::FORK_NUMBER;
use walkdir::WalkDir;

use crate::bounds::Bounds;
use crate::consent::{Carriers, copies_of, is_class};
use crate::load::{Load, Way, trace};
use crate::mentions::{Mention, mentions};
use crate::outputs::{fetched_by, written_by};
use crate::pattern::fault;
use crate::project::{Project, is_build_folder};
use crate::{
    Doubt, Error, Outputs, Pattern, Reason, Request, Result, Shipment, Unconsented, digests,
    real_path,
};

/// What earlier runs left in a build folder. Surefire's reports hold the properties of their JVMs.
const STALE_OUTPUTS: [&str; 5] = [
    "failsafe-reports",
    "maven-status",
    "site",
    "surefire",
    "surefire-reports",
];
/// A larger folder that a setting names needs `--send`.
const MAX_MENTIONED_FILES: usize = 1000;
const MAX_MENTIONED_BYTES: u64 = 100_000_000;

struct Packer<'a> {
    request: &'a Request<'a>,
    bounds: &'a Bounds<'a>,
    load: Load<'a>,
    projects: Vec<Project>,
    /// What the JVMs will write. An old copy would come back a second time.
    written: Outputs,
    report_folders: HashSet<PathBuf>,
    build_folders: BTreeSet<PathBuf>,
    /// The jars and folders that classes come from.
    code: BTreeSet<PathBuf>,
    /// Ignored files in source folders that are on the class path.
    doubtful: Vec<PathBuf>,
    warnings: Vec<String>,
}

pub fn pack(request: &Request) -> Result<Shipment> {
    let bounds = &Bounds::new(request);
    let launches = || request.suites.iter().map(|suite| &suite.launch);
    let report_folders = request.suites.iter().flat_map(|it| &it.reports_dir);
    let mut packer = Packer {
        request,
        bounds,
        load: Load {
            bounds,
            chosen: Default::default(),
        },
        projects: Vec::new(),
        written: Outputs::default(),
        report_folders: report_folders.map(|it| real_path(it)).collect(),
        build_folders: BTreeSet::new(),
        code: BTreeSet::new(),
        doubtful: Vec::new(),
        warnings: Vec::new(),
    };
    let mut outputs = Vec::new();
    let mut places = Vec::new();
    for (folder, rule) in launches().flat_map(written_by) {
        if !outputs.contains(&rule) {
            outputs.push(rule);
            places.push(Mention::Place(folder));
        }
    }
    packer.written.allow(&outputs, UNIX_EPOCH);
    outputs.extend(request.fetch.iter().flat_map(fetched_by));

    packer.survey();
    for launch in launches() {
        let lists = [
            &launch.class_path,
            &launch.provider_path,
            &launch.module_path,
        ];
        for entry in lists.into_iter().flatten() {
            packer.add_code(entry, Reason::ClassPath)?;
        }
        places.push(Mention::Place(launch.working_dir.clone()));
    }
    packer.add_build_outputs()?;
    packer.add_project_files();
    let mut seen = HashSet::new();
    for mention in launches().flat_map(mentions).chain(places) {
        if !seen.contains(&mention) {
            packer.add_mentioned(&mention)?;
            seen.insert(mention);
        }
    }
    for pattern in request.send {
        packer.add_named(pattern)?;
    }
    packer.check_consent()?;

    let mut warnings = packer.warnings;
    let items = digests::itemize(packer.load.chosen, request, &mut warnings)?;
    Ok(Shipment {
        items,
        outputs,
        warnings,
    })
}

impl Packer<'_> {
    /// Finds the projects and build folders. A build's modules need not be inside its folder.
    fn survey(&mut self) {
        let request = self.request;
        let launches = || request.suites.iter().map(|suite| &suite.launch);
        let modules = launches().filter_map(|it| it.properties.get("basedir"));
        let modules = BTreeSet::from_iter(modules.map(|it| real_path(it.as_ref())));
        let mut root = request.root.map(real_path);
        for dir in [&real_path(request.project)].into_iter().chain(&modules) {
            if self.project_of(dir).is_none() {
                let root = root.take();
                let root = root.as_deref().or(request.root.map(|_| dir.as_path()));
                let mut project = Project::around(dir, root, self.bounds);
                self.warnings.append(&mut project.warnings);
                self.projects.push(project);
            }
        }
        let code = launches().flat_map(|it| it.class_path.iter().chain(&it.module_path));
        for entry in BTreeSet::from_iter(code) {
            let entry = real_path(entry);
            let Some(folder) = entry.parent() else {
                continue;
            };
            let is_in_module = modules.iter().any(|it| folder.starts_with(it));
            let is_renamed = entry.ends_with("test-classes") && !modules.contains(folder);
            if is_build_folder(folder) || (is_in_module && is_renamed) {
                self.build_folders.insert(folder.to_owned());
            }
        }
    }

    fn project_of(&self, real: &Path) -> Option<&Project> {
        self.projects.iter().find(|it| real.starts_with(&it.root))
    }

    fn is_visible(&self, real: &Path) -> bool {
        self.projects.iter().any(|it| it.visible.contains(real))
    }

    fn is_stale(&self, real: &Path) -> bool {
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let is_report = || {
            let folder = real.parent().unwrap_or(real);
            name.starts_with("TEST-") && self.report_folders.contains(folder)
        };
        let is_left_by_a_run = |path: &Path| {
            let is_coverage = path.extension().is_some_and(|it| it == "exec");
            (is_coverage || STALE_OUTPUTS.iter().any(|it| path.ends_with(it)))
                && (path.parent())
                    .is_some_and(|it| self.build_folders.contains(it) || is_build_folder(it))
        };
        is_report()
            || real.ancestors().any(is_left_by_a_run)
            || self.written.merge_for(real).is_some()
    }

    fn add_code(&mut self, entry: &Path, reason: Reason) -> Result<()> {
        let mut pending = vec![(entry.to_owned(), true)];
        while let Some((entry, is_named)) = pending.pop() {
            let way = trace(&entry);
            let real = &way.end;
            if self.bounds.is_shared(real) && is_named {
                return Err(Error::TooWide(entry));
            }
            if !real.exists() || self.bounds.is_shared(real) {
                continue;
            }
            self.load.add_way(&way, reason);
            if !self.code.insert(real.clone()) {
                continue;
            }
            if real.is_dir() {
                self.add_class_folder(real, reason)?;
            } else if let Ok(jar) = Root::open(real, 0) {
                pending.extend(jar.links().map(|link| (link, false)));
            }
        }
        Ok(())
    }

    fn add_class_folder(&mut self, folder: &Path, reason: Reason) -> Result<()> {
        let is_built = self.build_folders.iter().any(|it| folder.starts_with(it));
        let sources = self.project_of(folder);
        let sources = sources.filter(|it| !is_built && it.is_source_folder(folder));
        let may_travel =
            |file: &PathBuf| sources.is_none_or(|it| is_class(file) || it.visible.contains(file));
        let (sure, doubtful): (Vec<_>, _) = self.tree(folder)?.into_iter().partition(may_travel);
        sure.iter().for_each(|file| self.load.add(file, reason));
        let doubtful = doubtful.into_iter();
        self.doubtful.extend(doubtful.filter(|it| !it.is_dir()));
        Ok(())
    }

    /// What a folder holds, apart from what is barred or stale. It follows no link.
    fn tree(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let walk = WalkDir::new(folder).into_iter();
        let is_named = self.is_stale(folder);
        let is_wanted = |path: &Path| !self.bounds.bars(path) && (is_named || !self.is_stale(path));
        let found = walk.filter_entry(|it| it.depth() == 0 || is_wanted(it.path()));
        let unreadable = |error: walkdir::Error| Error::Read {
            path: error.path().unwrap_or(folder).to_owned(),
            cause: error.into(),
        };
        found
            .map(|it| Ok(it.map_err(unreadable)?.into_path()))
            .collect()
    }

    fn add_tree(&mut self, folder: &Path, reason: Reason) -> Result<()> {
        for path in self.tree(folder)? {
            self.load.add(&path, reason);
        }
        Ok(())
    }

    fn add_build_outputs(&mut self) -> Result<()> {
        for folder in self.build_folders.clone().iter().filter(|it| it.is_dir()) {
            self.add_tree(folder, Reason::BuildOutput)?;
            // Tests may write into these.
            let stale = STALE_OUTPUTS.iter().map(|name| folder.join(name));
            for stale in stale.filter(|it| it.is_dir()) {
                self.load.add(&stale, Reason::BuildOutput);
            }
        }
        Ok(())
    }

    fn add_project_files(&mut self) {
        for project in &self.projects {
            for path in project.visible.iter().chain(&project.empty) {
                if !self.is_stale(path) && !self.bounds.is_shared(path) {
                    self.load.add(path, Reason::Project);
                }
            }
        }
    }

    fn add_mentioned(&mut self, mention: &Mention) -> Result<()> {
        let reason = Reason::JvmArgument;
        let (path, wants_contents) = match mention {
            Mention::Code(path) => return self.add_code(path, reason),
            Mention::Value(path) | Mention::Word(path) => (path, true),
            Mention::Place(path) => (path, false),
        };
        if path.to_string_lossy().contains(FORK_NUMBER) {
            let each_fork = path.to_string_lossy().replace(FORK_NUMBER, "[0-9]*");
            let found = Pattern::new("/".as_ref(), &each_fork).map(|it| self.matches(&it));
            let again = if wants_contents {
                Mention::Value
            } else {
                Mention::Place
            };
            let mut found = found.unwrap_or_default().into_iter();
            return found.try_for_each(|it| self.add_mentioned(&again(it)));
        }
        let way = trace(path);
        let real = &way.end;
        // The project's own links lead only to what travels anyway.
        let is_lured = way
            .through
            .iter()
            .any(|it| it.is_symlink() && self.is_visible(it));
        let is_agents_own = self.bounds.is_system(real) || self.bounds.is_shared(real);
        let is_wanted = real.is_dir() || (wants_contents && real.is_file());
        if !is_wanted || is_agents_own || self.is_stale(real) || (is_lured && !self.load.has(real))
        {
            return Ok(());
        }
        let is_private = self.is_private(&way);
        if real.is_file() && is_private {
            self.warn_of(real, std::slice::from_ref(real), "stays here");
            return Ok(());
        }
        self.load.add_way(&way, reason);
        if !wants_contents || !real.is_dir() || self.is_own(real) || self.bounds.bars(real) {
            return Ok(());
        }
        if self.is_visible(real) {
            return self.add_ignored_data(mention, real);
        }
        let is_sure = matches!(mention, Mention::Value(_)) && self.project_of(real).is_some();
        let contents = WalkDir::new(real).into_iter();
        let contents = contents.map(|it| it.ok().map(walkdir::DirEntry::into_path));
        let is_built = self.build_folders.iter().any(|it| real.starts_with(it));
        if !is_private && (is_sure || is_built || is_small(contents)) {
            if !is_built {
                self.refuse_a_guess(mention, real, &self.tree(real)?)?;
            }
            return self.add_tree(real, reason);
        }
        self.warn_of(real, std::slice::from_ref(real), "travels empty");
        Ok(())
    }

    /// `basedir`, `PWD` and their like say where the project is, and nothing of what tests need.
    fn is_own(&self, folder: &Path) -> bool {
        let launches = || self.request.suites.iter().map(|suite| &suite.launch);
        let modules = launches().filter_map(|it| it.properties.get("basedir"));
        let roots = self.projects.iter().map(|it| it.root.as_path());
        let mut own = modules
            .map(Path::new)
            .chain(roots)
            .chain([self.request.project]);
        own.any(|it| real_path(it).starts_with(folder))
            || (self.is_visible(folder)
                && launches().any(|it| real_path(&it.working_dir) == folder))
    }

    /// Whether a path leads to the user's or the system's settings. A project may lie among them.
    fn is_private(&self, way: &Way) -> bool {
        let project = self.project_of(&way.end);
        let links = way.through.iter().filter(|it| it.is_symlink());
        let mut steps = links.chain([&way.end]);
        project.is_none_or(|it| self.bounds.is_shared(&it.root))
            && !self.bounds.is_artifact(&way.end)
            && steps.any(|it| self.bounds.holds_settings(it))
    }

    /// Takes the ignored files of a folder whose other files travel with the project.
    fn add_ignored_data(&mut self, mention: &Mention, folder: &Path) -> Result<()> {
        let ignored = self.projects.iter().flat_map(|it| &it.ignored);
        let ignored = ignored.filter(|it| it.starts_with(folder) && !self.is_stale(it));
        // A module's ignored files are its user's own, and its resources need consent.
        let is_data = |file: &PathBuf| {
            let mut folders = file.ancestors().take_while(|it| it.starts_with(folder));
            !folders.any(|it| it.join("pom.xml").is_file()) && !file.ancestors().any(is_resources)
        };
        let (mut data, mut left): (Vec<_>, Vec<_>) = ignored.cloned().partition(is_data);
        if !is_small(data.iter().cloned().map(Some)) {
            left.append(&mut data);
        }
        self.refuse_a_guess(mention, folder, &data)?;
        for file in data {
            self.load.add(&file, Reason::JvmArgument);
        }
        self.warn_of(folder, &left, "travels without what git ignores");
        Ok(())
    }

    /// To send files for a word that may match by chance could leak them, and to leave them could
    /// turn tests green.
    fn refuse_a_guess(&self, mention: &Mention, folder: &Path, contents: &[PathBuf]) -> Result<()> {
        let is_open = |path: &PathBuf| !path.is_dir() && !self.is_settled(path);
        match mention {
            Mention::Word(_) if contents.iter().any(is_open) => {
                Err(Error::Ambiguous(folder.to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// Whether the user or another reason has decided the path's fate.
    fn is_settled(&self, path: &Path) -> bool {
        self.request.send.iter().any(|it| it.matches(path))
            || self.bounds.withholds(path)
            || (path.is_file() && self.load.has(path))
    }

    /// Warns of a path that a setting names, unless all of `left` is settled.
    fn warn_of(&mut self, named: &Path, left: &[PathBuf], fate: &str) {
        if !left.iter().all(|it| self.is_settled(it)) {
            self.warnings.push(format!(
                "a JVM setting names {}, which {fate} unless --send names it",
                named.display()
            ));
        }
    }

    fn matches(&self, pattern: &Pattern) -> Vec<PathBuf> {
        let start = real_path(&pattern.start);
        if pattern.is_literal {
            return Vec::from_iter(start.exists().then_some(start));
        }
        let walk = WalkDir::new(start).min_depth(1);
        let mut walk = walk
            .max_depth(pattern.depth().unwrap_or(usize::MAX))
            .into_iter();
        let mut found = Vec::new();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let is_barred = self.bounds.bars(entry.path());
            let is_match = !is_barred && pattern.matches(entry.path());
            if (is_barred || is_match) && entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
            found.extend(is_match.then(|| entry.into_path()));
        }
        found
    }

    fn add_named(&mut self, pattern: &Pattern) -> Result<()> {
        let found = self.matches(pattern);
        if found.is_empty() {
            return match pattern.is_confined {
                true => Ok(()),
                false => Err(fault(&pattern.text, "--send matches nothing")),
            };
        }
        self.load.add_way(&trace(&pattern.start), Reason::Named);
        for path in found {
            self.load.add(&path, Reason::Named);
            if path.is_dir() && !path.is_symlink() {
                self.add_tree(&path, Reason::Named)?;
            }
        }
        Ok(())
    }

    /// Gives the links whose ends stay here, with those ends.
    fn broken_links(&mut self) -> Vec<(PathBuf, PathBuf, Reason)> {
        let links = self.load.chosen.iter().filter(|(_, it)| it.0.is_symlink());
        let links = Vec::from_iter(links.map(|(path, it)| (path.clone(), it.1)));
        let mut broken = Vec::new();
        for (link, reason) in links {
            let way = trace(&link);
            if self.load.has(&way.end) {
                self.load.add_way(&way, reason);
            } else if way.end.exists()
                && !self.bounds.is_system(&way.end)
                && !self.bounds.withholds(&way.end)
            {
                broken.push((link, way.end, reason));
            }
        }
        broken
    }

    fn check_consent(&mut self) -> Result<()> {
        let mut unconsented = Vec::new();
        let mut suspects = Vec::new();
        for (link, end, reason) in self.broken_links() {
            if reason == Reason::ClassPath {
                unconsented.push(Unconsented {
                    source: end,
                    carrier: link,
                    doubt: Doubt::Linked,
                });
                continue;
            }
            self.warnings.push(format!(
                "{} links to {}, which stays here unless --send names it",
                link.display(),
                end.display()
            ));
            suspects.extend(end.is_file().then_some(link));
        }
        let stays = |path: &&PathBuf| !self.load.chosen.contains_key(*path);
        unconsented.extend(self.doubtful.iter().filter(stays).map(|it| Unconsented {
            source: it.clone(),
            carrier: it.clone(),
            doubt: Doubt::Ignored,
        }));
        let ignored = self.projects.iter().flat_map(|it| &it.ignored);
        let ignored = ignored.filter(stays).filter(|it| !self.is_stale(it));
        suspects.extend(ignored.cloned());
        let carriers = Carriers {
            load: &self.load,
            projects: &self.projects,
            code: &self.code,
            build_folders: &self.build_folders,
        };
        let mut copies = copies_of(suspects, &carriers);
        let is_named = |path: &Path| self.request.send.iter().any(|it| it.matches(path));
        copies.retain(|it| !is_named(&it.carrier));
        unconsented.append(&mut copies);
        unconsented.sort();
        unconsented.dedup();
        match unconsented.is_empty() {
            true => Ok(()),
            false => Err(Error::Consent(unconsented)),
        }
    }
}

/// One of Maven's default folders of resources, such as `src/test/resources`.
fn is_resources(folder: &Path) -> bool {
    let sources = folder.ancestors().nth(2);
    folder.ends_with("resources") && sources.is_some_and(|it| it.ends_with("src"))
}

/// `None` stands for something that cannot be read.
fn is_small(paths: impl Iterator<Item = Option<PathBuf>>) -> bool {
    let mut bytes = 0;
    paths.enumerate().all(|(count, path)| {
        let about = path.and_then(|it| it.symlink_metadata().ok());
        bytes += about.as_ref().map_or(0, |it| it.len());
        about.is_some() && count <= MAX_MENTIONED_FILES && bytes <= MAX_MENTIONED_BYTES
    })
}
