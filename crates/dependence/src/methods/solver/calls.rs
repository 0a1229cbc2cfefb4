//! Links calls to the frames that they reach.

use furrow_bytecode::access::{PRIVATE, SYNTHETIC};

use super::Solver;
use super::frames::{Context, FrameId};
use super::nodes::{EMPTY, Listener, NodeId};
use super::objects::{Kind, ObjectId, STATICS};
use crate::methods::Configuration;
use crate::methods::body::{Action, Call, NOTHING};
use crate::methods::program::{CONTENT, MethodId};
use crate::methods::types::{OBJECT, Origin, PROXY, TypeId};

pub struct Site {
    pub frame: FrameId,
    pub call: Call,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub site: u32,
    pub callee: FrameId,
    /// It is taken only if this object is at hand, which [`STATICS`] always is.
    pub object: ObjectId,
}

impl Solver<'_> {
    pub(super) fn add_site(&mut self, frame: FrameId, call: Call) -> u32 {
        self.sites.push(Site { frame, call });
        self.sites.len() as u32 - 1
    }

    pub(super) fn open_site(&mut self, frame: FrameId, call: Call) {
        let Call {
            action,
            receiver,
            owner,
            ..
        } = call;
        let site = self.add_site(frame, call);
        match action {
            Action::Static(method) => self.bind(site, STATICS, None, method),
            Action::Serialize => self.share(site, STATICS, Self::serialize),
            _ => self.listen(receiver, Listener::Call(site)),
        }
        if self.configuration == Configuration::Vta && matches!(action, Action::Virtual(_)) {
            let hub = self.hub(site, None, owner, Self::link_hierarchy);
            self.pass(site, hub);
        }
    }

    /// VTA's values flow along every call that the class hierarchy allows.
    fn link_hierarchy(&mut self, site: u32) {
        let Call {
            action: Action::Virtual(selector),
            owner,
            ..
        } = self.sites[site as usize].call
        else {
            return;
        };
        for class in self.program.types.subtypes(owner).to_vec() {
            if self.is_spent() {
                return;
            }
            if let Some(method) = self.program.dispatch(class, selector) {
                let callee = self.frame(method, Context::Shared);
                self.link(site, callee);
            }
        }
    }

    pub(super) fn receive(&mut self, site: u32, object: ObjectId) {
        let known = self.objects[object as usize];
        let Call {
            action,
            owner,
            rest,
            ..
        } = self.sites[site as usize].call;
        if known.kind == Kind::Any {
            if let Some(of) = self.program.types.meet(known.of, owner) {
                let stand_in = self.stand_in(of);
                let hub = self.hub(site, Some(stand_in), of, |this, hub| {
                    this.listen(this.pools[&of], Listener::Call(hub));
                });
                self.join(site, STATICS, hub);
            }
            return;
        }
        if !known.is_unknown() && !self.fits(object, owner) {
            return;
        }
        let is_own = self.program.types[known.of].is_own();
        match action {
            Action::Special(method) => self.bind(site, object, Some(object), method),
            Action::Virtual(_) if known.of == PROXY => {
                self.bind(site, object, Some(object), self.proxy_method);
            }
            Action::Virtual(selector) => match self.program.dispatch(known.of, selector) {
                Some(method) => self.bind(site, object, Some(object), method),
                None => self.add(rest, object),
            },
            Action::Overrides if known.of == PROXY => {
                self.bind(site, object, Some(object), self.proxy_method);
            }
            Action::Overrides if is_own => {
                for &method in self.program.overrides(known.of).iter() {
                    self.bind(site, object, Some(object), method);
                }
            }
            _ => self.reflect(site, object),
        }
    }

    /// The site of a hub that does what this site does, with nodes of its own.
    fn hub(
        &mut self,
        like: u32,
        object: Option<ObjectId>,
        owner: TypeId,
        open: impl FnOnce(&mut Self, u32),
    ) -> u32 {
        let Call {
            action,
            ref arguments,
            ..
        } = self.sites[like as usize].call;
        if let Some(&known) = self.hubs.get(&(object, owner, action)) {
            return known;
        }
        let call = Call {
            arguments: (0..arguments.len()).map(|_| self.node(OBJECT)).collect(),
            result: self.node(OBJECT),
            rest: self.node(if action == Action::Overrides {
                OBJECT
            } else {
                owner
            }),
            ..Call::new(action, owner, EMPTY)
        };
        let frame = self.hub_frame();
        let hub = self.add_site(frame, call);
        self.hubs.insert((object, owner, action), hub);
        open(self, hub);
        hub
    }

    /// Leaves to one hub what every such site does with this object.
    pub(super) fn share(&mut self, site: u32, object: ObjectId, open: fn(&mut Self, u32)) {
        let hub = self.hub(site, Some(object), OBJECT, open);
        self.join(site, object, hub);
    }

    fn join(&mut self, site: u32, object: ObjectId, hub: u32) {
        let callee = self.sites[hub as usize].frame;
        if self.linked.insert((site, callee)) {
            self.pass(site, hub);
            self.edges.push(Edge {
                site,
                object,
                callee,
            });
        }
    }

    fn pass(&mut self, site: u32, hub: u32) {
        let [own, shared] = [site, hub].map(|it| self.sites[it as usize].call.clone());
        for (&from, &to) in own.arguments.iter().zip(&shared.arguments) {
            self.connect(from, to);
        }
        self.connect(shared.result, own.result);
        self.connect(shared.rest, own.rest);
    }

    /// The call happens if `object` is at hand. A static method has no receiver.
    pub(super) fn bind(
        &mut self,
        site: u32,
        object: ObjectId,
        receiver: Option<ObjectId>,
        method: MethodId,
    ) {
        self.work += 8;
        let caller = self.sites[site as usize].frame;
        let context = receiver.map_or(self.frames[caller as usize].context, Context::Object);
        let callee = self.frame(method, context);
        self.edges.push(Edge {
            site,
            object,
            callee,
        });
        let frame = &self.frames[callee as usize];
        let (this, is_own_frame) = (frame.node(frame.body.this), frame.context == context);
        let returns_this = frame.body.passed.contains(&frame.body.this);
        if let Some(receiver) = receiver {
            self.add(this, receiver);
            if returns_this {
                self.add(self.result_of(site, method), receiver);
            }
        }
        if is_own_frame || self.linked.insert((site, callee)) {
            self.link(site, callee);
        }
        let class = receiver.map(|it| self.objects[it as usize].of);
        self.note_root(
            site,
            class.unwrap_or(self.program.method(method).owner),
            method,
            callee,
        );
    }

    /// A class is not tested through its superclass's constructor, nor through its own helpers.
    /// Its lambdas may be called by anyone, and a nested class's private methods by its neighbours.
    fn note_root(&mut self, site: u32, class: TypeId, id: MethodId, frame: FrameId) {
        let (method, of) = (self.program.method(id), &self.program.types[class]);
        let is_inherited = method.owner != class;
        let Site {
            frame: caller,
            ref call,
        } = self.sites[site as usize];
        let caller = self.frames[caller as usize]
            .method
            .map(|it| self.program.method(it).owner);
        let is_call_back = caller.is_some_and(|it| self.program.types[it].origin == Origin::Lambda);
        let is_direct = matches!(call.action, Action::Special(_)) && !is_call_back;
        let is_initializer = method.is_named("<init>");
        let is_hidden = method.is(PRIVATE) && (method.is(SYNTHETIC) || !of.name.contains('$'));
        if of.origin == Origin::Project
            && !(is_inherited && (is_direct || is_initializer))
            && (is_initializer || is_call_back || !is_hidden)
            && self.roots.insert((class, frame))
        {
            self.covered.insert((class, id));
        }
    }

    fn result_of(&self, site: u32, method: MethodId) -> NodeId {
        let call = &self.sites[site as usize].call;
        let (_, descriptor) = self.program.selectors[self.program.method(method).selector as usize];
        let is_typed = !descriptor.ends_with(")Ljava/lang/Object;") && method != self.proxy_method;
        match call.action {
            Action::Overrides if is_typed => call.rest,
            _ => call.result,
        }
    }

    fn link(&mut self, site: u32, callee: FrameId) {
        let frame = &self.frames[callee as usize];
        let (body, method) = (frame.body.clone(), frame.method.unwrap_or_default());
        let result = self.result_of(site, method);
        self.connect(frame.node(body.result), result);
        let call = &self.sites[site as usize].call;
        let is_exact = matches!(
            call.action,
            Action::Static(_) | Action::Special(_) | Action::Virtual(_)
        );
        let is_exact = is_exact && method != self.proxy_method;
        for index in 0..call.arguments.len() {
            let argument = self.sites[site as usize].call.arguments[index];
            let taking = body.parameters.iter().enumerate();
            for (_, &parameter) in taking.filter(|(place, _)| !is_exact || *place == index) {
                self.connect(argument, self.frames[callee as usize].node(parameter));
                if body.passed.contains(&parameter) {
                    self.connect(argument, result);
                }
            }
        }
        if self.sites[site as usize].call.action == Action::Overrides {
            let is_entry = self.program.method(method).is_named("removeEldestEntry");
            for &parameter in body.parameters.iter().filter(|&&it| it != NOTHING) {
                let node = self.frames[callee as usize].node(parameter);
                self.wrap_argument(site, body.vars[parameter as usize - 1], node, is_entry);
            }
        }
    }

    /// A library may give a call-back an object of its own, which is an entry or an event.
    fn wrap_argument(&mut self, site: u32, of: TypeId, parameter: NodeId, is_entry: bool) {
        let Site { frame, ref call } = self.sites[site as usize];
        let (given, types) = (call.arguments[0], &self.program.types);
        if given != EMPTY && !types[of].is_own() && (is_entry || types[of].name.ends_with("Event"))
        {
            let wrapper = self.object(of, Kind::Site(MethodId::MAX, site, Context::Shared));
            let content = self.cell(wrapper, CONTENT);
            self.makers.push((frame, wrapper));
            self.add(parameter, wrapper);
            self.connect(given, content);
        }
    }
}
