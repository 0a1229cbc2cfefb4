//! Makes class data archives. Without one, JVMs only start slower, so no failure is reported.

use std::sync::Arc;
use std::time::Duration;

use furrow_protocol::{Framework, TestClass};

use crate::archive::SAMPLES;
use crate::command::JavaCommand;
use crate::jvm::Jvm;
use crate::launcher::Launcher;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Makes the suite's archive, unless that has been tried.
pub async fn train(launcher: &Launcher, suite: usize) -> Option<()> {
    let archive = launcher.archive(suite).filter(|it| it.is_untried())?;
    let (suite, home) = (&launcher.job.suites[suite], &launcher.home);
    let (launch, dump) = archive.training(&suite.launch, home).ok()?;
    let mut command = JavaCommand::new(&launch, &launcher.runner_jar, 0);
    command.add_flags([launcher.boot_class_path()]);
    let framework = Framework {
        provider: suite.framework.provider,
        ..Framework::default()
    };
    let prepared = command.finish(&framework, &home.scratch).ok()?;
    let mut jvm = Jvm::spawn(prepared, Arc::default()).ok()?;
    if jvm.boot().await.is_ok() {
        for name in SAMPLES.map(str::to_owned) {
            let sample = TestClass {
                name,
                ..TestClass::default()
            };
            jvm.run(&sample, Some(TIME_LIMIT)).await;
        }
    }
    archive.keep(dump, jvm.close(TIME_LIMIT).await, home).ok()
}
