//! Reads class paths, jars and class files.
//!
//! A parsed class borrows its bytes and keeps every part that it does not understand as it is, so
//! an edit changes only what it means to.

mod class_file;
mod class_path;
mod code;
mod cursor;
pub mod descriptor;
mod editor;
mod image;
mod meaning;
pub mod opcode;
mod pool;
mod remarks;
mod root;
mod splice;

pub use class_file::{Attribute, Bootstrap, ClassFile, Member, access};
pub use class_path::{ClassPath, RootCache};
pub use code::{Code, Handler, Instruction, LocalAccess};
pub use editor::Editor;
pub use image::RuntimeImage;
pub use meaning::Meaning;
pub use pool::{Constant, Handle, HandleKind, MemberRef, Pool};
pub use root::{ReadError, Root};
pub use splice::Splice;

/// Why a class file cannot be read or edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClassError {
    #[error("not a valid class file: {0}")]
    Malformed(&'static str),
    #[error("{0} would outgrow the limits of a class file")]
    TooLarge(&'static str),
}

pub(crate) type Result<T> = std::result::Result<T, ClassError>;
