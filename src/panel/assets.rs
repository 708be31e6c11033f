//! The files that a panel refers to.

use anyhow::Result;
use bytes::Bytes;

use crate::message::coding::Coding;
use crate::message::coding::encode::encode_whole;

pub struct Asset {
    /// Its path, with a query that changes with the content, so that it can be cached for good.
    pub url: String,
    pub media_type: &'static str,
    pub plain: Bytes,
    pub gzip: Bytes,
}

impl Asset {
    /// `own_styles` are the owner's.
    pub(super) fn stylesheet(folder: &str, own_styles: &str) -> Result<Self> {
        let text = format!("{}{own_styles}", include_str!("panel.css"));
        Self::new(format!("{folder}panel.css"), "text/css; charset=utf-8", text)
    }

    pub(super) fn script(folder: &str) -> Result<Self> {
        let text = include_str!("panel.min.js").to_owned();
        Self::new(format!("{folder}panel.js"), "text/javascript; charset=utf-8", text)
    }

    fn new(path: String, media_type: &'static str, text: String) -> Result<Self> {
        Ok(Self {
            url: format!("{path}?v={:08x}", crc32fast::hash(text.as_bytes())),
            media_type,
            gzip: encode_whole(Coding::Gzip, text.as_bytes())?.into(),
            plain: text.into(),
        })
    }
}
