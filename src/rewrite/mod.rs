//! Inserts a fragment into an HTML body, in any content coding.
//!
//! lol_html only finds the place. The bytes sent on are always the origin's own, so nothing that
//! the parser gets wrong can damage a page. A body that arrives at once is handled whole, which is
//! cheaper and lets a repeated page reuse earlier work; any other is streamed.

mod candidates;
mod findings;
#[cfg(any(test, fuzzing))]
pub mod harness;
mod locate;
mod placement;
mod prepared;
mod replay;
mod shortcut;
mod stream;
mod whole;

use crate::message::body::ByteBody;
use crate::message::coding::{Accepted, Coding, decode};
pub use locate::{Facts, Unsuitable};
pub use placement::{Place, PlaceFound, Placement, Position, Selector};
use prepared::PreparedPages;
use replay::HeldBytes;
pub use replay::Replay;
pub use shortcut::locate;
pub use stream::Spliced;

/// A body that arrives at once and inflates to more than this is no page, and is passed on unread.
const MAX_INFLATED_BYTES: usize = 64 << 20;

/// Told once what was found, and answers with the fragment to insert, if any.
pub type Supplier = Box<dyn FnOnce(Result<&Facts, Unsuitable>) -> Option<Vec<u8>> + Send>;

/// How a body arrives and how it may leave.
#[derive(Clone, Copy)]
pub struct Format {
    pub coding: Coding,
    /// The encoding that the header names.
    pub charset: Option<&'static encoding_rs::Encoding>,
    /// The codings that the result may have. None, to leave it uncompressed.
    pub accepted: Accepted,
}

pub enum Rewritten<B> {
    /// The origin's bytes as they came.
    Untouched(Replay<B>),
    Whole(Coding, Replay<B>),
    /// The fragment may yet turn out not to fit.
    Streaming(Coding, Box<Spliced<B>>),
}

#[derive(Default)]
pub struct Rewriter {
    prepared: PreparedPages,
    held: HeldBytes,
}

impl Rewriter {
    pub async fn rewrite<B: ByteBody>(
        &self,
        body: B,
        format: Format,
        placement: &Placement,
        supplier: Supplier,
    ) -> Rewritten<B> {
        let mut body = Replay::gather(body, &self.held).await;
        let Some(wire) = body.whole() else {
            return stream::start(body, format, placement, supplier);
        };
        let Some(page) = self.prepared.get_or_analyse(&wire, format, placement) else {
            if decode::inflates_past(format.coding, &wire, MAX_INFLATED_BYTES) {
                supplier(Err(Unsuitable::TooComplex));
                return Rewritten::Untouched(body);
            }
            return stream::start(body, format, placement, supplier);
        };
        match page.splice(format, supplier) {
            Some((coding, pieces)) => {
                body.replace_gathered(pieces);
                Rewritten::Whole(coding, body)
            }
            None => Rewritten::Untouched(body),
        }
    }
}

#[cfg(test)]
mod tests;
