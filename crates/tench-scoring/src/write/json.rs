//! JSON Lines, with the forms of `tench run --json` for what JSON lacks.

use base64::prelude::{BASE64_STANDARD, Engine};
use tench_tensor::Result;

use super::{Column, Writer, spell};
use crate::batch::Scored;
use crate::value::{Element, Item, Value};

pub struct JsonWriter(pub Vec<Column>);

impl Writer for JsonWriter {
    fn write(&mut self, rows: Scored, out: &mut Vec<u8>) -> Result<()> {
        for row in 0..rows.count() {
            let columns = self.0.iter().enumerate();
            object(out, columns.map(|(at, column)| (&*column.name, rows.value(row, at))));
            out.push(b'\n');
        }
        Ok(())
    }
}

pub fn object<'a>(out: &mut Vec<u8>, entries: impl IntoIterator<Item = (&'a str, Value<'a>)>) {
    out.push(b'{');
    for (at, (name, entry)) in entries.into_iter().enumerate() {
        out.extend((at > 0).then_some(b','));
        string(out, name.as_bytes());
        out.push(b':');
        value(out, entry);
    }
    out.push(b'}');
}

pub fn value(out: &mut Vec<u8>, value: Value) {
    axes(out, value.shape, &mut value.elements());
}

fn axes<'a>(out: &mut Vec<u8>, shape: &[usize], elements: &mut impl Iterator<Item = Element<'a>>) {
    let Some((&length, inner)) = shape.split_first() else {
        return element(out, elements.next().unwrap_or(Item::Null));
    };
    out.push(b'[');
    for at in 0..length {
        out.extend((at > 0).then_some(b','));
        axes(out, inner, elements);
    }
    out.push(b']');
}

fn element(out: &mut Vec<u8>, element: Element) {
    let needs_quotes = match element {
        Item::Null => return out.extend_from_slice(b"null"),
        Item::Text(text) | Item::Word(text) => return string(out, text),
        Item::Single(value) => !value.is_finite(),
        Item::Double(value) => !value.is_finite(),
        other => matches!(other, Item::Moment(..)),
    };
    out.extend(needs_quotes.then_some(b'"'));
    spell(out, element);
    out.extend(needs_quotes.then_some(b'"'));
}

pub fn string(out: &mut Vec<u8>, bytes: &[u8]) {
    match str::from_utf8(bytes) {
        Ok(text) => serde_json::to_writer(out, text).expect("memory takes any string"),
        Err(_) => out.extend(format!(r#"{{"b64":"{}"}}"#, BASE64_STANDARD.encode(bytes)).bytes()),
    }
}
