//! What the agent and the runner in a JVM say to each other. The other end is `jvm/runner`.
//!
//! Numbers are big-endian. A text is a four-byte length and UTF-8, and a list is a four-byte count
//! and texts. A record from the runner is a four-byte length, a tag and the fields.

use std::collections::BTreeMap;
use std::time::Duration;

use furrow_protocol::{Framework, Problem, Provider, Status, TestClass, TestFilter};

/// Well above the runner's largest record, which is four texts of 64K characters.
const MAX_RECORD_BYTES: usize = 1 << 20;

pub fn setup(
    resets: Option<bool>,
    assertions: bool,
    properties: &BTreeMap<String, String>,
    framework: &Framework,
) -> Vec<u8> {
    let mut out = Vec::from([resets.is_some(), resets == Some(true), assertions].map(u8::from));
    put_map(&mut out, properties);
    put_text(
        &mut out,
        match framework.provider {
            Provider::Platform => "platform",
            Provider::Junit4 => "junit4",
            Provider::Junit3 => "junit3",
        },
    );
    for list in [
        &framework.groups,
        &framework.excluded_groups,
        &framework.engines,
        &framework.excluded_engines,
        &framework.listeners,
    ] {
        put_list(&mut out, list.iter());
    }
    put_map(&mut out, &framework.parameters);
    out
}

pub fn run(class: &TestClass) -> Vec<u8> {
    let mut out = vec![0];
    put_text(&mut out, &class.name);
    for filters in [&class.include, &class.exclude] {
        put_list(
            &mut out,
            filters
                .iter()
                .flat_map(|TestFilter { class, method }| [class, method]),
        );
    }
    out
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    out.extend((text.len() as u32).to_be_bytes());
    out.extend(text.as_bytes());
}

fn put_list<'a>(out: &mut Vec<u8>, items: impl Iterator<Item = &'a String> + Clone) {
    out.extend((items.clone().count() as u32).to_be_bytes());
    items.for_each(|item| put_text(out, item));
}

fn put_map(out: &mut Vec<u8>, map: &BTreeMap<String, String>) {
    put_list(out, map.iter().flat_map(|(key, value)| [key, value]));
}

#[derive(Debug)]
pub enum Record<'a> {
    Ready,
    TestStarted {
        key: u32,
        name: TestName,
    },
    TestEnded {
        key: u32,
        status: Status,
        duration: Duration,
        problem: Problem,
    },
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    ClassEnded(ClassEnd),
    /// The heap is too full to say more.
    OutOfMemory,
}

#[derive(Debug, Default)]
pub struct TestName {
    pub class: String,
    pub name: String,
    pub display_name: Option<String>,
    pub method: Option<String>,
}

#[derive(Debug, Default)]
pub struct ClassEnd {
    /// Since the end of the class before.
    pub pause: Option<Duration>,
    pub retirement: Option<String>,
    pub distrust: Option<String>,
}

/// Something other than the runner wrote to its pipe.
#[derive(Debug)]
pub struct Garbled;

/// Takes the first record off `bytes`, if all of it has come.
pub fn next_record<'a>(bytes: &mut &'a [u8]) -> Result<Option<Record<'a>>, Garbled> {
    let Some((length, rest)) = bytes.split_first_chunk() else {
        return Ok(None);
    };
    let length = u32::from_be_bytes(*length) as usize;
    if length > MAX_RECORD_BYTES {
        return Err(Garbled);
    }
    let Some((body, rest)) = rest.split_at_checked(length) else {
        return Ok(None);
    };
    *bytes = rest;
    Fields(body).record().map(Some).ok_or(Garbled)
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn record(mut self) -> Option<Record<'a>> {
        const STATUSES: [Status; 4] = [
            Status::Passed,
            Status::Skipped,
            Status::Failed,
            Status::Errored,
        ];
        Some(match self.take()? {
            [0] => Record::Ready,
            [1] => Record::TestStarted {
                key: u32::from_be_bytes(self.take()?),
                name: TestName {
                    class: self.text()?,
                    name: self.text()?,
                    display_name: self.optional_text()?,
                    method: self.optional_text()?,
                },
            },
            [2] => Record::TestEnded {
                key: u32::from_be_bytes(self.take()?),
                status: *STATUSES.get(usize::from(u8::from_be_bytes(self.take()?)))?,
                duration: self.nanoseconds()?.unwrap_or_default(),
                problem: Problem {
                    kind: self.text()?,
                    message: self.text()?,
                    trace: self.text()?,
                },
            },
            [3] => Record::Stdout(self.0),
            [4] => Record::Stderr(self.0),
            [5] => Record::ClassEnded(ClassEnd {
                pause: self.nanoseconds()?,
                retirement: self.optional_text()?,
                distrust: self.optional_text()?,
            }),
            [6] => Record::OutOfMemory,
            _ => return None,
        })
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    /// A negative number stands for none.
    fn nanoseconds(&mut self) -> Option<Option<Duration>> {
        let nanoseconds = i64::from_be_bytes(self.take()?);
        Some(u64::try_from(nanoseconds).ok().map(Duration::from_nanos))
    }

    fn text(&mut self) -> Option<String> {
        let length = u32::from_be_bytes(self.take()?) as usize;
        Some(String::from_utf8_lossy(self.0.split_off(..length)?).into_owned())
    }

    fn optional_text(&mut self) -> Option<Option<String>> {
        Some(Some(self.text()?).filter(|text| !text.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..ProptestConfig::default() })]

        #[test]
        fn any_record_is_taken_whole_or_refused(
            tag in 0..8_u8,
            fields in prop::collection::vec(prop_oneof![8 => Just(0), 1 => 0..5_u8, 1 => any::<u8>()], 0..48),
        ) {
            let framed = [&(fields.len() as u32 + 1).to_be_bytes()[..], &[tag], &fields].concat();
            prop_assert!(matches!(next_record(&mut &framed[..framed.len() - 1]), Ok(None)));
            let mut rest = &framed[..];
            prop_assert!(!matches!(next_record(&mut rest), Ok(None)));
            prop_assert!(rest.is_empty());
        }
    }

    #[test]
    fn a_huge_length_is_refused_before_its_bytes_come() {
        assert!(next_record(&mut &b"text from a stray write"[..]).is_err());
    }
}
