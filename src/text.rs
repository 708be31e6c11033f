//! Text files as people save them.

use std::path::Path;

use anyhow::{Context, Result};

/// UTF-8, unless a byte-order mark says otherwise.
pub fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
