//! Libraries' calls of `toString`, `hashCode`, `equals` and `compareTo` on any object.

use super::builder::Builder;
use crate::methods::body::{Action, Call, NOTHING, Var};
use crate::methods::program::CONTENT;
use crate::methods::types::{CONTAINER, OBJECT, TypeId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inspection {
    Text,
    Hash,
    Equality,
    Order,
}

impl Inspection {
    pub const COMPARISONS: [Self; 3] = [Self::Hash, Self::Equality, Self::Order];

    /// Also knows the likes of `Arrays.deepEquals`.
    pub fn named(method: &str) -> Option<Self> {
        match method {
            "toString" | "deepToString" => Some(Self::Text),
            "hashCode" | "deepHashCode" | "hash" => Some(Self::Hash),
            "equals" | "deepEquals" => Some(Self::Equality),
            _ => None,
        }
    }

    fn method(self) -> (&'static str, &'static str) {
        match self {
            Self::Text => ("toString", "()Ljava/lang/String;"),
            Self::Hash => ("hashCode", "()I"),
            Self::Equality => ("equals", "(Ljava/lang/Object;)Z"),
            Self::Order => ("compareTo", "(Ljava/lang/Object;)I"),
        }
    }
}

impl Builder<'_, '_> {
    /// Calls the method on the objects, with `others` if it takes an argument.
    pub fn inspect(&mut self, inspection: Inspection, objects: Var, others: Var) {
        if objects == NOTHING {
            return;
        }
        if inspection == Inspection::Order {
            return self.call_back(inspection, objects, others, NOTHING);
        }
        let (all, rest) = (self.gather(&[objects]), self.var(OBJECT));
        let others = self.nested(others);
        self.call_back(inspection, all, others, rest);
        self.look_inside(inspection, rest, all);
    }

    /// Does what a library's own version of the method does on `objects`.
    pub fn inspect_inherited(&mut self, inspection: Inspection, objects: Var, others: Var) {
        if objects != NOTHING {
            let inside = self.var(OBJECT);
            self.look_inside(inspection, objects, inside);
            self.inspect(inspection, inside, others);
        }
    }

    /// The objects, and all that they hold as arrays or for libraries.
    pub fn nested(&mut self, objects: Var) -> Var {
        if objects == NOTHING {
            return NOTHING;
        }
        let all = self.gather(&[objects]);
        self.load_into(all, Some(all), CONTENT, true);
        all
    }

    fn look_inside(&mut self, inspection: Inspection, objects: Var, inside: Var) {
        self.load_into(inside, Some(objects), CONTENT, true);
        self.visit(CONTAINER, objects, inside);
        if inspection == Inspection::Text {
            self.call_back(Inspection::Hash, objects, NOTHING, NOTHING);
            self.visit(self.program.types.throwable, objects, NOTHING);
        }
    }

    /// Calls the overrides of those objects that have this type.
    pub fn visit(&mut self, of: TypeId, objects: Var, results: Var) {
        if !self.program.types.subtypes(of).is_empty() {
            self.call(Call {
                arguments: vec![NOTHING],
                result: results,
                rest: results,
                is_call_back: true,
                ..Call::new(Action::Overrides, of, objects)
            });
        }
    }

    fn call_back(&mut self, inspection: Inspection, objects: Var, others: Var, rest: Var) {
        let (name, descriptor) = inspection.method();
        let selector = self.program.selector(name, descriptor);
        let takes_other = !descriptor.starts_with("()");
        self.call(Call {
            arguments: Vec::from_iter(takes_other.then_some(others)),
            rest,
            is_call_back: true,
            ..Call::new(Action::Virtual(selector), OBJECT, objects)
        });
    }
}
