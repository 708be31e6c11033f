//! Which of a site's pages are in the same folder.

use foldhash::HashSet;

/// The folder of each page. `None` at the top of the site, where being side by side says nothing.
///
/// `/blog/tea/` is a post in `/blog`, as `/blog/tea.html` would be. But where other pages lie below
/// it, it is their index and belongs with them.
pub fn folders<'a>(pages: &[&'a str]) -> Vec<Option<&'a str>> {
    let paths = || pages.iter().map(|&page| page.split_once('?').map_or(page, |(path, _)| path));
    let parents: HashSet<&str> = paths().filter_map(parent).collect();
    let folder = |path: &'a str| match path.strip_suffix('/') {
        Some(own) if parents.contains(own) => Some(own),
        _ => parent(path),
    };
    paths().map(folder).collect()
}

fn parent(path: &str) -> Option<&str> {
    let (parent, _) = path.trim_end_matches('/').rsplit_once('/')?;
    (!parent.is_empty()).then_some(parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn posts_and_their_index_share_a_folder_however_their_addresses_end() {
        let pages = ["/blog/", "/blog/tea.html", "/blog/pots/", "/blog/cups?from=/a/b"];
        assert_eq!(folders(&pages), [Some("/blog"); 4]);
    }

    #[test]
    fn the_top_of_the_site_is_no_folder() {
        assert_eq!(folders(&["/", "/about", "/contact/", "Tea"]), [None; 4]);
    }
}
