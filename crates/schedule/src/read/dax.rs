//! Pegasus DAX, versions 2 and 3.

use roxmltree::{Document, Node};

use super::{Builder, Job};
use crate::Error;

pub fn read(text: &str, builder: &mut Builder) -> Result<(), Error> {
    let document = Document::parse(text).map_err(|error| Error::Invalid(format!("invalid XML: {error}")))?;
    let root = document.root_element();
    if root.tag_name().name() != "adag" {
        return Err(fault(root, &format!("a DAX file starts with <adag>, not <{}>", root.tag_name().name())));
    }
    for node in root.children() {
        match node.tag_name().name() {
            "job" => {
                let job = job(node, builder)?;
                builder.add(job)?;
            }
            "child" => {
                for parent in elements(node, "parent") {
                    builder.depend(required(parent, "ref")?, required(node, "ref")?)?;
                }
            }
            "dax" | "dag" => return Err(fault(node, "sub-workflows are not supported")),
            _ => {}
        }
    }
    Ok(())
}

fn job(node: Node, builder: &mut Builder) -> Result<Job, Error> {
    let id = required(node, "id")?;
    let profile = || elements(node, "profile").find(|profile| profile.attribute("key") == Some("runtime"))?.text();
    let runtime = node.attribute("runtime").or_else(profile);
    let runtime = runtime.ok_or_else(|| fault(node, &format!("job `{id}` has no runtime")))?;
    let runtime = amount(node, runtime, &format!("the run time of job `{id}`"), "seconds", builder)?;
    let mut job = Job { id: id.into(), runtime, inputs: Default::default(), outputs: Default::default() };
    for uses in elements(node, "uses") {
        let file = uses.attribute("name").map_or_else(|| required(uses, "file"), Ok)?;
        let size = |size| amount(uses, size, &format!("the size of file `{file}`"), "bytes", builder);
        let size = uses.attribute("size").map(size).transpose()?;
        let (reads, writes) = match required(uses, "link")? {
            "input" => (true, false),
            "output" => (false, true),
            "inout" => (true, true),
            "none" | "checkpoint" => (false, false),
            other => return Err(fault(uses, &format!("the link of file `{file}` is `{other}`, not input or output"))),
        };
        job.inputs.extend(reads.then(|| file.to_owned()));
        job.outputs.extend(writes.then(|| (file.to_owned(), size)));
    }
    Ok(job)
}

fn amount(node: Node, text: &str, what: &str, unit: &str, builder: &mut Builder) -> Result<f64, Error> {
    let value = text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    let value = value.ok_or_else(|| fault(node, &format!("{what} must be a plain number of {unit}, not `{text}`")))?;
    builder.amount(value, || what.into()).map_err(|error| fault(node, &error.to_string()))
}

fn elements<'a, 'input>(node: Node<'a, 'input>, name: &'static str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn required<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a str, Error> {
    node.attribute(name).ok_or_else(|| fault(node, &format!("<{}> has no `{name}`", node.tag_name().name())))
}

fn fault(node: Node, message: &str) -> Error {
    Error::Invalid(format!("line {}: {message}", node.document().text_pos_at(node.range().start).row))
}
