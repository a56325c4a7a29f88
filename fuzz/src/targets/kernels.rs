//! The ops that parse strings. An input's first line names a table of recorded cases, a case and
//! one of its strings, as in `images 12 0`. The rest replaces that string.

use std::fs;
use std::sync::LazyLock;

use tench_tensor::Tensor;

use crate::case::{self, Case};
use crate::lower::on_host;
use crate::mutate::{change_bytes, tensors};
use crate::work;

/// The ops' recorded cases, by the name of their file.
pub fn tables() -> &'static [(String, Vec<Case>)] {
    static TABLES: LazyLock<Vec<(String, Vec<Case>)>> = LazyLock::new(|| {
        let files = work::files_under(&work::in_repository("crates/tench-ops/tests/ops/cases"));
        Vec::from_iter(files.iter().map(|file| {
            let lines = fs::read_to_string(file).unwrap().leak().lines();
            let name = file.file_stem().unwrap().to_string_lossy().into_owned();
            (name, lines.map(|line| Case::parse(line, String::new())).collect())
        }))
    });
    &TABLES
}

pub fn is_jpeg(file: &[u8]) -> bool {
    file.starts_with(b"\xFF\xD8")
}

/// Those strings of the tables' cases that are `wanted`.
pub fn seeds(names: &[&str], wanted: fn(&[u8]) -> bool) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (table, cases) in tables().iter().filter(|table| names.contains(&&*table.0)) {
        for (line, case) in cases.iter().enumerate() {
            let mut number = 0;
            with_strings(case, &mut |string| {
                if wanted(string) {
                    seeds.push([format!("{table} {line} {number}\n").as_bytes(), string].concat());
                }
                number += 1;
            });
        }
    }
    seeds
}

pub fn mutate(input: &[u8]) -> Option<Vec<u8>> {
    let (first_line, string) = split(input)?;
    let mut string = string.to_vec();
    change_bytes(&mut string);
    Some([first_line.as_bytes(), b"\n", &string].concat())
}

fn split(input: &[u8]) -> Option<(&str, &[u8])> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&input[..end]).ok()?, &input[end + 1..]))
}

pub fn run(input: &[u8]) {
    if let Some((head, inputs)) = decode(input) {
        let _ = on_host(&head, &inputs);
    }
}

pub fn show(input: &[u8]) -> String {
    let (head, inputs) = decode(input).unwrap_or_default();
    let inputs = inputs.iter().map(|x| format!(" | {}", tensors::shown(x)));
    head + &String::from_iter(inputs)
}

fn decode(input: &[u8]) -> Option<(String, Vec<Tensor>)> {
    let (first_line, replacement) = split(input)?;
    let [table, line, chosen] = Vec::from_iter(first_line.split(' '))[..] else { return None };
    let cases = &tables().iter().find(|known| known.0 == table)?.1;
    let (case, chosen) = (cases.get(line.parse::<usize>().ok()?)?, chosen.parse::<usize>().ok()?);
    let mut number = 0;
    let call = with_strings(case, &mut |string| {
        if number == chosen {
            replacement.clone_into(string);
        }
        number += 1;
    });
    (chosen < number).then_some(call)
}

/// The case's op and inputs, after `change` has seen each string attribute and element.
fn with_strings(case: &Case, change: &mut dyn FnMut(&mut Vec<u8>)) -> (String, Vec<Tensor>) {
    let mut changed = |string: &[u8]| {
        let mut string = string.to_vec();
        change(&mut string);
        string
    };
    let escaped = |&byte: &u8| match byte {
        b'!'..=b'~' if !b"\"%".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let words = Vec::from_iter(case.head.split(' ').map(|word| match word.split_once('=') {
        Some((name, value)) if value.starts_with('"') => {
            let old = case::tensor(&format!("string[] {value}"));
            let new = changed(&old.strings().unwrap()[0]);
            format!("{name}=\"{}\"", String::from_iter(new.iter().map(escaped)))
        }
        _ => word.to_owned(),
    }));
    let inputs = case.inputs.iter().map(|x| match x.strings() {
        Ok(old) => Tensor::from_strings(x.shape(), old.iter().map(&mut changed).collect()).unwrap(),
        Err(_) => x.clone(),
    });
    (words.join(" "), inputs.collect())
}
