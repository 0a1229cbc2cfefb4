//! Rewrites classes for one JVM as it loads them, and hears what its tests use. The other end is
//! `Transformer` in `jvm/reset`.
//!
//! A request is a kind and its fields, in the format of Java's `DataOutputStream`.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use furrow_changes::{Observer, Sight, Trace, World};
use furrow_reset::{Doubt, HookSite, Loader, Rewriter, Rewritten, add_hooks};

use crate::home::ARCHIVES;

const FROM_APPLICATION: u8 = 0;
const FROM_OTHER_LOADER: u8 = 1;
const HOOKED: u8 = 2;
const SIGHT: u8 = 3;

/// The size of the runtime's table of flags.
const MAX_NUMBERS: usize = 1 << 17;
const MAX_CLASS_BYTES: u64 = 64 << 20;

/// Where the encoded inputs of the class that has just ended wait for its result.
pub type Tray = Arc<Mutex<Option<String>>>;

/// What serves a JVM. Its rewriter changes if the JVM was started before its classes came.
#[derive(Clone)]
pub struct Desk {
    rewriter: Arc<Mutex<Arc<Rewriter>>>,
    /// If not, the JVM is only observed.
    pub resets: bool,
    working_dir: PathBuf,
    /// The folders of furrow's own jars, which are no input of a test's.
    own_folders: [PathBuf; 2],
}

impl Desk {
    pub fn new(rewriter: Arc<Rewriter>, resets: bool, working_dir: &Path, home: &Path) -> Self {
        let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
        Self {
            rewriter: Arc::new(Mutex::new(rewriter)),
            resets,
            working_dir: working_dir.to_owned(),
            own_folders: ["jars", ARCHIVES].map(|it| home.join(it)),
        }
    }

    pub fn replace(&self, rewriter: Arc<Rewriter>) {
        *self.rewriter.lock().expect("no panic while locked") = rewriter;
    }

    pub fn rewriter(&self) -> Arc<Rewriter> {
        self.rewriter.lock().expect("no panic while locked").clone()
    }

    fn world(&self, rewriter: &Rewriter) -> World {
        World::new(rewriter.class_path(), &self.working_dir)
    }
}

/// Returns when the JVM closes its end.
pub fn serve(
    requests: impl Read,
    mut replies: impl Write,
    desk: &Desk,
    tray: &Tray,
) -> io::Result<()> {
    let mut requests = Requests(BufReader::with_capacity(1 << 16, requests));
    let mut numbers = Numbers::default();
    let mut rewriter = desk.rewriter();
    let mut observer = Observer::new(desk.world(&rewriter));
    loop {
        let [kind] = requests.take()?;
        if !Arc::ptr_eq(&rewriter, &desk.rewriter()) {
            rewriter = desk.rewriter();
            observer.move_to(desk.world(&rewriter));
        }
        let rewrite = |class: &[u8], loader| match desk.resets {
            true => rewriter.rewrite(class, loader),
            false => Rewritten::default(),
        };
        let (mut reply, class) = match kind {
            FROM_APPLICATION => {
                let offered = requests.bytes()?;
                let (reply, class) = numbers.reply(rewrite(&offered, Loader::Application));
                (reply, observer.load(&offered, class.as_deref()).or(class))
            }
            FROM_OTHER_LOADER => numbers.reply(rewrite(&requests.bytes()?, Loader::Other)),
            HOOKED => {
                let sites = requests.sites()?;
                numbers.reply(match add_hooks(&requests.bytes()?, &sites) {
                    Ok(bytes) => Rewritten {
                        bytes,
                        ..Rewritten::default()
                    },
                    Err(error) => {
                        let reason = "ran in a JVM that could not be hooked".to_owned();
                        observer.see(Sight::Unobservable(reason), true);
                        distrusted(format!("cannot add hooks to a class: {error}"))
                    }
                })
            }
            SIGHT => {
                let ([kind, lasts], subject) = (requests.take()?, requests.text()?);
                let mut own = desk.own_folders.iter();
                let is_settled = own.any(|it| Path::new(&subject).starts_with(it))
                    || observer.see(Sight::new(kind, subject), lasts != 0);
                replies.write_all(&[is_settled.into()])?;
                continue;
            }
            _ => {
                let inputs = observer.finish(requests.trace()?).encode();
                *tray.lock().expect("no panic while locked") = Some(inputs);
                replies.write_all(&[0])?;
                continue;
            }
        };
        let class = class.unwrap_or_default();
        reply.extend((observer.probes() as u32).to_be_bytes());
        reply.extend(count(&class));
        reply.extend(class);
        replies.write_all(&reply)?;
    }
}

fn distrusted(reason: String) -> Rewritten {
    let doubt = Some(Doubt::Distrust(reason));
    Rewritten {
        doubt,
        ..Rewritten::default()
    }
}

struct Requests<R>(BufReader<R>);

impl<R: Read> Requests<R> {
    fn take<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn exactly(&mut self, length: u64) -> io::Result<Vec<u8>> {
        if length > MAX_CLASS_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; length as usize];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let length = u32::from_be_bytes(self.take()?);
        self.exactly(length.into())
    }

    fn text(&mut self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    fn texts(&mut self) -> io::Result<Vec<String>> {
        let count = u32::from_be_bytes(self.take()?);
        (0..count).map(|_| self.text()).collect()
    }

    fn trace(&mut self) -> io::Result<Trace> {
        Ok(Trace {
            hits: self.bytes()?,
            sought: self.texts()?,
            inspected: self.texts()?,
            read_line_numbers: self.take()? != [0],
        })
    }

    fn sites(&mut self) -> io::Result<Vec<HookSite>> {
        let count = u16::from_be_bytes(self.take()?);
        let site = |_| {
            let hook = u16::from_be_bytes(self.take()?);
            let on_return = self.take()? != [0];
            let length = u16::from_be_bytes(self.take()?);
            let method = String::from_utf8_lossy(&self.exactly(length.into())?).into_owned();
            Ok(HookSite {
                hook,
                method,
                on_return,
            })
        };
        (0..count).map(site).collect()
    }
}

/// The number of each guarded class in one JVM. Both ends count from 0 as names are first sent.
#[derive(Default)]
struct Numbers {
    known: HashMap<String, u32>,
    unsent: Vec<String>,
}

impl Numbers {
    /// Gives the start of the reply, and the class with its numbers filled in.
    fn reply(&mut self, mut rewritten: Rewritten) -> (Vec<u8>, Option<Vec<u8>>) {
        let parents = rewritten.statics.as_ref().map_or(0, |it| it.parents.len());
        if self.known.len() + rewritten.relocations.len() + parents >= MAX_NUMBERS {
            rewritten = distrusted(format!(
                "it uses more than {MAX_NUMBERS} classes with static state"
            ));
        }
        let mut class = rewritten.bytes.unwrap_or_default();
        for (offset, name) in rewritten.relocations {
            class[offset..offset + 4].copy_from_slice(&self.number(name));
        }
        let mut facts = vec![rewritten.statics.is_some().into()];
        if let Some(statics) = rewritten.statics {
            facts.extend(self.number(statics.class));
            facts.push(statics.has_initializer.into());
            facts.extend(count(&statics.parents));
            for parent in statics.parents {
                facts.extend(self.number(parent));
            }
            facts.extend(count(&statics.fields));
            for field in statics.fields {
                put_text(&mut facts, &field.name);
                facts.extend([
                    field.descriptor.bytes().next().unwrap_or(b'L'),
                    field.loses_final.into(),
                ]);
            }
        }
        match &rewritten.doubt {
            None => facts.push(0),
            Some(Doubt::Retire(reason) | Doubt::Distrust(reason)) => {
                facts.push(if matches!(rewritten.doubt, Some(Doubt::Retire(_))) {
                    1
                } else {
                    2
                });
                put_text(&mut facts, reason);
            }
        }
        facts.push(rewritten.whole_jar_is_kept.into());

        let mut reply = Vec::from(count(&self.unsent));
        for name in self.unsent.drain(..) {
            put_text(&mut reply, &name.replace('/', "."));
        }
        reply.extend(facts);
        (reply, Some(class).filter(|it| !it.is_empty()))
    }

    fn number(&mut self, class: String) -> [u8; 4] {
        let next = self.known.len() as u32;
        let number = self.known.entry(class).or_insert_with_key(|class| {
            self.unsent.push(class.clone());
            next
        });
        number.to_be_bytes()
    }
}

fn count<T>(items: &[T]) -> [u8; 4] {
    (items.len() as u32).to_be_bytes()
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    let text = &text[..text.floor_char_boundary(u16::MAX.into())];
    out.extend((text.len() as u16).to_be_bytes());
    out.extend(text.as_bytes());
}
