//! A dialect's front end.

use crate::document::Node;
use crate::reader::{Lowered, Reader};

/// Lowers the template whose entry file is `root`.
pub(crate) fn read(reader: &Reader, root: &Node) -> Lowered {
    reader.error(&root.at, "this dialect is not supported");
    Lowered::default()
}
