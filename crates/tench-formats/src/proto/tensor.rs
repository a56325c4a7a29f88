//! Tensors, in messages and in checkpoints.

use bytes::Bytes;

use crate::DataType;

messages! {
    TensorShapeProto {
        2 dim: Vec<Dim> [message, repeated],
        3 unknown_rank: bool [bool],
    }

    Dim {
        /// -1 if unknown.
        1 size: i64 [int64],
    }

    TensorProto {
        1 dtype: i32 as DataType [int32],
        2 tensor_shape: Option<TensorShapeProto> [message, optional],
        4 tensor_content: Bytes [bytes = "bytes"],
        5 float_val: Vec<f32> [float, repeated],
        6 double_val: Vec<f64> [double, repeated],
        7 int_val: Vec<i32> [int32, repeated],
        8 string_val: Vec<Bytes> [bytes = "bytes", repeated],
        9 scomplex_val: Vec<f32> [float, repeated],
        10 int64_val: Vec<i64> [int64, repeated],
        11 bool_val: Vec<bool> [bool, repeated],
        12 dcomplex_val: Vec<f64> [double, repeated],
        /// The bits of float16 or bfloat16 values.
        13 half_val: Vec<i32> [int32, repeated],
        16 uint32_val: Vec<u32> [uint32, repeated],
        17 uint64_val: Vec<u64> [uint64, repeated],
    }

    /// An entry of a map from names to tensors.
    TensorEntry {
        1 key: String [string],
        2 value: Option<TensorProto> [message, optional],
    }

    VersionDef {
        1 producer: i32 [int32],
        2 min_consumer: i32 [int32],
    }

    BundleHeaderProto {
        1 num_shards: i32 [int32],
        /// 0 is little-endian and 1 big-endian.
        2 endianness: i32 [int32],
        3 version: Option<VersionDef> [message, optional],
    }

    BundleEntryProto {
        1 dtype: i32 as DataType [int32],
        2 shape: Option<TensorShapeProto> [message, optional],
        3 shard_id: i32 [int32],
        4 offset: i64 [int64],
        5 size: i64 [int64],
        6 crc32c: u32 [fixed32],
        7 slices: Vec<TensorSliceProto> [message, repeated],
    }

    TensorSliceProto {
        1 extent: Vec<Extent> [message, repeated],
    }

    Extent {
        1 start: i64 [int64],
        /// Absent for a whole axis.
        2 length: Option<i64> [int64, optional],
    }
}
