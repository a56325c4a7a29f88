//! The README's examples stay true.

use crate::{DIGITS, SEVEN, assert_has, root, tench};

fn page(name: &str) -> String {
    std::fs::read_to_string(root().join(name)).unwrap()
}

#[test]
fn the_command_prints_what_is_shown() {
    let printed = tench(&["run", DIGITS, "--input", SEVEN]).success().stdout;
    // The last digit of the confidence depends on the code path.
    let parts = ["confidence: float32[1] = [0.99557", "]\ndigit: int64[1] = [7]\n"];
    assert_has(&printed, &parts);
    assert_has(&page("README.md"), &parts);
}

#[test]
fn the_rust_snippet_runs() -> tench::Result<()> {
    let model = tench::Model::load(root().join(DIGITS))?;
    let image = tench::Tensor::new(&[1, 8, 8], &[0.0f32; 64])?;
    let outputs = model.signature("serving_default")?.call([("image", image)])?;
    let digit: &[i64] = outputs.get("digit")?.as_slice()?;
    assert!(matches!(digit, [0..=9]));

    // Only the first line, with the model's path, differs from the code above.
    for text in ["README.md", "docs/rust.md"].map(page) {
        let snippet = text.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
        assert_has(include_str!("readme.rs"), &snippet.lines().skip(1).collect::<Vec<_>>());
    }
    Ok(())
}
