//! A cursor over JSON text. Nothing here recurses.

use std::borrow::Cow;
use std::fmt::Display;

use tench::{Error, Limit, Result};
use tench_tensor::{check_limit, error};

use super::number::{Number, small_f32_item};
use crate::Quoted;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8]) -> Reader<'a> {
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        Reader {
            text,
            at: if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 },
        }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.get(self.at) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                next => return next.copied(),
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(mark);
        self.at += usize::from(found);
        found
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek();
        let found = self.rest().starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    /// After an item of a list or an object: whether another follows. If not, `closer` is passed.
    #[inline]
    pub fn has_more(&mut self, closer: u8) -> Result<bool> {
        if self.eat(b',') {
            Ok(true)
        } else if self.eat(closer) {
            Ok(false)
        } else {
            Err(self.expected(format_args!("',' or '{}'", char::from(closer))))
        }
    }

    /// After a `[`: hands `item` the reader at each item.
    #[inline]
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<usize> {
        let (mut count, mut has_more) = (0, !self.eat(b']'));
        while has_more {
            item(self)?;
            (count, has_more) = (count + 1, self.has_more(b']')?);
        }
        Ok(count)
    }

    /// After a `{`: hands `member` each key, and the reader at its value.
    pub fn members(
        &mut self,
        mut member: impl FnMut(&mut Self, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut has_more = !self.eat(b'}');
        while has_more {
            let key = self.key()?;
            member(self, &key)?;
            has_more = self.has_more(b'}')?;
        }
        Ok(())
    }

    /// A key and its colon.
    pub fn key(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        let key = self.string()?;
        if self.eat(b':') { Ok(key) } else { Err(self.expected("':'")) }
    }

    /// `None`, and nothing is passed, if something else comes next.
    #[inline(always)]
    pub fn number(&mut self) -> Option<Number<'a>> {
        self.peek();
        let number = Number::scan(self.rest())?;
        self.at += number.text().len();
        Some(number)
    }

    /// At an item of a list: passes those that [`small_f32_item`] takes, and so never the last.
    #[inline]
    pub fn small_floats(&mut self, floats: &mut Vec<f32>) {
        let mut rest = self.rest();
        loop {
            rest = rest.strip_prefix(b" ").unwrap_or(rest);
            let Some((float, length)) = rest.first_chunk().and_then(small_f32_item) else { break };
            floats.push(float);
            rest = &rest[length..];
        }
        self.at = self.text.len() - rest.len();
    }

    pub fn bool(&mut self) -> Option<bool> {
        if self.eat_word("true") { Some(true) } else { self.eat_word("false").then_some(false) }
    }

    /// As in TF Serving, bytes that are not UTF-8 pass through.
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        if !self.eat(b'"') {
            return Err(self.expected("a string in double quotes"));
        }
        let mut string = Cow::Borrowed(self.plain_run());
        loop {
            match self.rest() {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(string);
                }
                [b'\\', ..] => {
                    let (character, length) = unescape(self.rest())
                        .ok_or_else(|| self.expected("a valid escape sequence"))?;
                    self.at += length;
                    let string = string.to_mut();
                    string.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                    string.extend_from_slice(self.plain_run());
                }
                [] => return Err(self.expected("a closing quote")),
                _ => return Err(self.expected("a closing quote, or an escape for this character")),
            }
        }
    }

    /// Passes the bytes of a string that stand for themselves.
    fn plain_run(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let is_special = |&byte: &u8| (byte == b'"') | (byte == b'\\') | (byte < b' ');
        // With no early exit inside a block, the test of each becomes vector code.
        let is_plain = |block: &&[u8; 32]| !block.iter().fold(false, |any, b| any | is_special(b));
        let start = 32 * rest.as_chunks().0.iter().take_while(is_plain).count();
        let length = rest[start..].iter().position(is_special).map_or(rest.len(), |at| start + at);
        self.at += length;
        &rest[..length]
    }

    /// Passes any value, and checks its syntax.
    pub fn skip_value(&mut self) -> Result<()> {
        let mut closers = Vec::new();
        loop {
            match self.peek() {
                Some(opener @ (b'[' | b'{')) => {
                    self.at += 1;
                    check_nesting(closers.len() + 1)?;
                    let closer = if opener == b'[' { b']' } else { b'}' };
                    if !self.eat(closer) {
                        closers.push(closer);
                        if closer == b'}' {
                            self.key()?;
                        }
                        continue;
                    }
                }
                Some(b'"') => drop(self.string()?),
                _ if self.number().is_some() || self.bool().is_some() => {}
                _ if self.eat_word("null") => {}
                _ => return Err(self.expected("a value")),
            }
            loop {
                let Some(&closer) = closers.last() else { return Ok(()) };
                if !self.has_more(closer)? {
                    closers.pop();
                    continue;
                }
                if closer == b'}' {
                    self.key()?;
                }
                break;
            }
        }
    }

    /// Fails unless the text ends here. C clients may send their string's final zero.
    pub fn finish(&mut self) -> Result<()> {
        self.eat(0);
        if self.peek().is_none() { Ok(()) } else { Err(self.expected("the end of the body")) }
    }

    /// An error of syntax. Clients know it by its first words.
    #[cold]
    pub fn expected(&self, what: impl Display) -> Error {
        let found = match self.rest() {
            [] => "the end of the body".to_owned(),
            rest => Quoted(&rest[..rest.len().min(20)]).to_string(),
        };
        error!(
            InvalidArgument,
            "JSON Parse error at offset {}: expected {what}, got {found}", self.at
        )
    }

    /// An error about the value that comes next, which `complaint` completes to a sentence.
    #[cold]
    pub fn refuse(mut self, complaint: impl Display) -> Error {
        let (first, mut end) = (self.peek(), self);
        let value = match first {
            Some(b'[') => "a list".to_owned(),
            Some(b'{') => "an object".to_owned(),
            _ => match end.skip_value() {
                Err(error) => return error,
                Ok(()) => {
                    let text = &self.text[self.at..end.at];
                    let more = if text.len() > 60 { "..." } else { "" };
                    format!("{}{more}", String::from_utf8_lossy(&text[..text.len().min(60)]))
                }
            },
        };
        error!(InvalidArgument, "{value} at offset {} {complaint}", self.at)
    }

    pub fn offset(&self) -> usize {
        self.at
    }
}

#[inline]
pub fn check_nesting(levels: usize) -> Result<()> {
    check_limit(Limit::Nesting, levels as u64, "the JSON")
}

/// The character that an escape sequence stands for, and the sequence's length.
fn unescape(text: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &d| Some(unit << 4 | char::from(d).to_digit(16)? as u16))
    };
    let character = match *text.get(1)? {
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        mark @ (b'"' | b'\\' | b'/') => char::from(mark),
        _ => {
            let character =
                char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
    };
    Some((character, 2))
}
