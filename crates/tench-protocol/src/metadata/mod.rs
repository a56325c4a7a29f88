//! `GetModelMetadata`: the signatures, as the model's file has them.

mod printer;
mod schema;

use bytes::Bytes;
use serde_json::json;
use tench::Result;
use tench_formats::proto::{
    self, Dim, MetaInfoDef, OpaqueSavedModel, SignatureDef, SignatureEntry, TensorInfo,
    TensorInfoEntry, TensorShapeProto,
};
use tench_tensor::{bail, ensure};

use crate::interface::DEFAULT_SIGNATURE;
use crate::messages::{
    Any, GetModelMetadataRequest, GetModelMetadataResponse, MetadataEntry, SignatureDefMap,
};
use crate::predict::PREDICT_METHOD;
use crate::{Interface, Quoted};

/// The one kind of metadata that there is.
const SIGNATURE_DEF: &str = "signature_def";

impl Interface {
    pub fn metadata(&self, request: &GetModelMetadataRequest) -> Result<GetModelMetadataResponse> {
        let fields = &request.metadata_field;
        ensure!(!fields.is_empty(), "metadata_field is empty; ask for '{SIGNATURE_DEF}'");
        for field in fields {
            let (is_known, field) = (field == SIGNATURE_DEF, Quoted(field));
            ensure!(is_known, "metadata_field {field} is not supported; ask for '{SIGNATURE_DEF}'");
        }
        let type_url = "type.googleapis.com/tensorflow.serving.SignatureDefMap".to_owned();
        let value = Some(Any { type_url, value: self.signature_defs()? });
        let metadata = vec![MetadataEntry { key: SIGNATURE_DEF.to_owned(), value }];
        Ok(GetModelMetadataResponse { model_spec: Some(self.spec("")), metadata })
    }

    pub fn metadata_json(&self) -> Result<Vec<u8>> {
        let signatures = printer::to_json(&self.signature_defs()?, &schema::SIGNATURE_DEF_MAP)?;
        let version = self.version.to_string();
        let response = json!({
            "model_spec": { "name": self.name, "signature_name": "", "version": version },
            "metadata": { SIGNATURE_DEF: signatures },
        });
        Ok(format!("{response:#}\n").into_bytes())
    }

    fn signature_defs(&self) -> Result<Bytes> {
        let encode = || {
            let is_bare = self.model().is_bare_graph();
            let signature_def =
                if is_bare { self.graph_signature() } else { self.saved_signatures() };
            Ok(proto::encode(&SignatureDefMap { signature_def: signature_def? }))
        };
        self.signature_defs.get_or_init(encode).clone()
    }

    /// From the protobuf that was loaded, since its folder may have changed.
    fn saved_signatures(&self) -> Result<Vec<Bytes>> {
        let source = self.model().source();
        if let Some(origin) = &source.origin {
            for meta_graph in origin.decode::<OpaqueSavedModel>()?.meta_graphs {
                if proto::decode::<MetaInfoDef>(&meta_graph.meta_info_def)?.tags == source.tags {
                    return Ok(meta_graph.signature_def);
                }
            }
        }
        bail!(Internal, "the model's protobuf lacks the meta graph that was loaded")
    }

    /// What a bare graph feeds and fetches when a request does not say.
    fn graph_signature(&self) -> Result<Vec<Bytes>> {
        let (graph, ends) = (&self.model().source().graph, self.graph_ends());
        let entry = |name: &String| {
            let declared = graph.tensor_info(graph.find_tensor(name)?);
            let sizes = declared.shape.dims().unwrap_or_default().iter();
            let shape = TensorShapeProto {
                dim: sizes.map(|size| Dim { size: size.map_or(-1, |size| size as i64) }).collect(),
                unknown_rank: declared.shape.dims().is_none(),
            };
            let (dtype, tensor_shape) = (declared.dtype.0, Some(shape));
            let info = TensorInfo { name: name.clone(), dtype, tensor_shape, ..Default::default() };
            Ok(TensorInfoEntry { key: name.clone(), value: Some(info) })
        };
        let value = Some(SignatureDef {
            inputs: ends.feeds.iter().map(entry).collect::<Result<_>>()?,
            outputs: ends.fetches.iter().map(entry).collect::<Result<_>>()?,
            method_name: PREDICT_METHOD.to_owned(),
            defaults: Vec::new(),
        });
        Ok(vec![proto::encode(&SignatureEntry { key: DEFAULT_SIGNATURE.to_owned(), value })])
    }
}
