//! The library as a linker, a compiler and an installer see it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{in_crate, our_library, output_of};
use crate::target;

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The names of the library's kind that stand before `end`.
fn names_before(text: &str, end: char) -> BTreeSet<String> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '*' && end == '`';
    let names = text.split(end).filter_map(|part| part.rsplit(|c| !is_in_name(c)).next());
    let is_ours =
        |name: &&str| ["TF_", "TFE_", "TENCH_"].iter().any(|start| name.starts_with(start));
    names.filter(is_ours).map(String::from).collect()
}

/// A shell in which `$CC` builds a program and `$run` starts it.
fn bash() -> Command {
    let mut bash = Command::new("bash");
    bash.env("CC", target::c_compiler()).env("run", target::runner());
    bash
}

fn exported() -> BTreeSet<String> {
    let listing = output_of(Command::new("nm").args(["-D", "--defined-only"]).arg(our_library()));
    listing.lines().filter_map(|line| line.split_once(" T ")).map(|(_, name)| name.into()).collect()
}

#[test]
fn headers_declare_exactly_the_exported_functions() {
    let mut preprocess = Command::new(target::c_compiler());
    preprocess.args(["-E", "-P", "-x", "c", "/dev/null", "-I"]).arg(in_crate("include"));
    for header in files_under(&in_crate("include")) {
        preprocess.arg("-include").arg(header);
    }
    let mut declared = names_before(&output_of(&mut preprocess), '(');
    // Those are inline, and a plugin defines this one.
    declared.retain(|name| !name.starts_with("TF_TString_") && name != "TF_InitKernel");
    let exported = exported();
    assert!(exported.len() > 500);
    assert_eq!(Vec::from_iter(declared.symmetric_difference(&exported)), [""; 0]);
}

#[test]
fn each_header_stands_alone_as_strict_c() {
    let mut cc = Command::new(target::c_compiler());
    cc.args(["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I"]);
    output_of(
        cc.arg(in_crate("include")).args(["-x", "c"]).args(files_under(&in_crate("include"))),
    );
}

#[test]
fn the_manual_lists_exactly_the_unimplemented_functions() {
    let sources = ["src", "../tench-kernels/src"].map(|folder| files_under(&in_crate(folder)));
    let stubs = sources.iter().flatten().filter(|path| path.ends_with("unimplemented.rs"));
    let stubs: String = stubs.map(|path| fs::read_to_string(path).unwrap()).collect();
    let exported = exported();
    let stubs = &names_before(&stubs, '(') & &exported;

    let manual = fs::read_to_string(in_crate("../../docs/c.md")).unwrap();
    let (_, section) = manual.split_once("## Not implemented").unwrap();
    let table: String = section.lines().filter(|line| line.starts_with('|')).collect();
    let mut listed = BTreeSet::new();
    for pattern in names_before(&table, '`') {
        let matches = |name: &&String| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => **name == pattern,
        };
        assert!(exported.iter().any(|name| matches(&name)), "there is no {pattern}");
        listed.extend(exported.iter().filter(matches).cloned());
    }
    assert_eq!(Vec::from_iter(listed.symmetric_difference(&stubs)), [""; 0]);
}

#[test]
fn p_an_installed_tree_is_found_after_a_move() {
    let folder = TempDir::new().unwrap();
    let [first, prefix] = ["first", "moved"].map(|name| folder.path().join(name));
    output_of(Command::new(in_crate("install")).arg(&first).arg(our_library().parent().unwrap()));
    fs::rename(first, &prefix).unwrap();
    let shell = |script: &str| {
        let mut shell = bash();
        shell.args(["-ec", script]).current_dir(&folder).env("prefix", &prefix);
        shell.env("example", in_crate("../../examples/c")).env_remove("LD_LIBRARY_PATH");
        output_of(shell.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")))
    };
    for script in [
        r#"$CC "$example/add.c" $(pkg-config --cflags --libs tensorflow) -Wl,--no-as-needed \
            -ltensorflow_framework; LD_LIBRARY_PATH=$prefix/lib $run ./a.out"#,
        r#"$CC "$example/add.c" -I"$prefix/include" "$prefix/lib/libtensorflow.a" -lpthread -ldl -lm
            $run ./a.out"#,
        r#"(cmake -S "$example" -B . -DCMAKE_PREFIX_PATH="$prefix"; cmake --build .) >&2; $run ./add"#,
    ] {
        assert_eq!(shell(script), "42\n", "{script}");
    }
}

#[test]
fn p_programs_that_were_linked_against_tensorflow_load_it() {
    let folder = TempDir::new().unwrap();
    let script = r#"
        echo 'const char* TF_Version(void) { return "theirs"; }' > library.c
        echo '#include <stdio.h>
            const char* TF_Version(void); int main(void) { puts(TF_Version()); }' > program.c
        for version in VERS_1.0 tensorflow; do
            echo "$version { global: TF_*; };" > versions
            rm -f libtensorflow.so.2
            $CC -shared -fPIC library.c -o libtensorflow.so.2 \
                -Wl,-soname,libtensorflow.so.2,--version-script=versions
            $CC program.c libtensorflow.so.2
            ln -sf "$ours" libtensorflow.so.2
            LD_LIBRARY_PATH=. $run ./a.out
        done"#;
    let mut shell = bash();
    shell.args(["-ec", script]).current_dir(&folder).env("ours", our_library());
    assert_eq!(output_of(&mut shell), "2.21.0\n2.21.0\n");
}
