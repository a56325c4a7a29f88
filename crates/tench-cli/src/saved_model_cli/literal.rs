//! Python literals, `np.ones` and `np.zeros`. They are parsed, and nothing is evaluated.

use tench::{Error, Result};
use tench_tensor::{DType, Tensor, bail, ensure, error};
use tench_values::{MAX_NESTING, Nested, Scalar};

pub enum Literal {
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Vec<u8>),
    /// A list or a tuple.
    List(Vec<Literal>),
    Dict(Vec<(String, Literal)>),
    Filled {
        shape: Vec<usize>,
        value: i128,
    },
}

impl Literal {
    pub fn to_tensor(&self, dtype: Option<DType>) -> Result<Tensor> {
        if let Literal::Filled { shape, value } = self {
            let dtype = dtype.unwrap_or(DType::F32);
            ensure!(dtype.is_plain(), "np.ones and np.zeros cannot make a {dtype} tensor");
            let element = if dtype == DType::Bool {
                Literal::Bool(*value != 0)
            } else {
                Literal::Int(*value)
            };
            let element = element.to_tensor(Some(dtype))?;
            let mut tensor = Tensor::zeros(dtype, shape)?;
            let slots = tensor.bytes_mut()?.chunks_exact_mut(dtype.size());
            slots.for_each(|slot| slot.copy_from_slice(element.bytes()));
            return Ok(tensor);
        }
        let mut nested = Nested::new(dtype);
        self.add_to(&mut nested, dtype)?;
        nested.finish()
    }

    fn add_to(&self, nested: &mut Nested, dtype: Option<DType>) -> Result<()> {
        match self {
            Literal::Bool(value) => nested.push(Scalar::Bool(*value)),
            Literal::Int(value) => nested.push(Scalar::Int(*value)),
            Literal::Float(value) => nested.push(Scalar::Float(*value)),
            Literal::Text(bytes) => nested.push(Scalar::Text(bytes)),
            Literal::Filled { .. } => nested.push_tensor(&self.to_tensor(dtype)?),
            Literal::Dict(_) => bail!(InvalidArgument, "a dict is no tensor; use --input_examples"),
            Literal::List(items) => {
                nested.open()?;
                items.iter().try_for_each(|item| item.add_to(nested, dtype))?;
                nested.close()
            }
        }
    }
}

/// Parses `NAME=LITERAL;NAME=LITERAL`.
pub fn assignments(text: &str) -> Result<Vec<(&str, Literal)>> {
    let (mut parser, mut found) = (Parser { rest: text }, Vec::new());
    while !parser.rest.trim().is_empty() {
        let (name, rest) =
            parser.rest.split_once('=').ok_or_else(|| parser.expected("NAME=VALUE"))?;
        parser.rest = rest;
        found.push((name.trim(), parser.value(0)?));
        if !parser.eat(";") && !parser.rest.is_empty() {
            return Err(parser.expected("a semicolon or the end"));
        }
    }
    Ok(found)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Literal> {
        ensure!(depth <= MAX_NESTING, "lists are nested more than {MAX_NESTING} deep");
        let mut items = Vec::new();
        let mut item = |parser: &mut Self| parser.value(depth + 1).map(|item| items.push(item));
        if self.eat("[") {
            self.sequence("]", &mut item)?;
        } else if self.eat("(") {
            let has_comma = self.sequence(")", &mut item)?;
            if !has_comma && let Some(only) = items.pop() {
                return Ok(only);
            }
        } else if self.eat("{") {
            return self.dict(depth);
        } else if self.eat("np.ones(") {
            return self.filled(1, depth);
        } else if self.eat("np.zeros(") {
            return self.filled(0, depth);
        } else {
            return self.scalar();
        }
        Ok(Literal::List(items))
    }

    /// Parses items up to `end`, and tells whether there was a comma.
    fn sequence(
        &mut self,
        end: &str,
        item: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<bool> {
        let mut has_comma = false;
        while !self.eat(end) {
            item(self)?;
            if self.eat(",") {
                has_comma = true;
            } else if !self.rest.starts_with(end) {
                return Err(self.expected(&format!("a comma or {end}")));
            }
        }
        Ok(has_comma)
    }

    fn dict(&mut self, depth: usize) -> Result<Literal> {
        let mut entries = Vec::new();
        self.sequence("}", &mut |parser| {
            let (Literal::Text(key), true) = (parser.scalar()?, parser.eat(":")) else {
                return Err(parser.expected("a quoted key and a colon"));
            };
            entries.push((String::from_utf8_lossy(&key).into_owned(), parser.value(depth + 1)?));
            Ok(())
        })?;
        Ok(Literal::Dict(entries))
    }

    fn filled(&mut self, value: i128, depth: usize) -> Result<Literal> {
        self.eat("shape=");
        let sizes = match self.value(depth + 1)? {
            Literal::List(sizes) => sizes,
            size => vec![size],
        };
        let size = |size: &Literal| match size {
            Literal::Int(size) => usize::try_from(*size).ok(),
            _ => None,
        };
        let Some(shape) = sizes.iter().map(size).collect() else {
            bail!(InvalidArgument, "the sizes of np.ones and np.zeros must be integers from 0 up");
        };
        // A dtype changes nothing: ones and zeros are exact in the input's own.
        if self.eat(",") && self.eat("dtype") && !self.eat("=") {
            return Err(self.expected("="));
        }
        self.take_while(|c| c.is_ascii_alphanumeric() || "._'\"".contains(c));
        if self.eat(")") { Ok(Literal::Filled { shape, value }) } else { Err(self.expected(")")) }
    }

    fn scalar(&mut self) -> Result<Literal> {
        for opening in ["'", "\"", "b'", "b\""] {
            if self.eat(opening) {
                return self.string(opening);
            }
        }
        let start = self.rest;
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        match (word, word.parse(), word.parse()) {
            ("True" | "False", ..) => Ok(Literal::Bool(word == "True")),
            (_, Ok(int), _) => Ok(Literal::Int(int)),
            (_, _, Ok(float)) => Ok(Literal::Float(float)),
            _ => Err(Parser { rest: start }.expected("a value")),
        }
    }

    fn string(&mut self, opening: &str) -> Result<Literal> {
        let (is_bytes, mut bytes) = (opening.starts_with('b'), Vec::new());
        loop {
            let character = match self.next()? {
                quote @ ('\'' | '"') if opening.ends_with(quote) => {
                    return Ok(Literal::Text(bytes));
                }
                '\\' => match self.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    plain @ ('\\' | '\'' | '"') => plain,
                    'x' if is_bytes => {
                        bytes.push(self.hexadecimal(2)? as u8);
                        continue;
                    }
                    'x' => self.hexadecimal(2)?,
                    'u' if !is_bytes => self.hexadecimal(4)?,
                    other => bail!(InvalidArgument, "the escape \\{other} is not supported"),
                },
                plain => plain,
            };
            bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }

    fn hexadecimal(&mut self, length: usize) -> Result<char> {
        let code = self.rest.get(..length).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let character =
            code.and_then(char::from_u32).ok_or_else(|| self.expected("a character's code"))?;
        self.rest = &self.rest[length..];
        Ok(character)
    }

    fn next(&mut self) -> Result<char> {
        let character = self.rest.chars().next().ok_or_else(|| self.expected("a closing quote"))?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    fn take_while(&mut self, accepts: fn(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start();
        let (taken, rest) = rest.split_at(rest.find(|c| !accepts(c)).unwrap_or(rest.len()));
        self.rest = rest;
        taken
    }

    /// Skips white space too.
    fn eat(&mut self, mark: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> Error {
        let found = String::from_iter(self.rest.chars().take(30));
        error!(
            InvalidArgument,
            "expected {what} at {found:?}; only Python literals, np.ones and np.zeros are read, and code is never run"
        )
    }
}
