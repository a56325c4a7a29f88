//! Prometheus's text format.
//!
//! `prometheus-client` writes OpenMetrics, where a counter's name must end in `_total`.
//! TF Serving's names do not, and dashboards know them.

use std::fmt::{Display, Write};

use super::histogram::Histogram;

pub type Labels<'a> = [(&'a str, &'a str)];

#[derive(Default)]
pub struct Page {
    pub text: String,
    /// The metric that samples now belong to.
    name: &'static str,
}

impl Page {
    pub fn metric(&mut self, kind: &str, name: &'static str, help: &str) -> &mut Page {
        self.name = name;
        _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        self
    }

    pub fn sample(&mut self, labels: &Labels, value: impl Display) {
        self.line("", labels, value);
    }

    /// Writes nothing for an empty one.
    pub fn histogram(&mut self, labels: &Labels, histogram: &Histogram) {
        let snapshot = histogram.snapshot();
        if snapshot.count() == 0 {
            return;
        }
        let bounds = histogram.buckets.bounds().map(six_digits).chain(["+Inf".to_owned()]);
        let mut total = 0;
        for (bound, count) in bounds.zip(&snapshot.counts) {
            total += count;
            self.line("_bucket", &[labels, &[("le", &bound)]].concat(), total);
        }
        self.line("_sum", labels, snapshot.sum);
        self.line("_count", labels, total);
    }

    fn line(&mut self, suffix: &str, labels: &Labels, value: impl Display) {
        let text = &mut self.text;
        text.extend([self.name, suffix]);
        for (at, (name, label)) in labels.iter().enumerate() {
            let label = label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            text.extend([if at == 0 { "{" } else { "," }, name, "=\"", &label, "\""]);
        }
        _ = writeln!(text, "{} {value}", if labels.is_empty() { "" } else { "}" });
    }
}

/// As `%g` gives it, so that a bucket has the same label here and in TF Serving.
fn six_digits(bound: f64) -> String {
    let scientific = format!("{bound:.5e}");
    match scientific.split_once('e') {
        Some((digits, exponent)) if bound >= 1e6 => {
            format!("{}e+{exponent:0>2}", digits.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => scientific.parse().unwrap_or(bound).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::histogram::{LATENCY, ROWS};
    use super::*;

    #[test]
    fn bounds_are_spelt_as_tf_serving_spells_them() {
        let bounds = Vec::from_iter(LATENCY.bounds().map(six_digits));
        assert_eq!(bounds[..6], ["10", "18", "32.4", "58.32", "104.976", "188.957"]);
        assert_eq!([&bounds[19], &bounds[20]], ["708235", "1.27482e+06"]);
    }

    #[test]
    fn a_histogram_sums_its_threads_and_counts_a_bound_in() {
        let histogram = Histogram::new(&ROWS);
        std::thread::scope(|scope| {
            for rows in [1, 2, 3, 5000] {
                let histogram = &histogram;
                scope.spawn(move || histogram.add(rows));
            }
        });
        let mut page = Page::default();
        page.metric("histogram", "h", "Help.").histogram(&[("m", "a\"b\\c\nd")], &histogram);
        let lines = Vec::from_iter(page.text.lines());
        assert_eq!(lines[3], r#"h_bucket{m="a\"b\\c\nd",le="2"} 2"#);
        let values = Vec::from_iter(lines[2..].iter().map(|line| line.rsplit(' ').next().unwrap()));
        assert_eq!(values[..3], ["1", "2", "3"]);
        assert_eq!(values[12..], ["3", "4", "5006", "4"]);
    }
}
