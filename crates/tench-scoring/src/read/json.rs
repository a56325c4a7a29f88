//! JSON Lines. General parsers refuse the bare `NaN` that Python writes, and round long numbers.

use std::borrow::Cow;
use std::collections::VecDeque;

use base64::prelude::{BASE64_STANDARD, Engine};
use tench_tensor::{Error, Result, ensure, error};
use tench_values::{MAX_NESTING, Scalar};

use super::lines::Lines;
use super::{
    MAX_ROW_BYTES, Next, Numbers, Reader, SAMPLE, WHOLE_ROW, distinct, numbers, too_large,
};
use crate::value::{Cells, Item};

pub struct JsonReader {
    lines: Lines,
    names: Vec<String>,
    wanted: Numbers,
    /// The lines that were read for their names, with their numbers.
    sample: VecDeque<(u64, Vec<u8>)>,
    line: (u64, Vec<u8>),
}

impl JsonReader {
    pub fn new(mut lines: Lines) -> Result<JsonReader> {
        let (mut names, mut sample, mut bytes) = (Vec::new(), VecDeque::new(), 0);
        while sample.len() < SAMPLE.0 && bytes < SAMPLE.1 {
            let mut line = Vec::new();
            if !next_line(&mut lines, &mut line)? {
                break;
            }
            if sample.is_empty() && opens_array_of_rows(&line) {
                let fault = "this is one JSON array; JSON Lines has a row on each line, as `jq -c '.[]'` writes";
                return Err(lines.locate(error!(InvalidArgument, "{fault}")));
            }
            let before = names.len();
            let scanned = Scanner::new(&line).row(|scanner, name| {
                names.push(String::from_utf8_lossy(name).into_owned());
                scanner.skip(0)
            });
            if scanned.is_err() {
                names.truncate(before);
            }
            bytes += line.len();
            sample.push_back((lines.number, line));
        }
        let (wanted, line) = Default::default();
        Ok(JsonReader { lines, names: distinct(names), wanted, sample, line })
    }
}

fn opens_array_of_rows(line: &[u8]) -> bool {
    let mut scanner = Scanner::new(line);
    let is_bytes = |scanner: &mut Scanner| scanner.string().is_ok_and(|key| *key == *b"b64");
    scanner.eat(b'[')
        && (scanner.peek().is_none() || (scanner.eat(b'{') && !is_bytes(&mut scanner)))
}

/// The next one that is not blank.
fn next_line(lines: &mut Lines, line: &mut Vec<u8>) -> Result<bool> {
    loop {
        line.clear();
        let exists = lines.read(line)?;
        if !exists || !line.trim_ascii().is_empty() {
            return Ok(exists);
        }
    }
}

impl Reader for JsonReader {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn select(&mut self, names: &[String]) -> Result<()> {
        self.wanted = numbers(names);
        Ok(())
    }

    fn read(&mut self, row: &mut Cells) -> Result<Next> {
        match self.sample.pop_front() {
            Some(line) => self.line = line,
            None if next_line(&mut self.lines, &mut self.line.1)? => {
                self.line.0 = self.lines.number
            }
            None => return Ok(Next::End),
        }
        if self.line.1.len() > MAX_ROW_BYTES {
            return Ok(Next::Bad(too_large()));
        }
        let scanned = Scanner::new(&self.line.1).row(|scanner, name| {
            let Some(&number) = self.wanted.get(name) else { return scanner.skip(0) };
            let shown = || String::from_utf8_lossy(name);
            ensure!(row.get(number).is_none(), "the key '{}' appears twice", shown());
            scanner.value(row).map_err(|error| match name {
                [] => error,
                _ => error.context(format_args!("column '{}'", shown())),
            })?;
            row.finish(number);
            Ok(())
        });
        Ok(scanned.map_or_else(Next::Bad, |()| Next::Row))
    }

    fn line(&self) -> Option<u64> {
        Some(self.line.0)
    }

    fn text(&self, _: &Cells, out: &mut Vec<u8>) {
        out.extend(&self.line.1);
    }
}

/// Reads one JSON value as the only one in `cells`.
pub fn parse(text: &[u8], cells: &mut Cells) -> Result<()> {
    let mut scanner = Scanner::new(text);
    cells.clear();
    scanner.value(cells)?;
    cells.finish(0);
    scanner.end()
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a [u8]) -> Scanner<'a> {
        Scanner { text, at: 0 }
    }

    /// Has `column` read each value of a line.
    fn row(&mut self, mut column: impl FnMut(&mut Self, &[u8]) -> Result<()>) -> Result<()> {
        match self.peek() {
            Some(b'{') => self.object(column)?,
            _ => column(self, WHOLE_ROW.as_bytes())?,
        }
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end of the line")))
    }

    fn object(&mut self, mut entry: impl FnMut(&mut Self, &[u8]) -> Result<()>) -> Result<()> {
        self.sequence(b'}', |scanner| {
            let key = scanner.string()?;
            match scanner.eat(b':') {
                true => entry(scanner, &key),
                false => Err(scanner.expected("a colon")),
            }
        })
    }

    /// Reads from an opening bracket to `closing`.
    #[inline]
    fn sequence(
        &mut self,
        closing: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.at += 1;
        if self.eat(closing) {
            return Ok(());
        }
        item(self)?;
        while self.eat(b',') {
            item(self)?;
        }
        match self.eat(closing) {
            true => Ok(()),
            false => Err(self.expected(&format!("a comma or {}", char::from(closing)))),
        }
    }

    /// `Cells::open` bounds the recursion.
    fn value(&mut self, cells: &mut Cells) -> Result<()> {
        match self.peek() {
            Some(b'[') => {
                cells.open()?;
                self.sequence(b']', |scanner| match scanner.peek() {
                    // Numbers are most of most files, and so are spared a call.
                    Some(b'-' | b'0'..=b'9') => cells.push(scanner.word()?),
                    _ => scanner.value(cells),
                })?;
                cells.close()
            }
            Some(b'{') => cells.push(Item::Text(&self.base64()?)),
            Some(b'"') => cells.push(Item::Text(&self.string()?)),
            _ => cells.push(self.word()?),
        }
    }

    fn skip(&mut self, depth: usize) -> Result<()> {
        ensure!(depth <= MAX_NESTING, "values are nested more than {MAX_NESTING} deep");
        match self.peek() {
            Some(b'[') => self.sequence(b']', |scanner| scanner.skip(depth + 1)),
            Some(b'{') => self.object(|scanner, _| scanner.skip(depth + 1)),
            Some(b'"') => self.quoted().map(drop),
            _ => self.word().map(drop),
        }
    }

    fn base64(&mut self) -> Result<Vec<u8>> {
        let misplaced = || {
            let rule = r#"a value may be no object but {"b64": …}, and each row has its own line"#;
            error!(InvalidArgument, "{rule}")
        };
        let mut bytes = None;
        self.object(|scanner, key| {
            if key != b"b64" || bytes.is_some() {
                return Err(misplaced());
            }
            let decoded = BASE64_STANDARD.decode(scanner.string()?);
            bytes = Some(decoded.map_err(|cause| error!(InvalidArgument, "bad base64: {cause}"))?);
            Ok(())
        })?;
        bytes.ok_or_else(misplaced)
    }

    /// A string as it is written, with its quotes, and whether it has an escape.
    fn quoted(&mut self) -> Result<(&'a [u8], bool)> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a string in double quotes"));
        }
        let (start, mut at, mut has_escape) = (self.at, self.at + 1, false);
        while let Some(step) = self.text.get(at..).and_then(|x| memchr::memchr2(b'"', b'\\', x)) {
            if self.text[at + step] == b'"' {
                self.at = at + step + 1;
                return Ok((&self.text[start..self.at], has_escape));
            }
            (at, has_escape) = (at + step + 2, true);
        }
        Err(self.fault("this string is not closed"))
    }

    fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        match self.quoted()? {
            (quoted, _) if str::from_utf8(quoted).is_err() => {
                Err(self.fault("a string is not UTF-8; save the file as UTF-8"))
            }
            (quoted, false) => Ok(quoted[1..quoted.len() - 1].into()),
            (quoted, true) => match serde_json::from_slice::<String>(quoted) {
                Ok(text) => Ok(text.into_bytes().into()),
                Err(_) => Err(self.fault("a string has a bad escape or a control character")),
            },
        }
    }

    #[inline(always)]
    fn word(&mut self) -> Result<Item<&'a [u8]>> {
        let rest = &self.text[self.at..];
        if let Some(length) = number_length(rest) {
            self.at += length;
            return Ok(Item::Number(&rest[..length]));
        }
        self.name()
    }

    #[cold]
    fn name(&mut self) -> Result<Item<&'a [u8]>> {
        let rest = &self.text[self.at..];
        let words = [
            ("null", Item::Null),
            ("true", Item::Bool(true)),
            ("false", Item::Bool(false)),
            ("NaN", Item::Double(f64::NAN)),
            ("Infinity", Item::Double(f64::INFINITY)),
            ("-Infinity", Item::Double(f64::NEG_INFINITY)),
        ];
        let found = words.into_iter().find(|(word, _)| rest.starts_with(word.as_bytes()));
        let (word, item) = found.ok_or_else(|| self.expected("a JSON value"))?;
        self.at += word.len();
        Ok(item)
    }

    /// Skips white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        while self.text.get(self.at)?.is_ascii_whitespace() {
            self.at += 1;
        }
        Some(self.text[self.at])
    }

    #[inline]
    fn eat(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(mark);
        self.at += usize::from(found);
        found
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        match &self.text[self.at..] {
            [] => self.fault(&format!("expected {what}, got the end of the line")),
            rest => {
                let found = Scalar::Text(&rest[..rest.len().min(16)]);
                self.fault(&format!("expected {what}, got {found}"))
            }
        }
    }

    fn fault(&self, message: &str) -> Error {
        error!(InvalidArgument, "at byte {}: {message}", self.at + 1)
    }
}

/// The length of the JSON number that `text` starts with.
#[inline]
fn number_length(text: &[u8]) -> Option<usize> {
    let after_digits = |start: usize| {
        let count = count_digits(&text[start..]);
        (count > 0).then_some(start + count)
    };
    let start = usize::from(text.first() == Some(&b'-'));
    let mut end = if text.get(start) == Some(&b'0') { start + 1 } else { after_digits(start)? };
    if text.get(end) == Some(&b'.') {
        end = after_digits(end + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        end = after_digits(end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// Eight at a time, since the end of a loop over each digit is mispredicted for each number.
#[inline(always)]
fn count_digits(text: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = text.as_chunks::<8>();
    for (at, &word) in words.iter().enumerate() {
        // Digits become 0 to 9, and any other byte gets its top bit, in the sum if not before.
        let offsets = u64::from_le_bytes(word) ^ (ONES * 0x30);
        let others = (offsets | offsets.wrapping_add(ONES * 0x76)) & (ONES * 0x80);
        if others != 0 {
            return 8 * at + others.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
}
