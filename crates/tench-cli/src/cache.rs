//! `tench cache`, and the options that choose a cache for a model.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use tench::{DiskCache, DiskCacheStatus, Limit, Result};
use tench_tensor::{error, parse_limit};

use crate::console::{self, printable};

#[derive(Args)]
pub struct CacheOptions {
    /// Whether to use the disk cache [default: TENCH_CACHE, or on]
    #[arg(long, value_name = "MODE", value_parser = ["on", "off", "read-only"], display_order = 112)]
    cache: Option<String>,

    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
struct Place {
    /// The disk cache's folder [default: TENCH_CACHE_DIR, or ~/.cache/tench]
    #[arg(long, value_name = "DIR", display_order = 113)]
    cache_dir: Option<PathBuf>,

    /// The most that the disk cache may hold [default: TENCH_CACHE_LIMIT, or 4G]
    #[arg(long, value_name = "SIZE", value_parser = size, display_order = 114)]
    cache_limit: Option<u64>,
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    parse_limit(Limit::Memory, text).map_err(|_| "expected a size such as 512M or 4G")
}

impl Place {
    fn cache(&self, mode: Option<&str>) -> Result<Option<DiskCache>> {
        DiskCache::from_settings(mode, self.cache_dir.as_deref(), self.cache_limit)
    }

    /// The cache that models use, or would use if it were on, and whether it is.
    fn even_if_off(&self) -> Result<(DiskCache, bool)> {
        if let Some(cache) = self.cache(None)? {
            return Ok((cache, true));
        }
        let nowhere = || error!(NotFound, "this user has no cache folder; set TENCH_CACHE_DIR");
        Ok((self.cache(Some("on"))?.ok_or_else(nowhere)?, false))
    }
}

impl CacheOptions {
    pub fn cache(&self) -> Result<Option<DiskCache>> {
        self.place.cache(self.cache.as_deref())
    }
}

/// Show or empty the disk cache of compiled programs and packed weights
#[derive(Args)]
pub struct Cache {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show its folder, size, limit and disk
    Info {
        /// Print one JSON object
        #[arg(long)]
        json: bool,

        #[command(flatten)]
        place: Place,
    },
    /// Remove all of its entries, which disturbs no running model
    Clear {
        #[command(flatten)]
        place: Place,
    },
}

impl Cache {
    pub fn execute(&self) -> Result<()> {
        match &self.action {
            Action::Info { json, place } => {
                let (cache, is_on) = place.even_if_off()?;
                show(&cache.status()?, is_on, *json)
            }
            Action::Clear { place } => {
                let bytes = place.even_if_off()?.0.clear()?;
                console::print(|out| writeln!(out, "removed {}", in_units(bytes)))
            }
        }
    }
}

fn show(status: &DiskCacheStatus, is_on: bool, as_json: bool) -> Result<()> {
    let DiskCacheStatus { entries, bytes, limit, .. } = *status;
    let mode = match (is_on, status.is_read_only) {
        (false, _) => "off",
        (true, true) => "read-only",
        (true, false) => "on",
    };
    let folder = status.folder.to_string_lossy();
    let point = status.mount_point.as_ref().map_or("unknown".into(), |path| path.to_string_lossy());
    let device = status.device.as_deref().unwrap_or("unknown");
    console::print(|out| {
        if as_json {
            let object = json!({
                "folder": folder, "mode": mode, "entries": entries, "bytes": bytes, "limit": limit,
                "mount_point": point, "device": device,
            });
            return writeln!(out, "{object}");
        }
        writeln!(out, "folder       {}", printable(&folder))?;
        writeln!(out, "mode         {mode}")?;
        writeln!(out, "entries      {entries}")?;
        writeln!(out, "used         {} ({bytes} bytes)", in_units(bytes))?;
        writeln!(out, "limit        {} ({limit} bytes)", in_units(limit))?;
        writeln!(out, "mount point  {}", printable(&point))?;
        writeln!(out, "device       {}", printable(&device))
    })
}

fn in_units(bytes: u64) -> String {
    let units = [("GiB", 30), ("MiB", 20)];
    let (unit, shift) =
        units.into_iter().find(|(_, shift)| bytes >> shift > 0).unwrap_or(("KiB", 10));
    format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64)
}
