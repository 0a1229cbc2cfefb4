//! `--dry-run`: all that would leave the machine.

use std::collections::BTreeSet;

use furrow_protocol::EntryKind;
use furrow_report::count;
use furrow_shipment::Reason;
use serde::Serialize;

use super::Result;
use super::parcel::Parcel;
use super::table::{joined, show, size, table, word};

#[derive(Serialize)]
struct Document<'a> {
    project: &'a str,
    classes: usize,
    jdks: BTreeSet<u32>,
    requires: &'a BTreeSet<String>,
    /// With their values masked.
    jvm_args: BTreeSet<&'a String>,
    properties: BTreeSet<&'a String>,
    variables: BTreeSet<&'a String>,
    outputs: &'a [String],
    bytes: u64,
    files: Vec<File<'a>>,
}

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    kind: &'static str,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
    reason: Reason,
}

pub fn print_parcel(mut parcel: Parcel, json: bool) -> Result<()> {
    parcel.submission.job.mask();
    let (submission, shipment) = (&parcel.submission, &parcel.shipment);
    let suites = &submission.job.suites;
    let launches = || suites.iter().map(|it| &it.launch);
    let parameters = suites.iter().flat_map(|it| it.framework.parameters.keys());
    let variables = launches().flat_map(|it| &it.environment);
    let files = shipment.items.iter().map(|item| {
        let (kind, target) = match &item.entry.kind {
            EntryKind::File { .. } => ("file", None),
            EntryKind::Folder => ("folder", None),
            EntryKind::Link { target } => ("link", Some(target.as_str())),
        };
        File {
            path: &item.entry.path,
            kind,
            size: item.size(),
            target,
            reason: item.reason,
        }
    });
    let document = Document {
        project: &submission.job.project,
        classes: suites.iter().map(|it| it.classes.len()).sum(),
        jdks: launches().map(|it| it.java_version).collect(),
        requires: &submission.requires,
        jvm_args: launches().flat_map(|it| &it.jvm_args).collect(),
        properties: (launches().flat_map(|it| it.properties.keys()))
            .chain(parameters)
            .collect(),
        variables: variables
            .filter(|it| it.1.is_some())
            .map(|it| it.0)
            .collect(),
        outputs: &submission.outputs,
        bytes: shipment.bytes(),
        files: files.collect(),
    };
    show(json, &document, || document.text())
}

impl Document<'_> {
    fn text(&self) -> String {
        let files = self.files.iter().map(|file| {
            let amount = match file.kind {
                "file" => size(file.size),
                kind => kind.to_owned(),
            };
            let target = file.target.map(|it| format!(" -> {it}"));
            let path = file.path.to_owned() + &target.unwrap_or_default();
            [
                format!("{amount:>8}"),
                word(file.reason).replace('_', " "),
                path,
            ]
        });
        let total = format!("{}, {}", count(self.files.len(), "file"), size(self.bytes));
        let rest = [
            ("Files", total),
            ("Project", self.project.to_owned()),
            ("Tests", count(self.classes, "class")),
            ("JDK", joined(&self.jdks)),
            ("Requires", joined(self.requires)),
            ("JVM flags", joined(&self.jvm_args)),
            ("Properties", joined(&self.properties)),
            ("Variables", joined(&self.variables)),
            ("Comes back", joined(self.outputs)),
        ];
        let rest = rest.into_iter().filter(|(_, text)| !text.is_empty());
        let rest = table(rest.map(|(label, text)| [label.to_owned(), text]));
        format!("{}\n{rest}\nNothing was sent.\n", table(files))
    }
}
