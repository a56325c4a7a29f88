//! What becomes of bad rows.

use tench_tensor::{Error, Result, error};

use crate::Settings;
use crate::batch::BadRow;
use crate::write::{Destination, json};

/// How many are also reported as they are met.
const WARNINGS: u64 = 10;

pub struct Rejects {
    /// `None` if the first one stops the run.
    pub file: Option<Destination>,
    most: Option<u64>,
    pub count: u64,
    first: Option<Error>,
}

impl Rejects {
    pub fn new(settings: &Settings) -> Result<Rejects> {
        let file = settings.bad_rows.as_deref().map(Destination::create).transpose()?;
        Ok(Rejects { file, most: settings.max_bad_rows, count: 0, first: None })
    }

    /// Sets a row aside and returns what to warn of, or fails the run.
    pub fn add(&mut self, BadRow { place, cause, text }: BadRow) -> Result<Option<String>> {
        let located = cause.clone().context(&place);
        let Some(file) = &mut self.file else { return Err(located) };
        if let Some(most) = self.most.filter(|&most| self.count == most) {
            return Err(
                located.context(format_args!("more rows are bad than --max-bad-rows {most}"))
            );
        }
        let mut line = br#"{"file":"#.to_vec();
        json::string(&mut line, place.file.as_bytes());
        line.extend(format!(r#","row":{}"#, place.row).bytes());
        line.extend(
            place.line.map(|line| format!(r#","line":{line}"#)).unwrap_or_default().bytes(),
        );
        line.extend(br#","error":"#);
        json::string(&mut line, cause.to_string().as_bytes());
        line.extend(br#","text":"#);
        json::string(&mut line, &text);
        line.extend(b"}\n");
        file.write(&line)?;
        self.count += 1;
        let warning = (self.count <= WARNINGS).then(|| format!("set aside {}", located.message()));
        self.first.get_or_insert(located);
        Ok(warning)
    }

    /// For a run that scored nothing. When every row is bad, the fault is not the rows'.
    pub fn check_none(&self) -> Result<()> {
        let Some(first) = &self.first else { return Ok(()) };
        Err(error!(InvalidArgument, "every row is bad; the first is {}", first.message()))
    }
}
