//! The owner's CSS selector for the panel's place.

use std::str::FromStr;

#[derive(Clone, Debug)]
pub struct CssSelector {
    pub text: String,
    pub parsed: lol_html::Selector,
}

impl PartialEq for CssSelector {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl FromStr for CssSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed =
            text.parse().map_err(|cause| format!("`{text}` is not a usable CSS selector: {cause}"))?;
        Ok(Self { text: text.into(), parsed })
    }
}
