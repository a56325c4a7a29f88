//! Reading the config file again and again.

use std::path::PathBuf;

use tench_protocol::read_config;
use tench_tensor::{Error, Result};
use tracing::error;

use crate::config::{self, Config};

pub struct ConfigFile {
    path: PathBuf,
    /// Why the last reading was refused, so that each trouble is logged once.
    refusal: Option<Error>,
}

impl ConfigFile {
    pub fn new(path: PathBuf) -> ConfigFile {
        ConfigFile { path, refusal: None }
    }

    pub fn read(&self) -> Result<Option<Config>> {
        config::check(&read_config(&self.path)?).map_err(|error| error.context(self.path.display()))
    }

    /// Notes what came of a reading.
    pub fn report(&mut self, outcome: Result<()>) {
        let refusal = outcome.err();
        if let Some(error) = refusal.as_ref().filter(|_| refusal != self.refusal) {
            error!(path = %self.path.display(), %error, "refused the config file, and kept the old config");
        }
        self.refusal = refusal;
    }
}
