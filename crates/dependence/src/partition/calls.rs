//! A graph of what running a method may lead to, with a *doubt* on each edge.
//!
//! Doubts add up along a path, and 0 is a certainty. They are estimates: the graph decides only
//! where and when a class runs, never whether it does.

use furrow_bytecode::opcode::*;
use furrow_bytecode::{Bootstrap, ClassFile, Code, Constant, Member, MemberRef, access};
use rustc_hash::FxHashMap;

use super::cost::Effort;
use super::flow::places;
use crate::Project;
use crate::hierarchy::{ancestry, extends_library, parents};

/// The doubts, fitted to what the tests of real projects load.
mod doubt {
    pub const OVERRIDE: u8 = 1;
    pub const SERVICE: u8 = 1;
    pub const LAMBDA: u8 = 2;
    /// To check an assignment to a superclass, the verifier loads the subclass.
    pub const VERIFIED: u8 = 5;
    /// JUnit reflects on the signatures and annotations of a test class.
    pub const NAMED_BY_TEST: u8 = 5;
    /// A library calls a method. The more a class has, the less likely each is to be called.
    pub const CALL_BACK: u8 = 5;
    pub const MOST_CALL_BACK: usize = 11;
    pub const OBJECT_METHOD: u8 = 6;
    /// Reflection makes an instance from a class literal.
    pub const LITERAL: u8 = 6;
    pub const NAMED: u8 = 13;
}

pub type Node = u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub to: Node,
    pub doubt: u8,
    /// The edge counts only once this is reached too.
    pub guard: Option<Node>,
}

/// Each class has a node for each of these.
#[derive(Clone, Copy)]
pub enum Stage {
    Loaded,
    Initialized,
    Instantiated,
    /// A `ServiceLoader` is asked for it, or for a supertype.
    Provided,
    /// JUnit runs it.
    Tested,
}

pub struct Method {
    pub class: usize,
    pub is_test: bool,
    pub instructions: usize,
    pub effort: Effort,
}

/// Its nodes are the classes' stages, then the methods, and then the virtual calls.
pub struct CallGraph {
    pub edges: Vec<Vec<Edge>>,
    pub classes: usize,
    pub methods: Vec<Method>,
}

impl CallGraph {
    pub fn new(project: &Project) -> Self {
        let files = Vec::from_iter(project.classes.iter().map(|it| it.parse()));
        let mut builder = Builder::new(project, &files);
        for class in 0..files.len() {
            builder.add_stages(class);
            builder.add_methods(class);
        }
        for edges in &mut builder.graph.edges {
            edges.sort_unstable();
            edges.dedup_by_key(|it| it.to);
            edges.shrink_to_fit();
        }
        builder.graph
    }

    pub fn node(&self, class: usize, stage: Stage) -> Node {
        (stage as usize * self.classes + class) as Node
    }

    /// The class of a node that is this stage's.
    pub fn class_of(&self, node: Node, stage: Stage) -> Option<usize> {
        let class = (node as usize).checked_sub(stage as usize * self.classes);
        class.filter(|&it| it < self.classes)
    }

    /// The index in `methods` of a node that is a method's.
    pub fn method_of(&self, node: Node) -> Option<usize> {
        let index = (node as usize).checked_sub(self.first_method());
        index.filter(|&it| it < self.methods.len())
    }

    fn first_method(&self) -> usize {
        (Stage::Tested as usize + 1) * self.classes
    }
}

/// A class, a name and a descriptor.
type Signature<'a> = (usize, &'a str, &'a str);

struct Builder<'a> {
    project: &'a Project,
    files: &'a [ClassFile<'a>],
    classes: FxHashMap<&'a str, usize>,
    /// For each class, itself and then its supertypes in the project, the nearest first.
    ancestors: Vec<Vec<usize>>,
    declared: FxHashMap<Signature<'a>, Node>,
    /// The node that leads to the methods of subtypes that a call on this class may run.
    virtual_calls: FxHashMap<Signature<'a>, Node>,
    /// Edges to those methods, until the first such call moves them to its node.
    overriders: FxHashMap<Signature<'a>, Vec<Edge>>,
    graph: CallGraph,
}

impl<'a> Builder<'a> {
    fn new(project: &'a Project, files: &'a [ClassFile<'a>]) -> Self {
        let classes = FxHashMap::from_iter(files.iter().map(|it| it.name).zip(0..));
        let ancestors = Vec::from_iter((0..files.len()).map(|it| ancestry(it, project, files)));
        let mut graph = CallGraph {
            edges: Vec::new(),
            classes: files.len(),
            methods: Vec::new(),
        };
        let mut declared = FxHashMap::default();
        let mut overriders = FxHashMap::<_, Vec<_>>::default();
        for (class, file) in files.iter().enumerate() {
            let is_test = project.classes[class].is_test;
            for method in &file.methods {
                let to = (graph.first_method() + graph.methods.len()) as Node;
                graph.methods.push(Method {
                    class,
                    is_test,
                    instructions: 0,
                    effort: Effort::of_method(is_test),
                });
                declared.insert((class, method.name, method.descriptor), to);
                for &ancestor in ancestors[class][1..].iter().filter(|_| overrides(method)) {
                    let signature = (ancestor, method.name, method.descriptor);
                    overriders.entry(signature).or_default().push(Edge {
                        to,
                        doubt: doubt::OVERRIDE,
                        guard: Some(graph.node(class, Stage::Instantiated)),
                    });
                }
            }
        }
        graph.edges = vec![Vec::new(); graph.first_method() + graph.methods.len()];
        Self {
            project,
            files,
            classes,
            ancestors,
            declared,
            virtual_calls: FxHashMap::default(),
            overriders,
            graph,
        }
    }

    fn link(&mut self, from: Node, to: Node, doubt: u8) {
        let guard = None;
        self.graph.edges[from as usize].push(Edge { to, doubt, guard });
    }

    /// The node of a class that is the project's.
    fn node_of(&self, class: &str, stage: Stage) -> Option<Node> {
        Some(self.graph.node(*self.classes.get(class)?, stage))
    }

    fn link_class(&mut self, from: Node, class: &str, stage: Stage, doubt: u8) {
        if let Some(to) = self.node_of(class, stage) {
            self.link(from, to, doubt);
        }
    }

    fn add_stages(&mut self, class: usize) {
        use Stage::*;
        let file = &self.files[class];
        let stages = [Loaded, Initialized, Instantiated, Provided, Tested];
        let [loaded, initialized, instantiated, provided, tested] =
            stages.map(|it| self.graph.node(class, it));
        self.link(tested, instantiated, 0);
        self.link(provided, instantiated, 0);
        self.link(instantiated, initialized, 0);
        self.link(initialized, loaded, 0);
        for parent in parents(file) {
            self.link_class(loaded, parent, Loaded, 0);
            self.link_class(instantiated, parent, Instantiated, 0);
            self.link_class(tested, parent, Tested, 0);
            if let Some(service) = self.node_of(parent, Provided) {
                self.link(service, provided, 0);
            }
        }
        // A `@Nested` class runs with the class around it.
        if let Ok(Some((outer, _))) = file.declared_in()
            && let Some(outer) = self.node_of(outer, Tested)
            && (file.attributes.iter()).any(|it| it.name == "RuntimeVisibleAnnotations")
        {
            self.link(outer, tested, 0);
        }
        for name in file.pool.type_names() {
            if let Some(named) = self.node_of(name, Loaded) {
                self.link(initialized, named, doubt::NAMED);
                self.link(tested, named, doubt::NAMED_BY_TEST);
            }
        }
    }

    fn add_methods(&mut self, class: usize) {
        let file = &self.files[class];
        let [initialized, instantiated, tested] =
            [Stage::Initialized, Stage::Instantiated, Stage::Tested]
                .map(|it| self.graph.node(class, it));
        let extends_library = extends_library(&self.ancestors[class], self.project, self.files);
        let call_back = usize::from(doubt::CALL_BACK) + file.methods.len() / 4;
        let bootstraps = file.bootstraps().unwrap_or_default();
        for method in &file.methods {
            let node = self.declared[&(class, method.name, method.descriptor)];
            self.link(tested, node, 0);
            match method.name {
                "<clinit>" => self.link(initialized, node, 0),
                "equals" | "hashCode" | "toString" => {
                    self.link(instantiated, node, doubt::OBJECT_METHOD);
                }
                _ if extends_library && overrides(method) && method.is(access::PUBLIC) => {
                    self.link(
                        instantiated,
                        node,
                        call_back.min(doubt::MOST_CALL_BACK) as u8,
                    );
                }
                _ => {}
            }
            if let Ok(Some(code)) = file.code(method) {
                self.add_code(class, node, &code, &bootstraps);
            }
        }
    }

    fn add_code(&mut self, class: usize, node: Node, code: &Code, bootstraps: &[Bootstrap]) {
        let pool = &self.files[class].pool;
        let index = node as usize - self.graph.first_method();
        self.graph.methods[index].instructions = code.instructions.len();
        let mut last_literal = None;
        for (instruction, place) in code.instructions.iter().zip(places(code)) {
            let (constant, doubt) = (instruction.constant(), place.doubt);
            match instruction.opcode() {
                GETSTATIC | PUTSTATIC if let Ok(field) = pool.member(constant) => {
                    self.link_class(node, field.owner, Stage::Initialized, doubt);
                }
                opcode @ INVOKEVIRTUAL..=INVOKEINTERFACE
                    if let Ok(callee) = pool.member(constant) =>
                {
                    let method = &mut self.graph.methods[index];
                    method.effort.add_call(callee, place.loops, method.is_test);
                    let is_virtual = matches!(opcode, INVOKEVIRTUAL | INVOKEINTERFACE);
                    self.add_call(node, callee, is_virtual, doubt);
                    if let ("java/util/ServiceLoader", Some(service)) = (callee.owner, last_literal)
                    {
                        self.link_class(node, service, Stage::Provided, doubt + doubt::SERVICE);
                    }
                }
                INVOKEDYNAMIC
                    if let Ok(Constant::Dynamic { bootstrap, .. }) = pool.constant(constant)
                        && let Some(bootstrap) = bootstraps.get(bootstrap) =>
                {
                    // A lambda's body, or the method of a reference, is among the first three.
                    let arguments = bootstrap.arguments.iter().take(3);
                    for target in arguments.filter_map(|&it| pool.handle_target(it).ok()) {
                        let doubt = doubt + doubt::LAMBDA;
                        self.add_call(node, target, true, doubt);
                        if target.name == "<init>" {
                            self.link_class(node, target.owner, Stage::Instantiated, doubt);
                        }
                    }
                }
                NEW if let Ok(name) = pool.class_name(constant)
                    && let Some(&made) = self.classes.get(name) =>
                {
                    self.link(node, self.graph.node(made, Stage::Instantiated), doubt);
                    if self.files[made].superclass != Some("java/lang/Object") {
                        let verified = self.graph.node(class, Stage::Initialized);
                        self.link_class(verified, name, Stage::Loaded, doubt::VERIFIED);
                    }
                }
                LDC | LDC_W if let Ok(name) = pool.class_name(constant) => {
                    self.link_class(node, name, Stage::Loaded, doubt);
                    self.link_class(node, name, Stage::Instantiated, doubt + doubt::LITERAL);
                    last_literal = Some(name);
                }
                ANEWARRAY | CHECKCAST | INSTANCEOF if let Ok(name) = pool.class_name(constant) => {
                    self.link_class(node, name, Stage::Loaded, doubt);
                }
                _ => {}
            }
        }
    }

    fn add_call(&mut self, from: Node, callee: MemberRef<'a>, is_virtual: bool, doubt: u8) {
        let Some(&owner) = self.classes.get(callee.owner) else {
            return;
        };
        let on = |class: usize| (class, callee.name, callee.descriptor);
        let declaration = |&class: &usize| Some((class, *self.declared.get(&on(class))?));
        if let Some((class, method)) = self.ancestors[owner].iter().find_map(declaration) {
            self.link(from, method, doubt);
            self.link(from, self.graph.node(class, Stage::Initialized), doubt);
        }
        if !is_virtual {
            return;
        }
        if let Some(edges) = self.overriders.remove(&on(owner)) {
            (self.virtual_calls).insert(on(owner), self.graph.edges.len() as Node);
            self.graph.edges.push(edges);
        }
        if let Some(&call) = self.virtual_calls.get(&on(owner)) {
            self.link(from, call, doubt);
        }
    }
}

fn overrides(method: &Member) -> bool {
    !method.is(access::STATIC | access::PRIVATE | access::ABSTRACT) && method.name != "<init>"
}
