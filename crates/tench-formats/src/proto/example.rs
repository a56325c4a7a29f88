//! `tf.Example`, for writing one.

use super::BytesList;

messages! {
    Example {
        1 features: Option<Features> [message, optional],
    }

    Features {
        1 feature: Vec<FeatureEntry> [message, repeated],
    }

    FeatureEntry {
        1 key: String [string],
        2 value: Option<Feature> [message, optional],
    }

    Feature {
        1 bytes_list: Option<BytesList> [message, optional],
        2 float_list: Option<FloatList> [message, optional],
        3 int64_list: Option<Int64List> [message, optional],
    }

    FloatList {
        1 value: Vec<f32> [float, repeated],
    }

    Int64List {
        1 value: Vec<i64> [int64, repeated],
    }
}
