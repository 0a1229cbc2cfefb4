//! States, as rules, which frames can change the results of a class under test.
//!
//! From the frames that can be called on the class, calls *reach* others. A reached frame *matters*
//! if one that matters uses its result, or if it has an *effect*: it may throw, it writes what is
//! read or handed out, or it calls a frame that has an effect.

use furrow_bytecode::access::PRIVATE;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Configuration;
use super::body::{Action, Statement};
use super::program::{CONTENT, FieldId, HELPERS, Selector, THROWN};
use super::rules::{ALWAYS, Fact, Rule};
use super::solver::{Edge, FrameId, Kind, NodeId, ObjectId, STATICS, Site, Solver};
use super::types::{self, MIRROR, TypeId};

/// What a fact says, of the class under test.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Meaning {
    Always,
    UnderTest(TypeId),
    DependsOn(TypeId),
    /// It can run any code.
    Unbounded,
    /// The frame can be called on it.
    Root(FrameId),
    Reached(FrameId),
    Matters(FrameId),
    HasEffect(FrameId),
    /// A library calls back any method of this name. Only OBR can tell which.
    CalledBack(Selector),
    /// The object may be there before the call on the class begins.
    Input(ObjectId),
    /// It is an input, or a reached frame makes it.
    AtHand(ObjectId),
    /// All of its fields may be seen.
    HandedOut(ObjectId),
    /// A reached frame loads this field of some object.
    Loaded(FieldId),
    LoadedByReflection,
    /// A frame that matters reads it.
    Read(ObjectId, FieldId),
    ReadOfPooled(FieldId),
    /// Stands between many premises and the many conclusions that they all share.
    Junction(u32),
}

pub struct Influence {
    /// By fact. Those for the classes under test come first, and then those for their dependences.
    pub meanings: Vec<Meaning>,
    pub rules: Vec<Rule>,
}

struct Writer<'s, 'p> {
    solver: &'s Solver<'p>,
    meanings: Vec<Meaning>,
    rules: Vec<Rule>,
    /// By kind and then number, since frames and objects have most of the facts.
    dense: [Vec<Fact>; 6],
    sparse: FxHashMap<Meaning, Fact>,
    /// By their conclusions, each with its condition.
    junctions: FxHashMap<Vec<(Fact, Fact)>, Fact>,
}

pub fn state(solver: &Solver) -> Influence {
    let (frames, objects) = (solver.frames.len(), solver.objects.len());
    let mut writer = Writer {
        solver,
        meanings: vec![Meaning::Always],
        rules: Vec::new(),
        dense: [frames, frames, frames, objects, objects, objects].map(|it| vec![ALWAYS; it]),
        sparse: FxHashMap::default(),
        junctions: FxHashMap::default(),
    };
    let classes = (0..solver.program.files.len()).map(types::of_class);
    for meaning in [Meaning::UnderTest, Meaning::DependsOn] {
        classes.clone().for_each(|it| _ = writer.fact(meaning(it)));
    }
    writer.roots();
    writer.calls();
    writer.objects();
    writer.accesses();
    writer.conclusions();
    Influence {
        meanings: writer.meanings,
        rules: writer.rules,
    }
}

use Meaning::*;

impl Writer<'_, '_> {
    fn may_throw(&self, frame: FrameId) -> bool {
        self.solver.frames[frame as usize].body.may_throw
    }

    fn fact(&mut self, meaning: Meaning) -> Fact {
        let is_resolved = self.solver.configuration == Configuration::Obr;
        let slot = match meaning {
            Always | Input(STATICS) | AtHand(STATICS) => return ALWAYS,
            Input(_) | AtHand(_) | Loaded(_) if !is_resolved => return ALWAYS,
            // Most frames may throw, and then all three go together.
            Matters(it) | HasEffect(it) if self.may_throw(it) => &mut self.dense[0][it as usize],
            Reached(it) => &mut self.dense[0][it as usize],
            Matters(it) => &mut self.dense[1][it as usize],
            HasEffect(it) => &mut self.dense[2][it as usize],
            Input(it) => &mut self.dense[3][it as usize],
            AtHand(it) => &mut self.dense[4][it as usize],
            HandedOut(it) => &mut self.dense[5][it as usize],
            _ => self.sparse.entry(meaning).or_insert(ALWAYS),
        };
        if *slot == ALWAYS {
            *slot = self.meanings.len() as Fact;
            self.meanings.push(match meaning {
                Matters(it) | HasEffect(it) if self.solver.frames[it as usize].body.may_throw => {
                    Reached(it)
                }
                _ => meaning,
            });
        }
        *slot
    }

    fn rule_if(&mut self, conclusion: Meaning, premise: Meaning, condition: Meaning) {
        let conclusion = self.fact(conclusion);
        if conclusion != ALWAYS {
            let (premise, condition) = (self.fact(premise), self.fact(condition));
            if conclusion != premise {
                self.rules.push(Rule {
                    premise,
                    conclusion,
                    condition,
                });
            }
        }
    }

    fn rule(&mut self, conclusion: Meaning, premise: Meaning) {
        self.rule_if(conclusion, premise, Always);
    }

    /// Takes conclusions and their conditions. Variables often hold the same objects, so a long list
    /// is stated once.
    fn rules_if(
        &mut self,
        conclusions: impl Iterator<Item = (Meaning, Meaning)>,
        premise: Meaning,
        condition: Meaning,
    ) {
        let mut list = Vec::from_iter(conclusions.map(|it| (self.fact(it.0), self.fact(it.1))));
        list.retain(|it| it.0 != ALWAYS);
        list.sort_unstable();
        list.dedup();
        if list.is_empty() {
            return;
        }
        let (premise, condition) = (self.fact(premise), self.fact(condition));
        let rule = |premise, (conclusion, condition)| Rule {
            premise,
            conclusion,
            condition,
        };
        if list.len() < 4 && (condition == ALWAYS || list.iter().all(|it| it.1 == ALWAYS)) {
            let rules = list
                .iter()
                .map(|it| rule(premise, (it.0, it.1.max(condition))));
            return self.rules.extend(rules);
        }
        let junction = *self.junctions.entry(list).or_insert_with_key(|list| {
            let junction = self.meanings.len() as Fact;
            self.meanings.push(Junction(junction));
            self.rules.extend(list.iter().map(|&it| rule(junction, it)));
            junction
        });
        self.rules.push(rule(premise, (junction, condition)));
    }

    fn rule_for_each(&mut self, conclusion: fn(ObjectId) -> Meaning, of: NodeId, premise: Meaning) {
        let objects = self.solver.members(of).iter();
        self.rules_if(objects.map(|&it| (conclusion(it), Always)), premise, Always);
    }

    /// What is put into these arrays, collections and buffers is an outcome.
    fn show_contents(&mut self, of: NodeId, premise: Meaning) {
        let solver = self.solver;
        let is_plain =
            |&&it: &&ObjectId| !solver.program.types[solver.objects[it as usize].of].is_own();
        let reads = solver.members(of).iter().filter(is_plain);
        let reads = Vec::from_iter(reads.map(|&it| (self.read(it, CONTENT), Always)));
        self.rules_if(reads.into_iter(), premise, Always);
    }

    fn roots(&mut self) {
        let solver = self.solver;
        let mut is_root = vec![false; solver.frames.len()];
        for &(class, id) in &solver.roots {
            self.rule(Root(id), UnderTest(class));
            if std::mem::replace(&mut is_root[id as usize], true) {
                continue;
            }
            let frame = &solver.frames[id as usize];
            self.rule(Reached(id), Root(id));
            self.rule(Matters(id), Root(id));
            for input in frame.body.inputs() {
                self.rule_for_each(Input, frame.node(input), Root(id));
            }
            for &parameter in &frame.body.parameters {
                self.show_contents(frame.node(parameter), Root(id));
            }
            for &result in frame.body.passed.iter().chain([&frame.body.result]) {
                self.rule_for_each(HandedOut, frame.node(result), Root(id));
            }
        }
        for (&class, &instances) in &solver.instances {
            self.rule_for_each(Input, instances, UnderTest(class));
        }
    }

    fn calls(&mut self) {
        let solver = self.solver;
        for edges in solver.edges.chunk_by(|a, b| a.site == b.site) {
            let Site {
                frame: caller,
                ref call,
            } = solver.sites[edges[0].site as usize];
            let each = |conclusion: fn(FrameId) -> Meaning| {
                move |it: &Edge| (conclusion(it.callee), AtHand(it.object))
            };
            self.rules_if(edges.iter().map(each(Reached)), Reached(caller), Always);
            let may_throw = |frame: FrameId| solver.frames[frame as usize].body.may_throw;
            if call.is_used {
                let calm = edges.iter().filter(|it| !may_throw(it.callee));
                self.rules_if(calm.map(each(Matters)), Matters(caller), Always);
            }
            let mut callees = Vec::from_iter(edges.iter().map(|it| it.callee));
            callees.dedup();
            for &callee in callees.iter().filter(|_| !may_throw(caller)) {
                self.rule_if(HasEffect(caller), HasEffect(callee), Reached(caller));
            }
            let is_blurred = call.is_call_back && solver.configuration != Configuration::Obr;
            for &callee in callees.iter().filter(|_| is_blurred) {
                if let Some(method) = solver.frames[callee as usize].method {
                    let any = CalledBack(solver.program.method(method).selector);
                    self.rule(any, Reached(caller));
                    self.rule(Reached(callee), any);
                    self.rule(Matters(callee), any);
                }
            }
        }
        for site in &solver.sites {
            if matches!(site.call.action, Action::Related(_)) {
                self.rule_for_each(AtHand, site.call.result, Reached(site.frame));
            }
            if matches!(site.call.action, Action::GetFields | Action::Serialize) {
                self.rule(LoadedByReflection, Reached(site.frame));
                self.rule_for_each(HandedOut, site.call.receiver, Reached(site.frame));
            }
        }
        for &(site, object, class) in &solver.summarized {
            let frame = solver.sites[site as usize].frame;
            self.rule_if(UnderTest(class), Reached(frame), AtHand(object));
        }
        for &(frame, mirror) in &solver.unbounded {
            self.rule_if(Unbounded, Reached(frame), AtHand(mirror));
        }
    }

    fn objects(&mut self) {
        let solver = self.solver;
        let types = &solver.program.types;
        let mut mirrors = FxHashMap::default();
        for (id, object) in (0..).zip(&solver.objects) {
            self.rule(AtHand(id), Input(id));
            match object.kind {
                Kind::Any => {
                    self.rule_for_each(Input, solver.pools[&object.of], Input(id));
                    self.rule_for_each(HandedOut, solver.pools[&object.of], HandedOut(id));
                }
                Kind::Mirror(Some(class)) => drop(mirrors.insert(class, id)),
                _ if types.is_subtype(object.of, types.throwable) && types[object.of].is_own() => {
                    self.rule(HandedOut(id), Always);
                }
                _ => {}
            }
        }
        for (id, object) in (0..).zip(&solver.objects) {
            if let Some(&mirror) = mirrors.get(&object.of).filter(|_| object.of != MIRROR) {
                self.rule(AtHand(mirror), AtHand(id));
            }
        }
        for &(frame, object) in &solver.makers {
            self.rule(AtHand(object), Reached(frame));
        }
        for (&(object, field), &cell) in &solver.cells {
            let is_loaded = if field <= HELPERS {
                Always
            } else {
                Loaded(field)
            };
            if field != THROWN {
                let held = solver.members(cell).iter().map(|&it| (Input(it), Always));
                self.rules_if(held, Input(object), is_loaded);
            }
            let (declared, of) = (
                solver.program.field(field),
                solver.objects[object as usize].of,
            );
            let holder = if object == STATICS {
                declared.owner
            } else {
                of
            };
            if declared.access & PRIVATE == 0 && types.class(holder).is_some() {
                self.show_contents(cell, UnderTest(holder));
            }
            if object != STATICS {
                self.rule_for_each(HandedOut, cell, HandedOut(object));
            }
        }
        for (&(node, unknown), &hub) in &solver.expanded {
            if let Some(frame) = solver.frame_of(node) {
                self.rule_if(Reached(hub), Reached(frame), AtHand(unknown));
                if !self.may_throw(frame) {
                    self.rule_if(HasEffect(frame), HasEffect(hub), Reached(frame));
                }
            }
        }
    }

    /// A write matters by itself only in a frame that cannot throw, so only such fields are traced.
    fn accesses(&mut self) {
        let solver = self.solver;
        let frames = || (0..).zip(&solver.frames);
        let mut written = FxHashSet::default();
        for (id, frame) in frames().filter(|(_, it)| !it.body.may_throw) {
            for statement in &frame.body.statements {
                if let Statement::Store { base, field, .. } = *statement {
                    let holders = base.map_or(&[STATICS][..], |it| solver.members(frame.node(it)));
                    written.insert(field);
                    holders.iter().for_each(|&it| self.write(id, it, field));
                }
            }
        }
        for (id, frame) in frames() {
            self.rule_for_each(Input, frame.brings, Reached(id));
            for statement in &frame.body.statements {
                match *statement {
                    Statement::Expose(it) => {
                        self.rule_for_each(HandedOut, frame.node(it), Reached(id))
                    }
                    Statement::Load {
                        base,
                        field,
                        is_read,
                        ..
                    } => {
                        if field > THROWN && solver.program.field(field).holds.is_some() {
                            self.rule(Loaded(field), Reached(id));
                        }
                        let holders =
                            base.map_or(&[STATICS][..], |it| solver.members(frame.node(it)));
                        if is_read && written.contains(&field) {
                            let mut reads =
                                Vec::from_iter(holders.iter().map(|&it| self.read(it, field)));
                            reads.retain(|it| self.sparse.contains_key(it));
                            self.rules_if(
                                reads.into_iter().map(|it| (it, Always)),
                                Matters(id),
                                Always,
                            );
                        }
                    }
                    _ => {}
                }
            }
        }
        for field in THROWN + 1..solver.program.fields.len() as FieldId {
            if solver.program.field(field).holds.is_some() {
                self.rule(Loaded(field), LoadedByReflection);
            }
        }
    }

    fn read(&self, holder: ObjectId, field: FieldId) -> Meaning {
        match self.solver.objects[holder as usize].kind {
            _ if self.solver.is_by_field(field) => Read(STATICS, field),
            Kind::Any => ReadOfPooled(field),
            _ => Read(holder, field),
        }
    }

    fn write(&mut self, frame: FrameId, holder: ObjectId, field: FieldId) {
        let (known, read) = (
            self.solver.objects[holder as usize],
            self.read(holder, field),
        );
        if known.kind == Kind::Any || known.is_unknown() {
            return self.rule(HasEffect(frame), Reached(frame));
        }
        self.rule_if(HasEffect(frame), read, Reached(frame));
        if known.is_pooled {
            self.rule(read, ReadOfPooled(field));
        }
        let class = if holder == STATICS {
            self.solver.program.field(field).owner
        } else {
            known.of
        };
        if self.solver.program.types.class(class).is_some() {
            self.rule(read, UnderTest(class));
        }
        match holder {
            STATICS => self.rule(read, LoadedByReflection),
            _ => self.rule(read, HandedOut(holder)),
        }
    }

    fn conclusions(&mut self) {
        let solver = self.solver;
        let program = &solver.program;
        for (id, frame) in (0..).zip(&solver.frames) {
            self.rule(Matters(id), HasEffect(id));
            let owner = frame.method.map(|it| program.method(it).owner);
            if let Some(class) = owner.filter(|&it| program.types.class(it).is_some()) {
                self.rule(DependsOn(class), Matters(id));
            }
        }
        for (index, file) in program.files.iter().enumerate() {
            if file.methods.iter().any(|it| it.has_attribute("Code")) {
                self.rule(DependsOn(types::of_class(index)), Unbounded);
            }
        }
    }
}
