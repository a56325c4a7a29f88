//! An event as one line, whatever its fields hold.

use std::fmt::{self, Write};
use std::time::SystemTime;

use tracing::Event;
use tracing::field::{Field, Visit};

use super::LogFormat;

/// An error may quote a whole request.
const MOST_CHARACTERS: usize = 2000;

pub fn format(event: &Event, format: LogFormat, time: SystemTime) -> String {
    let mut line = Line { format, message: String::new(), fields: String::new() };
    event.record(&mut line);
    let (time, level) = (humantime::format_rfc3339_millis(time), event.metadata().level().as_str());
    let Line { message, fields, .. } = line;
    match format {
        LogFormat::Text => format!("{time} {level:5} {}{fields}\n", Escaped(&message, false)),
        LogFormat::Json => {
            let (level, message) = (level.to_ascii_lowercase(), Escaped(&message, true));
            format!(r#"{{"time":"{time}","level":"{level}","message":"{message}"{fields}}}"#) + "\n"
        }
    }
}

struct Line {
    format: LogFormat,
    message: String,
    fields: String,
}

impl Line {
    fn add(&mut self, field: &Field, value: impl fmt::Display) {
        _ = match self.format {
            LogFormat::Text => write!(self.fields, " {field}={value}"),
            LogFormat::Json => write!(self.fields, ",\"{field}\":{value}"),
        };
    }
}

impl Visit for Line {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        if value.is_finite() { self.add(field, value) } else { self.record_debug(field, &value) }
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:".contains(c);
        let is_word = !value.is_empty() && value.chars().all(is_plain);
        match self.format {
            _ if field.name() == "message" => value.clone_into(&mut self.message),
            LogFormat::Text if is_word => self.add(field, Escaped(value, false)),
            _ => self.add(field, format_args!("\"{}\"", Escaped(value, true))),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

/// Text with JSON's escapes for all that could end a line or steer a terminal, and if the flag is
/// set, for all that could end a quotation.
struct Escaped<'a>(&'a str, bool);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut characters = self.0.chars();
        for c in characters.by_ref().take(MOST_CHARACTERS) {
            let is_layout = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match c {
                '"' | '\\' if self.1 => write!(f, "\\{c}")?,
                '\n' => f.write_str("\\n")?,
                _ if c.is_control() || is_layout => write!(f, "\\u{:04x}", u32::from(c))?,
                _ => f.write_char(c)?,
            }
        }
        characters.next().map_or(Ok(()), |_| f.write_str("..."))
    }
}
