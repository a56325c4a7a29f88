//! gRPC. The body is read under the same limits as REST's, and tonic frames the messages.

mod codec;
mod health;
mod methods;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Request, Response, StatusCode, Version};
use tench::{Error, Result};
use tench_tensor::error;
use tonic::server::Grpc;

use crate::body::{Encoding, Framing, Outgoing, Received, Refusal, receive};
use crate::net::Client;
use crate::observe::Entrypoint;
use crate::rest;
use crate::wait::within;
use codec::{Handler, Raw, status};
use methods::Method;

pub async fn answer(client: &Arc<Client>, request: Request<Incoming>) -> Response<Outgoing> {
    let content_type = request.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    if request.version() != Version::HTTP_2
        || !content_type.is_some_and(|name| name.starts_with(b"application/grpc"))
    {
        client.activity.leave_body_unread();
        let error = error!(InvalidArgument, "this port speaks gRPC; REST is on --rest_api_port");
        let status = Some(StatusCode::UNSUPPORTED_MEDIA_TYPE);
        return rest::failure(client, Refusal { error, status });
    }
    let outcome = call(client, request).await;
    let mut response = outcome.unwrap_or_else(|error| unrouted(client, &error).into_http());
    let encodings = HeaderValue::from_static("identity,deflate,gzip");
    response.headers_mut().insert("grpc-accept-encoding", encodings);
    response.map(|body| Outgoing::grpc(body, client))
}

fn unrouted(client: &Client, error: &Error) -> tonic::Status {
    client.state.metrics.unrouted(Entrypoint::Grpc, error);
    status(error)
}

async fn call(
    client: &Arc<Client>,
    request: Request<Incoming>,
) -> Result<Response<tonic::body::Body>> {
    let method = Method::at(request.uri().path())?;
    if !matches!(method, Method::HealthCheck | Method::HealthWatch) {
        client.admit()?;
    }
    let timeout = request.headers().get("grpc-timeout").and_then(|x| parse_timeout(x.as_bytes()));
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let reading = pin!(async { read(client, request).await.map_err(|refusal| refusal.error) });
    // What is left of `body` keeps the message's share of the budget until the answer.
    let mut body = within(deadline, reading).await?;
    let request = Request::new(Full::new(std::mem::take(&mut body.bytes)));

    let mut grpc = Grpc::new(Raw).max_decoding_message_size(client.state.limits.grpc_request_bytes);
    if let Method::HealthWatch = method {
        return Ok(grpc.server_streaming(Handler(|x| health::watch(client, x)), request).await);
    }
    let handler = |message| async move {
        match method.call(&client.state, message, deadline).await {
            Ok(outcome) => outcome.map(tonic::Response::new).map_err(|error| status(&error)),
            Err(error) => Err(unrouted(client, &error)),
        }
    };
    Ok(grpc.unary(Handler(handler), request).await)
}

/// The request's one message, still framed but no longer compressed.
async fn read(client: &Client, request: Request<Incoming>) -> Result<Received, Refusal> {
    let encoding = Encoding::named(request.headers().get("grpc-encoding"))?;
    let body = receive(&mut request.into_body(), Framing::Grpc, &client.state).await?;
    match encoding.filter(|_| body.bytes.first() == Some(&1)) {
        Some(encoding) => encoding.inflate(body, Framing::Grpc, &client.state).await,
        None => Ok(body),
    }
}

/// A number and a unit. gRPC's own servers also ignore a value that is not.
fn parse_timeout(text: &[u8]) -> Option<Duration> {
    let (unit, digits) = text.split_last()?;
    let count: u32 = str::from_utf8(digits).ok()?.parse().ok()?;
    let unit = match unit {
        b'H' => Duration::from_secs(3600),
        b'M' => Duration::from_secs(60),
        b'S' => Duration::from_secs(1),
        b'm' => Duration::from_millis(1),
        b'u' => Duration::from_micros(1),
        b'n' => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count)
}
