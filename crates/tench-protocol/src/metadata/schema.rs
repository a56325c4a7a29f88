//! Every field that a `SignatureDef` can reach.
//!
//! JSON needs what the declared messages do not say: defaults, maps, and each number's type.

use Count::{Map, Optional, Repeated, Single};
use Type::*;

/// A number, a name, how many values there are, and their type.
pub type Field = (u32, &'static str, Count, Type);

pub struct Schema(pub &'static [Field]);

#[derive(Clone, Copy)]
pub enum Count {
    /// It has its default when it is absent.
    Single,
    /// A message, or one of a `oneof`.
    Optional,
    Repeated,
    /// From strings.
    Map,
}

#[derive(Clone, Copy)]
pub enum Type {
    Bool,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint64,
    Float,
    Double,
    Text,
    Binary,
    Dtype,
    /// The names by number.
    Enum(&'static [&'static str]),
    Message(&'static Schema),
}

pub static SIGNATURE_DEF_MAP: Schema = Schema(&[(1, "signature_def", Map, Message(&SIGNATURE))]);

static SIGNATURE: Schema = Schema(&[
    (1, "inputs", Map, Message(&TENSOR_INFO)),
    (2, "outputs", Map, Message(&TENSOR_INFO)),
    (3, "method_name", Single, Text),
    (4, "defaults", Map, Message(&TENSOR)),
]);

static TENSOR_INFO: Schema = Schema(&[
    (1, "name", Optional, Text),
    (2, "dtype", Single, Dtype),
    (3, "tensor_shape", Optional, Message(&SHAPE)),
    (4, "coo_sparse", Optional, Message(&SPARSE)),
    (5, "composite_tensor", Optional, Message(&COMPOSITE)),
]);

static SHAPE: Schema =
    Schema(&[(2, "dim", Repeated, Message(&DIM)), (3, "unknown_rank", Single, Bool)]);

static DIM: Schema = Schema(&[(1, "size", Single, Int64), (2, "name", Single, Text)]);

static SPARSE: Schema = Schema(&[
    (1, "values_tensor_name", Single, Text),
    (2, "indices_tensor_name", Single, Text),
    (3, "dense_shape_tensor_name", Single, Text),
]);

static COMPOSITE: Schema = Schema(&[
    (1, "type_spec", Optional, Message(&TYPE_SPEC)),
    (2, "components", Repeated, Message(&TENSOR_INFO)),
]);

const TYPE_SPEC_CLASSES: &[&str] = &[
    "UNKNOWN",
    "SPARSE_TENSOR_SPEC",
    "INDEXED_SLICES_SPEC",
    "RAGGED_TENSOR_SPEC",
    "TENSOR_ARRAY_SPEC",
    "DATA_DATASET_SPEC",
    "DATA_ITERATOR_SPEC",
    "OPTIONAL_SPEC",
    "PER_REPLICA_SPEC",
    "VARIABLE_SPEC",
    "ROW_PARTITION_SPEC",
    "",
    "REGISTERED_TYPE_SPEC",
    "EXTENSION_TYPE_SPEC",
];

static TYPE_SPEC: Schema = Schema(&[
    (1, "type_spec_class", Single, Enum(TYPE_SPEC_CLASSES)),
    (2, "type_state", Optional, Message(&STRUCTURE)),
    (3, "type_spec_class_name", Single, Text),
    (4, "num_flat_components", Single, Int32),
]);

static STRUCTURE: Schema = Schema(&[
    (1, "none_value", Optional, Message(&Schema(&[]))),
    (11, "float64_value", Optional, Double),
    (12, "int64_value", Optional, Sint64),
    (13, "string_value", Optional, Text),
    (14, "bool_value", Optional, Bool),
    (31, "tensor_shape_value", Optional, Message(&SHAPE)),
    (32, "tensor_dtype_value", Optional, Dtype),
    (33, "tensor_spec_value", Optional, Message(&TENSOR_SPEC)),
    (34, "type_spec_value", Optional, Message(&TYPE_SPEC)),
    (35, "bounded_tensor_spec_value", Optional, Message(&TENSOR_SPEC)),
    (51, "list_value", Optional, Message(&SEQUENCE)),
    (52, "tuple_value", Optional, Message(&SEQUENCE)),
    (53, "dict_value", Optional, Message(&DICT)),
    (54, "named_tuple_value", Optional, Message(&NAMED_TUPLE)),
    (55, "tensor_value", Optional, Message(&TENSOR)),
    (56, "numpy_value", Optional, Message(&TENSOR)),
]);

/// With or without bounds.
static TENSOR_SPEC: Schema = Schema(&[
    (1, "name", Single, Text),
    (2, "shape", Optional, Message(&SHAPE)),
    (3, "dtype", Single, Dtype),
    (4, "minimum", Optional, Message(&TENSOR)),
    (5, "maximum", Optional, Message(&TENSOR)),
]);

static SEQUENCE: Schema = Schema(&[(1, "values", Repeated, Message(&STRUCTURE))]);

static DICT: Schema = Schema(&[(1, "fields", Map, Message(&STRUCTURE))]);

static NAMED_TUPLE: Schema =
    Schema(&[(1, "name", Single, Text), (2, "values", Repeated, Message(&PAIR))]);

static PAIR: Schema =
    Schema(&[(1, "key", Single, Text), (2, "value", Optional, Message(&STRUCTURE))]);

static TENSOR: Schema = Schema(&[
    (1, "dtype", Single, Dtype),
    (2, "tensor_shape", Optional, Message(&SHAPE)),
    (3, "version_number", Single, Int32),
    (4, "tensor_content", Single, Binary),
    (5, "float_val", Repeated, Float),
    (6, "double_val", Repeated, Double),
    (7, "int_val", Repeated, Int32),
    (8, "string_val", Repeated, Binary),
    (9, "scomplex_val", Repeated, Float),
    (10, "int64_val", Repeated, Int64),
    (11, "bool_val", Repeated, Bool),
    (12, "dcomplex_val", Repeated, Double),
    (13, "half_val", Repeated, Int32),
    (14, "resource_handle_val", Repeated, Message(&RESOURCE_HANDLE)),
    (15, "variant_val", Repeated, Message(&VARIANT)),
    (16, "uint32_val", Repeated, Uint32),
    (17, "uint64_val", Repeated, Uint64),
    (18, "float8_val", Single, Binary),
]);

static RESOURCE_HANDLE: Schema = Schema(&[
    (1, "device", Single, Text),
    (2, "container", Single, Text),
    (3, "name", Single, Text),
    (4, "hash_code", Single, Uint64),
    (5, "maybe_type_name", Single, Text),
    (6, "dtypes_and_shapes", Repeated, Message(&DTYPE_AND_SHAPE)),
]);

static DTYPE_AND_SHAPE: Schema =
    Schema(&[(1, "dtype", Single, Dtype), (2, "shape", Optional, Message(&SHAPE))]);

static VARIANT: Schema = Schema(&[
    (1, "type_name", Single, Text),
    (2, "metadata", Single, Binary),
    (3, "tensors", Repeated, Message(&TENSOR)),
]);
