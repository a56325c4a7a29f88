//! Translates RE2's syntax into the `regex` crate's.
//!
//! They differ in detail: RE2's `\d`, `\s`, `\w` and `\b` are ASCII, its classes do not nest or
//! intersect, a stray `{` is a literal, and it has `\Q`, `\C` and octal escapes.

use std::fmt::Write;

use tench_tensor::{Result, bail, ensure, error};

const MAX_REPEATS: u32 = 1000;

pub(super) fn translate(pattern: &str) -> Result<String> {
    let mut translator = Translator { rest: pattern, out: String::new(), depth: 0 };
    while let Some(c) = translator.next() {
        translator.token(c)?;
    }
    ensure!(translator.depth == 0, "a parenthesis is not closed");
    Ok(translator.out)
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    depth: usize,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn require_next(&mut self) -> Result<char> {
        self.next().ok_or_else(|| error!(InvalidArgument, "it ends too early"))
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Takes the text before `end`, and drops `end`.
    fn until(&mut self, end: &str) -> Result<&'a str> {
        let Some((taken, rest)) = self.rest.split_once(end) else {
            bail!(InvalidArgument, "a closing {end} is missing");
        };
        self.rest = rest;
        Ok(taken)
    }

    fn literal(&mut self, c: char) {
        let _ = write!(self.out, "\\x{{{:x}}}", u32::from(c));
    }

    fn token(&mut self, c: char) -> Result<()> {
        match c {
            '\\' => self.escape()?,
            '[' => self.class()?,
            '(' => self.group()?,
            ')' => {
                ensure!(self.depth > 0, "a parenthesis closes nothing");
                self.depth -= 1;
                self.out.push(c);
            }
            '*' | '+' | '?' => self.repeat(c.encode_utf8(&mut [0; 4]))?,
            '{' => match counts(self.rest) {
                Some(most) => {
                    ensure!(most <= MAX_REPEATS, "{most} repeats are more than {MAX_REPEATS}");
                    let counts = format!("{{{}}}", self.until("}")?);
                    self.repeat(&counts)?;
                }
                None => self.literal(c),
            },
            '.' | '^' | '$' | '|' => self.out.push(c),
            _ => self.literal(c),
        }
        Ok(())
    }

    fn repeat(&mut self, operator: &str) -> Result<()> {
        self.out.push_str(operator);
        if self.skip("?") {
            self.out.push('?');
        }
        let again = self.rest.starts_with(['*', '+', '?'])
            || self.rest.strip_prefix('{').and_then(counts).is_some();
        ensure!(!again, "a repetition cannot be repeated");
        Ok(())
    }

    fn group(&mut self) -> Result<()> {
        self.depth += 1;
        self.out.push('(');
        if self.skip("?P<") || self.skip("?<") {
            let name = self.until(">")?;
            let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
            ensure!(is_word && !name.is_empty(), "'{name}' is no name for a group");
        } else if self.skip("?") {
            self.out.push('?');
            loop {
                let c = self.require_next()?;
                ensure!("imsU-:)".contains(c), "RE2 has no (?{c}");
                self.out.push(c);
                self.depth -= usize::from(c == ')');
                if matches!(c, ':' | ')') {
                    break;
                }
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<()> {
        let assertions =
            [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)"), ("C", "(?s-u:.)")];
        if let Some((_, meaning)) = assertions.iter().find(|(name, _)| self.skip(name)) {
            self.out.push_str(meaning);
        } else if self.skip("Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|_| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|c| self.literal(c));
        } else if !self.escaped_class()? {
            let c = self.escaped_character()?;
            self.literal(c);
        }
        Ok(())
    }

    /// Translates a class such as `d` or `p{Greek}` after a backslash, if one follows.
    fn escaped_class(&mut self) -> Result<bool> {
        let Some(letter) = self.rest.chars().next().filter(|&c| "dDsSwWpP".contains(c)) else {
            return Ok(false);
        };
        self.next();
        let mut negated = letter.is_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let name = match self.require_next()? {
                    '{' => {
                        negated ^= self.skip("^");
                        self.until("}")?.to_owned()
                    }
                    c => c.to_string(),
                };
                let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
                    && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
                ensure!(is_name, "'{name}' is no Unicode category or script");
                match &*name {
                    // RE2 leaves out unassigned code points.
                    "C" => r"\p{Cc}\p{Cf}\p{Co}".to_owned(),
                    "Cs" => r"\P{Any}".to_owned(),
                    "Any" | "Yi" => format!(r"\p{{{name}}}"),
                    _ => format!(r"\p{{{}={name}}}", if name.len() <= 2 { "gc" } else { "sc" }),
                }
            }
        };
        let _ = write!(self.out, "[{}{members}]", if negated { "^" } else { "" });
        Ok(true)
    }

    fn escaped_character(&mut self) -> Result<char> {
        let is_octal = |byte: &u8| matches!(byte, b'0'..=b'7');
        let octal = self.rest.bytes().take(3).take_while(is_octal).count();
        // A lone digit other than 0 would be a back-reference.
        if octal > 1 || self.rest.starts_with('0') {
            let (digits, rest) = self.rest.split_at(octal);
            self.rest = rest;
            return code_point(digits, 8);
        }
        Ok(match self.require_next()? {
            'x' if self.skip("{") => code_point(self.until("}")?, 16)?,
            'x' => {
                code_point(&String::from_iter([self.require_next()?, self.require_next()?]), 16)?
            }
            'a' => '\x07',
            'f' => '\x0C',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0B',
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => c,
            c => bail!(InvalidArgument, "RE2 has no escape \\{c}"),
        })
    }

    fn class(&mut self) -> Result<()> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let mut first = true;
        while std::mem::take(&mut first) || !self.skip("]") {
            if self.rest.starts_with("[:") && self.rest[2..].contains(":]") {
                self.skip("[:");
                let name = self.until(":]")?;
                let known = "alnum alpha ascii blank cntrl digit graph lower print punct space \
                    upper word xdigit";
                let plain = name.strip_prefix('^').unwrap_or(name);
                ensure!(known.split(' ').any(|known| known == plain), "there is no [:{name}:]");
                let _ = write!(self.out, "[:{name}:]");
                continue;
            }
            let escaped = self.skip("\\");
            if escaped && self.escaped_class()? {
                continue;
            }
            self.member(escaped)?;
            if !self.rest.starts_with("-]") && self.skip("-") {
                self.out.push('-');
                let escaped = self.skip("\\");
                self.member(escaped)?;
            }
        }
        self.out.push(']');
        Ok(())
    }

    fn member(&mut self, escaped: bool) -> Result<()> {
        let c = if escaped { self.escaped_character()? } else { self.require_next()? };
        self.literal(c);
        Ok(())
    }
}

fn code_point(digits: &str, radix: u32) -> Result<char> {
    let number = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    number
        .and_then(char::from_u32)
        .ok_or_else(|| error!(InvalidArgument, "'{digits}' is no character"))
}

/// The larger count, if the text after a `{` goes on as `2}`, `2,}` or `2,5}`.
fn counts(text: &str) -> Option<u32> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != ',')?;
    let inside = text[end..].starts_with('}').then_some(&text[..end])?;
    let number =
        |digits: &str| digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'));
    match inside.split_once(',').unwrap_or((inside, "")) {
        (least, "") => number(least),
        (least, most) => number(least).and(number(most)),
    }
}
