//! A frame is a method as it runs in one context, with a node for each of its variables.

use std::rc::Rc;

use super::nodes::{EMPTY, Listener, NodeId};
use super::objects::{ObjectId, STATICS};
use super::{Solver, Task};
use crate::methods::body::{Body, Call, NOTHING, Statement, Var};
use crate::methods::program::MethodId;
use crate::methods::types::TypeId;
use crate::methods::{Configuration, lower};

pub type FrameId = u32;

/// A static method has its caller's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Context {
    Object(ObjectId),
    Class(TypeId),
    /// Keeps a class's constants apart from the other objects of the same factory.
    Initializer(TypeId),
    Shared,
}

/// How many frames of each kind a method has.
#[derive(Clone, Copy, Default)]
pub struct Contexts {
    objects: usize,
    classes: usize,
    initializers: usize,
}

pub struct Frame {
    /// A *hub* has none. It does once what many frames do.
    pub method: Option<MethodId>,
    pub body: Rc<Body>,
    pub context: Context,
    /// Objects from outside that reaching it brings into play.
    pub brings: NodeId,
    first: NodeId,
}

impl Frame {
    pub fn node(&self, var: Var) -> NodeId {
        if var == NOTHING {
            EMPTY
        } else {
            self.first + var - 1
        }
    }
}

impl Solver<'_> {
    pub(super) fn hub_frame(&mut self) -> FrameId {
        let body = self.frames.first().map(|it| it.body.clone());
        self.new_frame(None, body.unwrap_or_default(), Context::Shared)
    }

    fn new_frame(&mut self, method: Option<MethodId>, body: Rc<Body>, context: Context) -> FrameId {
        let first = self.node_count();
        for &of in &body.vars {
            self.node(of);
        }
        self.frames.push(Frame {
            method,
            body,
            context,
            brings: EMPTY,
            first,
        });
        self.frames.len() as FrameId - 1
    }

    /// The frame that a node is a variable of.
    pub fn frame_of(&self, node: NodeId) -> Option<FrameId> {
        let index = self
            .frames
            .partition_point(|it| it.first <= node)
            .checked_sub(1)?;
        let frame = &self.frames[index];
        (((node - frame.first) as usize) < frame.body.vars.len()).then_some(index as FrameId)
    }

    /// Past its limit, a method has a frame for each class, and then one for all the rest.
    pub(super) fn frame(&mut self, method: MethodId, wanted: Context) -> FrameId {
        if let Some(&known) = self.frame_ids.get(&(method, wanted)) {
            return known;
        }
        let body = lower::body(&mut self.program, method);
        self.contexts
            .resize(self.program.methods.len(), Contexts::default());
        let counts = &mut self.contexts[method as usize];
        let has_inputs = body.this != NOTHING || body.parameters.iter().any(|&it| it != NOTHING);
        let is_sensitive = self.configuration >= Configuration::Ob && has_inputs;
        match wanted {
            Context::Shared => {}
            _ if !is_sensitive => return self.frame(method, Context::Shared),
            Context::Object(_) if counts.objects < self.limits.width => counts.objects += 1,
            Context::Object(it) => {
                return self.frame(method, Context::Class(self.objects[it as usize].of));
            }
            Context::Class(_) if counts.classes < self.limits.width => counts.classes += 1,
            Context::Class(_) => return self.frame(method, Context::Shared),
            Context::Initializer(_) if counts.initializers < self.limits.width => {
                counts.initializers += 1
            }
            Context::Initializer(_) => return self.frame(method, Context::Shared),
        }
        let known = self.program.method(method);
        let is_initializer = known.is_named("<clinit>") && self.configuration >= Configuration::Ob;
        let context = if is_initializer {
            Context::Initializer(known.owner)
        } else {
            wanted
        };
        let frame = self.new_frame(Some(method), body, context);
        self.frame_ids.insert((method, wanted), frame);
        self.tasks.push_back(Task::Instantiate(frame));
        frame
    }

    pub(super) fn instantiate(&mut self, frame: FrameId) {
        let Frame {
            ref body, first, ..
        } = self.frames[frame as usize];
        let node = |var: Var| {
            if var == NOTHING {
                EMPTY
            } else {
                first + var - 1
            }
        };
        for (index, statement) in (0..).zip(&body.clone().statements) {
            let (base, listener) = match *statement {
                Statement::Copy { to, from } => (Some(from), Listener::Copy(node(to))),
                Statement::Load {
                    to, base, field, ..
                } if to != NOTHING => (base, Listener::Load(field, node(to))),
                Statement::Store { base, field, from } if from != NOTHING => {
                    (base, Listener::Store(field, node(from)))
                }
                Statement::Make { to, what } => {
                    let object = self.made(what, frame, index);
                    self.makers.push((frame, object));
                    self.add(node(to), object);
                    continue;
                }
                Statement::Call(ref call) => {
                    let call = Call {
                        receiver: node(call.receiver),
                        arguments: call.arguments.iter().map(|&it| node(it)).collect(),
                        result: node(call.result),
                        rest: node(call.rest),
                        ..**call
                    };
                    self.open_site(frame, call);
                    continue;
                }
                _ => continue,
            };
            match base {
                Some(base) => self.listen(node(base), listener),
                None => self.tell(listener, STATICS),
            }
        }
    }
}
