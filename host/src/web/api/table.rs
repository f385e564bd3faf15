//! Routes, and the OpenAPI document that their types add up to.

use axum::http::header::{CONTENT_TYPE, LINK};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::web::applications::OpenRoutes;
use crate::web::request::Call;
use crate::web::{Fault, Site};

const BASE: &str = "/api/v1";

pub struct Answer<T> {
    pub body: T,
    /// The address of the next page.
    pub next: Option<String>,
}

pub type Reply<T> = Result<Answer<T>, Fault>;

pub fn whole<T>(body: T) -> Reply<T> {
    Ok(Answer { body, next: None })
}

impl<T: Serialize> IntoResponse for Answer<T> {
    fn into_response(self) -> Response {
        (self.next.map(|next| [(LINK, format!("<{next}>; rel=\"next\""))]), Json(self.body)).into_response()
    }
}

/// An `async fn(Call, Input) -> Output`.
pub trait Route<I, O>: Fn(Call, I) -> Self::Future + Copy + Send + Sync + 'static {
    type Future: Future<Output = O> + Send;
}

impl<I, O, F: Fn(Call, I) -> R + Copy + Send + Sync + 'static, R: Future<Output = O> + Send> Route<I, O> for F {
    type Future = R;
}

pub trait Input: DeserializeOwned + JsonSchema + Send + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for T {}

pub trait Output: Serialize + JsonSchema + 'static {}

impl<T: Serialize + JsonSchema + 'static> Output for T {}

pub struct Table {
    router: Router<Site>,
    paths: Value,
    schemas: SchemaGenerator,
    /// The method and the path of the route that was added last.
    latest: (Method, String),
    open_routes: OpenRoutes,
}

impl Default for Table {
    fn default() -> Table {
        let settings = SchemaSettings::draft2020_12().for_serialize();
        let schemas = settings.with(|it| it.definitions_path = "/components/schemas".into()).into_generator();
        let (latest, open_routes) = Default::default();
        Table { router: Router::new(), paths: json!({}), schemas, latest, open_routes }
    }
}

impl Table {
    pub fn get<I: Input, O: Output>(mut self, path: &str, summary: &str, route: impl Route<I, Reply<O>>) -> Table {
        self.describe::<I, O>("get", path, summary, "application/json");
        let answer = move |call: Call| async move {
            let input = call.query()?;
            route(call, input).await
        };
        Table { router: self.router.route(&format!("{BASE}{path}"), get(answer)), ..self }
    }

    pub fn post<I: Input, O: Output>(self, path: &str, summary: &str, route: impl Route<I, Reply<O>>) -> Table {
        self.command(("post", MethodFilter::POST), path, summary, route)
    }

    pub fn put<I: Input, O: Output>(self, path: &str, summary: &str, route: impl Route<I, Reply<O>>) -> Table {
        self.command(("put", MethodFilter::PUT), path, summary, route)
    }

    pub fn delete<I: Input, O: Output>(self, path: &str, summary: &str, route: impl Route<I, Reply<O>>) -> Table {
        self.command(("delete", MethodFilter::DELETE), path, summary, route)
    }

    fn command<I: Input, O: Output>(
        mut self,
        (method, filter): (&str, MethodFilter),
        path: &str,
        summary: &str,
        route: impl Route<I, Reply<O>>,
    ) -> Table {
        self.describe::<I, O>(method, path, summary, "application/json");
        let answer = move |call: Call| async move {
            let input = call.json()?;
            route(call, input).await
        };
        Table { router: self.router.route(&format!("{BASE}{path}"), on(filter, answer)), ..self }
    }

    /// `O` is the data of its events.
    pub fn stream<O: JsonSchema, I: Input, R: Route<I, Result<Response, Fault>>>(
        mut self,
        path: &str,
        summary: &str,
        route: R,
    ) -> Table {
        self.describe::<I, O>("get", path, summary, "text/event-stream");
        let answer = move |call: Call| async move {
            let input = call.query()?;
            route(call, input).await
        };
        Table { router: self.router.route(&format!("{BASE}{path}"), get(answer)), ..self }
    }

    /// Opens the route that was added last to applications. Such a route must show and change nothing but the job or the
    /// run that its path names, since that is what a token is checked against.
    pub fn for_applications(mut self) -> Table {
        let (method, path) = &self.latest;
        self.paths[path][method.as_str().to_lowercase()]["description"] =
            json!("An application's token may call this.");
        self.open_routes.add(self.latest.clone());
        self
    }

    fn describe<I: JsonSchema, O: JsonSchema>(&mut self, method: &str, path: &str, summary: &str, media: &str) {
        let inline = SchemaSettings::draft2020_12().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
        let input = inline.into_generator().into_root_schema_for::<I>().to_value();
        let (output, fault) = (self.schemas.subschema_for::<O>(), self.schemas.subschema_for::<Fault>());
        let is_required = |name: &str| input["required"].as_array().is_some_and(|names| names.contains(&json!(name)));

        let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path =
            in_path.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        let in_query = input["properties"].as_object().filter(|_| method == "get").into_iter().flatten();
        let in_query = in_query.map(
            |(name, schema)| json!({"name": name, "in": "query", "required": is_required(name), "schema": schema}),
        );
        let mut operation = json!({
            "operationId": format!("{method}{}", path.replace('/', "_").replace(['{', '}'], "")),
            "summary": summary,
            "parameters": Vec::from_iter(in_path.chain(in_query)),
            "responses": {
                "200": {"description": "Done. A list with more pages has a `Link` header.", "content": {media: {"schema": output}}},
                "default": {"description": "Not done.", "content": {"application/json": {"schema": fault}}},
            },
        });
        if ["post", "put"].contains(&method) {
            operation["requestBody"] = json!({"content": {"application/json": {"schema": input}}});
        }
        self.paths[format!("{BASE}{path}")][method] = operation;
        self.latest = (method.to_uppercase().parse().unwrap_or_default(), format!("{BASE}{path}"));
    }

    pub fn into_router(mut self) -> (Router<Site>, OpenRoutes) {
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "wasmcron", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        });
        let refuse = |status, what| Fault::new(status, format!("{what}; {BASE}/openapi.json lists the routes"));
        let router = self
            .router
            .route(
                &format!("{BASE}/openapi.json"),
                get(([(CONTENT_TYPE, "application/json")], format!("{document:#}\n"))),
            )
            .route("/api/{*rest}", any(refuse(StatusCode::NOT_FOUND, "there is no such route")))
            .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method"));
        (router, self.open_routes)
    }
}
