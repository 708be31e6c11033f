//! The lattice, or a part of it, as a Hasse diagram.

mod svg;

use std::cmp::Reverse;
use std::fmt::Write;

use foldhash::HashMap;
use serde::Serialize;

use crate::mining::Lattice;

/// As many as can be read in one picture.
pub const DRAWN_CONCEPTS: usize = 24;

#[derive(Serialize)]
pub struct Diagram<'a> {
    /// From the top down.
    pub concepts: Vec<Node<'a>>,
    /// From a concept to an immediate sub-concept, by place in `concepts`.
    edges: Vec<(usize, usize)>,
}

#[derive(Serialize)]
pub struct Node<'a> {
    pages: Vec<&'a str>,
    sessions: u32,
}

impl<'a> Diagram<'a> {
    /// The `limit` concepts with the most sessions. With `around`, of those that hold that page.
    pub fn new(lattice: &Lattice, names: &[&'a str], around: Option<u32>, limit: usize) -> Self {
        let sorted = |mut pages: Vec<u32>| {
            pages.sort_unstable();
            pages
        };
        let all = lattice.parts().iter().flat_map(|part| part.concepts());
        let mut chosen: Vec<_> =
            all.filter(|concept| around.is_none_or(|page| concept.intent.contains(&page))).collect();
        chosen.sort_by_key(|concept| Reverse(concept.support));
        let has_bottom = lattice.has_empty_bottom() && chosen.len() < limit;
        chosen.truncate(limit);
        let place: HashMap<Vec<u32>, usize> =
            chosen.iter().map(|concept| sorted(concept.intent.to_vec())).zip(0..).collect();
        let mut edges = Vec::new();
        for (parent, concept) in chosen.iter().enumerate() {
            let children =
                concept.edges().filter_map(|(added, _)| place.get(&sorted([concept.intent, added].concat())));
            edges.extend(children.map(|&child| (parent, child)));
            edges.extend((has_bottom && concept.edges().len() == 0).then_some((parent, chosen.len())));
        }
        let node = |pages: &mut dyn Iterator<Item = &'a str>, sessions| {
            let mut pages: Vec<&str> = pages.collect();
            pages.sort_unstable();
            Node { pages, sessions }
        };
        let mut concepts: Vec<Node> = chosen
            .iter()
            .map(|concept| {
                node(&mut concept.intent.iter().map(|&page| names[page as usize]), concept.support)
            })
            .collect();
        concepts.extend(has_bottom.then(|| node(&mut names.iter().copied(), 0)));
        Self { concepts, edges }
    }

    pub fn dot(&self) -> String {
        let mut dot =
            String::from("digraph lattice {\n  node [shape=box, style=rounded];\n  edge [dir=none];\n");
        for (number, concept) in self.concepts.iter().enumerate() {
            let pages: String = concept
                .pages
                .iter()
                .map(|page| page.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;") + "\\n")
                .collect();
            let _ = writeln!(dot, "  {number} [label=\"{pages}({})\"];", concept.sessions);
        }
        dot.extend(self.edges.iter().map(|(parent, child)| format!("  {parent} -> {child};\n")));
        dot + "}\n"
    }
}
