//! What requests see of the models. The errors have TF Serving's words, which clients match.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tench_protocol::messages::{GetModelStatusResponse, ModelSpec, ModelVersionStatus};
use tench_tensor::{Error, Result, bail, ensure, error};

use crate::Servable;

/// Which version of a model a request is for.
#[derive(Clone, Copy, Debug)]
pub enum Choice<'a> {
    Latest,
    Version(i64),
    Label(&'a str),
}

impl<'a> Choice<'a> {
    pub fn of(spec: &'a ModelSpec) -> Choice<'a> {
        match (&spec.version, &spec.version_label) {
            (Some(version), _) => Choice::Version(version.value),
            (None, Some(label)) => Choice::Label(label),
            (None, None) => Choice::Latest,
        }
    }
}

pub struct Snapshot<T> {
    pub models: FxHashMap<String, ModelView<T>>,
    pub is_ready: bool,
}

/// Both lists have the newest first.
pub struct ModelView<T> {
    pub available: Vec<Arc<Servable<T>>>,
    pub statuses: Vec<ModelVersionStatus>,
    pub labels: BTreeMap<String, i64>,
}

impl<T> Default for Snapshot<T> {
    fn default() -> Snapshot<T> {
        Snapshot { models: FxHashMap::default(), is_ready: false }
    }
}

impl<T> Snapshot<T> {
    pub fn resolve(&self, name: &str, choice: Choice) -> Result<&Arc<Servable<T>>> {
        let model = self.models.get(name);
        let version = number(model, choice)?;
        let mut available = model.iter().flat_map(|model| &model.available);
        let found = available.find(|it| version.is_none_or(|version| it.version == version));
        found.ok_or_else(|| not_found(name, version))
    }

    pub fn status(&self, name: &str, choice: Choice) -> Result<GetModelStatusResponse> {
        ensure!(!name.is_empty(), "{NO_NAME}");
        let model = self.models.get(name);
        let version = number(model, choice)?;
        let all = model.iter().flat_map(|model| &model.statuses);
        let chosen = all.filter(|it| version.is_none_or(|version| it.version == version));
        let model_version_status = Vec::from_iter(chosen.cloned());
        match version {
            _ if !model_version_status.is_empty() => {
                Ok(GetModelStatusResponse { model_version_status })
            }
            Some(version) => bail!(NotFound, "Could not find version {version} of model {name}"),
            None => bail!(NotFound, "Could not find any versions of model {name}"),
        }
    }
}

const NO_NAME: &str = "ModelSpec has no name specified.";

/// `None` stands for the latest.
fn number<T>(model: Option<&ModelView<T>>, choice: Choice) -> Result<Option<i64>> {
    match choice {
        Choice::Latest => Ok(None),
        Choice::Version(version) => Ok(Some(version)),
        Choice::Label(label) => match model.and_then(|model| model.labels.get(label)) {
            Some(&version) => Ok(Some(version)),
            None => bail!(InvalidArgument, "Unrecognized servable version label: {label}"),
        },
    }
}

#[cold]
fn not_found(name: &str, version: Option<i64>) -> Error {
    match version {
        _ if name.is_empty() => error!(InvalidArgument, "{NO_NAME}"),
        Some(version) => {
            error!(NotFound, "Servable not found for request: Specific({name}, {version})")
        }
        None => error!(NotFound, "Servable not found for request: Latest({name})"),
    }
}
