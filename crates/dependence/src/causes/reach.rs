//! How likely one test is to notice a fault in each method.

use rustc_hash::FxHashMap;

use super::calls::{Call, Calls, Cost, Role, Target};

/// What costs this much counts as out of reach.
pub const FAR: Cost = 100;
/// For a virtual call of a method whose class the test is not seen to instantiate.
const NO_INSTANCE: Cost = 7;
const FIXTURE: Cost = 5;
/// For a call from a test to a class that the test's class is not named after.
const OTHER_CLASS: Cost = 8;
/// For a call from a test to a method that the test is not named after.
const OTHER_METHOD: Cost = 5;
/// For any method outside the classes that the test's class is named after, and their ancestors.
const STRANGER: Cost = 5;
/// For the methods of those classes, which the test may reach in ways that are not seen.
const UNSEEN: Cost = 35;
/// For a call on a line before the one that failed, and then for each further line.
const EARLIER: Cost = 3;
const EARLIER_STEP: Cost = 1;
const EARLIEST: Cost = 15;
const LATER: Cost = 30;
/// For what a method on the failure's stack calls.
const RETURNED: Cost = 10;

pub struct Test<'a> {
    /// The class that it ran in, which may have inherited it.
    pub class: usize,
    pub name: &'a str,
    /// The classes that its class is named after.
    pub subjects: &'a [usize],
}

/// What a failure's stack adds to that.
#[derive(Default)]
pub struct Scene<'a> {
    /// The cost that the test's own code starts at.
    pub start: Cost,
    /// Whether the test's class ran each method, if that was observed.
    pub ran: Option<&'a [bool]>,
    pub frames: Vec<(usize, Cost)>,
    /// The line that each method on the stack had come to.
    pub lines: FxHashMap<usize, u32>,
}

/// Finds cheapest paths. It keeps its memory from one test to the next.
pub struct Search<'a> {
    calls: &'a Calls,
    /// Of methods, then of choices, then of having an instance of each class.
    costs: Vec<Cost>,
    touched: Vec<usize>,
    /// The nodes to visit at each cost.
    queue: Vec<Vec<usize>>,
    limit: Cost,
    /// For each class, its methods that are called as soon as it has an instance.
    waiting: FxHashMap<usize, Vec<(usize, Cost)>>,
}

impl<'a> Search<'a> {
    pub fn new(calls: &'a Calls) -> Self {
        let nodes = calls.methods.len() + calls.choices.len() + calls.classes.len();
        Self {
            calls,
            costs: vec![Cost::MAX; nodes],
            touched: Vec::new(),
            queue: Vec::new(),
            limit: 0,
            waiting: FxHashMap::default(),
        }
    }

    /// Gives each method within reach, with its cost.
    pub fn run(&mut self, test: &Test, scene: &Scene, reach: Cost) -> Vec<(usize, Cost)> {
        let calls = self.calls;
        let limit = scene.start + reach;
        self.limit = limit;
        let buckets = self.queue.len().max(limit.into());
        self.queue.resize(buckets, Vec::new());
        self.seed(test, scene);
        let name = test.name.to_lowercase();
        let ancestry = test
            .subjects
            .iter()
            .flat_map(|&it| &calls.classes[it].ancestry);
        let family = Vec::from_iter(ancestry.map(|&it| calls.classes[it].outer));
        let mut reached = Vec::new();
        for cost in 0..limit {
            while let Some(node) = self.queue[usize::from(cost)].pop() {
                if self.costs[node] < cost {
                    continue;
                }
                let Some(method) = calls.methods.get(node) else {
                    self.choose(node - calls.methods.len(), cost);
                    continue;
                };
                let stop = scene.lines.get(&node).copied();
                if stop.is_none() && scene.ran.is_some_and(|ran| !ran[node]) {
                    continue;
                }
                let class = &calls.classes[method.class];
                let is_family = family.contains(&class.outer);
                reached.push((node, cost + if is_family { 0 } else { STRANGER }));
                if method.role == Role::Constructor {
                    self.instantiate(method.class, cost);
                }
                for call in &method.calls {
                    let mut cost = cost + stop.map_or(call.cost, |it| cost_before(call, it));
                    if class.is_test {
                        cost += self.aside(call.target, &family, &name);
                    } else if stop.is_some() {
                        cost += RETURNED;
                    }
                    match call.target {
                        Target::Method(method) => self.offer(method, cost),
                        Target::Choice(choice) => self.offer(calls.methods.len() + choice, cost),
                    }
                }
            }
        }
        self.touched
            .drain(..)
            .for_each(|it| self.costs[it] = Cost::MAX);
        self.waiting.clear();
        reached
    }

    fn seed(&mut self, test: &Test, scene: &Scene) {
        let calls = self.calls;
        let outer = calls.classes[test.class].outer;
        for number in calls.methods_of(test.class).chain(calls.methods_of(outer)) {
            let method = &calls.methods[number];
            match method.role {
                _ if method.name == test.name => self.offer(number, scene.start),
                Role::Fixture | Role::Constructor => self.offer(number, scene.start + FIXTURE),
                Role::Test | Role::Plain => {}
            }
        }
        for &subject in test.subjects {
            (calls.methods_of(subject)).for_each(|it| self.offer(it, scene.start + UNSEEN));
        }
        for &(method, cost) in &scene.frames {
            self.offer(method, cost);
            for &class in &calls.class_of(method).ancestry {
                self.instantiate(class, 0);
            }
        }
    }

    /// The further cost of a call from test code to what the test does not seem to be about.
    fn aside(&self, target: Target, family: &[usize], test_name: &str) -> Cost {
        let calls = self.calls;
        let methods = match &target {
            Target::Method(method) => std::slice::from_ref(method),
            Target::Choice(choice) => &calls.choices[*choice],
        };
        if methods.iter().all(|&it| calls.class_of(it).is_test) {
            return 0;
        }
        let is_family = (methods.iter()).any(|&it| family.contains(&calls.class_of(it).outer));
        let is_named = match calls.methods[methods[0]].name.as_str() {
            "<init>" => test_name.contains("constructor"),
            name => test_name.contains(&name.to_lowercase()),
        };
        Cost::from(!is_family) * OTHER_CLASS + Cost::from(!is_named) * OTHER_METHOD
    }

    fn instance_node(&self, class: usize) -> usize {
        self.calls.methods.len() + self.calls.choices.len() + class
    }

    fn choose(&mut self, choice: usize, cost: Cost) {
        for &method in &self.calls.choices[choice] {
            let class = self.calls.methods[method].class;
            let has_instance = self.costs[self.instance_node(class)] <= cost;
            if has_instance || self.calls.classes[class].is_interface {
                self.offer(method, cost);
            } else {
                self.offer(method, cost + NO_INSTANCE);
                self.waiting.entry(class).or_default().push((method, cost));
            }
        }
    }

    fn instantiate(&mut self, class: usize, cost: Cost) {
        let node = self.instance_node(class);
        if self.costs[node] == Cost::MAX {
            self.costs[node] = cost;
            self.touched.push(node);
            for (method, called) in self.waiting.remove(&class).unwrap_or_default() {
                self.offer(method, cost.max(called));
            }
        }
    }

    fn offer(&mut self, node: usize, cost: Cost) {
        if cost < self.costs[node].min(self.limit) {
            self.queue[usize::from(cost)].push(node);
            self.costs[node] = cost;
            self.touched.push(node);
        }
    }
}

/// Of a call in a method that had come to the line `stop`.
fn cost_before(call: &Call, stop: u32) -> Cost {
    match stop.checked_sub(call.line) {
        _ if call.line == 0 => call.cost,
        None => call.cost + LATER,
        Some(0) => call.cost - call.doubt,
        Some(lines) => {
            let steps = lines.min(100) as Cost - 1;
            call.cost + (EARLIER + EARLIER_STEP * steps).min(EARLIEST)
        }
    }
}
