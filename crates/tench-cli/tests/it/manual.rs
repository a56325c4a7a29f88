//! The manual's commands work as written, and its links lead somewhere.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Outcome, Scratch, root, target};

/// The text of a page, and its code blocks without their first lines.
fn read(page: &Path) -> (String, Vec<String>) {
    let text = std::fs::read_to_string(page).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    let blocks = blocks.map(|block| block.split_once('\n').unwrap().1.to_owned());
    (text.split("```").step_by(2).collect(), blocks.collect())
}

#[test]
fn the_commands_on_the_example_models_succeed() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(root().join("examples"), scratch.path("examples")).unwrap();
    let mut count = 0;
    let pages = ["cli", "clusters", "install", "limits", "precision", "stablehlo", "tf-mlir"];
    for page in pages.into_iter().chain(["predict", "../README"]) {
        for block in read(&root().join(format!("docs/{page}.md"))).1 {
            let lines = block.lines().map(|line| line.trim_start_matches("$ "));
            for words in lines.filter_map(|line| line.strip_prefix("tench ")) {
                let is_example = words.contains("examples/") || words.contains(" digits.");
                // The timers take seconds, and the other two have tests of their own.
                let apart = ["bench", "profile", "compile", "serve"];
                let is_apart = apart.iter().any(|command| words.starts_with(command));
                if is_example && !is_apart {
                    let mut shell = Command::new("sh");
                    let script = format!("{} \"$0\" {words}", target::runner());
                    shell.args(["-c", &script, env!("CARGO_BIN_EXE_tench")]);
                    Outcome::of(shell.current_dir(scratch.path(""))).success();
                    count += 1;
                }
            }
        }
    }
    assert!(count >= 15, "only {count} commands were found");
}

/// As GitHub names them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || "-_ ".contains(c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    read(page).0.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn links_lead_to_files_and_headings_that_exist() {
    let entries = |folder| root().join(folder).read_dir().unwrap().map(|x| x.unwrap().path());
    let readmes = entries("examples").chain([root()]).map(|folder| folder.join("README.md"));
    let is_page = |path: &PathBuf| path.exists() && path.extension().is_some_and(|end| end == "md");
    let mut broken = Vec::new();
    for page in entries("docs").chain(readmes).filter(is_page) {
        let text = read(&page).0;
        let prose = text.split('`').step_by(2).collect::<String>();
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).contains(&anchor.into()))
            {
                broken.push(format!("{link} in {:?}", page.file_name().unwrap()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
