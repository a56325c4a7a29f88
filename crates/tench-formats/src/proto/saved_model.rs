//! SavedModels: meta graphs, signatures and the object graph.

use bytes::Bytes;

use super::{GraphDef, TensorEntry, TensorShapeProto};
use crate::DataType;

messages! {
    SavedModel {
        1 saved_model_schema_version: i64 [int64],
        2 meta_graphs: Vec<MetaGraphDef> [message, repeated],
    }

    MetaGraphDef {
        1 meta_info_def: Option<MetaInfoDef> [message, optional],
        2 graph_def: Bytes as GraphDef [bytes = "bytes"],
        3 saver_def: Option<SaverDef> [message, optional],
        4 collection_def: Vec<CollectionEntry> [message, repeated],
        5 signature_def: Vec<SignatureEntry> [message, repeated],
        6 asset_file_def: Vec<AssetFileDef> [message, repeated],
        7 object_graph_def: Option<SavedObjectGraph> [message, optional],
    }

    /// A `SavedModel` whose parts stay bytes, so that writing it again keeps their other fields.
    OpaqueSavedModel {
        1 saved_model_schema_version: i64 [int64],
        2 meta_graphs: Vec<OpaqueMetaGraph> [message, repeated],
    }

    /// It leaves out the saver and the object graph, which need a checkpoint.
    OpaqueMetaGraph {
        1 meta_info_def: Bytes as MetaInfoDef [bytes = "bytes"],
        2 graph_def: Bytes as GraphDef [bytes = "bytes"],
        4 collection_def: Vec<Bytes> as CollectionEntry [bytes = "bytes", repeated],
        5 signature_def: Vec<Bytes> as SignatureEntry [bytes = "bytes", repeated],
        6 asset_file_def: Vec<Bytes> as AssetFileDef [bytes = "bytes", repeated],
    }

    MetaInfoDef {
        4 tags: Vec<String> [string, repeated],
        5 tensorflow_version: String [string],
    }

    SaverDef {
        1 filename_tensor_name: String [string],
        3 restore_op_name: String [string],
    }

    CollectionEntry {
        1 key: String [string],
        2 value: Bytes as CollectionDef [bytes = "bytes"],
    }

    CollectionDef {
        1 node_list: Option<NodeList> [message, optional],
        2 bytes_list: Option<BytesList> [message, optional],
        5 any_list: Option<AnyList> [message, optional],
    }

    NodeList {
        1 value: Vec<String> [string, repeated],
    }

    BytesList {
        1 value: Vec<Bytes> [bytes = "bytes", repeated],
    }

    AnyList {
        1 value: Vec<Any> [message, repeated],
    }

    Any {
        1 type_url: String [string],
        2 value: Bytes [bytes = "bytes"],
    }

    SignatureEntry {
        1 key: String [string],
        2 value: Option<SignatureDef> [message, optional],
    }

    SignatureDef {
        1 inputs: Vec<TensorInfoEntry> [message, repeated],
        2 outputs: Vec<TensorInfoEntry> [message, repeated],
        3 method_name: String [string],
        4 defaults: Vec<TensorEntry> [message, repeated],
    }

    TensorInfoEntry {
        1 key: String [string],
        2 value: Option<TensorInfo> [message, optional],
    }

    TensorInfo {
        1 name: String [string],
        2 dtype: i32 as DataType [int32],
        3 tensor_shape: Option<TensorShapeProto> [message, optional],
        4 coo_sparse: Option<CooSparse> [message, optional],
        5 composite_tensor: Option<CompositeTensor> [message, optional],
    }

    CooSparse {
        1 values_tensor_name: String [string],
        2 indices_tensor_name: String [string],
        3 dense_shape_tensor_name: String [string],
    }

    CompositeTensor {
        1 type_spec: Option<TypeSpecProto> [message, optional],
        2 components: Vec<TensorInfo> [message, repeated],
    }

    TypeSpecProto {
        3 type_spec_class_name: String [string],
    }

    AssetFileDef {
        1 tensor_info: Option<TensorInfo> [message, optional],
        2 filename: String [string],
    }

    VariableDef {
        1 variable_name: String [string],
        7 trainable: bool [bool],
    }

    SavedObjectGraph {
        1 nodes: Vec<SavedObject> [message, repeated],
        2 concrete_functions: Vec<ConcreteFunctionEntry> [message, repeated],
    }

    SavedObject {
        1 children: Vec<ObjectReference> [message, repeated],
        3 slot_variables: Vec<SlotVariableReference> [message, repeated],
        7 variable: Option<SavedVariable> [message, optional],
    }

    ObjectReference {
        1 node_id: i32 [int32],
        2 local_name: String [string],
    }

    SlotVariableReference {
        1 original_variable_node_id: i32 [int32],
        2 slot_name: String [string],
        3 slot_variable_node_id: i32 [int32],
    }

    SavedVariable {
        1 dtype: i32 as DataType [int32],
        2 shape: Option<TensorShapeProto> [message, optional],
        3 trainable: bool [bool],
        6 name: String [string],
    }

    ConcreteFunctionEntry {
        1 key: String [string],
        2 value: Bytes as SavedConcreteFunction [bytes = "bytes"],
    }

    SavedConcreteFunction {
        /// The objects that are passed as the function's last arguments.
        2 bound_inputs: Vec<i32> [int32, repeated],
    }

    /// The object graph as a checkpoint holds it.
    TrackableObjectGraph {
        1 nodes: Vec<TrackableObject> [message, repeated],
    }

    TrackableObject {
        1 children: Vec<ObjectReference> [message, repeated],
        2 attributes: Vec<SerializedTensor> [message, repeated],
        3 slot_variables: Vec<SlotVariableReference> [message, repeated],
    }

    SerializedTensor {
        1 name: String [string],
        3 checkpoint_key: String [string],
    }
}
