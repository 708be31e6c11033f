//! Text files as people save them.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// UTF-8, unless a byte-order mark says otherwise.
pub fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    let line = || text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
    ensure!(!has_errors, "{}, line {}: this is not UTF-8. Save the file as UTF-8", path.display(), line());
    Ok(text.into_owned())
}
