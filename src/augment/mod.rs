//! The middleware in which the parts meet. Each page goes through four steps, in this order:
//!
//! 1. [`request`] keeps what matters of the request, and [`snapshot`] what the site knows just then.
//! 2. [`decide`] turns those and the response's head into a plan, or the reasons for no panel.
//! 3. [`respond`] carries the plan out.
//! 4. [`record`] logs and counts what was sent, and [`hints`] tells the catalog what the response showed.
//!
//! A view that the page's script reports takes the same steps, in [`views`], with no origin.
//!
//! Whatever fails here, the visitor gets the origin's page and a [`NoPanel`] says why.

mod activity;
mod assets;
mod body;
mod caching;
mod conditions;
mod cookies;
mod decide;
mod delivery;
mod hints;
mod per_second;
mod preview;
mod published;
mod reason;
mod recent;
mod record;
mod request;
mod respond;
mod samples;
mod service;
mod settings;
mod snapshot;
mod switch;
mod trails;
mod views;

pub use activity::Activity;
pub use body::AugmentedBody;
pub use decide::{ResponseHead, decide};
pub use delivery::Delivery;
pub use published::Published;
pub use reason::NoPanel;
pub use record::Outcome;
pub use request::PageRequest;
pub use samples::SampleReader;
pub use service::{Augment, Site};
pub use settings::Settings;
pub use snapshot::Snapshot;
pub use switch::Switch;
