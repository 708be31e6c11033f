//! What counts as a password field, for the catalog and the rewriter alike.

/// A regular expression, for bytes in any case, that matches within every password field's markup.
/// A page without a match need not be parsed for one.
pub const POSSIBLE_FIELD: &str = r#"type\s*=\s*["']?\s*(password|[a-z]*&#)"#;

/// Whether an `input` is a password field, given its `type` attribute as it is written in the page.
pub fn is_password_field(written_type: &str) -> bool {
    htmlize::unescape_attribute(written_type).trim_ascii().eq_ignore_ascii_case("password")
}
