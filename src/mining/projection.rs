//! The sessions of one concept, cut down to the pages that could still extend it.
//!
//! Large extents are rows of pages. Nearly all concepts have small ones, which fit a machine word
//! for each page, so that intersecting is one instruction.

use std::ops::Range;

use crate::base::lists::Lists;

/// A frequent page outside the concept's intent.
#[derive(Clone, Copy)]
pub struct Column {
    pub page: u32,
    /// How many of the concept's sessions hold the page.
    pub support: u32,
    /// Which ones, if the projection is small. Otherwise its rows share the bits.
    mask: Mask,
}

type Mask = u128;

pub struct Projection {
    /// In ascending order of page.
    pub columns: Vec<Column>,
    table: Option<Table>,
}

struct Table {
    /// Column numbers, ascending.
    rows: Lists,
    weights: Vec<u32>,
    rows_of_column: Lists,
}

impl Projection {
    /// Takes rows of page numbers, and the support of each page.
    pub fn new(rows: Lists, weights: Vec<u32>, supports: &[u32]) -> Self {
        let columns = supports.iter().zip(0..).map(|(&support, page)| Column { page, support, mask: 0 });
        Self::with_table(columns.collect(), rows, weights)
    }

    fn with_table(mut columns: Vec<Column>, rows: Lists, weights: Vec<u32>) -> Self {
        for (row, number) in rows.iter().zip(0u32..) {
            row.iter().for_each(|&column| columns[column as usize].mask |= 1 << (number % Mask::BITS));
        }
        let rows_of_column = rows.transposed(columns.len());
        Self { columns, table: Some(Table { rows, weights, rows_of_column }) }
    }

    /// Sets `closure` to the columns, `column` included, found in every session that has `column`.
    /// Returns the steps taken.
    pub fn closure(&self, column: usize, closure: &mut Vec<u32>) -> usize {
        closure.clear();
        let own = self.columns[column];
        let may_cover = |other: &Column| own.mask & !other.mask == 0;
        let Some(table) = &self.table else {
            // Mostly it is alone, and counting has no branch to mispredict.
            if self.columns.iter().filter(|other| may_cover(other)).count() == 1 {
                closure.push(column as u32);
            } else {
                closure.extend(
                    (0..).zip(&self.columns).filter(|(_, other)| may_cover(other)).map(|(number, _)| number),
                );
            }
            return self.columns.len() / 4 + 1;
        };
        let rows = &table.rows_of_column[column];
        let may_cover = |other: &Column| (other.support >= own.support) & may_cover(other);
        closure.extend(
            table.rows[rows[0] as usize].iter().filter(|&&other| may_cover(&self.columns[other as usize])),
        );
        let mut steps = closure.len();
        for &row in &rows[1..] {
            if closure.len() == 1 {
                break;
            }
            steps += closure.len();
            let row = &table.rows[row as usize];
            closure.retain(|other| row.binary_search(other).is_ok());
        }
        steps
    }

    /// The projection on the sessions that have `column`, with the columns whose support there is in
    /// `kept`, and the steps taken.
    /// `tally` is scratch space, all zero before and after.
    pub fn narrow(&self, column: usize, kept: Range<u32>, tally: &mut Vec<u32>) -> (Self, usize) {
        let Column { support: extent, mask, .. } = self.columns[column];
        let extends = |support: u32| kept.contains(&support);
        let Some(table) = &self.table else {
            let (mut columns, mut count) = (self.columns.clone(), 0);
            // Each is written and only some are counted, which needs no branch.
            for other in &self.columns {
                let support = (other.mask & mask).count_ones();
                columns[count] = Column { page: other.page, support, mask: other.mask & mask };
                count += usize::from(extends(support));
            }
            columns.truncate(count);
            return (Self { columns, table: None }, self.columns.len());
        };
        let rows = table.rows_of_column[column]
            .iter()
            .map(|&row| (&table.rows[row as usize], table.weights[row as usize]));

        tally.resize(tally.len().max(self.columns.len()), 0);
        let (mut touched, mut steps) = (Vec::new(), 0);
        for (row, weight) in rows.clone() {
            steps += row.len();
            for &other in row {
                if tally[other as usize] == 0 {
                    touched.push(other);
                }
                tally[other as usize] += weight;
            }
        }
        touched.retain(|&other| {
            let support = &mut tally[other as usize];
            if !extends(*support) {
                *support = 0;
            }
            *support > 0
        });
        touched.sort_unstable();
        // From here on, the tally holds each kept column's new number plus one.
        let renumber = |(&other, number): (&u32, u32)| Column {
            page: self.columns[other as usize].page,
            support: std::mem::replace(&mut tally[other as usize], number),
            mask: 0,
        };
        let mut columns: Vec<Column> = touched.iter().zip(1..).map(renumber).collect();
        let renumbered = |other: &u32| tally[*other as usize].checked_sub(1);

        let narrowed = if columns.is_empty() {
            Self { columns, table: None }
        } else if extent <= Mask::BITS {
            let mut next_bit = 0;
            for (row, weight) in rows {
                let bits = (Mask::MAX >> (Mask::BITS - weight)) << next_bit;
                row.iter().filter_map(renumbered).for_each(|kept| columns[kept as usize].mask |= bits);
                next_bit += weight;
            }
            Self { columns, table: None }
        } else {
            let kept_rows = rows.clone().map(|(row, _)| row.iter().filter_map(renumbered)).collect();
            Self::with_table(columns, kept_rows, rows.map(|(_, weight)| weight).collect())
        };
        touched.iter().for_each(|&other| tally[other as usize] = 0);
        (narrowed, steps * 3)
    }
}
