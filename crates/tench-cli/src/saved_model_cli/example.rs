//! `tf.Example` messages from Python literals.

use tench::Result;
use tench_formats::Bytes;
use tench_formats::proto::{
    self, BytesList, Example, Feature, FeatureEntry, Features, FloatList, Int64List,
};
use tench_tensor::{DType, Tensor, bail};

use super::literal::Literal;

/// A vector of serialized examples, from a list of dicts.
pub fn serialize_all(literal: &Literal) -> Result<Tensor> {
    let Literal::List(examples) = literal else {
        bail!(InvalidArgument, r#"expected a list of examples, such as [{{"age": [22]}}]"#);
    };
    let serialized: Vec<Bytes> = examples.iter().map(serialize).collect::<Result<_>>()?;
    Tensor::from_strings(&[serialized.len()], serialized.iter().map(|bytes| &bytes[..]).collect())
}

fn serialize(example: &Literal) -> Result<Bytes> {
    let Literal::Dict(features) = example else {
        bail!(InvalidArgument, r#"an example must be a dict, such as {{"age": [22]}}"#);
    };
    let entry = |(key, values): &(String, Literal)| {
        let value = feature(values).map_err(|error| error.context(format!("feature '{key}'")))?;
        Ok(FeatureEntry { key: key.clone(), value: Some(value) })
    };
    let feature = features.iter().map(entry).collect::<Result<_>>()?;
    Ok(proto::encode(&Example { features: Some(Features { feature }) }))
}

fn feature(values: &Literal) -> Result<Feature> {
    let Literal::List(items) = values else { bail!(InvalidArgument, "expected a list of values") };
    let mut feature = Feature::default();
    if let Some(Literal::Text(_)) = items.first() {
        let strings = values.to_tensor(Some(DType::String))?;
        let value = strings.strings()?.iter().map(Bytes::copy_from_slice).collect();
        feature.bytes_list = Some(BytesList { value });
    } else if items.iter().any(|item| matches!(item, Literal::Float(_))) {
        let value = values.to_tensor(Some(DType::F32))?.as_slice()?.to_vec();
        feature.float_list = Some(FloatList { value });
    } else if !items.is_empty() {
        let value = values.to_tensor(Some(DType::I64))?.as_slice()?.to_vec();
        feature.int64_list = Some(Int64List { value });
    }
    Ok(feature)
}
