//! A page's picture, date and price, as cards and templates show them.

use crate::catalog::Listing;

/// `base` goes before a path on the site itself.
pub(super) fn image(listing: &Listing, base: &str) -> Option<String> {
    let image = listing.image.as_ref()?;
    Some(if image.starts_with('/') { format!("{base}{image}") } else { image.clone() })
}

/// Without English words, it is in the ISO form, which reads the same in any language.
pub(super) fn date(listing: &Listing, in_english: bool) -> Option<String> {
    let time = jiff::Timestamp::from_second(listing.published?.into()).ok()?;
    Some(time.strftime(if in_english { "%-d %B %Y" } else { "%Y-%m-%d" }).to_string())
}

pub(super) fn price(listing: &Listing) -> Option<String> {
    let price = listing.price.as_ref()?;
    // JSON-LD may give a price as a number, which has lost its last zero.
    let lacks_zero = price.amount.rsplit_once('.').is_some_and(|(_, cents)| cents.len() == 1);
    let amount = format!("{}{}", price.amount, if lacks_zero { "0" } else { "" });
    let is_bare = amount.starts_with(|first: char| first.is_ascii_digit());
    Some(match price.currency.as_deref().filter(|_| is_bare) {
        Some("GBP") => format!("£{amount}"),
        Some("EUR") => format!("€{amount}"),
        Some("USD") => format!("${amount}"),
        Some(code) => format!("{amount} {code}"),
        None => amount,
    })
}
