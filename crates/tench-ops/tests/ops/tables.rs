//! Tables that change from call to call. The buckets are those that TensorFlow exports.

use tench_tensor::{Code, Result, Tensor};

use crate::case::tensor;
use crate::lower::on_host;

struct Table(Tensor);

impl Table {
    fn new(head: &str, inputs: &[&str]) -> Table {
        let inputs = Vec::from_iter(inputs.iter().copied().map(tensor));
        Table(on_host(head, &inputs).unwrap().remove(0))
    }

    fn dense(key_dtype: &str, marks: [&str; 2]) -> Table {
        let attrs = format!("key_dtype={key_dtype} value_dtype=int64 initial_num_buckets=4");
        Table::new(&format!("AnonymousMutableDenseHashTable {attrs}"), &marks)
    }

    fn run(&self, verb: &str, inputs: &[&str]) -> Result<Vec<Tensor>> {
        let inputs = [self.0.clone()].into_iter().chain(inputs.iter().copied().map(tensor));
        on_host(&format!("LookupTable{verb}V2"), &Vec::from_iter(inputs))
    }

    #[track_caller]
    fn gives(&self, verb: &str, inputs: &[&str], outputs: &[&str]) {
        let wanted = Vec::from_iter(outputs.iter().copied().map(tensor));
        assert_eq!(self.run(verb, inputs).unwrap(), wanted);
    }
}

#[test]
fn a_mutable_table_of_vectors() {
    let attrs = "key_dtype=string value_dtype=int32 value_shape=<2>";
    let table = Table::new(&format!("AnonymousMutableHashTableOfTensors {attrs}"), &[]);
    table.gives("Insert", &[r#"string[3] "a" "b" "a""#, "int32[3,2] 1 2 3 4 5 6"], &[]);
    let keys = r#"string[2] "a" "z""#;
    table.gives("Find", &[keys, "int32[2] 8 9"], &["int32[2,2] 5 6 8 9"]);
    table.gives("Find", &[keys, "int32[2,2] 0 0 7 7"], &["int32[2,2] 5 6 7 7"]);
    for wrong in ["int32[2] 1 2", "int64[2,2] 1 2 3 4"] {
        assert_eq!(table.run("Insert", &[keys, wrong]).unwrap_err().code(), Code::InvalidArgument);
    }
    table.gives("Remove", &[keys], &[]);
    table.gives("Export", &[], &[r#"string[1] "b""#, "int32[1,2] 3 4"]);
    table.gives("Import", &[keys, "int32[2,2] 1 2 3 4"], &[]);
    table.gives("Size", &[], &["int64[] 2"]);
}

#[test]
fn dense_buckets_are_tensorflows() {
    let cases = [
        (
            "string",
            [r#"string[] """#, r#"string[] "$""#],
            [r#"string[3] "a" "bb" "c""#, r#"string[1] "a""#],
            [r#"string[8,1] "bb" "" "" "" "a" "c" "" """#, "int64[8,1] 2 0 0 0 7 3 0 0"],
        ),
        (
            "int64",
            ["int64[2] 0 0", "int64[2] 0 1"],
            ["int64[3,2] 1 2 3 -4 9 9", "int64[1,2] 1 2"],
            ["int64[8,2] 9 9 0 0 0 0 1 2 0 0 0 0 0 0 3 -4", "int64[8,1] 3 0 0 7 0 0 0 2"],
        ),
        (
            "int64",
            ["int64[] 0", "int64[] -1"],
            ["int64[3] 1 9 -4", "int64[1] 1"],
            ["int64[8,1] 0 1 9 0 -4 0 0 0", "int64[8,1] 0 7 2 0 3 0 0 0"],
        ),
    ];
    for (dtype, marks, [keys, first], buckets) in cases {
        let table = Table::dense(dtype, marks);
        table.gives("Insert", &[keys, "int64[3] 1 2 3"], &[]);
        table.gives("Insert", &[first, "int64[1] 7"], &[]);
        table.gives("Export", &[], &buckets);

        let restored = Table::dense(dtype, marks);
        restored.gives("Import", &buckets, &[]);
        restored.gives("Remove", &[first], &[]);
        restored.gives("Find", &[keys, "int64[] -5"], &["int64[3] -5 2 3"]);
        restored.gives("Size", &[], &["int64[] 2"]);
    }
}

#[test]
fn a_dense_table_refuses_its_marks() {
    let table = Table::dense("int64", ["int64[] 0", "int64[] -1"]);
    for key in ["int64[1] 0", "int64[1] -1"] {
        let refusal = table.run("Insert", &[key, "int64[1] 1"]).unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
    }
}
