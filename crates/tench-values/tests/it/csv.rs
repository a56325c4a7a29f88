use tench_tensor::DType;
use tench_values::files::Target;

use crate::{check, read_saved, target};

const TABLE: &str = "[[1.5, 2.0], [3.0, -4.0]]";

#[test]
fn tables_as_people_save_them() {
    let cases: &[(&[u8], &str)] = &[
        (b"1.5,2\n3,-4", ""),
        (b"\xef\xbb\xbf1.5,2\r\n3,-4\r\n\r\n", ""),
        (b"1.5, 2\r  \r\"3\", -4e0\r", ""),
        (b"1.5;2\n3;-4\n", ""),
        (b"1,5;2\n3;-4\n", ""),
        (b"1.5\t2\n3\t-4\n", ""),
        (b"sep=|\n1.5|2\n3|-4\n", ""),
        (b"1.5,2,\n3,-4,\n,,\n", ""),
        (b"1.5,2\n,\n3,-4\n", "skipped rows of empty cells, first on line 2"),
        (b"a,b2\n1.5,2\n3,-4\n", "header up to line 1"),
        (b"# a,b\n1.5,2\n3,-4\n", "header up to line 1"),
        (b"Run 7 results\r\n\r\na;b\r\n\xb0C;m\r\n1.5;2\r\n3;-4\r\n", "header up to line 4"),
        (b",a,b\n0,1.5,2\n1,3,-4\n", "row labels"),
        (b",0,1\n0,1.5,2\n1,3,-4\n", "row labels"),
    ];
    for &(bytes, note) in cases {
        let (tensor, notes) = read_saved("a.csv", bytes, &target(DType::F32));
        check(bytes.escape_ascii().to_string(), tensor, Ok(TABLE));
        assert!(notes.contains(note) && notes.is_empty() == note.is_empty(), "{note}: {notes}");
    }
}

#[test]
fn doubtful_tables_are_refused_with_the_place() {
    for (text, message) in [
        ("1,2\r\n\r\n3,n/a\r\n", r#"line 3, column 2: "n/a" is not a plain number"#),
        ("1,2\r3,\r", "line 2, column 2: the cell is empty"),
        ("1,2\n3\n", "line 2 has 1 columns, and line 1 has 2"),
        ("a,b\n1,234.5,2\n", "line 2 has 3 columns, and line 1 has 2"),
        ("oops,2\n3,4\n", r#"line 1, column 1: "oops""#),
        ("n/a\n1\n", "line 1, column 1"),
        ("v\nabout 5\n1\n", r#"line 2, column 1: "about 5""#),
        ("#DIV/0!\n1\n", "line 1, column 1"),
        ("−3\n1\n", "line 1, column 1"),
        ("\"\"\n1\n", "line 1, column 1: the cell is empty"),
        ("1\n\"\"\n2\n", "line 2, column 1: the cell is empty"),
        ("\"1,234\",2\n", r#""1,234" is not a plain number"#),
        ("1,234;2\n", "may mark decimals or thousands"),
        ("1,5;1.234\n", "two marks"),
        ("a,b\n", "no rows of numbers"),
    ] {
        check(text, read_saved("a.csv", text.as_bytes(), &target(DType::F32)).0, Err(message));
    }
}

#[test]
fn an_open_quote_does_not_swallow_the_rows_below() {
    let read = |text: &str| read_saved("a.csv", text.as_bytes(), &target(DType::String)).0;
    check("open", read("a\n\"b\nc\n"), Err("line 2 opens a double quote"));
    check("closed", read("a\n\"b\nc\"\n"), Ok(r#"[["a"], ["b\nc"]]"#));
}

#[test]
fn a_guess_is_never_silent() {
    for (text, dtype, note) in [
        ("0,1\n2.5,3\n", DType::F32, "looks like pandas' header"),
        ("1.234;5\n", DType::F32, "is read as marking decimals"),
        ("review\ngood\n", DType::String, r#"line 1 ("review") is read as data"#),
    ] {
        let (tensor, notes) = read_saved("a.csv", text.as_bytes(), &target(dtype));
        assert!(tensor.is_ok() && notes.contains(note), "{text}: {notes}");
    }
}

#[test]
fn a_column_is_picked_by_key_or_by_the_inputs_name() {
    let people = b"name,X,age\n\"Lee, A; B\",NaN,30\n,2,\n";
    let cases = [
        ("a.csv", DType::F32, Ok(r#"[["NaN"], [2.0]]"#)),
        ("a.csv[name]", DType::String, Ok(r#"[["Lee, A; B"], [""]]"#)),
        ("a.csv[age]", DType::I32, Err("line 3, column 3: the cell is empty")),
        ("a.csv[town]", DType::I32, Err(r#"line 1 has ["name", "X", "age"]"#)),
    ];
    for (name, dtype, expected) in cases {
        check(name, read_saved(name, people, &target(dtype)).0, expected);
    }
}

#[test]
fn a_table_takes_the_declared_rank() {
    type Declared = &'static [Option<usize>];
    let cases: &[(&str, Declared, &[usize])] = &[
        ("1", &[], &[]),
        ("1,2,3", &[None], &[3]),
        ("1\n2\n3", &[Some(1)], &[3]),
        ("1\n2\n3", &[None, Some(1)], &[3, 1]),
        ("1\n2\n3", &[None, Some(3)], &[1, 3]),
        ("1,2\n3,4", &[None], &[2, 2]),
        ("1,2\n3,4", &[None, Some(2), Some(2)], &[1, 2, 2]),
        ("1,2\n3,4", &[None, None, None, Some(1)], &[1, 2, 2, 1]),
        ("1,2,3,4\n5,6,7,8", &[None, Some(2), Some(2)], &[2, 2, 2]),
        ("1,2,3", &[None, Some(2), Some(2)], &[1, 3]),
    ];
    for &(text, declared, shape) in cases {
        let target = Target { shape: Some(declared), ..target(DType::I32) };
        assert_eq!(read_saved("a.csv", text.as_bytes(), &target).0.unwrap().shape(), shape);
    }
}
