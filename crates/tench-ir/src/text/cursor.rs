//! Reads the words, numbers and punctuation of the text form.

use std::str::FromStr;

use tench_tensor::{Error, Result, error};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    text: &'t str,
    rest: &'t str,
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Cursor<'t> {
        Cursor { text, rest: text }
    }

    pub fn expected(&self, what: &str) -> Error {
        let line = self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1;
        let found = self.rest.lines().next().unwrap_or_default().trim();
        error!(InvalidArgument, "line {line}: expected {what}, found `{found}`")
    }

    /// Skips spaces and a comment, but not the end of the line.
    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
        if self.rest.starts_with("//") {
            self.rest = self.rest.trim_start_matches(|c| c != '\n');
        }
    }

    pub fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub fn is_at_end(&mut self) -> bool {
        self.skip_lines();
        self.rest.is_empty()
    }

    pub fn sees(&mut self, token: &str) -> bool {
        self.skip_spaces();
        self.rest.starts_with(token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        self.rest = &self.rest[if found { token.len() } else { 0 }..];
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("{token:?}"))) }
    }

    fn take_while(&mut self, what: &str, wanted: fn(char) -> bool) -> Result<&'t str> {
        self.skip_spaces();
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        if taken.is_empty() {
            return Err(self.expected(what));
        }
        self.rest = rest;
        Ok(taken)
    }

    pub fn word(&mut self) -> Result<&'t str> {
        self.take_while("a name", |c| c.is_ascii_alphanumeric() || c == '_')
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.word().is_ok_and(|next| next == word);
        *self = if found { ahead } else { *self };
        found
    }

    /// The one of `choices` that the next word names.
    pub fn choice<T: Copy>(&mut self, choices: &[T], name: fn(T) -> &'static str) -> Option<T> {
        let mut ahead = *self;
        let word = ahead.word().ok()?;
        let found = choices.iter().copied().find(|&choice| name(choice) == word)?;
        *self = ahead;
        Some(found)
    }

    /// A number or bool, not yet parsed.
    pub fn literal(&mut self) -> Result<&'t str> {
        self.take_while("a number", |c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let start = *self;
        self.literal()?.parse().map_err(|_| start.expected("a number"))
    }

    pub fn string(&mut self) -> Result<String> {
        self.expect("\"")?;
        let (quoted, rest) =
            self.rest.split_once('"').ok_or_else(|| self.expected("a closing quote"))?;
        let mut pieces = quoted.split("\\u{");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let escape = piece.split_once('}').and_then(|(digits, after)| {
                Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, after))
            });
            let (character, after) = escape.ok_or_else(|| self.expected("a Unicode escape"))?;
            text.push(character);
            text.push_str(after);
        }
        self.rest = rest;
        Ok(text)
    }

    /// `[item, item]`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("[")?;
        let mut items = Vec::new();
        while !self.eat("]") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Moves past `key=`.
    pub fn key(&mut self, key: &str) -> Result<&mut Self> {
        self.expect(key)?;
        self.expect("=")?;
        Ok(self)
    }
}
