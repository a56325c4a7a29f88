//! Valid models to start from: the tests' own, and those under `TENCH_FUZZ_CASES`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tench_formats::proto::{
    self, AttrEntry, AttrValue, Dim, GraphDef, Message, NodeDef, TensorEntry, TensorProto,
    TensorShapeProto,
};
use tench_formats::{ModelFile, ModelProto, RecordReader};
use tench_graph::Attr;
use tench_protocol::messages::{PredictRequest, PredictionLog};

use super::kernels;
use super::models::Scenario;
use crate::case::{self, Case};
use crate::mutate::graphs::placeholder;
use crate::mutate::tree::Tree;
use crate::work;

const MAX_GRAPH_BYTES: usize = 24 << 10;
const MAX_SAVED_MODEL_BYTES: usize = 100 << 10;

pub fn graphs() -> Vec<Vec<u8>> {
    let recorded = kernels::tables().iter().flat_map(|table| &table.1).filter_map(of_case);
    let files = on_disk().filter(|scenario| scenario.graph.is_some());
    encoded(recorded.chain(files), MAX_GRAPH_BYTES)
}

pub fn saved_models() -> Vec<Vec<u8>> {
    encoded(on_disk().filter(|scenario| scenario.saved_model.is_some()), MAX_SAVED_MODEL_BYTES)
}

fn encoded(scenarios: impl Iterator<Item = Scenario>, max_bytes: usize) -> Vec<Vec<u8>> {
    let trees = scenarios.filter_map(|scenario| Tree::parse::<Scenario>(&scenario.encode_to_vec()));
    trees.map(|tree| tree.encode()).filter(|seed| seed.len() <= max_bytes).collect()
}

fn on_disk() -> impl Iterator<Item = Scenario> {
    let folders = env::var_os("TENCH_FUZZ_CASES").unwrap_or_default();
    let mut files = Vec::from_iter(env::split_paths(&folders).flat_map(|f| work::files_under(&f)));
    files.extend([work::fixtures("pb"), work::fixtures("pbtxt")].concat());
    let is_model = |file: &PathBuf| file.extension().is_some_and(|e| e == "pb" || e == "pbtxt");
    files.into_iter().filter(is_model).filter_map(|file| of_file(&file))
}

/// The calls are those of a `calls.tfrecord` beside the model.
fn of_file(file: &Path) -> Option<Scenario> {
    let folder = file.parent()?;
    let records = RecordReader::open(&folder.join("calls.tfrecord")).into_iter().flatten();
    let requests = records.take(2).filter_map(|record| {
        let log = proto::decode::<PredictionLog>(&record.ok()?).ok()?;
        proto::decode(&log.predict_log?.request).ok()
    });
    let mut scenario = Scenario { requests: requests.collect(), ..Scenario::default() };
    match ModelFile::open(file).ok()?.proto {
        ModelProto::Graph(graph) => scenario.graph = Some(graph),
        ModelProto::Saved(model) => {
            scenario.saved_model = Some(model);
            for path in ["variables", "assets"].map(|f| work::files_under(&folder.join(f))).concat()
            {
                let key = path.strip_prefix(folder).ok()?.to_str()?.to_owned();
                scenario.files.push(AttrEntry { key, value: fs::read(path).ok()?.into() });
            }
        }
    }
    Some(scenario)
}

/// One node, with each input fed.
fn of_case(case: &Case) -> Option<Scenario> {
    let node = case::node(case.head, case.inputs.len());
    let (mut nodes, mut request) = (Vec::new(), PredictRequest::default());
    for (at, input) in case.inputs.iter().enumerate() {
        let key = format!("x{at}");
        nodes.push(placeholder(&key, input.dtype().into()));
        request.inputs.push(TensorEntry { key, value: TensorProto::from_tensor(input).ok() });
    }
    let entry = |(key, attr): (&str, &Attr)| AttrEntry {
        key: key.to_owned(),
        value: proto::encode(&attribute(attr)),
    };
    nodes.push(NodeDef {
        device: String::new(),
        name: "y".to_owned(),
        op: node.op.clone(),
        input: nodes.iter().map(|input| input.name.clone()).collect(),
        attr: node.attrs.iter().map(entry).collect(),
    });
    request.output_filter =
        (0..case.answer.as_ref().ok()?.len()).map(|at| format!("y:{at}")).collect();
    let graph = GraphDef { node: nodes.iter().map(proto::encode).collect(), ..GraphDef::default() };
    Some(Scenario { graph: Some(graph), requests: vec![request], ..Scenario::default() })
}

/// The kinds that recorded cases have.
fn attribute(attr: &Attr) -> AttrValue {
    let mut value = AttrValue::default();
    match attr {
        Attr::Int(int) => value.i = Some(*int),
        Attr::Float(float) => value.f = Some(*float),
        Attr::Bool(flag) => value.b = Some(*flag),
        Attr::String(bytes) => value.s = Some(bytes.clone()),
        Attr::Type(dtype) => value.r#type = Some(dtype.0),
        Attr::Shape(shape) => {
            let size = |size: &Option<usize>| Dim { size: size.map_or(-1, |size| size as i64) };
            let dim = shape.dims().unwrap_or_default().iter().map(size).collect();
            value.shape = Some(TensorShapeProto { dim, unknown_rank: shape.rank().is_none() });
        }
        Attr::List(items) => {
            let list = value.list.get_or_insert_default();
            for item in items.iter().map(attribute) {
                list.i.extend(item.i);
                list.f.extend(item.f);
                list.b.extend(item.b);
                list.s.extend(item.s);
                list.r#type.extend(item.r#type);
                list.shape.extend(item.shape);
            }
        }
        _ => {}
    }
    value
}
