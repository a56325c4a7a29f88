//! Suggestions for a mistyped name.

const MAX_SUGGESTIONS: usize = 5;

/// Only the ends of longer names are compared, which keeps the search linear.
const COMPARED_BYTES: usize = 64;

/// The names that are a few edits from `wanted`, or that contain it, nearest first.
pub fn near_matches<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted = wanted.to_lowercase();
    let tolerance = (wanted.len() / 3).clamp(1, 4);
    let score = |name: &'a str| {
        let lower = name.to_lowercase();
        let extra = lower.len().abs_diff(wanted.len());
        if lower.contains(&wanted) || wanted.rsplit('/').next() == Some(&lower) {
            return Some((extra, name));
        }
        let edits = (extra <= tolerance).then(|| distance(end_of(&wanted), end_of(&lower)))?;
        (edits <= tolerance).then_some((edits, name))
    };
    let mut scored: Vec<_> = names.filter_map(score).collect();
    scored.sort_unstable();
    scored.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
}

/// The end of an error message, which is empty if nothing is near.
pub fn hint(near: &[&str]) -> String {
    match near {
        [] => String::new(),
        near => format!("; did you mean '{}'?", near.join("' or '")),
    }
}

fn end_of(name: &str) -> &[u8] {
    &name.as_bytes()[name.len().saturating_sub(COMPARED_BYTES)..]
}

/// The fewest insertions, deletions and replacements that turn `a` into `b`.
fn distance(a: &[u8], b: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.iter().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
