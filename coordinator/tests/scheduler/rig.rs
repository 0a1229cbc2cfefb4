use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use furrow_coordinator::{Badge, Coordinator, Origin, Paging, Settings};
use furrow_protocol::*;
use furrow_testbed::Postgres;
use futures_util::TryStreamExt;
use tempfile::TempDir;

pub static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);

/// Makes two tests of each `async fn(Rig)`.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$name(crate::rig::Rig::sqlite().await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn postgres() {
                super::$name(crate::rig::Rig::postgres().await).await;
            }
        }
    )*};
}

pub struct Rig {
    pub url: String,
    pub farm: Coordinator,
    _home: Option<TempDir>,
}

/// A scripted agent on a shift.
pub struct Hand {
    pub farm: Coordinator,
    pub badge: Badge,
    pub shift: Shift,
}

impl Rig {
    pub async fn sqlite() -> Self {
        let home = TempDir::new().unwrap();
        let url = format!("sqlite:{}/farm.db", home.path().display());
        Self::open(url, Some(home)).await
    }

    pub async fn postgres() -> Self {
        Self::open(POSTGRES.new_database(), None).await
    }

    pub async fn open(url: String, _home: Option<TempDir>) -> Self {
        let farm = replica(&url, Duration::from_secs(600)).await;
        Self { url, farm, _home }
    }

    /// Adds a replica under which silence soon costs an agent its leases.
    pub async fn expire_quickly(&self) {
        replica(&self.url, Duration::from_millis(1500)).await;
    }

    pub async fn submit(&self, submission: Submission) -> i64 {
        let submitted = self.farm.submit(submission, origin(None)).await;
        submitted.unwrap().status.id
    }

    pub async fn agent(&self, slots: u32) -> Badge {
        let hello = Hello {
            protocol: PROTOCOL_VERSION,
            name: "pi".to_owned(),
            slots,
            jdks: [17].into(),
            ..Hello::default()
        };
        let Welcome { id, key } = self.farm.register(5, hello).await.unwrap();
        Badge {
            agent: id,
            token: 5,
            key,
        }
    }

    pub async fn hand(&self, slots: u32) -> Hand {
        self.employ(self.agent(slots).await).await
    }

    pub async fn employ(&self, badge: Badge) -> Hand {
        for _ in 0..6 {
            let shift = self.farm.next_shift(&badge, ShiftRequest::default()).await;
            if let Some(shift) = shift.unwrap() {
                let farm = self.farm.clone();
                return Hand { farm, badge, shift };
            }
        }
        panic!("the agent got no shift");
    }

    pub async fn state(&self, job: i64) -> JobState {
        self.farm.status(job).await.unwrap().state
    }

    /// Waits for the job's end.
    pub async fn events(&self, job: i64, after: u64) -> Vec<(u64, Event)> {
        let events = self.farm.events(job, after);
        let events = events.map_ok(|(number, json)| (number, serde_json::from_str(&json).unwrap()));
        let all = tokio::time::timeout(Duration::from_secs(60), events.try_collect());
        all.await.expect("the job ends").unwrap()
    }

    /// Waits for the job's end.
    pub async fn results(&self, job: i64) -> Vec<ClassResult> {
        let result = |(_, event)| match event {
            Event::Finished(result) => Some(result),
            _ => None,
        };
        (self.events(job, 0).await.into_iter().filter_map(result)).collect()
    }

    pub async fn count(&self, sql: &'static str) -> i64 {
        let count = sqlx::query_scalar(sql).fetch_one(self.farm.pool());
        count.await.unwrap()
    }
}

impl Hand {
    pub async fn report(&self, report: Report) -> Orders {
        let Shift { job, number, .. } = self.shift;
        let orders = self.farm.report(&self.badge, job, number, report);
        orders.await.unwrap()
    }

    /// Reports these, holds nothing else, and asks for more.
    pub async fn next(&self, finished: Vec<Completion>) -> Orders {
        let report = Report {
            finished,
            idle: vec![None],
            ..Report::default()
        };
        self.report(report).await
    }

    pub async fn end(&self, trouble: Option<Trouble>) {
        let Shift { job, number, .. } = self.shift;
        let end = ShiftEnd {
            trouble,
            ..ShiftEnd::default()
        };
        let ended = self.farm.end_shift(&self.badge, job, number, end);
        ended.await.unwrap();
    }

    /// Runs all that it is given, and ends the shift. Gives the size of each batch.
    pub async fn work(&self) -> Vec<usize> {
        let (mut orders, mut batches) = (self.next(Vec::new()).await, Vec::new());
        while orders.course == Course::Continue {
            batches.push(orders.leases.len());
            orders = self.next(orders.leases.iter().map(run).collect()).await;
        }
        self.end(None).await;
        batches
    }
}

pub async fn replica(url: &str, lease: Duration) -> Coordinator {
    let settings = Settings {
        lease,
        unmatched_limit: 2 * lease,
    };
    let farm = Coordinator::connect(url, settings).await.unwrap();
    tokio::spawn(farm.clone().supervise());
    farm
}

pub fn origin(key: Option<&str>) -> Origin {
    Origin {
        submitter: 1,
        idempotency_key: key.map(str::to_owned),
    }
}

pub fn page(limit: u32, cursor: Option<String>) -> Paging {
    Paging { limit, cursor }
}

pub fn submission(classes: impl IntoIterator<Item = impl Into<String>>) -> Submission {
    let class = |name: String| TestClass {
        name,
        ..TestClass::default()
    };
    let suite = Suite {
        classes: classes.into_iter().map(|it| class(it.into())).collect(),
        launch: Launch {
            java_version: 17,
            ..Launch::default()
        },
        ..Suite::default()
    };
    let job = Job {
        project: "shop".to_owned(),
        suites: vec![suite],
        ..Job::default()
    };
    Submission {
        job,
        ..Submission::default()
    }
}

pub fn numbered(count: usize) -> Submission {
    submission((0..count).map(|number| format!("Test{number}")))
}

/// Each class has one test, which fails if the class's name starts with `Bad`.
pub fn run(lease: &Lease) -> Completion {
    run_with(lease, |class| class.starts_with("Bad"))
}

pub fn run_with(lease: &Lease, fails: impl Fn(&str) -> bool) -> Completion {
    let attempt = |class: &TestClass| attempt(&class.name, fails(&class.name));
    Completion {
        lease: lease.id,
        mode: lease.mode.clone(),
        attempt: attempt(&lease.class),
        followers: lease.followers.iter().map(attempt).collect(),
    }
}

fn attempt(class: &str, fails: bool) -> Attempt {
    let test = TestResult {
        class: class.to_owned(),
        name: "adds".to_owned(),
        display_name: None,
        method: None,
        status: if fails {
            Status::Failed
        } else {
            Status::Passed
        },
        duration: Duration::from_millis(1),
        problem: fails.then(Problem::default),
        output: Output::default(),
    };
    let run = ClassRun {
        duration: test.duration,
        tests: vec![test],
        ending: Ending::Completed,
        started: SystemTime::now(),
        output: Output::default(),
        leads: Vec::new(),
        inputs: None,
    };
    Attempt {
        run,
        retirement: None,
        distrust: None,
        predecessors: Vec::new(),
        neighbours: Vec::new(),
        metrics: VmMetrics::default(),
    }
}

pub fn ids(orders: &Orders) -> Vec<(u32, u32)> {
    Vec::from_iter(orders.leases.iter().map(|it| (it.id.unit, it.id.attempt)))
}

/// The lease's classes, joined by spaces.
pub fn names(lease: &Lease) -> String {
    let classes = std::iter::once(&lease.class).chain(&lease.followers);
    Vec::from_iter(classes.map(|it| it.name.as_str())).join(" ")
}

/// Each word is a class, then `<` and one that it follows, `@` and a lock of the host, or `!` and a
/// lock of the job.
pub fn constrained(words: &str) -> Submission {
    let marks = ['<', '@', '!'];
    let mut submission = submission(words.split(' ').filter_map(|it| it.split(marks).next()));
    for (class, word) in (submission.job.suites[0].classes.iter_mut()).zip(words.split(' ')) {
        for (mark, name) in word.matches(marks).zip(word.split(marks).skip(1)) {
            let name = name.to_owned();
            match mark {
                "<" => class.after.push(name),
                "@" => class.locks.push(Lock {
                    name,
                    scope: LockScope::Host,
                }),
                _ => class.locks.push(Lock {
                    name,
                    scope: LockScope::Job,
                }),
            }
        }
    }
    submission
}

/// Class `n` loads the project's classes of family `n / 3 % families`, and no others.
pub fn survey(order: &SurveyOrder, families: usize) -> Survey {
    let footprint = |class: usize| {
        let (cluster, chance) = (class / 3 % families, Load::CERTAIN);
        Footprint::new(200, class as u32, [Load { cluster, chance }])
    };
    Survey {
        suite: order.suite,
        clusters: vec![50; families],
        classes: (0..order.classes.len()).map(footprint).collect(),
    }
}
