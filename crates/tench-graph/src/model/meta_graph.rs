//! Choosing a meta graph, and reading its signatures, init op and assets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use rustc_hash::FxHashSet;
use tench_formats::proto::{
    self, AssetFileDef, CollectionDef, MetaGraphDef, SavedModel, VariableDef,
};
use tench_tensor::{Result, bail, ensure};

use crate::graph::split_tensor_name;
use crate::{Asset, Graph, NodeId, Signature};

pub const ASSET_COLLECTION: &str = "saved_model_assets";
pub const INIT_SIGNATURE: &str = "__saved_model_init_op";
const TRAIN_SIGNATURE: &str = "__saved_model_train_op";
pub const INIT_COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];

pub fn tag_sets(saved: &SavedModel) -> Vec<Vec<String>> {
    let tags = |meta: &MetaGraphDef| meta.meta_info_def.clone().unwrap_or_default().tags;
    saved.meta_graphs.iter().map(tags).collect()
}

pub fn choose(mut saved: SavedModel, tags: &[&str]) -> Result<MetaGraphDef> {
    if tags.is_empty() && saved.meta_graphs.len() == 1 {
        return Ok(saved.meta_graphs.remove(0));
    }
    let (sets, tags) = (tag_sets(&saved), if tags.is_empty() { &["serve"] } else { tags });
    let wanted: BTreeSet<&str> = tags.iter().copied().collect();
    let matches = |set: &Vec<String>| wanted == set.iter().map(String::as_str).collect();
    if let Some(at) = sets.iter().position(matches) {
        return Ok(saved.meta_graphs.swap_remove(at));
    }
    if sets.is_empty() {
        bail!(NotFound, "the file holds no meta graph: it is empty or not a SavedModel");
    }
    let sets: Vec<_> = sets.iter().map(|set| format!("{{{}}}", set.join(", "))).collect();
    let (wanted, sets) = (tags.join(", "), sets.join(", "));
    bail!(NotFound, "no meta graph has exactly the tags {{{wanted}}}; the tag sets are {sets}")
}

pub fn graph(meta: &MetaGraphDef) -> Result<Graph> {
    let mut graph = Graph::from_proto(proto::decode(&meta.graph_def)?)?;
    if meta.object_graph_def.is_some() {
        graph.name_anonymous_tables();
    }
    Ok(graph)
}

pub fn take_signatures(meta: &mut MetaGraphDef) -> BTreeMap<String, Signature> {
    let entries = meta.signature_def.drain(..).filter(|entry| entry.key != TRAIN_SIGNATURE);
    entries.map(|entry| (entry.key, entry.value.unwrap_or_default().into())).collect()
}

/// The init op's name. If a signature gives it, that is removed, since it is not one to call.
pub fn take_init_op(
    meta: &MetaGraphDef,
    signatures: &mut BTreeMap<String, Signature>,
) -> Result<Option<String>> {
    if let Some(signature) = signatures.remove(INIT_SIGNATURE) {
        let Some(output) = signature.outputs.get(INIT_SIGNATURE) else {
            bail!(FailedPrecondition, "signature '{INIT_SIGNATURE}' names no op");
        };
        return Ok(Some(output.tensor_name()?.to_owned()));
    }
    for key in INIT_COLLECTIONS {
        if let Some(collection) = collection(meta, key)? {
            let mut ops = collection.node_list.unwrap_or_default().value;
            if ops.len() != 1 {
                bail!(
                    FailedPrecondition,
                    "expected one op in collection '{key}', got {}",
                    ops.len()
                );
            }
            return Ok(ops.pop());
        }
    }
    Ok(None)
}

pub fn assets(meta: &MetaGraphDef, folder: &Path) -> Result<Vec<Asset>> {
    let mut files = meta.asset_file_def.clone();
    if files.is_empty() {
        let packed = collection(meta, ASSET_COLLECTION)?.and_then(|assets| assets.any_list);
        let packed = packed.unwrap_or_default().value;
        files = packed.iter().map(|any| proto::decode(&any.value)).collect::<Result<_>>()?;
    }
    let asset = |AssetFileDef { tensor_info, filename }| {
        let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        let stays_inside = Path::new(&filename).components().all(is_inside);
        ensure!(stays_inside, "asset '{filename}' lies outside the model's assets folder");
        let path = folder.join("assets").join(filename);
        Ok(Asset { tensor: tensor_info.unwrap_or_default().name, path })
    };
    let mut assets: Vec<Asset> = files.into_iter().map(asset).collect::<Result<_>>()?;
    // A tensor can be fed only once, but exports may list it again.
    let mut seen = FxHashSet::default();
    assets.retain(|asset| seen.insert(asset.tensor.clone()));
    Ok(assets)
}

/// The variables that a TF1 model lists as trainable. This only informs, so it never fails.
pub fn trainable_nodes(meta: &MetaGraphDef, graph: &Graph) -> FxHashSet<NodeId> {
    let listed = collection(meta, "trainable_variables").ok().flatten().and_then(|c| c.bytes_list);
    let node = |bytes| {
        let variable: VariableDef = proto::decode(&bytes).ok()?;
        graph.node_named(split_tensor_name(&variable.variable_name).0)
    };
    listed.unwrap_or_default().value.into_iter().filter_map(node).collect()
}

fn collection(meta: &MetaGraphDef, key: &str) -> Result<Option<CollectionDef>> {
    let entry = meta.collection_def.iter().find(|entry| entry.key == key);
    entry.map(|entry| proto::decode(&entry.value)).transpose()
}
