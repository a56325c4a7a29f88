//! Lookup tables: static, mutable, and mutable with TensorFlow's open addressing.

mod dense;
mod entries;
mod mutable;
mod table;
mod text_file;

use dense::DenseTable;
use entries::Layout;
use mutable::MutableTable;
use table::Table;

use crate::Resource;
use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[
    Op::constant("HashTable", hash_table),
    Op::constant("HashTableV2", hash_table),
    Op::constant("MutableHashTable", mutable_table),
    Op::constant("MutableHashTableV2", mutable_table),
    Op::constant("MutableHashTableOfTensors", mutable_table),
    Op::constant("MutableHashTableOfTensorsV2", mutable_table),
    Op::host("MutableDenseHashTable", dense_table),
    Op::host("MutableDenseHashTableV2", dense_table),
    Op::host("AnonymousHashTable", anonymous_table).writes(),
    Op::host("AnonymousMutableHashTable", anonymous_mutable_table).writes(),
    Op::host("AnonymousMutableHashTableOfTensors", anonymous_mutable_table).writes(),
    Op::host("AnonymousMutableDenseHashTable", anonymous_dense_table).writes(),
    Op::host("LookupTableInsert", insert).writes(),
    Op::host("LookupTableInsertV2", insert).writes(),
    Op::host("LookupTableRemoveV2", remove).writes(),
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

/// What every kind of table does.
trait Lookup {
    fn size(&self) -> usize;
    fn find(&self, keys: &Tensor, default: &Tensor) -> Result<Tensor>;
    fn insert(&self, keys: &Tensor, values: &Tensor) -> Result<()>;
    fn remove(&self, keys: &Tensor) -> Result<()>;
    /// Replaces the contents with what `export` gave.
    fn import(&self, keys: Tensor, values: Tensor) -> Result<()>;
    fn export(&self) -> Result<[Tensor; 2]>;
}

fn lookup(handle: &Tensor) -> Result<&dyn Lookup> {
    Ok(match (MutableTable::behind(handle), DenseTable::behind(handle)) {
        (Some(table), _) => table,
        (_, Some(table)) => table,
        _ => Table::of(handle)?,
    })
}

fn table_name<'a>(cx: &'a Setup) -> Result<(&'a str, &'a str)> {
    let (container, name) = cx.resource_name()?;
    let allowed = |(at, c): (usize, char)| {
        c.is_ascii_alphanumeric() || c == '.' || (at > 0 && matches!(c, '/' | '-'))
    };
    ensure!(container.char_indices().all(allowed), "container '{container}' is not a valid name");
    ensure!(!cx.attr_or("shared_name", "")?.starts_with('_'), "shared_name cannot start with '_'");
    Ok((container, name))
}

fn hash_table(cx: &Setup) -> Result<Option<Tensor>> {
    let (container, name) = table_name(cx)?;
    let (keys, values) = (cx.attr("key_dtype")?, cx.attr("value_dtype")?);
    let handle = cx.resources.handle(container, name, || Table::new(name, keys, values));
    Table::of(&handle)?.require_dtypes(keys, values)?;
    Ok(Some(handle))
}

fn require_layout(name: &str, existing: &Layout, wanted: &Layout) -> Result<()> {
    ensure!(existing == wanted, "table '{name}' already exists with other dtypes or shapes");
    Ok(())
}

fn mutable_table(cx: &Setup) -> Result<Option<Tensor>> {
    let ((container, name), layout) = (table_name(cx)?, Layout::of(cx, &[])?);
    let handle = cx.resources.handle(container, name, || MutableTable::new(layout.clone()));
    require_layout(name, &MutableTable::of(&handle)?.layout, &layout)?;
    Ok(Some(handle))
}

fn dense_table(cx: &mut Host) -> Result<Tensors> {
    let ((container, name), table) = (table_name(cx)?, DenseTable::new(cx)?);
    let layout = table.layout.clone();
    let handle = cx.resources.handle(container, name, || table);
    require_layout(name, &DenseTable::of(&handle)?.layout, &layout)?;
    cx.outputs([handle])
}

fn anonymous_table(cx: &mut Host) -> Result<Tensors> {
    cx.outputs([Table::new(&cx.name, cx.attr("key_dtype")?, cx.attr("value_dtype")?).into_handle()])
}

fn anonymous_mutable_table(cx: &mut Host) -> Result<Tensors> {
    cx.outputs([MutableTable::new(Layout::of(cx, &[])?).into_handle()])
}

fn anonymous_dense_table(cx: &mut Host) -> Result<Tensors> {
    cx.outputs([DenseTable::new(cx)?.into_handle()])
}

fn initialize(cx: &mut Host) -> Result<Tensors> {
    let [handle, keys, values] = cx.inputs()?;
    ensure!(keys.rank() == 1, "keys must be a vector, got shape {:?}", keys.shape());
    Table::of(&handle)?.initialize(keys, values)?;
    cx.outputs([])
}

fn insert(cx: &mut Host) -> Result<Tensors> {
    let [handle, keys, values] = cx.inputs()?;
    lookup(&handle)?.insert(&keys, &values)?;
    cx.outputs([])
}

fn remove(cx: &mut Host) -> Result<Tensors> {
    let [handle, keys] = cx.inputs()?;
    lookup(&handle)?.remove(&keys)?;
    cx.outputs([])
}

fn import(cx: &mut Host) -> Result<Tensors> {
    let [handle, keys, values] = cx.inputs()?;
    lookup(&handle)?.import(keys, values)?;
    cx.outputs([])
}

fn find(cx: &mut Host) -> Result<Tensors> {
    let [handle, keys, default] = cx.inputs()?;
    cx.outputs([lookup(&handle)?.find(&keys, &default)?])
}

fn size(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    cx.outputs([Tensor::scalar(lookup(&handle)?.size() as i64)])
}

fn export(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    cx.outputs(lookup(&handle)?.export()?)
}
