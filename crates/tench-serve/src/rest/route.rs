//! The paths under `/v1/`.

use std::borrow::Cow;

use hyper::Method;
use percent_encoding::percent_decode_str;
use tench::Result;
use tench_protocol::Verb;
use tench_tensor::{ensure, error};
use tench_versions::Choice;

pub struct Route<'a> {
    pub name: Cow<'a, str>,
    version: Option<i64>,
    label: Option<Cow<'a, str>>,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    Infer(Verb),
    Status,
    Metadata,
}

/// As in TF Serving, the fixed words of a path may be in any case.
fn after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

/// The name that follows `word`, which `text` then moves past.
fn take<'a>(text: &mut &'a str, word: &str) -> Option<&'a str> {
    let rest = after(text, word)?;
    let end = rest.bytes().position(|byte| matches!(byte, b'/' | b':')).unwrap_or(rest.len());
    let name = Some(&rest[..end]).filter(|name| !name.is_empty())?;
    *text = &rest[end..];
    Some(name)
}

fn decode(name: &str) -> Cow<'_, str> {
    if name.contains('%') { percent_decode_str(name).decode_utf8_lossy() } else { name.into() }
}

pub fn is_api(path: &str) -> bool {
    after(path, "/v1/").is_some()
}

impl<'a> Route<'a> {
    pub fn parse(method: &Method, path: &'a str) -> Result<Route<'a>> {
        let malformed = || error!(InvalidArgument, "Malformed request: {method} {path}");
        let mut rest = after(path, "/v1/models").ok_or_else(malformed)?;
        ensure!(!(rest.is_empty() && method == Method::GET), "Missing model name in request.");
        let name = take(&mut rest, "/").ok_or_else(malformed)?;
        let digits = take(&mut rest, "/versions/");
        let label = if digits.is_none() { take(&mut rest, "/labels/") } else { None };
        let action = match (method, rest) {
            (&Method::POST, ":predict") => Action::Infer(Verb::Predict),
            (&Method::POST, ":classify") => Action::Infer(Verb::Classify),
            (&Method::POST, ":regress") => Action::Infer(Verb::Regress),
            (&Method::GET, "") => Action::Status,
            (&Method::GET, _) if after(rest, "/metadata") == Some("") => Action::Metadata,
            _ => return Err(malformed()),
        };
        let number = |digits: &str| match digits.bytes().all(|byte| byte.is_ascii_digit()) {
            true => digits.parse().map_err(|_| {
                error!(InvalidArgument, "Failed to convert version: {digits} to numeric.")
            }),
            false => Err(malformed()),
        };
        let version = digits.map(number).transpose()?;
        Ok(Route { name: decode(name), version, label: label.map(decode), action })
    }

    pub fn choice(&self) -> Choice<'_> {
        match (self.version, &self.label) {
            (Some(version), _) => Choice::Version(version),
            (None, Some(label)) => Choice::Label(label),
            (None, None) => Choice::Latest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(method: Method, path: &str) -> String {
        match Route::parse(&method, path) {
            Ok(route) => {
                let action = match route.action {
                    Action::Infer(Verb::Predict) => "predict",
                    Action::Infer(Verb::Classify) => "classify",
                    Action::Infer(Verb::Regress) => "regress",
                    Action::Status => "status",
                    Action::Metadata => "metadata",
                };
                format!("{action} {} {:?}", route.name, route.choice())
            }
            Err(error) => error.message().to_owned(),
        }
    }

    #[test]
    fn routes() {
        for (method, path, expected) in [
            (Method::POST, "/v1/models/m:predict", "predict m Latest"),
            (Method::POST, "/V1/Models/M/Versions/007:regress", "regress M Version(7)"),
            (
                Method::POST,
                "/v1/models/a%2Fb%3A/labels/c%20d:classify",
                "classify a/b: Label(\"c d\")",
            ),
            (Method::GET, "/v1/models/100%", "status 100% Latest"),
            (Method::GET, "/v1/models/metadata", "status metadata Latest"),
            (Method::GET, "/v1/models/m/versions/2/metadata", "metadata m Version(2)"),
            (Method::GET, "/v1/models", "Missing model name in request."),
            (
                Method::GET,
                "/v1/models/m/versions/9223372036854775808",
                "Failed to convert version: 9223372036854775808 to numeric.",
            ),
        ] {
            assert_eq!(parse(method, path), expected);
        }
    }

    #[test]
    fn malformed_routes() {
        for (method, path) in [
            (Method::GET, "/v1/models/m:predict"),
            (Method::POST, "/v1/models/m"),
            (Method::PUT, "/v1/models/m:predict"),
            (Method::POST, "/v1/models/:predict"),
            (Method::POST, "/v1/models/m:explain"),
            (Method::POST, "/v1/models/m/versions/-1:predict"),
            (Method::POST, "/v1/models/m/versions/:predict"),
            (Method::POST, "/v1/models/m/versions/1/labels/a:predict"),
            (Method::GET, "/v1/models/m/"),
            (Method::GET, "/v1/modelsé"),
            (Method::GET, "/v1/modelé"),
        ] {
            assert_eq!(parse(method.clone(), path), format!("Malformed request: {method} {path}"));
        }
    }
}
