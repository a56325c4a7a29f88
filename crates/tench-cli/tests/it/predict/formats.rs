//! Each format, in and out.

use std::fs::{self, File};
use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder, write::ZlibEncoder};
use serde_json::{Value, json};
use tench_formats::RecordReader;
use tench_formats::proto::{self, Example};

use super::{MODEL, data, lines, predict, read, score};
use crate::{Outcome, Scratch, assert_has, command, tench};

const TYPED_KEYS: &str = "--keep day,at,price,big,small,half,city,raw,grid,user.name,user.ok";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// The answers for the fixtures' table, whose ids no float can hold.
fn answers() -> Vec<Value> {
    let answer = |row: u64| {
        let x = row as f64;
        json!({"id": (1 << 53) + 1 + row, "sum": 2.0 * x - 0.5, "twice": [2.0 * x, 2.0 * x + 1.0, -2.0]})
    };
    (0..40).map(answer).collect()
}

#[test]
fn parquet_from_pandas_pyarrow_and_polars_is_read() {
    // `zstd_v2` and `codecs` have small pages, and among them one without values.
    for name in ["pandas", "polars", "zstd_v2", "plain", "codecs", "spread"] {
        let run = predict(&data(&format!("{name}.parquet")), "-", "--keep id").success();
        assert_eq!(lines(&run.stdout), answers(), "{name}");
        assert_has(&run.stderr, &["scored 40 rows in ", " rows/s)"]);
    }
    predict(&data("brotli.parquet"), "-", "").failure(&["UNIMPLEMENTED", "BROTLI"]);
}

#[test]
fn every_format_reads_back_what_it_wrote() {
    let scratch = Scratch::new();
    for name in ["a.jsonl", "a.csv", "a.tsv", "a.parquet", "a.tfrecord", "a.csv.gz", "a.parquet.gz"]
    {
        let path = scratch.path(name);
        predict(&data("plain.parquet"), &path, "--keep x,id --select sum --batch-size 7").success();
        let mut again = lines(&predict(&path, "-", "--keep id").success().stdout);
        // A CSV cell has no type.
        for id in again.iter_mut().map(|row| &mut row["id"]) {
            *id = id.as_str().map_or(id.clone(), |text| text.parse().unwrap());
        }
        assert_eq!(again, answers(), "{name}");
    }
    let mut text = String::new();
    GzDecoder::new(File::open(scratch.path("a.csv.gz")).unwrap())
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(text, read(&scratch.path("a.csv")));
}

#[test]
fn keys_keep_their_parquet_types() {
    let scratch = Scratch::new();
    let flags = format!("{TYPED_KEYS} --select sum --bad-rows {}", scratch.path("bad"));
    let want = concat!(
        r#"{"day":"2024-02-29","at":"2023-11-14T22:13:20.123456Z","price":-0.05,"#,
        r#""big":18446744073709551615,"small":4294967295,"half":0.5,"city":"Oslo","#,
        r#""raw":{"b64":"/w=="},"grid":[[1,null],[3,4]],"user.name":"a","user.ok":true,"sum":6.0}"#,
        "\n",
        r#"{"day":null,"at":"1969-12-31T23:59:59.999999Z","price":12.30,"big":0,"small":0,"#,
        r#""half":-2.0,"city":"","raw":"a","grid":[[],[]],"user.name":null,"user.ok":null,"sum":15.0}"#,
        "\n"
    );
    assert_eq!(predict(&data("types.parquet"), "-", &flags).success().stdout, want);
    let copy = scratch.path("copy.parquet");
    predict(&data("types.parquet"), &copy, &format!("{flags} --keep x")).success();
    assert_eq!(predict(&copy, "-", &flags).success().stdout, want);
    predict(&copy, "-", "--signature long --column n=at").failure(&["row 1", "date or time"]);
}

#[test]
fn csv_spreads_fixed_outputs_and_quotes_text() {
    let rows = "{\"id\": \"a,\\\"b\\\"\\n\", \"x\": [1, 2, NaN]}\n{\"id\": \"\", \"x\": [0, 0, 1]}\n{\"x\": [1, 1, 1]}";
    let csv = score("a.jsonl", rows, "--keep id --output-format csv").success().stdout;
    let header = "id,sum,twice_0,twice_1,twice_2\n";
    assert_eq!(
        csv,
        format!(
            "{header}\"a,\"\"b\"\"\n\",NaN,2.0,4.0,NaN\n\"\",1.0,0.0,0.0,2.0\n,3.0,2.0,2.0,2.0\n"
        )
    );
    assert_eq!(
        score("a.csv", csv, "--column x=twice_0..twice_2 --keep id").column("id"),
        json!(["a,\"b\"\n", "", null])
    );
    let varying = score("a.jsonl", "[1]\n[1, 2]", "--signature lengths --output-format csv");
    assert_eq!(varying.success().stdout, "sum,twice\n1.0,[2.0]\n3.0,\"[2.0,4.0]\"\n");
    assert_eq!(score("a.csv", "id,x\n", "--keep id --output-format csv").success().stdout, header);
}

#[test]
fn records_are_examples_of_the_right_types() {
    let scratch = Scratch::new();
    let input =
        scratch.write("a.jsonl", r#"{"id": -5, "name": "é", "none": null, "x": [1, 2, 3]}"#);
    let output = scratch.path("a.tfrecord");
    predict(&input, &output, "--keep id,name,none").success();
    let record = RecordReader::open(output.as_ref()).unwrap().next().unwrap().unwrap();
    let features = proto::decode::<Example>(&record).unwrap().features.unwrap().feature;
    assert_eq!(Vec::from_iter(features.iter().map(|x| &*x.key)), ["id", "name", "sum", "twice"]);
    let feature = |at: usize| features[at].value.clone().unwrap();
    assert_eq!(feature(0).int64_list.unwrap().value, [-5]);
    assert_eq!(feature(1).bytes_list.unwrap().value, ["é"]);
    assert_eq!(feature(3).float_list.unwrap().value, [2.0, 4.0, 6.0]);

    let mut packer = ZlibEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&fs::read(&output).unwrap()).unwrap();
    let shard = score("data-00000-of-00001", packer.finish().unwrap(), "--column x=twice");
    assert_eq!(shard.column("sum"), json!([12.0]));
}

#[test]
fn text_is_read_as_programs_save_it() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let files: [&[u8]; 8] = [
        "\u{feff}id,x_0,x_1,x_2\r\nö,1,2,3\r\n\r\n".as_bytes(),
        "id;x_0;x_1;x_2\r\"ö\";1;2;3".as_bytes(),
        "sep=|\nid|x1|x2|x3\nö|1|2|3\n".as_bytes(),
        "x[0], x[1], x[2], id\n1, 2, 3, ö\n".as_bytes(),
        "ID,X_0,X_1,X_2\nö,+1,2.0,3e0\n".as_bytes(),
        ",id,x\n0,ö,\"[1, 2, 3]\"\n".as_bytes(),
        &utf16("\u{feff}id\tx_0\tx_1\tx_2\r\nö\t1\t2\t3\r\n"),
        &[gzip(b"id,x_0,x_1,x_2\n"), gzip("ö,1,2,3\n".as_bytes())].concat(),
    ];
    for file in files {
        let printed = score("a.csv", file, "--keep id --select sum").success().stdout;
        assert_eq!(printed, "{\"id\":\"ö\",\"sum\":6.0}\n", "{}", file.escape_ascii());
    }
    score("a.json", "[\n{\"x\": [1, 2, 3]}\n]", "").failure(&["one JSON array"]);
    score("a.txt", "x\n1\n", "").failure(&["--input-format"]);
}

#[test]
fn shards_and_folders_are_read_in_order() {
    let scratch = Scratch::new();
    scratch.write("in/part-10.csv", "x_2,x_1,x_0\n0,0,3\n");
    scratch.write("in/part-2.csv.gz", gzip(b"x_0,x_1,x_2\n2,0,0\n"));
    scratch.write("in/part-1.csv", "");
    scratch.write("in/_SUCCESS", "done");
    scratch.write("in/.part-2.crc", "junk");
    let last = scratch.write("last.jsonl", r#"{"x_0": 4, "x_1": 0, "x_2": 0}"#);
    let twice = tench(&["predict", MODEL, &scratch.path("in"), &last, "-o", "-"]).column("twice");
    assert_eq!(twice, json!([[4.0, 0.0, 0.0], [6.0, 0.0, 0.0], [8.0, 0.0, 0.0]]));
}

#[test]
fn standard_input_takes_any_format() {
    let piped = |path: &str, flags: &[&str]| {
        let mut command = command(&["predict", MODEL, "-", "-o", "-", "--keep", "id"]);
        lines(&Outcome::of(command.args(flags).stdin(File::open(path).unwrap())).success().stdout)
    };
    assert_eq!(piped(&data("polars.parquet"), &[]), answers());
    let scratch = Scratch::new();
    let csv = scratch.write("rows", "id,x_0,x_1,x_2\na,1,2,3\n");
    assert_eq!(piped(&csv, &["--input-format", "csv"])[0]["sum"], 6.0);
}

#[test]
fn a_damaged_file_stops_the_run_even_if_bad_rows_do_not() {
    let scratch = Scratch::new();
    let (records, flags) =
        (scratch.path("a.tfrecord"), format!("--bad-rows {}", scratch.path("bad")));
    predict(&data("plain.parquet"), &records, "--keep x").success();
    let cut = |bytes: Vec<u8>| bytes[..bytes.len() - 5].to_vec();
    score("a.tfrecord", cut(fs::read(&records).unwrap()), &flags).failure(&["row 40 is cut short"]);
    score("a.jsonl.gz", cut(gzip(b"[1, 2, 3]\n")), &flags).failure(&["DATA_LOSS", "cut short"]);
    score("a.parquet", cut(fs::read(data("plain.parquet")).unwrap()), &flags)
        .failure(&["DATA_LOSS"]);
    score("a.csv", "x,id\n\"[1,2,3]\",\"a\nb\n", &flags).failure(&["line 2", "not closed"]);
}

#[test]
fn corrupt_parquet_never_panics() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(8), 0);
    for name in ["plain", "zstd_v2", "spread"].repeat(20) {
        let mut bytes = fs::read(data(&format!("{name}.parquet"))).unwrap();
        for _ in 0..4 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        let run = score("a.parquet", bytes, "--keep id");
        assert!(matches!(run.status, Some(0 | 1)) && !run.stderr.contains("panicked"), "{run:#?}");
        assert!(!run.stderr.contains("INTERNAL"), "{run:#?}");
        refused += run.status.unwrap();
    }
    assert!(refused > 10);
}
