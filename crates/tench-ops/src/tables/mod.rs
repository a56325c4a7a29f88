//! Static lookup tables.

mod table;
mod text_file;

use table::Table;

use crate::Resource;
use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[
    Op::constant("HashTable", hash_table),
    Op::constant("HashTableV2", hash_table),
    Op::host("InitializeTable", initialize).writes(),
    Op::host("InitializeTableV2", initialize).writes(),
    Op::built("InitializeTableFromTextFile", text_file::initializer).writes(),
    Op::built("InitializeTableFromTextFileV2", text_file::initializer).writes(),
    Op::host("LookupTableImport", import).writes(),
    Op::host("LookupTableImportV2", import).writes(),
    Op::host("LookupTableFind", find).reads(),
    Op::host("LookupTableFindV2", find).reads(),
    Op::host("LookupTableSize", size).reads(),
    Op::host("LookupTableSizeV2", size).reads(),
    Op::host("LookupTableExport", export).reads(),
    Op::host("LookupTableExportV2", export).reads(),
];

fn hash_table(cx: &Setup) -> Result<Option<Tensor>> {
    let (container, name) = cx.resource_name()?;
    let allowed = |(at, c): (usize, char)| {
        c.is_ascii_alphanumeric() || c == '.' || (at > 0 && matches!(c, '/' | '-'))
    };
    ensure!(container.char_indices().all(allowed), "container '{container}' is not a valid name");
    ensure!(!cx.attr_or("shared_name", "")?.starts_with('_'), "shared_name cannot start with '_'");
    let (keys, values) = (cx.attr("key_dtype")?, cx.attr("value_dtype")?);
    let handle = cx.resources.handle(container, name, || Table::new(name, keys, values));
    Table::of(&handle)?.require_dtypes(keys, values)?;
    Ok(Some(handle))
}

fn initialize(cx: &mut Host) -> Result<Tensors> {
    if let [_, keys, _] = cx.all_inputs() {
        ensure!(keys.rank() == 1, "keys must be a vector, got shape {:?}", keys.shape());
    }
    import(cx)
}

fn import(cx: &mut Host) -> Result<Tensors> {
    let [handle, keys, values] = cx.inputs()?;
    Table::of(&handle)?.initialize(keys, values)?;
    cx.outputs([])
}

fn find(cx: &mut Host) -> Result<Tensors> {
    let [handle, keys, default] = cx.inputs()?;
    cx.outputs([Table::of(&handle)?.find(&keys, &default)?])
}

fn size(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    cx.outputs([Tensor::scalar(Table::of(&handle)?.size() as i64)])
}

fn export(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    cx.outputs(Table::of(&handle)?.export()?)
}
