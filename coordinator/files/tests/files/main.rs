//! Each scenario runs on SQLite and Postgres with a folder, and on Postgres with a real S3 server.

mod bench;
mod damage;
mod grants;
mod retention;
mod transfers;

/// Makes three tests of each `async fn(Bench)`.
#[macro_export]
macro_rules! on_every_store {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            use $crate::bench::{Bench, Kind};

            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$scenario(Bench::new(Kind::Sqlite).await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn postgres() {
                super::$scenario(Bench::new(Kind::Postgres).await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn s3() {
                super::$scenario(Bench::new(Kind::S3).await).await;
            }
        }
    )*};
}
