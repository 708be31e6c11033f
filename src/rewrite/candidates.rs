//! The learned places that a page has shown so far.
//!
//! Such a place is not taken as soon as it is passed. What follows may hold the owner's own place, a better
//! one, a password field, or a second match that shows the first to be an entry in a list.

/// A learned place is given up or taken once the page has gone on for this long after it.
const LOOKAHEAD_BYTES: usize = 64 << 10;

/// One for each of the placement's learned places.
#[derive(Default)]
pub(super) struct Candidates(Vec<Candidate>);

#[derive(Clone, Copy, Default)]
struct Candidate {
    matches: usize,
    offset: Option<usize>,
}

impl Candidates {
    pub fn new(count: usize) -> Self {
        Self(vec![Candidate::default(); count])
    }

    pub fn count_match(&mut self, index: usize) {
        if let Some(candidate) = self.0.get_mut(index) {
            candidate.matches += 1;
        }
    }

    pub fn set_offset(&mut self, index: usize, offset: usize) {
        if let Some(candidate) = self.0.get_mut(index) {
            candidate.offset = Some(offset);
        }
    }

    /// The index and the offset of the place that would be taken now.
    pub fn best(&self) -> Option<(usize, usize)> {
        self.possible().next()
    }

    /// The offset from which the page must be held back.
    pub fn earliest(&self) -> Option<usize> {
        self.possible().map(|(_, offset)| offset).min()
    }

    /// The offset at which to stop looking ahead.
    pub fn deadline(&self) -> Option<usize> {
        self.earliest().map(|offset| offset + LOOKAHEAD_BYTES)
    }

    fn possible(&self) -> impl Iterator<Item = (usize, usize)> {
        let sole = self.0.iter().enumerate().filter(|(_, candidate)| candidate.matches == 1);
        sole.filter_map(|(index, candidate)| Some((index, candidate.offset?)))
    }
}
