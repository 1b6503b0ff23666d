//! The files of a nested template that nothing is made from yet.

use std::collections::HashSet;

use super::registry::{Implementation, Registry};
use crate::document::{Keys, Node, load_among};
use crate::reader::Reader;

type File<'a> = (&'a str, &'a [u8]);

/// Asks for every file that a template, and those that it nests, names in plain text. Nothing is reported.
pub(super) fn ask_for_files<'a>(reader: &Reader<'a>, registry: &Registry, template: File<'a>) {
    let (mut seen, mut templates) = (HashSet::new(), vec![template]);
    while let Some((name, content)) = templates.pop() {
        if seen.insert(name)
            && let Ok(loaded) = load_among(&reader.expanded, name, content, Keys::Resolved)
        {
            visit(reader, registry, &loaded.root, &mut templates);
        }
    }
}

fn visit<'a>(reader: &Reader<'a>, registry: &Registry, node: &Node, templates: &mut Vec<File<'a>>) {
    for (key, entry) in node.entries() {
        let at = &entry.value.at;
        match (key, entry.value.as_str()) {
            ("get_file", Some(file)) => drop(reader.find(file, at)),
            ("type" | "Type", Some(type_name)) => {
                if let Ok(Implementation::Template { file, at, .. }) = registry.resolve(type_name, "", at) {
                    templates.extend(reader.find(&file, &at));
                }
            }
            _ => visit(reader, registry, &entry.value, templates),
        }
    }
    node.as_list().into_iter().flatten().for_each(|item| visit(reader, registry, item, templates));
}
