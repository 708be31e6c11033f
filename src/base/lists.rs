//! Many short lists in two flat vectors.

use std::ops::Index;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lists<T = u32> {
    ends: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), items: Vec::new() }
    }
}

impl<T> Lists<T> {
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.ends.push(self.items.len() as u32);
    }

    pub fn append(&mut self, mut other: Self) {
        let base = self.items.len() as u32;
        self.ends.extend(other.ends.iter().map(|end| base + end));
        self.items.append(&mut other.items);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn get(&self, list: usize) -> Option<&[T]> {
        (list < self.len()).then(|| &self[list])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        (0..self.len()).map(|list| &self[list])
    }

    /// The items of every list, in order.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn items_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<T: Copy + Default> Lists<T> {
    /// Deals `(list, item)` pairs into `count` lists, keeping their order.
    pub fn grouped(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut ends = vec![0; count];
        pairs.clone().for_each(|(list, _)| ends[list as usize] += 1);
        let mut total = 0;
        for end in &mut ends {
            (*end, total) = (total, total + *end);
        }
        let mut items = vec![T::default(); total as usize];
        pairs.for_each(|(list, item)| {
            let end = &mut ends[list as usize];
            items[*end as usize] = item;
            *end += 1;
        });
        Self { ends, items }
    }
}

impl Lists {
    /// For each of the items `0..count`, the lists that hold it.
    pub fn transposed(&self, count: usize) -> Self {
        let pairs =
            self.iter().zip(0..).flat_map(|(items, list)| items.iter().map(move |&item| (item, list)));
        Self::grouped(count, pairs)
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    fn index(&self, list: usize) -> &[T] {
        let start = list.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.items[start as usize..self.ends[list] as usize]
    }
}

impl<T, L: IntoIterator<Item = T>> FromIterator<L> for Lists<T> {
    fn from_iter<I: IntoIterator<Item = L>>(lists: I) -> Self {
        let mut all = Self::default();
        lists.into_iter().for_each(|list| all.push(list));
        all
    }
}
