//! Rewrites classes for one JVM as it loads them. The other end is `Transformer` in `jvm/reset`.
//!
//! A request is a kind, the hook sites if it is for a hooked class, and the class file. Everything
//! is in the format of Java's `DataOutputStream`.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use furrow_reset::{Doubt, HookSite, Loader, Rewriter, Rewritten, add_hooks};

/// The size of the runtime's table of flags.
const MAX_NUMBERS: usize = 1 << 17;
const MAX_CLASS_BYTES: u64 = 64 << 20;

/// Holds a JVM's rewriter, which changes if the JVM was started before its classes came.
#[derive(Clone)]
pub struct Desk(Arc<Mutex<Arc<Rewriter>>>);

impl Desk {
    pub fn new(rewriter: Arc<Rewriter>) -> Self {
        Self(Arc::new(Mutex::new(rewriter)))
    }

    pub fn replace(&self, rewriter: Arc<Rewriter>) {
        *self.0.lock().expect("no panic while locked") = rewriter;
    }

    pub fn rewriter(&self) -> Arc<Rewriter> {
        self.0.lock().expect("no panic while locked").clone()
    }
}

/// Returns when the JVM closes its end.
pub fn serve(requests: impl Read, mut replies: impl Write, desk: &Desk) -> io::Result<()> {
    let mut requests = Requests(BufReader::with_capacity(1 << 16, requests));
    let mut numbers = Numbers::default();
    loop {
        let rewritten = match requests.take()? {
            [0] => desk
                .rewriter()
                .rewrite(&requests.class()?, Loader::Application),
            [1] => desk.rewriter().rewrite(&requests.class()?, Loader::Other),
            _ => {
                let sites = requests.sites()?;
                match add_hooks(&requests.class()?, &sites) {
                    Ok(bytes) => Rewritten {
                        bytes,
                        ..Rewritten::default()
                    },
                    Err(error) => distrusted(format!("cannot add hooks to a class: {error}")),
                }
            }
        };
        replies.write_all(&numbers.reply(rewritten))?;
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

    fn bytes(&mut self, length: u64) -> io::Result<Vec<u8>> {
        if length > MAX_CLASS_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; length as usize];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn class(&mut self) -> io::Result<Vec<u8>> {
        let length = u32::from_be_bytes(self.take()?);
        self.bytes(length.into())
    }

    fn sites(&mut self) -> io::Result<Vec<HookSite>> {
        let count = u16::from_be_bytes(self.take()?);
        let site = |_| {
            let hook = u16::from_be_bytes(self.take()?);
            let on_return = self.take()? != [0];
            let length = u16::from_be_bytes(self.take()?);
            let method = String::from_utf8_lossy(&self.bytes(length.into())?).into_owned();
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
    fn reply(&mut self, mut rewritten: Rewritten) -> Vec<u8> {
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
        reply.extend(count(&class));
        reply.extend(class);
        reply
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
