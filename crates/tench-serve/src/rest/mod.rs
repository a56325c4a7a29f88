//! TF Serving's REST API, and the pages for probes and metrics.

mod example;
mod route;

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode, Version};
use tench::{Error, Result};
use tench_protocol::{Verb, error_json, http_status, status_json};
use tench_tensor::error;

pub use example::example_command;
use route::{Action, Route};

use crate::body::{Encoding, Framing, Outgoing, Received, Refusal, receive};
use crate::infer;
use crate::net::Client;
use crate::observe::{Api, Entrypoint, Metrics};
use crate::state::State;
use crate::wait::within;

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const TEXT: HeaderValue = HeaderValue::from_static("text/plain");

struct Page {
    status: StatusCode,
    content_type: HeaderValue,
    body: Bytes,
}

impl Page {
    fn json(body: Vec<u8>) -> Page {
        Page { status: StatusCode::OK, content_type: JSON, body: body.into() }
    }

    fn text(status: StatusCode, text: &'static str) -> Page {
        Page { status, content_type: TEXT, body: text.into() }
    }

    fn failure(Refusal { error, status }: Refusal) -> Page {
        let status = status.or(StatusCode::from_u16(http_status(error.code())).ok());
        let status = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Page { status, ..Page::json(error_json(&error)) }
    }

    fn into_response(self, mut headers: HeaderMap, client: &Arc<Client>) -> Response<Outgoing> {
        headers.insert(header::CONTENT_TYPE, self.content_type);
        let mut response = Response::new(Outgoing::whole(self.body, client));
        (*response.status_mut(), *response.headers_mut()) = (self.status, headers);
        response
    }
}

/// For a request that is not gRPC on gRPC's port.
pub fn failure(client: &Arc<Client>, refusal: Refusal) -> Response<Outgoing> {
    Page::failure(refusal).into_response(HeaderMap::new(), client)
}

pub async fn answer(
    client: &Arc<Client>,
    head: &mut Parts,
    body: &mut Incoming,
) -> Response<Outgoing> {
    let state = &client.state;
    let mut is_unread = !body.is_end_stream();
    let outcome = async {
        if let Some(page) = own_page(state, head) {
            return Ok(page);
        }
        client.admit()?;
        // Even a request that is bound to fail is read, since that keeps its connection usable.
        // No version is chosen yet, so a slow upload keeps none in memory.
        let body = receive(body, Framing::Plain, state).await?;
        is_unread = false;
        api_page(state, head, body).await
    };
    let page = outcome.await.unwrap_or_else(|refusal: Refusal| {
        state.metrics.unrouted(Entrypoint::Rest, &refusal.error);
        Page::failure(refusal)
    });

    // The request's table is reused for its memory.
    let mut headers = std::mem::take(&mut head.headers);
    headers.clear();
    if state.features.cors {
        let fixed = HeaderValue::from_static;
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, fixed("*"));
        headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, fixed("POST, GET"));
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, fixed("Content-Type"));
    }
    let is_last = is_unread || client.is_surplus || state.is_draining();
    if is_last && head.version != Version::HTTP_2 {
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        if is_unread {
            client.activity.leave_body_unread();
        }
    }
    page.into_response(headers, client)
}

/// These are answered even during a drain or an overload.
fn own_page(state: &State, head: &Parts) -> Option<Page> {
    if !matches!(head.method, Method::GET | Method::HEAD) {
        return None;
    }
    Some(match head.uri.path() {
        path if state.metrics_path.as_deref() == Some(path) => Page {
            status: StatusCode::OK,
            content_type: HeaderValue::from_static(Metrics::CONTENT_TYPE),
            body: state.metrics.render(&state.registry.counts()).into(),
        },
        "/healthz" => Page::text(StatusCode::OK, "alive\n"),
        "/readyz" if state.is_ready() => Page::text(StatusCode::OK, "ready\n"),
        "/readyz" if state.is_draining() => {
            Page::text(StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
        }
        "/readyz" => {
            Page::text(StatusCode::SERVICE_UNAVAILABLE, "a model has no version available\n")
        }
        _ => return None,
    })
}

/// The error is one that no version has counted.
async fn api_page(state: &Arc<State>, head: &Parts, mut body: Received) -> Result<Page, Refusal> {
    let path = head.uri.path();
    if !route::is_api(path) {
        return Err(error!(NotFound, "no page at {path}; models are under /v1/models/").into());
    }
    if head.method == Method::OPTIONS {
        return Ok(preflight(&head.headers)?);
    }
    let route = Route::parse(&head.method, path)?;
    let api = match route.action {
        Action::Status => {
            let status = state.registry.status(&route.name, route.choice())?;
            return Ok(Page::json(status_json(&status)));
        }
        Action::Metadata => Api::GetModelMetadata,
        Action::Infer(Verb::Predict) => Api::Predict,
        Action::Infer(Verb::Classify) => Api::Classify,
        Action::Infer(Verb::Regress) => Api::Regress,
    };
    let started = Instant::now();
    if let Some(encoding) = Encoding::named(head.headers.get(header::CONTENT_ENCODING))? {
        body = Box::pin(encoding.inflate(body, Framing::Plain, state)).await?;
    }
    let version = state.registry.resolve(&route.name, route.choice())?;
    let tally = infer::Tally::new(&version, api, Entrypoint::Rest, started);
    let outcome = match route.action {
        Action::Infer(verb) => {
            let deadline = state.limits.rest_timeout.map(|timeout| started + timeout);
            within(deadline, pin!(infer::json(&version, api, verb, body, deadline))).await
        }
        _ => version.interface().metadata_json(),
    };
    let outcome = outcome.and_then(|json| state.budget.admit_response(json.len()).map(|()| json));
    tally.finish(outcome.as_ref().err());
    Ok(outcome.map_or_else(|error: Error| Page::failure(error.into()), Page::json))
}

fn preflight(headers: &HeaderMap) -> Result<Page> {
    let origin = headers.get(header::ORIGIN).and_then(|value| value.to_str().ok());
    match origin.is_some_and(|origin| origin.contains("http://") || origin.contains("https://")) {
        true => Ok(Page::text(StatusCode::OK, "")),
        false => Err(error!(FailedPrecondition, "Origin header is missing in CORS preflight")),
    }
}
