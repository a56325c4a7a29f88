//! Statuses over REST: a model's, and a failed request's.

use serde_json::Value;
use tench::{Code, Error};

use crate::json::write_string;
use crate::messages::{GetModelStatusResponse, ModelVersionStatus, State};

pub fn http_status(code: Code) -> u16 {
    match code {
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => 400,
        Code::Unauthenticated => 401,
        Code::PermissionDenied => 403,
        Code::NotFound => 404,
        Code::AlreadyExists | Code::Aborted => 409,
        Code::ResourceExhausted => 429,
        Code::Cancelled => 499,
        Code::Unimplemented => 501,
        Code::Unavailable => 503,
        Code::DeadlineExceeded => 504,
        _ => 500,
    }
}

pub fn error_json(error: &Error) -> Vec<u8> {
    let mut out = br#"{"error": "#.to_vec();
    write_string(error.message(), &mut out);
    out.extend_from_slice(b"}\n");
    out
}

/// Laid out as TF Serving does, since health checks search it with `grep`.
pub fn status_json(status: &GetModelStatusResponse) -> Vec<u8> {
    let versions = Vec::from_iter(status.model_version_status.iter().map(version_json));
    let end = if versions.is_empty() { "" } else { "\n " };
    format!("{{\n \"model_version_status\": [{}{end}]\n}}\n", versions.join(",")).into_bytes()
}

fn version_json(ModelVersionStatus { version, state, status }: &ModelVersionStatus) -> String {
    const STATES: [(State, &str); 5] = [
        (State::Start, "START"),
        (State::Loading, "LOADING"),
        (State::Available, "AVAILABLE"),
        (State::Unloading, "UNLOADING"),
        (State::End, "END"),
    ];
    let state = STATES.iter().find(|(it, _)| *it as i32 == *state).map_or("UNKNOWN", |row| row.1);
    let status = status.clone().unwrap_or_default();
    let code = Code::ALL.iter().find(|&&code| code as i32 == status.error_code);
    let (code, message) =
        (code.map_or("OK", |code| code.name()), Value::from(status.error_message));
    format!(
        r#"
  {{
   "version": "{version}",
   "state": "{state}",
   "status": {{
    "error_code": "{code}",
    "error_message": {message}
   }}
  }}"#
    )
}
