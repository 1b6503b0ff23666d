//! The `openstack::` entities, which every dialect can declare.

use indexmap::IndexMap;
use topology::{Expr, Path, Removal};

use crate::document::Position;
use crate::reader::{Lowered, Reader};

/// An entity as a template declares it.
#[derive(Debug, Clone)]
pub struct Declaration {
    pub path: Path,
    pub type_name: String,
    pub properties: IndexMap<String, (Expr, Position)>,
    pub depends_on: Vec<Path>,
    pub removal: Option<Removal>,
    pub at: Position,
}

pub(crate) fn lower(reader: &Reader, lowered: &mut Lowered) {
    for declaration in &lowered.entities {
        reader.error(&declaration.at, format!("`{}` is not supported", declaration.type_name));
    }
}
