//! A call in the other dialect.

use serde_json::{Value, json};
use topology::function::heat::{Function as F, Strictness, python};

use super::{Converter, MAPPINGS};
use crate::document::{Data, Node};
use crate::heat::term::{Within, only_entry};
use crate::heat::version::{LOGIC, Op, Version};

const FACADE_PARTS: [&str; 3] = ["Metadata", "DeletionPolicy", "UpdatePolicy"];

fn op(version: Version, name: &str, within: Within) -> Option<Op> {
    version.condition_function(name).filter(|_| within == Within::Condition).or_else(|| version.function(name))
}

fn select(collection: Value, key: Value) -> Value {
    json!({"Fn::Select": [key, collection]})
}

fn piece_of_arn(delimiter: &str, index: usize) -> Value {
    select(json!({"Fn::Split": [delimiter, {"Ref": "AWS::StackId"}]}), index.into())
}

impl Converter<'_> {
    pub(super) fn value(&self, node: &Node, within: Within) -> Value {
        if let Some((name, entry)) = only_entry(node) {
            let (given, at) = (&entry.value, &entry.key.at);
            if let Some(op) = op(self.source.version, name, within) {
                let converted = if self.target.is_hot() {
                    self.hot_call(op, name, given, within)
                } else {
                    self.cfn_call(op, name, given, within)
                };
                return converted.unwrap_or_else(|| {
                    self.reader.error(at, format!("this use of `{name}` has no counterpart in {}", self.dialect()));
                    Value::Null
                });
            }
            if name == "Condition" && within == Within::Condition && self.target.is_hot() && given.as_str().is_some() {
                // Twice negated, because a bare name cannot define a condition.
                return json!({"not": {"not": given.to_value()}});
            }
            if op(self.target, name, within).is_some() {
                self.reader
                    .error(at, format!("`{name}` is plain data here, and would be a call in {}", self.dialect()));
            }
        }
        match &node.data {
            Data::List(items) => items.iter().map(|item| self.value(item, within)).collect(),
            Data::Map(map) => map.iter().map(|(key, entry)| (key, self.value(&entry.value, within))).collect(),
            _ => node.to_value(),
        }
    }

    /// What the two dialects spell differently and mean alike.
    fn common_call(&self, op: Op, name: &str, given: &Node, within: Within) -> Option<Value> {
        let is_hot = self.target.is_hot();
        let value = |node: &Node| self.value(node, within);
        match (op, given.as_list()) {
            (Op::If, Some([condition, branches @ ..])) if matches!(branches.len(), 1 | 2) => {
                let mut arguments = vec![self.value(condition, Within::Condition)];
                arguments.extend(branches.iter().map(value));
                if branches.len() == 1 && !is_hot {
                    self.reader.warning(
                        &given.at,
                        "the missing branch becomes `AWS::NoValue`, which Runnel and AWS have and Heat lacks",
                    );
                    arguments.push(json!({"Ref": "AWS::NoValue"}));
                }
                Some(json!({if is_hot { "if" } else { "Fn::If" }: arguments}))
            }
            (Op::Not, Some([operand])) if is_hot => Some(json!({"not": value(operand)})),
            (Op::Not, _) if !is_hot => Some(json!({"Fn::Not": [value(given)]})),
            (Op::Facade, _) => {
                let part = FACADE_PARTS.into_iter().find(|word| {
                    [*word, self.source.version.word(word)].contains(&given.as_str().unwrap_or_default())
                })?;
                Some(json!({if is_hot { "resource_facade" } else { "Fn::ResourceFacade" }: self.target.word(part)}))
            }
            (Op::GetOutput, _) => Some(json!({if is_hot { "get_output" } else { "Fn::GetOutput" }: value(given)})),
            (Op::FindFlavor | Op::FindImage, _) => Some(json!({name: value(given)})),
            _ => LOGIC
                .iter()
                .find(|(.., known)| *known == op)
                .map(|(cfn, hot, _)| json!({if is_hot { *hot } else { *cfn }: value(given)})),
        }
    }

    fn cfn_call(&self, op: Op, name: &str, given: &Node, within: Within) -> Option<Value> {
        let value = |node: &Node| self.value(node, within);
        let listed = given.as_list().unwrap_or(std::slice::from_ref(given));
        Some(match (op, listed) {
            (Op::Parameter | Op::Ref, [name, path @ ..]) if path.is_empty() || within == Within::Value => {
                let whole = match name.as_str()? {
                    own if self.declared("Parameters", name).is_some() => json!({"Ref": own}),
                    "OS::stack_name" => json!({"Ref": "AWS::StackName"}),
                    "OS::stack_id" => piece_of_arn("/", 2),
                    "OS::project_id" => piece_of_arn(":", 4),
                    other => json!({"Ref": other}),
                };
                path.iter().map(value).fold(whole, select)
            }
            (Op::Resource, [name]) => json!({"Ref": name.as_str()?}),
            (Op::Attribute, [resource, attribute, path @ ..]) => {
                // A group applies the path to each of its members.
                let is_group = self
                    .type_of("Resources", resource)
                    .is_some_and(|name| name.ends_with("ResourceGroup") || name.ends_with("ScalingGroup"));
                if is_group && !path.is_empty() && attribute.as_str() != Some("refs") {
                    return None;
                }
                path.iter().map(value).fold(json!({"Fn::GetAtt": [value(resource), value(attribute)]}), select)
            }
            (Op::File, [file]) => {
                self.reader.warning(&file.at, "CloudFormation has no `get_file`, so the file's text is written in");
                self.reader.text(file.as_str()?, &file.at).unwrap_or_default().into()
            }
            (Op::Pure(F::ListJoin { .. }), [delimiter, list]) => json!({"Fn::Join": [value(delimiter), value(list)]}),
            (Op::Pure(F::ListJoin { .. }), [delimiter, lists @ ..]) => {
                let lists: Vec<&[Node]> = lists.iter().map(Node::as_list).collect::<Option<_>>()?;
                json!({"Fn::Join": [value(delimiter), lists.into_iter().flatten().map(value).collect::<Value>()]})
            }
            (Op::Pure(F::Replace(strictness)), _) if strictness != Strictness::Cfn => {
                if strictness > Strictness::Json {
                    self.reader.warning(&given.at, format!("`{name}` becomes `Fn::Replace`, which is not strict"));
                }
                json!({"Fn::Replace": [value(given.get("params")?), value(given.get("template")?)]})
            }
            (Op::Pure(F::StrSplit), [delimiter, source, index @ ..]) => {
                index.iter().take(1).map(value).fold(json!({"Fn::Split": [delimiter.as_str()?, value(source)]}), select)
            }
            (Op::Pure(_) | Op::Zones, _) if name.starts_with("Fn::") => json!({name: value(given)}),
            _ => return self.common_call(op, name, given, within),
        })
    }

    fn hot_call(&self, op: Op, name: &str, given: &Node, within: Within) -> Option<Value> {
        let value = |node: &Node| self.value(node, within);
        Some(match (op, given.as_list()) {
            (Op::Ref, _) if self.declared("Resources", given).is_some() => json!({"get_resource": given.to_value()}),
            (Op::Ref, _) => match given.as_str()? {
                own if self.declared("Parameters", given).is_some() => json!({"get_param": own}),
                "AWS::StackName" => json!({"get_param": "OS::stack_name"}),
                "AWS::NoValue" => json!({"if": [false, null]}),
                "AWS::Region" => {
                    self.reader
                        .warning(&given.at, "HOT has no region, so this becomes the text that Heat always gives");
                    "ap-southeast-1".into()
                }
                "AWS::StackId" => {
                    let [project, name, id] = ["project_id", "stack_name", "stack_id"]
                        .map(|fact| json!({"get_param": format!("OS::{fact}")}));
                    json!({"list_join": ["", ["arn:openstack:heat::", project, ":stacks/", name, "/", id]]})
                }
                other => json!({"get_param": other}),
            },
            (Op::Attribute, Some([_, _])) => json!({"get_attr": value(given)}),
            (Op::Pure(F::Base64), _) => value(given),
            (Op::Pure(F::FindInMap), Some(keys @ [_, _, _])) => {
                json!({"get_param": std::iter::once(MAPPINGS.into()).chain(keys.iter().map(value)).collect::<Value>()})
            }
            (Op::Pure(F::Join), Some([delimiter, list])) => {
                let mut list = value(list);
                for number in list.as_array_mut().into_iter().flatten().filter(|item| item.is_number()) {
                    *number = python::text(number).into();
                }
                json!({"list_join": [value(delimiter), list]})
            }
            (Op::Pure(F::Split), Some([_, _])) => json!({"str_split": value(given)}),
            (Op::Pure(F::Replace(_)), Some([params, template])) => {
                json!({"str_replace": {"template": value(template), "params": value(params)}})
            }
            (Op::Pure(F::Select), Some([key, collection])) => self.hot_select(value(key), collection, within)?,
            _ => return self.common_call(op, name, given, within),
        })
    }

    /// HOT selects only within a parameter, an attribute or a split string, and never from JSON text.
    fn hot_select(&self, key: Value, source: &Node, within: Within) -> Option<Value> {
        let mut collection = self.value(source, within);
        let Some((name, entry)) = only_entry(source).filter(|(name, _)| self.source.version.function(name).is_some())
        else {
            return (!key.is_object()).then(|| F::Select.apply(vec![key, collection]).ok())?;
        };
        let is_text = match name {
            "Ref" => !matches!(self.type_of("Parameters", &entry.value), Some("CommaDelimitedList" | "Json")),
            _ => collection["get_attr"][1].as_str().is_some_and(|attribute| attribute.eq_ignore_ascii_case("data")),
        };
        let (function, arguments) = collection.as_object_mut().filter(|_| !is_text)?.iter_mut().next()?;
        if arguments.is_string() {
            *arguments = json!([arguments]);
        }
        let arguments = arguments.as_array_mut()?;
        match function.as_str() {
            "get_param" => arguments.push(key),
            "get_attr" => arguments.push(python::integer(&key).map_or(key, Value::from)),
            "str_split" if arguments.len() == 2 => arguments.push(key),
            _ => return None,
        }
        Some(collection)
    }
}
