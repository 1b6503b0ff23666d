//! A table of routes, from which both the router and the OpenAPI document are made.
//!
//! Ten collections share their handlers here, and each path also answers with a slash at its end, as it does in DRIP.
//! `utoipa::path` can express neither.

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodRouter, delete, get, post};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

/// The base of v1.0's routes for users.
const V1: &str = "/user/v1.0";

/// The routes so far.
#[derive(Default)]
pub struct Api {
    router: Router,
    paths: Map<String, Value>,
    schemas: Map<String, Value>,
}

/// The description of one route. Unless it says otherwise, it takes no body and answers with an id or a line of text.
pub struct Operation<'a> {
    value: &'a mut Value,
    schemas: &'a mut Map<String, Value>,
}

impl Api {
    /// Adds a GET. Here and below, a path with no leading slash is under `/user/v1.0`.
    pub fn get<T: 'static>(&mut self, path: &str, summary: &str, handler: impl Handler<T, ()>) -> Operation<'_> {
        self.add("get", path, summary, get(handler))
    }

    /// Adds a POST.
    pub fn post<T: 'static>(&mut self, path: &str, summary: &str, handler: impl Handler<T, ()>) -> Operation<'_> {
        self.add("post", path, summary, post(handler))
    }

    /// Adds a DELETE.
    pub fn delete<T: 'static>(&mut self, path: &str, summary: &str, handler: impl Handler<T, ()>) -> Operation<'_> {
        self.add("delete", path, summary, delete(handler))
    }

    fn add(&mut self, method: &str, path: &str, summary: &str, route: MethodRouter) -> Operation<'_> {
        let path = if path.starts_with('/') { path.to_owned() } else { format!("{V1}/{path}") };
        self.router = std::mem::take(&mut self.router).route(&format!("{path}/"), route.clone()).route(&path, route);

        let segments = Vec::from_iter(path.split('/').skip(1));
        let names = segments.iter().filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let parameters =
            names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        let text = json!({"text/plain": {"schema": {"type": "string"}}});
        let value = &mut self.paths.entry(&path).or_insert(Value::Null)[method];
        *value = json!({
            "tags": [if segments[1] == "v0.0" { "v0.0" } else { segments[2] }],
            "summary": summary,
            "operationId": format!("{method}{}", path.replace(['/', '.'], "_").replace(['{', '}'], "")),
            "parameters": Vec::from_iter(parameters),
            "responses": {
                "200": {"description": "It is done.", "content": text},
                "default": {"description": "The request was refused, or failed.", "content": text},
            },
        });
        Operation { value, schemas: &mut self.schemas }
    }

    /// The router, and its OpenAPI document.
    pub fn finish(self) -> (Router, Value) {
        let document = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Runnel: the DRIP API",
                "description": "DRIP's v1.0 (JSON) and v0.0 (XML) APIs. Every call answers once its work is done.",
                "version": env!("CARGO_PKG_VERSION"),
            },
            "servers": [{"url": "."}],
            "security": [{"basic": []}],
            "paths": self.paths,
            "components": {"schemas": self.schemas, "securitySchemes": {"basic": {"type": "http", "scheme": "basic"}}},
        });
        (self.router, document)
    }
}

impl Operation<'_> {
    fn reference<T: ToSchema>(&mut self) -> Value {
        let mut schemas = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut schemas);
        self.schemas.extend(schemas.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!({"$ref": format!("#/components/schemas/{}", T::name())})
    }

    fn body(self, media_type: &str, content: Value) -> Self {
        self.value["requestBody"] = json!({"required": true, "content": {media_type: content}});
        self
    }

    fn reply(self, content: Value) -> Self {
        self.value["responses"]["200"]["content"] = content;
        self
    }

    /// It takes this model as JSON.
    pub fn takes<T: ToSchema>(mut self) -> Self {
        let schema = self.reference::<T>();
        self.body("application/json", json!({"schema": schema}))
    }

    /// It takes this model as XML.
    pub fn takes_xml<T: ToSchema>(mut self, example: &str) -> Self {
        let schema = self.reference::<T>();
        self.body("text/xml", json!({"schema": schema, "example": example}))
    }

    /// It takes YAML as its whole body.
    pub fn takes_yaml(self) -> Self {
        self.body("text/plain", json!({"schema": {"type": "string"}}))
    }

    /// It takes a form with the part `file`.
    pub fn takes_file(self) -> Self {
        let file = json!({"file": {"type": "string", "format": "binary"}});
        self.body(
            "multipart/form-data",
            json!({"schema": {"type": "object", "required": ["file"], "properties": file}}),
        )
    }

    /// It needs this parameter of the query string.
    pub fn query(self, name: &str, description: &str) -> Self {
        self.parameter(json!({"name": name, "in": "query", "required": true, "description": description}))
    }

    /// It reads this parameter of the query string, if that is there.
    pub fn optional_query(self, name: &str, description: &str) -> Self {
        self.parameter(json!({"name": name, "in": "query", "required": false, "description": description}))
    }

    fn parameter(self, mut parameter: Value) -> Self {
        parameter["schema"] = json!({"type": "string"});
        self.value["parameters"].as_array_mut().into_iter().for_each(|all| all.push(parameter.clone()));
        self
    }

    /// It answers with this model as JSON.
    pub fn gives<T: ToSchema>(mut self) -> Self {
        let schema = self.reference::<T>();
        self.reply(json!({"application/json": {"schema": schema}}))
    }

    /// It answers with a JSON array of this model.
    pub fn gives_each<T: ToSchema>(mut self) -> Self {
        let items = self.reference::<T>();
        self.reply(json!({"application/json": {"schema": {"type": "array", "items": items}}}))
    }

    /// It answers with a JSON array of strings.
    pub fn gives_strings(self) -> Self {
        self.reply(json!({"application/json": {"schema": {"type": "array", "items": {"type": "string"}}}}))
    }

    /// It answers with this model as XML.
    pub fn gives_xml<T: ToSchema>(mut self) -> Self {
        let schema = self.reference::<T>();
        self.reply(json!({"text/xml": {"schema": schema}}))
    }

    /// It answers with a document, in the format that the query string asks for.
    pub fn gives_document(self) -> Self {
        let content =
            json!({"text/plain": {"schema": {"type": "string"}}, "application/json": {"schema": {"type": "object"}}});
        self.query("format", "`json`, or anything else for YAML.").reply(content)
    }
}
