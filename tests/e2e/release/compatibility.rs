//! Compares OpenAPI documents: what worked against a release must work today. Additions pass.

use serde_json::{Map, Value, json};

use super::{entries, read_json, releases};
use crate::harness::repository;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Request,
    Reply,
}

struct Comparison<'a> {
    old: &'a Value,
    new: &'a Value,
    /// The pairs of schemas that are being compared, since a schema can contain itself.
    open: Vec<(Value, Value)>,
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Each change from `old` to `new` that would break a client.
fn breaks(old: &Value, new: &Value) -> Vec<String> {
    let mut comparison = Comparison { old, new, open: Vec::new() };
    let mut found = Vec::new();
    for (path, item) in fields(&old["paths"]) {
        for (method, before) in fields(item) {
            let faults = match new["paths"][path].get(method) {
                Some(after) => comparison.route(before, after),
                None => vec!["the route is gone".to_owned()],
            };
            found.extend(under(&format!("{} {path}", method.to_uppercase()), faults));
        }
    }
    found
}

fn under(place: &str, faults: Vec<String>) -> Vec<String> {
    faults.into_iter().map(|fault| format!("{place}: {fault}")).collect()
}

/// The forms that a value may take: each has one type at most, and no reference or combination at its top.
fn forms(document: &Value, schema: &Value) -> Vec<Value> {
    if let Some(reference) = schema["$ref"].as_str() {
        return forms(document, document.pointer(&reference[1..]).unwrap());
    }
    let mut own = schema.as_object().cloned().unwrap_or_default();
    let (all, one, any) = (own.remove("allOf"), own.remove("oneOf"), own.remove("anyOf"));
    let mut parts = Vec::from_iter(all.iter().flat_map(items).map(|part| forms(document, part)));
    for choices in one.iter().chain(&any) {
        parts.push(items(choices).flat_map(|choice| forms(document, choice)).collect());
    }
    if let Some(Value::Array(types)) = own.get("type").cloned() {
        own.remove("type");
        parts.push(types.iter().map(|name| json!({"type": name})).collect());
    }
    parts.iter().fold(vec![Value::Object(own)], |so_far, part| {
        so_far.iter().flat_map(|form| part.iter().map(move |other| merged(form, other))).collect()
    })
}

fn merged(one: &Value, other: &Value) -> Value {
    let mut both = Map::from_iter(fields(one).map(|(name, value)| (name.clone(), value.clone())));
    for (name, value) in fields(other) {
        match (name.as_str(), both.get_mut(name)) {
            ("properties", Some(Value::Object(known))) => known.extend(value.as_object().cloned().unwrap_or_default()),
            ("required", Some(Value::Array(known))) => known.extend(items(value).cloned()),
            _ => drop(both.insert(name.clone(), value.clone())),
        }
    }
    both.into()
}

/// Whether every value of the type of `narrow` is of the type of `wide`.
fn covers(wide: &Value, narrow: &Value) -> bool {
    let (wide, narrow) = (&wide["type"], &narrow["type"]);
    wide.is_null() || wide == narrow || (wide == "number" && narrow == "integer")
}

impl Comparison<'_> {
    fn route(&mut self, before: &Value, after: &Value) -> Vec<String> {
        let mut faults = Vec::new();
        let twin = |route: &Value, parameter: &Value| {
            let is_same = |it: &&Value| it["name"] == parameter["name"] && it["in"] == parameter["in"];
            items(&route["parameters"]).find(is_same).cloned()
        };
        for old in items(&before["parameters"]) {
            let found = match twin(after, old) {
                Some(new) => self.schema(&old["schema"], &new["schema"], Way::Request),
                None => vec!["it is gone".to_owned()],
            };
            faults.extend(under(&format!("parameter {}", old["name"]), found));
        }
        for new in items(&after["parameters"]).filter(|new| new["required"] == true) {
            if twin(before, new).is_none_or(|old| old["required"] != true) {
                faults.push(format!("parameter {} is newly required", new["name"]));
            }
        }
        if before["security"] != after["security"] {
            faults.push("its authentication has changed".to_owned());
        }
        if after["requestBody"]["required"] == true && before["requestBody"]["required"] != true {
            faults.push("a body is newly required".to_owned());
        }
        faults.extend(under("request", self.content(&before["requestBody"], &after["requestBody"], Way::Request)));
        for (status, old) in fields(&before["responses"]) {
            let found = match after["responses"].get(status) {
                Some(new) => self.content(old, new, Way::Reply),
                None => vec!["it is gone".to_owned()],
            };
            faults.extend(under(&format!("reply {status}"), found));
        }
        faults
    }

    fn content(&mut self, before: &Value, after: &Value, way: Way) -> Vec<String> {
        let each = fields(&before["content"]).flat_map(|(media, old)| match after["content"].get(media) {
            Some(new) => self.schema(&old["schema"], &new["schema"], way),
            None => vec![format!("{media} is gone")],
        });
        each.collect()
    }

    fn schema(&mut self, old: &Value, new: &Value, way: Way) -> Vec<String> {
        let pair = (old.clone(), new.clone());
        if old.get("$ref").is_some() && self.open.contains(&pair) {
            return Vec::new();
        }
        self.open.push(pair);
        let (olds, news) = (forms(self.old, old), forms(self.new, new));
        // The reader must take each form that the writer may send: today's server reads requests, and writes replies.
        let (written, read) = if way == Way::Request { (&olds, &news) } else { (&news, &olds) };
        let mut faults = Vec::new();
        for sent in written {
            let mut attempts = Vec::new();
            for taken in read.iter().filter(|taken| covers(taken, sent)) {
                let (old, new) = if way == Way::Request { (sent, taken) } else { (taken, sent) };
                attempts.push(self.form(old, new, way));
            }
            let change = if way == Way::Request { "is no longer taken" } else { "is new" };
            let unmatched = || vec![format!("the type {} {change}", sent["type"])];
            faults.extend(attempts.into_iter().min_by_key(Vec::len).unwrap_or_else(unmatched));
        }
        self.open.pop();
        faults
    }

    fn form(&mut self, old: &Value, new: &Value, way: Way) -> Vec<String> {
        let mut faults = if way == Way::Request { narrowings(old, new) } else { Vec::new() };
        if old["type"] == "null" {
            return Vec::new();
        }
        let reader = if way == Way::Request { new } else { old };
        if old["format"] != new["format"] && old["type"] == "string" && reader["format"].is_string() {
            faults.push(format!("the format {} has become {}", old["format"], new["format"]));
        }
        for (name, before) in fields(&old["properties"]) {
            match new["properties"].get(name) {
                Some(after) => faults.extend(under(name, self.schema(before, after, way))),
                None => faults.push(format!("the field {name} is gone")),
            }
        }
        let (more, fewer, change) = match way {
            Way::Request => (new, old, "is newly required"),
            Way::Reply => (old, new, "may now be absent"),
        };
        let added = items(&more["required"]).filter(|name| items(&fewer["required"]).all(|known| known != *name));
        faults.extend(added.map(|name| format!("the field {name} {change}")));
        for part in ["items", "additionalProperties"].into_iter().filter(|part| old[part].is_object()) {
            faults.extend(self.schema(&old[part], &new[part], way));
        }
        faults
    }
}

/// The ways in which `new` takes fewer values of its type than `old`.
fn narrowings(old: &Value, new: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    if new["enum"].is_array() {
        let gone = items(&old["enum"]).filter(|value| items(&new["enum"]).all(|kept| kept != *value));
        faults.extend(gone.map(|value| format!("the value {value} is gone")));
    }
    let is_stricter = |bound: &str, sign: f64| match (old[bound].as_f64(), new[bound].as_f64()) {
        (Some(old), Some(new)) => new * sign > old * sign,
        (old, new) => old.is_none() && new.is_some(),
    };
    let lower = ["minimum", "minLength", "minItems"].into_iter().filter(|bound| is_stricter(bound, 1.0));
    let upper = ["maximum", "maxLength", "maxItems"].into_iter().filter(|bound| is_stricter(bound, -1.0));
    let others = [
        ("enum", new["enum"].is_array() && !old["enum"].is_array()),
        ("pattern", new["pattern"].is_string() && new["pattern"] != old["pattern"]),
        ("additionalProperties", new["additionalProperties"] == false && old["additionalProperties"] != false),
    ];
    let others = others.into_iter().filter_map(|(rule, is_stricter)| is_stricter.then_some(rule));
    faults.extend(lower.chain(upper).chain(others).map(|rule| format!("its {rule} is stricter")));
    faults
}

#[test]
fn the_api_of_each_release_is_kept() {
    for old in releases().iter().flat_map(|release| entries(&release.join("openapi"))) {
        let new = repository("openapi").join(old.file_name().unwrap());
        let found = breaks(&read_json(&old), &read_json(&new));
        assert!(found.is_empty(), "against {}:\n{}", old.display(), found.join("\n"));
    }
}

/// What is found once `edit` has been made to a small document.
fn after(edit: impl FnOnce(&mut Value)) -> String {
    let body = |name: &str| json!({"content": {"application/json": {"schema": {"$ref": format!("#/schemas/{name}")}}}});
    let colour = json!({"type": "string", "enum": ["red", "blue"]});
    let old = json!({
        "paths": {"/things": {"post": {
            "parameters": [{"name": "limit", "in": "query", "schema": {"type": "integer", "maximum": 9}}],
            "requestBody": body("In"),
            "responses": {"201": body("Out")},
        }}},
        "schemas": {
            "In": {"type": "object", "properties": {
                "size": {"type": "integer"},
                "colour": {"oneOf": [{"type": "null"}, colour]},
                "parts": {"type": "array", "items": {"$ref": "#/schemas/In"}},
            }},
            "Out": {"allOf": [
                {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}},
                {"type": "object", "properties": {"colour": colour}},
            ]},
        },
    });
    let mut new = old.clone();
    edit(&mut new);
    breaks(&old, &new).join("\n")
}

fn set(document: &mut Value, pointer: &str, value: Value) {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    let parent = document.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    if value.is_null() {
        parent.remove(name)
    } else {
        parent.insert(name.to_owned(), value)
    };
}

#[test]
fn breaking_changes_are_caught() {
    for (pointer, value, expected) in [
        ("/paths/~1things/post", json!(null), "POST /things: the route is gone"),
        ("/paths/~1things/post/parameters", json!([]), r#"parameter "limit": it is gone"#),
        ("/paths/~1things/post/parameters/0/required", json!(true), r#""limit" is newly required"#),
        ("/paths/~1things/post/parameters/0/schema/maximum", json!(5), "its maximum is stricter"),
        ("/paths/~1things/post/responses/201", json!(null), "reply 201: it is gone"),
        ("/schemas/In/properties/size", json!(null), "request: the field size is gone"),
        ("/schemas/In/properties/size/type", json!("string"), r#"size: the type "integer" is no longer taken"#),
        ("/schemas/In/properties/colour/oneOf/1/enum", json!(["red"]), r#"colour: the value "blue" is gone"#),
        ("/schemas/In/required", json!(["size"]), r#"the field "size" is newly required"#),
        ("/schemas/Out/allOf/1/properties/colour", json!(null), "reply 201: the field colour is gone"),
        ("/schemas/Out/allOf/0/required", json!([]), r#"the field "id" may now be absent"#),
        ("/schemas/Out/allOf/0/properties/id/type", json!("integer"), r#"id: the type "integer" is new"#),
        ("/schemas/Out/allOf/0/properties/id/type", json!(["string", "null"]), r#"id: the type "null" is new"#),
    ] {
        let found = after(|document| set(document, pointer, value));
        assert!(found.contains(expected), "{pointer}: {found}");
    }
}

#[test]
fn additions_pass() {
    for (pointer, value) in [
        ("/paths/~1things/get", json!({})),
        ("/paths/~1things/post/responses/200", json!({})),
        ("/paths/~1things/post/parameters/0/schema/maximum", json!(99)),
        ("/schemas/In/properties/note", json!({"type": "string"})),
        ("/schemas/In/properties/size/type", json!(["number", "null"])),
        ("/schemas/In/properties/colour/oneOf/1/enum", json!(["red", "blue", "green"])),
        ("/schemas/Out/allOf/1/properties/note", json!({"type": "string"})),
        ("/schemas/Out/allOf/1/required", json!(["colour"])),
        ("/schemas/Out/allOf/1/properties/colour/enum", json!(["red", "blue", "green"])),
    ] {
        assert_eq!(after(|document| set(document, pointer, value)), "", "{pointer}");
    }
}
