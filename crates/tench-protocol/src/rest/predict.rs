//! The body of a `:predict` request, whose keys come in any order.

use std::borrow::Cow;

use tench::{Code, Result, Signature, Tensor};
use tench_tensor::{bail, ensure};

use super::body::{self, set_once};
use super::{Form, inputs};
use crate::interface::as_bad_request;
use crate::json::Reader;
use crate::predict::check_complete;
use crate::wire::MAX_FIELDS;
use crate::{Call, Interface};

/// The value of `instances` or `inputs`.
struct Tensors<'a> {
    form: Form,
    start: Reader<'a>,
    /// They are read where they stand, for the signature that is known by then. They have to be
    /// read again only if a later key names another.
    read: Option<(&'a Signature, Result<Vec<Option<Tensor>>>)>,
    /// For a bare graph, the names that they are given under.
    names: Option<Vec<String>>,
}

pub(super) fn decode(interface: &Interface, text: &[u8]) -> Result<(Call, Form)> {
    let (mut name, mut filter, mut tensors) = (None::<Cow<str>>, None, None::<Tensors>);
    body::members(text, |reader, key| {
        let form = match key {
            b"instances" => Form::Rows,
            b"inputs" => Form::Columns,
            b"signature_name" => return set_once(&mut name, key, body::signature_name(reader)?),
            b"output_filter" => return set_once(&mut filter, key, output_filter(reader)?),
            _ => return reader.skip_value(),
        };
        ensure!(tensors.is_none(), "a request has only one of 'instances' and 'inputs', once");
        tensors = Some(Tensors::pass(interface, name.as_deref().unwrap_or(""), form, reader)?);
        Ok(())
    })?;

    let filter = filter.unwrap_or_default();
    let signature = if interface.model().is_bare_graph() {
        let names = tensors.as_ref().and_then(|tensors| tensors.names.as_ref());
        let feeds = names.unwrap_or_else(|| &interface.graph_ends().feeds);
        let feeds = feeds.iter().map(String::as_str).collect();
        interface.subgraph(feeds, &filter).map_err(as_bad_request)?
    } else {
        let whole = interface.signature(name.as_deref().unwrap_or(""), Code::InvalidArgument)?;
        interface.selection(whole, &filter)?
    };
    let (inputs, form) = match tensors {
        Some(Tensors { form, read: Some((guess, read)), .. })
            if guess.name() == signature.name() =>
        {
            (read?, form)
        }
        Some(Tensors { form, mut start, .. }) => {
            (inputs::read(interface, &signature, form, &mut start)?, form)
        }
        None if signature.inputs().is_empty() => (Vec::new(), Form::Columns),
        None => bail!(InvalidArgument, "Missing 'inputs' or 'instances' key: a request needs one"),
    };
    check_complete(&signature, &inputs)?;
    Ok((Call { signature, inputs }, form))
}

impl<'a> Tensors<'a> {
    /// Moves the reader past them. Only an error of syntax or nesting is certain this early.
    fn pass(
        interface: &'a Interface,
        signature: &str,
        form: Form,
        reader: &mut Reader<'a>,
    ) -> Result<Tensors<'a>> {
        let mut tensors = Tensors { form, start: *reader, read: None, names: None };
        if interface.model().is_bare_graph() {
            tensors.names = inputs::skip_for_names(form, reader)?;
            return Ok(tensors);
        }
        let guess = interface.signature(signature, Code::InvalidArgument).ok();
        tensors.read = guess.map(|guess| (guess, inputs::read(interface, guess, form, reader)));
        if !matches!(tensors.read, Some((_, Ok(_)))) {
            *reader = tensors.start;
            reader.skip_value()?;
        }
        Ok(tensors)
    }
}

fn output_filter(reader: &mut Reader) -> Result<Vec<String>> {
    const COMPLAINT: &str = "is out of place: 'output_filter' must be a list of names";
    if !reader.eat(b'[') {
        return Err(reader.refuse(COMPLAINT));
    }
    let mut names = Vec::new();
    reader.items(|reader| {
        ensure!(names.len() < MAX_FIELDS, "'output_filter' has more than {MAX_FIELDS} names");
        names.push(body::text(reader, COMPLAINT)?.into_owned());
        Ok(())
    })?;
    Ok(names)
}
