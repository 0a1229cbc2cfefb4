//! What a method does with references, in no order.

use super::program::{FieldId, MethodId, Selector};
use super::types::TypeId;

/// Numbered from 1 in each body.
pub type Var = u32;
/// Holds nothing that the analysis follows.
pub const NOTHING: Var = 0;

#[derive(Default)]
pub struct Body {
    /// The type of each variable.
    pub vars: Vec<TypeId>,
    pub this: Var,
    pub parameters: Vec<Var>,
    pub result: Var,
    /// The parameters, or `this`, that it returns as they are. Each caller gets only its own back.
    pub passed: Vec<Var>,
    pub statements: Vec<Statement>,
    /// Whether it may throw, other than through a method of the project or for a bad argument.
    pub may_throw: bool,
}

/// Without a base, a field is static.
pub enum Statement {
    Copy {
        to: Var,
        from: Var,
    },
    Make {
        to: Var,
        what: Made,
    },
    Load {
        to: Var,
        base: Option<Var>,
        field: FieldId,
        /// Whether the method's outcome can depend on it.
        is_read: bool,
    },
    Store {
        base: Option<Var>,
        field: FieldId,
        from: Var,
    },
    Call(Box<Call>),
    /// Code that the analysis cannot see may read all that these objects reach.
    Expose(Var),
}

#[derive(Clone, Copy)]
pub enum Made {
    New(TypeId),
    /// By a library, with this type or one of the library's subtypes.
    Loose(TypeId),
    /// The same, and one for the whole program.
    Shared(TypeId),
    Mirror(TypeId),
    AnyMirror,
    /// An object of any class, in any state.
    Forged,
}

/// Its variables are nodes once it is in the solver.
#[derive(Clone)]
pub struct Call {
    pub action: Action,
    /// Only receivers of this type take part.
    pub owner: TypeId,
    pub receiver: Var,
    pub arguments: Vec<Var>,
    pub result: Var,
    /// Gets the receivers that leave the call to a library, or as [`Action::Overrides`] says.
    pub rest: Var,
    pub is_used: bool,
    pub is_call_back: bool,
}

/// Those after `Virtual` take one argument, which may reach any parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    Static(MethodId),
    Special(MethodId),
    Virtual(Selector),
    /// Calls each method that a library declares. Results that have a type, such as an iterator,
    /// go to `rest` to be called in turn.
    Overrides,
    Getters,
    EveryMethod,
    GetClass,
    /// On a mirror, these two work on its static fields.
    GetFields,
    SetFields,
    /// The rest work on mirrors.
    Initialize,
    Related(Relation),
    StaticMethods,
    /// If the result is cast, the cast says which classes an unknown one can be.
    Construct {
        is_cast: bool,
    },
    /// Needs no receiver, and calls the methods by which classes serialize themselves.
    Serialize,
}

/// Leads from a mirror to those of other classes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Relation {
    FieldTypes,
    ReturnTypes,
    ParameterTypes,
    Outer,
    /// All that its class file names, such as exceptions and nested classes.
    Named,
}

impl Body {
    /// The variables through which it can use its arguments. One that it only casts, as `equals`
    /// does, is of use only as what it is cast to.
    pub fn inputs(&self) -> Vec<Var> {
        let mut inputs = Vec::new();
        for &parameter in self.parameters.iter().filter(|&&it| it != NOTHING) {
            let narrowed = self.statements.iter().filter_map(|it| match *it {
                Statement::Copy { to, from } if from == parameter => Some(to),
                Statement::Call(ref call) if call.receiver == parameter => {
                    Some(if call.action == Action::GetClass {
                        call.result
                    } else {
                        parameter
                    })
                }
                Statement::Call(ref call) => {
                    call.arguments.contains(&parameter).then_some(parameter)
                }
                Statement::Load { base, .. } => base.filter(|&it| it == parameter),
                Statement::Store { from, .. } => Some(from).filter(|&it| it == parameter),
                _ => None,
            });
            inputs.extend(narrowed);
        }
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }
}

impl Call {
    pub fn new(action: Action, owner: TypeId, receiver: Var) -> Self {
        Self {
            action,
            owner,
            receiver,
            arguments: Vec::new(),
            result: NOTHING,
            rest: NOTHING,
            is_used: true,
            is_call_back: false,
        }
    }
}
