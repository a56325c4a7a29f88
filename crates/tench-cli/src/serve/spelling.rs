//! TF Serving's flags have underscores and tench's have dashes. `serve` takes either for both.

use std::ffi::OsString;

use clap::Command;

/// The words, with each flag spelled as one of `commands` declares it. `--flag=` is left out,
/// since in TF Serving an empty value is the default.
pub fn respell(words: &[OsString], commands: &[&Command]) -> Vec<OsString> {
    let declared = |name: &str| {
        let arguments = commands.iter().flat_map(|command| command.get_arguments());
        let mut names = arguments.filter_map(|argument| argument.get_long());
        names.find(|long| long.replace('_', "-") == name.replace('_', "-"))
    };
    let respelled = |word: &OsString| {
        let flag = word.to_str().and_then(|word| word.strip_prefix("--")).unwrap_or_default();
        let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
        match declared(name) {
            Some(_) if value == "=" => None,
            Some(long) => Some(format!("--{long}{value}").into()),
            None => Some(word.clone()),
        }
    };
    words.iter().filter_map(respelled).collect()
}
