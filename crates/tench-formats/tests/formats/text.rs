use tench_formats::proto::{ListValue, NodeDef};
use tench_formats::text::parse;
use tench_tensor::Code;

use crate::assert_fails;

const EVERY_SPELLING: &str = "\u{feff}# A comment.\r
    s: 'a\\n\\'' \"\\x41\\101\\u00e9#\"; s: ''
    i: [-1, 0x1F, 017], i: []
    f: 1e-2 f: -inf f: 2.5f f: 3
    b: [True, f] type: [DT_INT64, 1]
    shape < dim { size: -1 } > shape: { unknown_rank: true }
    newer_field { type_id: TFT_PRODUCT args [{ s: '}' }, {}] [some.extension] { x: 1 } }";

#[test]
fn reads_every_spelling_and_skips_unknown_fields() {
    let list: ListValue = parse(EVERY_SPELLING.as_bytes()).unwrap();
    assert_eq!(list.s, ["a\n'AAé#", ""]);
    assert_eq!(list.i, [-1, 31, 15]);
    assert_eq!(list.f, [0.01, f32::NEG_INFINITY, 2.5, 3.0]);
    assert_eq!((list.b, list.r#type), (vec![true, false], vec![9, 1]));
    assert_eq!((list.shape[0].dim[0].size, list.shape[1].unknown_rank), (-1, true));
}

#[test]
fn errors_give_the_place() {
    let cases = [
        ("name: 'a'\nop: Add", "line 2, column 5: expected a quoted string for 'op', got `Add`"),
        ("name: 'a\nop: 'b'", "expected a closing quote, got the end of the line"),
        ("attr { key: 'T'", "got the end of the text"),
        ("attr { value { type: DT_FLAOT } }", "expected a dtype"),
        ("attr { value { i: 1.5 } }", "expected an integer"),
        ("name: '\\q'", "escape"),
        ("plain words", "expected ':' or '{' after 'plain'"),
    ];
    for (text, phrase) in cases {
        assert_fails(parse::<NodeDef>(text.as_bytes()), Code::DataLoss, phrase);
    }
}

#[test]
fn nesting_meets_its_limit_before_the_stack_ends() {
    let deep = "x {".repeat(100_000);
    assert_fails(parse::<NodeDef>(deep.as_bytes()), Code::InvalidArgument, "limit nesting of 100");
}

#[test]
fn mutated_text_parses_or_is_data_loss() {
    let mut random = fastrand::Rng::with_seed(3);
    let original = EVERY_SPELLING.as_bytes();
    for _ in 0..3000 {
        let mut text = original[..random.usize(1..=original.len())].to_vec();
        let at = random.usize(..text.len());
        text[at] = original[random.usize(..original.len())];
        if let Err(error) = parse::<ListValue>(&text) {
            assert_eq!(error.code(), Code::DataLoss);
        }
    }
}
