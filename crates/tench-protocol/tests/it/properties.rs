//! Seeded random requests, with `serde_json` as the judge of syntax.

use fastrand::Rng;
use serde_json::{Value, json};
use tench::{Code, DType};
use tench_protocol::Verb;

use crate::{echo, post, served};

fn nested(shape: &[usize], leaf: &mut dyn FnMut() -> Value) -> Value {
    match shape {
        [] => leaf(),
        [length, inner @ ..] => (0..*length).map(|_| nested(inner, leaf)).collect(),
    }
}

#[test]
fn rows_and_columns_of_any_shape_give_the_same_tensors() {
    let (served, mut random) = (served(), Rng::with_seed(4));
    for _ in 0..200 {
        let rows = random.usize(1..4);
        let mut shape = || {
            Vec::from_iter(
                [rows].into_iter().chain((0..random.usize(..4)).map(|_| random.usize(..4))),
            )
        };
        let (id_shape, word_shape) = (shape(), shape());
        let ids = nested(&id_shape, &mut || random.i64(..).into());
        let words = nested(&word_shape, &mut || {
            let length = random.usize(..80);
            String::from_iter((0..length).map(|_| random.char('\0'..'\u{100}'))).into()
        });
        let instances =
            Value::from_iter((0..rows).map(|row| json!({"ids": ids[row], "words": words[row]})));
        let by_rows = format!("{:#}", json!({"instances": instances, "signature_name": "pair"}));
        let by_columns =
            json!({"inputs": {"ids": ids, "words": words}, "signature_name": "pair"}).to_string();

        let inputs =
            |body: &str| served.decode_json(Verb::Predict, body.as_bytes()).unwrap().0.inputs;
        assert_eq!(inputs(&by_rows), inputs(&by_columns), "{by_columns}");
        let answer = |body| post(&served, Verb::Predict, body).unwrap().parse::<Value>().unwrap();
        let (whole, last) =
            (&answer(&by_columns)["outputs"], &answer(&by_rows)["predictions"][rows - 1]);
        assert_eq!((&whole["ids"], &whole["words"]), (&ids, &words));
        assert_eq!((&last["ids"], &last["words"]), (&ids[rows - 1], &words[rows - 1]));
    }
}

fn damaged(body: &str, random: &mut Rng) -> Vec<u8> {
    const MARKS: &[u8] = br#"[]{},:"\ -.e0159"#;
    let mut body = body.as_bytes().to_vec();
    for _ in 0..random.usize(1..3) {
        let (at, mark) = (random.usize(..body.len()), MARKS[random.usize(..MARKS.len())]);
        match random.u8(..3) {
            0 => body[at] = mark,
            1 => body.insert(at, mark),
            _ => drop(body.remove(at)),
        }
    }
    body
}

#[test]
fn damaged_bodies_are_refused_unless_they_are_still_json() {
    let (served, mut random) = (served(), Rng::with_seed(5));
    for (verb, body) in [
        (Verb::Predict, r#"{"a":[{"b":null},-1.5],"instances":[[1.5,2],[3,4]]}"#),
        (
            Verb::Predict,
            r#"{"instances":[{"ids":[1],"words":["\u00e9",{"b64":"YQ=="}]}],"signature_name":"pair"}"#,
        ),
        (
            Verb::Regress,
            r#"{"signature_name":"regress","context":{"a":[1,true]},"examples":[{"x":1.5},{}]}"#,
        ),
    ] {
        for _ in 0..10_000 {
            let body = damaged(body, &mut random);
            let is_json = match serde_json::from_slice::<Value>(&body) {
                Err(error) if error.to_string().contains("out of range") => continue,
                parsed => parsed.is_ok(),
            };
            match served.decode_json(verb, &body) {
                Ok(_) => assert!(is_json, "{}", body.escape_ascii()),
                Err(error) => {
                    assert_eq!(error.code(), Code::InvalidArgument);
                    let blames_syntax = error.message().contains("JSON Parse error");
                    assert!(!(is_json && blames_syntax), "{}: {error}", body.escape_ascii());
                }
            }
        }
    }
}

#[test]
fn lists_are_taken_exactly_when_they_are_rectangular() {
    fn shape(value: &Value) -> Option<Vec<usize>> {
        let Some(items) = value.as_array() else { return Some(Vec::new()) };
        let shapes = items.iter().map(shape).collect::<Option<Vec<_>>>()?;
        let inner = shapes.first().cloned().unwrap_or_default();
        shapes.iter().all(|it| *it == inner).then(|| [vec![items.len()], inner].concat())
    }
    fn any(depth: usize, random: &mut Rng) -> Value {
        if depth == 0 || random.u8(..8) == 0 {
            return 1.into();
        }
        (0..random.usize(..3)).map(|_| any(depth - 1, random)).collect()
    }
    let (echo, mut random) = (echo(DType::I32), Rng::with_seed(6));
    for _ in 0..5_000 {
        let value = any(random.usize(..5), &mut random);
        let decoded =
            echo.decode_json(Verb::Predict, json!({"inputs": value}).to_string().as_bytes());
        let found = decoded.ok().map(|(call, _)| call.inputs[0].as_ref().unwrap().shape().to_vec());
        assert_eq!(found, shape(&value), "{value}");
    }
}
