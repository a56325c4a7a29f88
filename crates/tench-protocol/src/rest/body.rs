//! What the bodies of all requests share.

use std::borrow::Cow;

use tench::{Error, Result};
use tench_tensor::{bail, ensure};

use crate::Quoted;
use crate::json::Reader;

/// Hands `member` each key of the body's object, and the reader at its value.
pub fn members<'a>(
    body: &'a [u8],
    member: impl FnMut(&mut Reader<'a>, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::new(body);
    match reader.peek() {
        None => bail!(InvalidArgument, "JSON Parse error: The document is empty"),
        Some(b'{') => reader.eat(b'{'),
        Some(_) => return Err(not_an_object(reader)),
    };
    reader.members(member)?;
    reader.finish()
}

#[cold]
fn not_an_object(reader: Reader) -> Error {
    if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, b'{', ..] = reader.rest() {
        return reader.expected("UTF-8, and this looks like UTF-16");
    }
    reader.refuse(r#"is not a request, which is an object such as {"instances": [..]}"#)
}

/// Keeps the value of a key, which may come only once.
pub fn set_once<T>(slot: &mut Option<T>, key: &[u8], value: T) -> Result<()> {
    ensure!(slot.replace(value).is_none(), "the key {} is given twice", Quoted(key));
    Ok(())
}

pub fn signature_name<'a>(reader: &mut Reader<'a>) -> Result<Cow<'a, str>> {
    text(reader, "is not a name: 'signature_name' key must be a string value")
}

/// A string, or else an error that ends in `complaint`.
pub fn text<'a>(reader: &mut Reader<'a>, complaint: &str) -> Result<Cow<'a, str>> {
    if reader.peek() != Some(b'"') {
        return Err(reader.refuse(complaint));
    }
    Ok(match reader.string()? {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
    })
}
