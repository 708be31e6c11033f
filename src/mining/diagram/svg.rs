//! Lays a diagram out in rows, each concept below all its parents, and draws it.

use minijinja::{Environment, context};

use super::{Diagram, Node};

const MAX_LINES: usize = 5;
const MAX_LINE_CHARS: usize = 34;
const CHAR_WIDTH: f32 = 7.3;
const LINE_HEIGHT: f32 = 15.0;
const GAP: f32 = 16.0;
const ROW_GAP: f32 = 56.0;
const SWEEPS: usize = 8;

#[derive(Default, serde::Serialize)]
struct Card {
    lines: Vec<String>,
    /// The middle of its top edge.
    x: f32,
    y: f32,
    width: f32,
    height: f32,
    sessions: u32,
    full: String,
}

impl Card {
    fn new(Node { pages, sessions }: &Node) -> Self {
        let visible = |text: &str| {
            text.replace(
                |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'),
                "\u{fffd}",
            )
        };
        let mut lines: Vec<String> = Vec::new();
        for (shown, page) in pages.iter().enumerate() {
            // The end of an address tells more than its start.
            let excess = page.chars().count().saturating_sub(MAX_LINE_CHARS);
            let page = visible(&if excess > 0 {
                format!("\u{2026}{}", String::from_iter(page.chars().skip(excess + 1)))
            } else {
                page.to_string()
            });
            let has_room = lines.len() < MAX_LINES;
            match lines.last_mut() {
                Some(line) if line.len() + page.len() < MAX_LINE_CHARS * 2 / 3 => line.extend([", ", &page]),
                _ if has_room => lines.push(page),
                _ => {
                    lines.push(format!("and {} more", pages.len() - shown));
                    break;
                }
            }
        }
        lines.extend(lines.is_empty().then(|| "\u{2205}".into()));
        let width =
            lines.iter().map(|line| line.chars().count()).fold(11, usize::max) as f32 * CHAR_WIDTH + GAP;
        let (height, full) =
            ((lines.len() + 1) as f32 * LINE_HEIGHT + 12.0, visible(&pages[..pages.len().min(50)].join(" ")));
        Self { lines, width, height, sessions: *sessions, full, ..Self::default() }
    }
}

impl Diagram<'_> {
    pub fn svg(&self) -> Result<String, minijinja::Error> {
        let mut cards: Vec<Card> = self.concepts.iter().map(Card::new).collect();
        let (mut depths, mut neighbours) = (vec![0; cards.len()], vec![Vec::new(); cards.len()]);
        // Parents come before their children, and the edges are in order of parent.
        for &(parent, child) in &self.edges {
            depths[child] = depths[child].max(depths[parent] + 1);
            neighbours[parent].push(child);
            neighbours[child].push(parent);
        }
        let mut rows = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
        depths.iter().enumerate().for_each(|(card, &depth)| rows[depth].push(card));
        let span =
            |row: &[usize], cards: &[Card]| row.iter().map(|&card| cards[card].width + GAP).sum::<f32>();
        let (width, mut height) = (rows.iter().map(|row| span(row, &cards)).fold(GAP, f32::max) + GAP, 0.0);
        for sweep in 0..SWEEPS {
            height = GAP;
            for row in &mut rows {
                // Each card moves towards the middle of its neighbours, which untangles the lines.
                let pull = |&card: &usize| {
                    neighbours[card].iter().map(|&other| cards[other].x).sum::<f32>()
                        / neighbours[card].len().max(1) as f32
                };
                if sweep > 0 {
                    row.sort_by(|a, b| pull(a).total_cmp(&pull(b)));
                }
                let spare = ((width - span(row, &cards)) / row.len() as f32).min(width / 6.0);
                let mut x = (width - span(row, &cards) - spare * row.len() as f32) / 2.0;
                for &card in &*row {
                    let room = cards[card].width + GAP + spare;
                    (cards[card].x, cards[card].y) = ((x + room / 2.0).round(), height);
                    x += room;
                }
                height += row.iter().map(|&card| cards[card].height).fold(0.0, f32::max) + ROW_GAP;
            }
        }
        let height = height - ROW_GAP + GAP;
        Environment::new().render_named_str(
            "lattice.xml",
            include_str!("lattice.svg"),
            context! { cards, edges => self.edges, width, height, LINE_HEIGHT },
        )
    }
}
