//! `tench predict`, on the model and the files that `tests/data/predict/generate.py` writes.

mod bad_rows;
mod columns;
mod formats;
#[cfg(target_os = "linux")]
mod process;
mod shapes;

use std::fs;

use serde_json::Value;

use crate::{Outcome, Scratch, root, tench};

const DATA: &str = "crates/tench-cli/tests/data/predict";
const MODEL: &str = "crates/tench-cli/tests/data/predict/model";

fn data(name: &str) -> String {
    root().join(DATA).join(name).to_str().unwrap().to_owned()
}

/// `flags` are separated by spaces.
fn predict(input: &str, output: &str, flags: &str) -> Outcome {
    let words = ["predict", MODEL, input, "--output", output].into_iter();
    tench(&Vec::from_iter(words.chain(flags.split_whitespace())))
}

/// Scores a file of this name and contents, to standard output.
fn score(name: &str, contents: impl AsRef<[u8]>, flags: &str) -> Outcome {
    predict(&Scratch::new().write(name, contents), "-", flags)
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap()
}

impl Outcome {
    /// One column of the JSON Lines that it printed, as an array.
    #[track_caller]
    fn column(self, name: &str) -> Value {
        lines(&self.success().stdout).iter().map(|row| row[name].clone()).collect()
    }
}

#[test]
fn the_manual_shows_what_is_printed() {
    let page = fs::read_to_string(root().join("docs/predict.md")).unwrap();
    let (scratch, mut printed) = (Scratch::new(), String::new());
    for line in page.lines().filter_map(|line| line.strip_prefix("tench predict examples/")) {
        let place = |word: &str| {
            if word.starts_with("scores.") { scratch.path(word) } else { word.to_owned() }
        };
        let words = Vec::from_iter(format!("predict examples/{line}").split(' ').map(place));
        printed += &tench(&Vec::from_iter(words.iter().map(String::as_str))).success().stdout;
    }
    // The last digit of the confidence depends on the code path.
    let parts = [r#"{"name":"seven","confidence":0.99557"#, r#""digit":7}"#, r#""digit":4}"#];
    crate::assert_has(&printed, &parts);
    crate::assert_has(&page, &parts);
}
