//! `furrow deps`.

mod origin;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::num::NonZeroUsize;

use clap::{ArgAction, Args};
use furrow_deps::{Analysis, Cache, Format, Grouping, Question};

use self::origin::Origin;
use crate::error::{Error, Status};
use crate::settings::{TimeLimit, home, one_of};

#[derive(Args)]
pub struct DepsArguments {
    #[command(flatten)]
    origin: Origin,
    /// From the coarsest to the finest
    #[arg(long, default_value = "obr", help_heading = "Analysis", value_parser = one_of::<Analysis>(&["ord", "vta", "0cfa", "ob", "obr"]))]
    analysis: Analysis,
    /// Start from this class's main method [default: the tests, or else all public methods]
    #[arg(long, value_name = "MAIN", help_heading = "Analysis")]
    entry: Vec<String>,
    /// Start from all public methods, even if there are tests
    #[arg(long, conflicts_with = "entry", help_heading = "Analysis")]
    public: bool,
    /// Fall back to coarser analyses so as to end within this time; 0 for no limit [default: 60s]
    #[arg(long, value_name = "TIME", help_heading = "Analysis")]
    budget: Option<TimeLimit>,
    /// Fall back to a coarser analysis beyond this many MiB [default: 1600]
    #[arg(long, value_name = "N", help_heading = "Analysis")]
    budget_mib: Option<NonZeroUsize>,
    #[command(flatten, next_help_heading = "Output")]
    output: Output,
}

#[derive(Args)]
struct Output {
    /// Show a chain by which class A depends on class B
    #[arg(long, num_args = 2, value_names = ["A", "B"], action = ArgAction::Set)]
    why: Vec<String>,
    /// Show only the classes whose names start with this
    #[arg(long, value_name = "PREFIX", conflicts_with = "why")]
    only: Vec<String>,
    /// Print one JSON document
    #[arg(long, group = "format")]
    json: bool,
    /// Print a drawing for Graphviz
    #[arg(long, group = "format")]
    dot: bool,
    /// Print a drawing as SVG
    #[arg(long, group = "format")]
    svg: bool,
    /// Add the test classes to the JSON's `depends`
    #[arg(long)]
    with_tests: bool,
    /// Leave `depends` out of the JSON
    #[arg(long, conflicts_with = "with_tests")]
    brief: bool,
    /// What a box of a drawing stands for [default: the finest that stays readable]
    #[arg(long, value_name = "UNIT", value_parser = one_of::<Grouping>(&["class", "top-level", "package"]))]
    by: Option<Grouping>,
}

pub fn deps(arguments: DepsArguments) -> Result<Status, Error> {
    let (origin, question) = arguments.split();
    question.check()?;
    let home = home()?;
    let sources = origin.sources(&home)?;
    let answer = furrow_deps::answer(sources, &question, Some(&Cache::in_home(&home)))?;
    for fallback in answer.fallbacks() {
        warn(&format!("{fallback}. See --budget and --budget-mib."));
    }
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match answer.write(&mut out).and_then(|()| out.flush()) {
        // A reader such as `head` may stop when it has enough.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(furrow_report::Error::Output(cause).into())
        }
        _ => Ok(Status::Passed),
    }
}

impl DepsArguments {
    fn split(self) -> (Origin, Question) {
        let (output, usual) = (self.output, Question::default());
        let budget = self.budget.map(TimeLimit::or_for_ever);
        let budget_bytes = self.budget_mib.map(|it| it.get().saturating_mul(1 << 20));
        let question = Question {
            analysis: self.analysis,
            entries: self.entry,
            public: self.public,
            budget: budget.unwrap_or(usual.budget),
            budget_bytes: budget_bytes.unwrap_or(usual.budget_bytes),
            why: output.why.try_into().ok(),
            only: output.only,
            with_tests: output.with_tests,
            brief: output.brief,
            format: match output {
                Output { json: true, .. } => Format::Json,
                Output { dot: true, .. } => Format::Dot,
                Output { svg: true, .. } => Format::Svg,
                _ => Format::Text,
            },
            by: output.by,
        };
        (self.origin, question)
    }
}

fn warn(text: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr(), "warning: {}", furrow_report::line(text));
}
