//! Compares each record of a run with what was planted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::faults_suite::{Results, Tests, is_failure};
use crate::harness::{Farm, text};
use crate::support::{Run, files_under};

/// Checks the event stream, the database, the API, the XML, the JSON and the exit status of an ended
/// job. Gives the number of classes that were given up, because faults used up their retries.
pub fn check(farm: &Farm, job: i64, run: &Run, reports: &Path, mut expected: Results) -> usize {
    let events = read_events(farm, job);
    let verdicts: Vec<_> = events
        .iter()
        .filter(|it| it["type"] == "finished")
        .collect();
    let mut streamed = Results::new();
    let mut given_up = BTreeSet::new();
    for verdict in verdicts {
        let class = text(&verdict["class"]);
        let tests = verdict["run"]["tests"].as_array().unwrap().iter();
        let mut tests: Tests = tests
            .map(|it| (text(&it["name"]), text(&it["status"])))
            .collect();
        tests.sort();
        assert!(
            verdict["finding"].is_null(),
            "a test got the blame: {verdict}"
        );
        if verdict["run"]["ending"]["lost"].is_null() {
            assert_eq!(verdict["outcome"], outcome(&tests), "{verdict}");
        } else {
            assert_eq!(verdict["outcome"], "failed", "{verdict}");
            println!("{class} was given up: {}", verdict["run"]["ending"]);
            expected.insert(class.clone(), tests.clone());
            given_up.insert(class.clone());
        }
        let earlier = streamed.insert(class, tests);
        assert!(earlier.is_none(), "a second verdict: {verdict}");
    }

    let has_failures = count(expected.values().flatten(), is_failure) > 0;
    let (state, json_outcome, exit_status) = match (given_up.is_empty(), has_failures) {
        (true, false) => ("passed", "passed", 0),
        (true, true) => ("failed", "failed", 1),
        (false, _) => ("error", "unfinished", 3),
    };
    let end = events.last().unwrap();
    assert_eq!(end["state"], state, "{end}\n{}", run.text);
    assert_eq!(run.status, exit_status, "{}", run.text);
    assert_eq!(run.json["outcome"], json_outcome);
    for class in &given_up {
        let names_it = |line: &str| line.contains("LOST") && line.contains(class);
        assert!(run.text.lines().any(names_it), "{}", run.text);
    }

    assert_same("the event stream", &streamed, &expected);
    assert_same("the database", &read_rows(farm, job), &expected);
    let status = farm.get(&format!("/jobs/{job}"));
    assert_eq!(status["state"], state);
    check_counts(
        &status["tests"],
        expected.values().flatten().map(|(_, it)| it.as_str()),
    );

    // Reports give a class that failed without a failed test an error of its own.
    for class in &given_up {
        let tests = expected.get_mut(class).unwrap();
        if count(&*tests, is_failure) == 0 {
            tests.insert(0, (String::new(), "errored".to_owned()));
        }
    }
    check_counts(&status["classes"], expected.values().map(outcome));
    check_attempts(farm, job, &expected, &given_up);
    assert_same("the XML", &read_xml(reports), &expected);
    check_json(run, &expected);
    given_up.len()
}

/// All events, which must be numbered without a gap and end once.
pub fn read_events(farm: &Farm, job: i64) -> Vec<Value> {
    let reply = farm.call("GET", &format!("/jobs/{job}/events")).send();
    let (numbers, events): (Vec<_>, Vec<_>) = reply.expect_status(200).events().into_iter().unzip();
    assert!(numbers.iter().copied().eq(1..=events.len() as u64));
    let end = events.iter().position(|it| it["type"] == "ended");
    assert_eq!(end, Some(events.len() - 1));
    events
}

fn read_rows(farm: &Farm, job: i64) -> Results {
    let sql = format!("SELECT class, name, status FROM test_results WHERE job_id = {job}");
    let mut results = Results::new();
    for row in farm.query(&sql) {
        let [class, name, status] = row.try_into().unwrap();
        results.entry(class).or_default().push((name, status));
    }
    results.values_mut().for_each(|tests| tests.sort());
    results
}

/// One attempt at each class counts, and the job has left nothing in the tables of open work.
fn check_attempts(farm: &Farm, job: i64, expected: &Results, given_up: &BTreeSet<String>) {
    let verdicts = farm.query(&format!(
        "SELECT class, verdict FROM attempts JOIN units USING (job_id, unit)
         WHERE job_id = {job} AND verdict IS NOT NULL ORDER BY class"
    ));
    let wanted: Vec<_> = (expected.iter())
        .map(|(class, tests)| match given_up.contains(class) {
            true => [class, "lost"],
            false => [class, outcome(tests)],
        })
        .collect();
    assert_eq!(verdicts, wanted);
    for table in ["queue", "shifts", "inquiries"] {
        let rows = farm.query(&format!("SELECT * FROM {table} WHERE job_id = {job}"));
        assert!(rows.is_empty(), "{table}: {rows:?}");
    }
}

fn read_xml(reports: &Path) -> Results {
    let mut results = Results::new();
    for file in files_under(reports) {
        let xml = fs::read_to_string(file).unwrap();
        let document = roxmltree::Document::parse(&xml).unwrap();
        for case in document
            .descendants()
            .filter(|it| it.has_tag_name("testcase"))
        {
            let status = case.children().find_map(|it| match it.tag_name().name() {
                "failure" => Some("failed"),
                "error" => Some("errored"),
                "skipped" => Some("skipped"),
                _ => None,
            });
            let [class, name] = ["classname", "name"].map(|it| case.attribute(it).unwrap());
            let test = (name.to_owned(), status.unwrap_or("passed").to_owned());
            results.entry(class.to_owned()).or_default().push(test);
        }
    }
    results.values_mut().for_each(|tests| tests.sort());
    results
}

fn check_json(run: &Run, expected: &Results) {
    let counts = |it: &Value| json!([it["tests"], it["failed"], it["skipped"]]);
    let wanted = |tests: &[&(String, String)]| {
        let tests = || tests.iter().copied();
        let skipped = count(tests(), |it| it == "skipped");
        json!([tests().len(), count(tests(), is_failure), skipped])
    };
    let all: Vec<_> = expected.values().flatten().collect();
    assert_eq!(counts(&run.json), wanted(&all));
    assert_eq!(run.list("classes").len(), expected.len());
    assert!(run.outcomes().into_keys().eq(expected.keys()));
    for class in run.list("classes") {
        let tests = &expected[&text(&class["name"])];
        assert_eq!(class["outcome"], outcome(tests), "{class}");
        assert_eq!(counts(class), wanted(&Vec::from_iter(tests)), "{class}");
    }
}

fn check_counts<'a>(counts: &Value, statuses: impl Iterator<Item = &'a str>) {
    let mut wanted = BTreeMap::from([("passed", 0), ("failed", 0), ("skipped", 0)]);
    for status in statuses {
        *wanted
            .entry(if is_failure(status) { "failed" } else { status })
            .or_default() += 1;
    }
    assert_eq!(*counts, json!(wanted));
}

/// Names only the first class that differs, since the whole is long.
fn assert_same(record: &str, found: &Results, expected: &Results) {
    for class in expected.keys().chain(found.keys()) {
        let [found, expected] =
            [found, expected].map(|it| it.get(class).filter(|it| !it.is_empty()));
        assert_eq!(found, expected, "{class} in {record}");
    }
}

fn outcome(tests: &Tests) -> &'static str {
    if count(tests, is_failure) > 0 {
        "failed"
    } else if count(tests, |it| it == "passed") > 0 {
        "passed"
    } else {
        "skipped"
    }
}

fn count<'a>(
    tests: impl IntoIterator<Item = &'a (String, String)>,
    counts: impl Fn(&str) -> bool,
) -> usize {
    tests.into_iter().filter(|(_, it)| counts(it)).count()
}
