//! How far the build goes, and which modules it has to package.

use std::collections::{HashMap, HashSet};

use super::messages::{Binding, Dependency, Project};

const AFTER_TEST: [&str; 8] = [
    "prepare-package",
    "package",
    "pre-integration-test",
    "integration-test",
    "post-integration-test",
    "verify",
    "install",
    "deploy",
];

/// The kinds of dependency for which Maven can give a sibling's folder of classes.
const NEED_NO_ARCHIVE: [&str; 6] = ["jar", "test-jar", "pom", "ejb", "bundle", "maven-plugin"];

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    pub goals: Vec<String>,
    /// Whether the user asked for anything after the tests.
    pub goes_past_tests: bool,
    /// The projects that stop at `test`, although the goal is `package`.
    pub unpackaged: Vec<String>,
}

pub fn is_after_test(phase: &str) -> bool {
    AFTER_TEST.contains(&phase)
}

impl Plan {
    /// `goals` are the user's own, and may be none.
    pub fn new(goals: &[String], projects: &[Project]) -> Self {
        let mut goals = goals.to_vec();
        let first_to_test = goals
            .iter()
            .position(|goal| runs_tests(goal))
            .unwrap_or_else(|| {
                goals.push("test".to_owned());
                goals.len() - 1
            });
        let goes_past_tests =
            first_to_test + 1 < goals.len() || is_after_test(&goals[first_to_test]);
        let packaged = to_package(projects);
        let mut unpackaged = Vec::new();
        if !packaged.is_empty()
            && !goals.iter().any(|goal| is_after_test(goal))
            && goals[first_to_test] == "test"
        {
            goals[first_to_test] = "package".to_owned();
            let others = projects
                .iter()
                .enumerate()
                .filter(|(index, _)| !packaged.contains(index));
            unpackaged = others.map(|(_, project)| project.id.clone()).collect();
        }
        Self {
            goals,
            goes_past_tests,
            unpackaged,
        }
    }
}

fn runs_tests(goal: &str) -> bool {
    let goal = goal.split('@').next().unwrap_or(goal);
    goal == "test" || is_after_test(goal) || (goal.contains("surefire") && goal.ends_with(":test"))
}

/// The places of the projects whose archives a sibling needs, and of all that those are built from.
fn to_package(projects: &[Project]) -> HashSet<usize> {
    let places: HashMap<_, _> = projects
        .iter()
        .enumerate()
        .map(|(place, project)| ((&project.group, &project.artifact), place))
        .collect();
    let place_of = |dependency: &Dependency| {
        places
            .get(&(&dependency.group, &dependency.artifact))
            .copied()
    };

    let mut pending = Vec::new();
    for project in projects {
        let unpacks_all = early_goals(project, &["copy-dependencies", "unpack-dependencies"])
            .next()
            .is_some();
        let is_modular = project
            .source_roots
            .iter()
            .any(|root| root.join("module-info.java").exists());
        for dependency in &project.dependencies {
            let sibling = place_of(dependency).filter(|place| {
                let sibling = &projects[*place];
                unpacks_all
                    || is_archive(dependency)
                    || is_shaded(sibling)
                    || (is_modular && names_module_late(sibling))
            });
            pending.extend(sibling);
        }
        for (setting, item) in
            early_goals(project, &["copy", "unpack"]).flat_map(|binding| &binding.settings)
        {
            if setting == "artifactId" {
                pending.extend(
                    projects
                        .iter()
                        .position(|sibling| sibling.artifact == *item),
                );
            }
        }
    }
    let mut packaged = HashSet::new();
    while let Some(place) = pending.pop() {
        if packaged.insert(place) {
            pending.extend(projects[place].dependencies.iter().filter_map(place_of));
        }
    }
    packaged
}

fn is_archive(dependency: &Dependency) -> bool {
    !NEED_NO_ARCHIVE.contains(&dependency.kind.as_str())
        || !matches!(dependency.classifier.as_deref(), None | Some("" | "tests"))
}

/// Whether the project's main jar holds other classes than its folder does.
fn is_shaded(project: &Project) -> bool {
    active(project).any(|binding| match binding.plugin.as_str() {
        "maven-shade-plugin" => setting(binding, "shadedArtifactAttached") != Some("true"),
        "maven-assembly-plugin" => setting(binding, "appendAssemblyId") == Some("false"),
        "maven-bundle-plugin" => setting(binding, "Embed-Dependency").is_some(),
        plugin => plugin == "jarjar-maven-plugin",
    })
}

/// Whether only the project's jar has a module name.
fn names_module_late(project: &Project) -> bool {
    active(project).any(|binding| {
        binding.plugin == "moditect-maven-plugin"
            || setting(binding, "Automatic-Module-Name").is_some()
    })
}

/// The executions of the dependency plugin that run one of `goals` by the time of the tests.
fn early_goals<'a>(project: &'a Project, goals: &'a [&str]) -> impl Iterator<Item = &'a Binding> {
    active(project).filter(|binding| {
        binding.plugin == "maven-dependency-plugin"
            && !binding.phase.as_deref().is_some_and(is_after_test)
            && binding
                .goals
                .iter()
                .any(|goal| goals.contains(&goal.as_str()))
    })
}

fn active(project: &Project) -> impl Iterator<Item = &Binding> {
    project
        .bindings
        .iter()
        .filter(|binding| !binding.goals.is_empty() && binding.phase.as_deref() != Some("none"))
}

fn setting<'a>(binding: &'a Binding, name: &str) -> Option<&'a str> {
    binding
        .settings
        .iter()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `app` depends on `lib`, which depends on `base`.
    fn chain() -> Vec<Project> {
        let project = |name: &str, needs: Option<&str>| Project {
            id: name.to_owned(),
            artifact: name.to_owned(),
            dependencies: Vec::from_iter(needs.map(|needed| Dependency {
                artifact: needed.to_owned(),
                kind: "jar".to_owned(),
                ..Dependency::default()
            })),
            ..Project::default()
        };
        vec![
            project("base", None),
            project("lib", Some("base")),
            project("app", Some("lib")),
        ]
    }

    fn binding(plugin: &str, goal: &str, phase: Option<&str>, setting: (&str, &str)) -> Binding {
        Binding {
            plugin: format!("maven-{plugin}-plugin"),
            phase: phase.map(str::to_owned),
            goals: vec![goal.to_owned()],
            settings: vec![(setting.0.to_owned(), setting.1.to_owned())],
        }
    }

    fn plan(goals: &str, projects: &[Project]) -> (String, bool, String) {
        let plan = Plan::new(
            &Vec::from_iter(goals.split_whitespace().map(str::to_owned)),
            projects,
        );
        (
            plan.goals.join(" "),
            plan.goes_past_tests,
            plan.unpackaged.join(" "),
        )
    }

    #[test]
    fn test_is_added_unless_a_goal_reaches_it() {
        for (given, goals, goes_past_tests) in [
            ("", "test", false),
            ("clean", "clean test", false),
            ("surefire:test@fast", "surefire:test@fast", false),
            ("clean verify", "clean verify", true),
            ("test jacoco:report", "test jacoco:report", true),
        ] {
            assert_eq!(
                plan(given, &chain()),
                (goals.to_owned(), goes_past_tests, String::new())
            );
        }
    }

    #[test]
    fn a_needed_archive_is_packaged_with_what_it_is_built_from() {
        let changes: [fn(&mut [Project]); 5] = [
            |p| p[2].dependencies[0].classifier = Some("all".to_owned()),
            |p| p[2].dependencies[0].kind = "zip".to_owned(),
            |p| {
                p[1].bindings
                    .push(binding("shade", "shade", None, ("", "")))
            },
            |p| {
                p[2].bindings
                    .push(binding("dependency", "unpack", None, ("artifactId", "lib")))
            },
            |p| {
                p[2].bindings
                    .push(binding("dependency", "copy-dependencies", None, ("", "")))
            },
        ];
        for change in changes {
            let mut projects = chain();
            change(&mut projects);
            assert_eq!(
                plan("", &projects),
                ("package".to_owned(), false, "app".to_owned())
            );
            assert_eq!(
                plan("verify", &projects),
                ("verify".to_owned(), true, String::new())
            );
        }
    }

    #[test]
    fn an_archive_that_no_test_needs_is_not_built() {
        let changes: [fn(&mut [Project]); 4] = [
            |p| p[2].dependencies[0].classifier = Some("tests".to_owned()),
            |p| {
                p[2].bindings
                    .push(binding("shade", "shade", None, ("", "")))
            },
            |p| {
                p[1].bindings.push(binding(
                    "shade",
                    "shade",
                    None,
                    ("shadedArtifactAttached", "true"),
                ))
            },
            |p| {
                p[2].bindings.push(binding(
                    "dependency",
                    "copy-dependencies",
                    Some("package"),
                    ("", ""),
                ))
            },
        ];
        for change in changes {
            let mut projects = chain();
            change(&mut projects);
            assert_eq!(plan("", &projects).0, "test");
        }
    }
}
