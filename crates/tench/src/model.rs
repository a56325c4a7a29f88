//! A loaded model.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tench_cache::Store;
use tench_graph::Body;
use tench_runtime::{Clustering, Engine, Plan, check_annotations};
use tench_tensor::bail;

use crate::state::State;
use crate::{Isa, LoadOptions, Outputs, Precision, Result, Signature, Tensor, TensorSpec, quoted};

/// How many sets of fetches and feeds keep their compiled code.
const CACHED_SUBGRAPHS: usize = 64;

/// A SavedModel or a bare graph, with its variables and its compiled code.
///
/// Clones share all of that, and may be called from many threads at once. Two loads share nothing.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub loaded: Arc<Loaded>,
    pub state: State,
    isa: Isa,
    notices: Vec<String>,
    signatures: Vec<Signature>,
    /// The one used last comes last.
    subgraphs: Mutex<Vec<Signature>>,
}

/// What a signature needs of its model.
pub(crate) struct Loaded {
    pub source: tench_graph::Model,
    pub engine: Arc<Engine>,
    pub planning: Planning,
}

/// The options that shape each plan.
#[derive(Clone, Debug, Default)]
pub(crate) struct Planning {
    pub clustering: Clustering,
    pub checks_annotations: bool,
}

impl Loaded {
    pub fn plan(&self, body: &Body, inputs: &[TensorSpec]) -> Result<Plan> {
        let library = self.source.graph.library();
        if self.planning.checks_annotations {
            let args = Vec::from_iter(inputs.iter().map(|x| Some((x.dtype()?, x.shape.clone()))));
            check_annotations(library, body, &args)?;
        }
        let declared = inputs.iter().map(|input| input.shape.clone()).collect();
        Plan::new(&self.engine, library, body, declared, &self.planning.clustering)
    }
}

impl Model {
    /// [`LoadOptions::load`], with the default options.
    pub fn load(path: impl AsRef<Path>) -> Result<Model> {
        LoadOptions::new().load(path)
    }

    /// [`LoadOptions::load_bytes`], with the default options.
    pub fn from_bytes(bytes: &[u8]) -> Result<Model> {
        LoadOptions::new().load_bytes(bytes)
    }

    pub(crate) fn start(
        source: tench_graph::Model,
        isa: Isa,
        precision: Precision,
        threads: usize,
        planning: Planning,
        store: Option<Store>,
    ) -> Result<Model> {
        let (engine, notices) = tench_runtime::start(
            &source,
            isa.into_internal(),
            precision,
            threads,
            store.map(Arc::new),
        )?;
        let loaded = Arc::new(Loaded { source, engine, planning });
        let names = loaded.source.signatures.keys();
        let signatures = names.map(|name| Signature::declared(&loaded, name)).collect();
        let (state, subgraphs) = (State::new(&loaded)?, Mutex::default());
        Ok(Model(Arc::new(Shared { loaded, state, isa, notices, signatures, subgraphs })))
    }

    /// What a user should be told about the load, such as which version was picked, or that the
    /// checkpoint is missing.
    pub fn notices(&self) -> &[String] {
        &self.0.notices
    }

    /// Sorted by name. A bare graph has none.
    pub fn signatures(&self) -> impl ExactSizeIterator<Item = &Signature> {
        self.0.signatures.iter()
    }

    /// The signature of this name. The error lists the right names.
    ///
    /// One that needs an op which tench lacks is found too, and its calls fail with `UNIMPLEMENTED`.
    pub fn signature(&self, name: &str) -> Result<&Signature> {
        if let Some(signature) = self.signatures().find(|signature| signature.name() == name) {
            return Ok(signature);
        }
        if self.is_bare_graph() {
            bail!(NotFound, "a bare graph has no signature '{name}'; name the tensors to fetch");
        }
        let names = quoted(self.signatures().map(Signature::name));
        bail!(NotFound, "there is no signature '{name}'; the signatures are {names}")
    }

    /// The function from some tensors of the graph to others, each named `node` or `node:1`.
    ///
    /// A SavedModel that has signatures loads only the variables that they use.
    pub fn subgraph(
        &self,
        fetches: &[impl AsRef<str>],
        feeds: &[impl AsRef<str>],
    ) -> Result<Signature> {
        let fetches = Vec::from_iter(fetches.iter().map(AsRef::as_ref));
        self.cached_subgraph(&fetches, &Vec::from_iter(feeds.iter().map(AsRef::as_ref)))
    }

    fn cached_subgraph(&self, fetches: &[&str], feeds: &[&str]) -> Result<Signature> {
        let named = |specs: &[TensorSpec], names: &[&str]| {
            specs.iter().map(TensorSpec::name).eq(names.iter().copied())
        };
        let mut cached = self.0.subgraphs.lock().unwrap_or_else(PoisonError::into_inner);
        let found =
            |known: &Signature| named(known.outputs(), fetches) && named(known.inputs(), feeds);
        let subgraph = match cached.iter().rposition(found) {
            Some(position) => cached.remove(position),
            None => Signature::subgraph(&self.0.loaded, fetches, feeds)?,
        };
        if cached.len() == CACHED_SUBGRAPHS {
            cached.remove(0);
        }
        cached.push(subgraph.clone());
        Ok(subgraph)
    }

    /// Computes `fetches` from `feeds`, as a TensorFlow session does. To skip the look-up of names
    /// on each call, keep the [`Model::subgraph`].
    ///
    /// ```
    /// # use tench::{Model, Tensor};
    /// let model = Model::from_bytes(b"
    ///     node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
    ///     node { name: 'y' op: 'Neg' input: 'x' }")?;
    /// let outputs = model.run(&["y"], [("x", Tensor::new(&[2], &[1.0f32, -2.0])?)])?;
    /// assert_eq!(outputs[0].as_slice::<f32>()?, [-1.0, 2.0]);
    /// # Ok::<(), tench::Error>(())
    /// ```
    pub fn run<N: AsRef<str>>(
        &self,
        fetches: &[impl AsRef<str>],
        feeds: impl IntoIterator<Item = (N, Tensor)>,
    ) -> Result<Outputs> {
        let mut feeds = Vec::from_iter(feeds);
        // The order of a map's entries should not cost a compilation.
        feeds.sort_by(|(a, _), (b, _)| a.as_ref().cmp(b.as_ref()));
        let (names, tensors): (Vec<N>, Vec<Tensor>) = feeds.into_iter().unzip();
        self.subgraph(fetches, &names)?.call_positional(tensors)
    }

    /// What its files say, for tench's other crates.
    #[doc(hidden)]
    pub fn source(&self) -> &tench_graph::Model {
        &self.0.loaded.source
    }

    /// Whether it is a GraphDef rather than a SavedModel.
    pub fn is_bare_graph(&self) -> bool {
        !self.0.loaded.source.is_saved_model
    }

    /// How many threads one call may use, the calling one included.
    pub fn threads(&self) -> usize {
        self.0.loaded.engine.threads()
    }

    /// The code path that it runs on.
    pub fn isa(&self) -> Isa {
        self.0.isa
    }

    /// How many programs its calls have compiled. New sizes reuse them, so this soon stops growing.
    pub fn compilations(&self) -> usize {
        self.0.loaded.engine.compilations()
    }

    /// The time that its calls have spent on compiling and on preparing weights.
    pub fn compile_time(&self) -> Duration {
        self.0.loaded.engine.compile_time()
    }

    /// Returns once nothing is being compiled in the [background](crate::CompileMode::Background).
    pub fn wait_for_compilations(&self) {
        self.0.loaded.engine.wait_for_compilations();
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (path, signatures) = (&self.0.loaded.source.path, &self.0.signatures);
        let names = Vec::from_iter(signatures.iter().map(Signature::name));
        f.debug_struct("Model").field("path", path).field("signatures", &names).finish()
    }
}
