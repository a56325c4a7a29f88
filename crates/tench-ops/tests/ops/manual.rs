//! Keeps `docs/ops.md` in step with the registry. `TENCH_BLESS=1` rewrites it.

use std::fmt::Write;

use tench_ops::{Op, Role, all_ops};

const INTRODUCTION: &str = "# Ops

These are the TensorFlow ops that tench runs. `tench inspect MODEL` lists any that a model needs beyond them, and
[differences.md](differences.md) says where tench departs from TensorFlow. Function calls are inlined, and TF1 loop
frames become `While`, so their ops are not listed.

This page is generated from the registry: `TENCH_BLESS=1 cargo test -p tench-ops manual`.
";

const SECTIONS: [(&str, &str); 3] = [
    (
        "Compiled",
        "These are lowered and fused. On strings, and on some forms of TensorList, they run on the host.",
    ),
    ("On the host", "These run as steps of their own, between compiled segments."),
    (
        "Structure",
        "These are constants, forwarded values and control flow. A loop or branch compiles if its body does.",
    ),
];

fn section_of(op: &Op) -> usize {
    match op.role {
        Role::Compute if op.lower.is_some() => 0,
        Role::Compute => 1,
        _ => 2,
    }
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (number, (title, note)) in SECTIONS.into_iter().enumerate() {
        let mut names =
            Vec::from_iter(all_ops().filter(|op| section_of(op) == number).map(|op| op.name));
        names.sort_unstable();
        writeln!(page, "\n## {title} ({})\n\n{note}\n", names.len()).unwrap();
        for same_letter in names.chunk_by(|a, b| a[..1] == b[..1]) {
            writeln!(page, "- {}", same_letter.join(", ")).unwrap();
        }
    }
    page
}

#[test]
fn the_list_of_ops_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ops.md");
    if std::env::var_os("TENCH_BLESS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let written = std::fs::read_to_string(path).unwrap();
    assert!(written == page(), "docs/ops.md is out of date: run this test with TENCH_BLESS=1");
}
