//! The bodies of the REST API.

mod body;
mod examples;
mod inputs;
mod outputs;
mod predict;
mod status;

pub use status::{error_json, http_status, status_json};

use bytes::Bytes;
use tench::{Result, Signature, Tensor};

use crate::examples::{Method, Task};
use crate::interface::Pending;
use crate::messages::{
    ClassificationRequest, ExampleList, Input, PredictRequest, RegressionRequest,
};
use crate::predict::to_entries;
use crate::{Call, Interface, Named, Reply, Request};

/// What follows the colon in a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Predict,
    Classify,
    Regress,
}

/// What [`Interface::encode_json`] needs to know of a request.
pub struct JsonReply(Awaited);

enum Awaited {
    Prediction(Signature, Form),
    Results(Task),
}

/// How tensors are laid out: by instance, or each one whole.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Rows,
    Columns,
}

impl Interface {
    /// Checks a request's body, and makes its call.
    pub fn decode_json(&self, verb: Verb, body: &[u8]) -> Result<(Call, JsonReply)> {
        let method = match verb {
            Verb::Predict => {
                let (call, form) = predict::decode(self, body)?;
                let reply = JsonReply(Awaited::Prediction(call.signature.clone(), form));
                return Ok((call, reply));
            }
            Verb::Classify => Method::Classify,
            Verb::Regress => Method::Regress,
        };
        let (signature, input) = examples::decode(body)?;
        let (call, task) = self.single_task(method, &signature, Some(&input))?;
        Ok((call, JsonReply(Awaited::Results(task))))
    }

    /// Appends the response's body. An error leaves `out` as it was.
    pub fn encode_json(
        &self,
        reply: &JsonReply,
        outputs: &[Tensor],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match &reply.0 {
            Awaited::Prediction(signature, form) => outputs::write(signature, *form, outputs, out),
            Awaited::Results(task) => task.result(outputs).map(|it| examples::write(&it, out)),
        }
    }

    /// The message that would have made the same call, for a log.
    pub fn as_message(&self, call: &Call, reply: &JsonReply) -> Result<(Request, Reply)> {
        let signature = &call.signature;
        let model_spec = Some(self.spec(signature.name()));
        if let Awaited::Results(task) = &reply.0 {
            let mut examples = Vec::new();
            for tensor in call.inputs.iter().flatten() {
                examples.extend(tensor.strings()?.map(Bytes::copy_from_slice));
            }
            let input =
                Some(Input { example_list: Some(ExampleList { examples }), ..Input::default() });
            let request = match task.method {
                Method::Classify => Request::Classify(ClassificationRequest { model_spec, input }),
                Method::Regress => Request::Regress(RegressionRequest { model_spec, input }),
            };
            return Ok((request, Reply(Pending::Single(task.clone()))));
        }
        let given = signature.inputs().iter().zip(&call.inputs);
        let given = given.filter_map(|(spec, x)| Some((spec.name().to_owned(), x.clone()?.into())));
        let whole = self.model().signatures().find(|whole| whole.name() == signature.name());
        let is_filtered = whole.is_none_or(|it| it.outputs().len() != signature.outputs().len());
        let filter = signature.outputs().iter().filter(|_| is_filtered);
        let request = PredictRequest {
            model_spec,
            inputs: to_entries(&Named::from_iter(given))?,
            output_filter: filter.map(|spec| spec.name().to_owned()).collect(),
        };
        Ok((Request::Predict(request), Reply(Pending::Predict(signature.clone()))))
    }
}
