//! Mutations of any message, which go by the forms of its fields.

use tench_formats::proto::{Described, Form};

use super::tree::{Tree, Value};
use super::{change_bytes, float, integer, one_in, pick, tensors};

/// Changes one field of an encoded `M`.
pub fn mutate<M: Described>(input: &[u8]) -> Option<Vec<u8>> {
    let mut tree = Tree::parse::<M>(input)?;
    change_within(&mut tree, |_| true)?;
    Some(tree.encode())
}

pub fn show<M: Described>(input: &[u8]) -> String {
    Tree::parse::<M>(input).map_or_else(|| input.escape_ascii().to_string(), |t| t.to_string())
}

/// Changes, adds, removes, repeats or moves a field of one `wanted` message.
pub fn change_within(root: &mut Tree, wanted: impl Fn(&Tree) -> bool) -> Option<()> {
    let mut words = Vec::new();
    root.visit(&mut |tree| {
        for (field, value) in &tree.entries {
            match value {
                Value::Bytes(word) if word.len() < 200 => words.push((field.name, word.clone())),
                _ => {}
            }
        }
    });
    let Tree { fields, entries } = root.pick(wanted)?;
    let (Some(at), false) = (fastrand::choice(0..entries.len()), one_in(10)) else {
        let field = fastrand::choice(*fields)?;
        let mut value = Value::zero(field.form);
        change(field.name, field.form, &mut value, &words);
        entries.push((field, value));
        return Some(());
    };
    match fastrand::u8(..10) {
        0 => _ = entries.remove(at),
        1 => entries.insert(at, entries[at].clone()),
        2 => {
            let other = fastrand::usize(..entries.len());
            entries.swap(at, other);
        }
        _ => {
            let (field, value) = &mut entries[at];
            change(field.name, field.form, value, &words);
        }
    }
    Some(())
}

/// `words` are the strings of the whole input, each with the name of its field.
fn change(name: &str, form: Form, value: &mut Value, words: &[(&str, Vec<u8>)]) {
    match (form, value) {
        (Form::Bool, Value::Varint(flag)) => *flag ^= 1,
        (Form::DataType, Value::Varint(dtype)) if one_in(5) => {
            *dtype = fastrand::u64(..35) + pick(&[0, 0, 100]);
        }
        (Form::DataType, Value::Varint(dtype)) => *dtype = tensors::data_type().0 as u64,
        (_, Value::Varint(number)) => *number = integer(*number as i64) as u64,
        (_, Value::Fixed32(bits)) => {
            *bits = (float(f32::from_bits(*bits).into()) as f32).to_bits();
        }
        (_, Value::Fixed64(bits)) => *bits = float(f64::from_bits(*bits)).to_bits(),
        (_, Value::Bytes(bytes)) => {
            let any_field = one_in(4);
            let akin = Vec::from_iter(words.iter().filter(|word| any_field || word.0 == name));
            match fastrand::choice(akin) {
                Some((_, word)) if word != bytes && !one_in(3) => word.clone_into(bytes),
                _ => change_bytes(bytes),
            }
        }
        (_, Value::Message(tree)) => {
            let at = fastrand::choice(0..tree.entries.len());
            if let Some((field, value)) = at.map(|at| &mut tree.entries[at]) {
                change(field.name, field.form, value, words);
            }
        }
    }
}
