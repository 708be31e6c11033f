//! A module imports only from lower layers. The layers are those in the table of docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn layers() -> BTreeMap<String, u32> {
    let row = Regex::new(r"(?m)^\| (\d+) \| `(\w+)` \|").unwrap();
    let rows = row.captures_iter(include_str!("../docs/architecture.md"));
    rows.map(|row| (row[2].to_owned(), row[1].parse().unwrap())).collect()
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// What a file names at the crate's root, by `crate::` or by climbing there with `super::`.
/// `depth` is 1 for a top-level module's own file.
fn named_at_root(source: &str, depth: usize) -> BTreeSet<String> {
    let token =
        Regex::new(r#"(?s)//[^\n]*|r#".*?"\#|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\w+|::|[{},*;]"#).unwrap();
    let tokens: Vec<&str> = token.find_iter(source).map(|found| found.as_str()).collect();
    let mut names = BTreeSet::new();
    // For each open brace, whether it is that of a module within the file.
    let mut braces = Vec::new();
    for (at, &token) in tokens.iter().enumerate() {
        match token {
            "{" => braces.push(at >= 2 && tokens[at - 2] == "mod"),
            "}" => drop(braces.pop()),
            "crate" if tokens[at + 1] == "::" => names.extend(first_segments(&tokens[at + 2..])),
            "super" => {
                let climbs = tokens[at..].chunks(2).take_while(|pair| *pair == ["super", "::"]).count();
                if climbs == depth + braces.iter().filter(|&&is_module| is_module).count() {
                    names.extend(first_segments(&tokens[at + 2 * climbs..]));
                }
            }
            _ => {}
        }
    }
    names
}

/// The first segment of a path, or of each path in a group such as `{a, b::{c, d}}`.
fn first_segments(tokens: &[&str]) -> Vec<String> {
    if tokens[0] != "{" {
        return vec![tokens[0].into()];
    }
    let mut segments = Vec::new();
    let mut nesting = 0;
    for pair in tokens.windows(2) {
        match pair[0] {
            "{" => nesting += 1,
            "}" if nesting == 1 => break,
            "}" => nesting -= 1,
            _ => {}
        }
        if nesting == 1 && matches!(pair[0], "{" | ",") && pair[1] != "}" {
            segments.push(pair[1].into());
        }
    }
    segments
}

#[test]
fn the_top_of_src_has_the_entry_files_and_one_folder_for_each_module_in_the_table() {
    let entries = fs::read_dir(source_folder()).unwrap();
    let found: BTreeSet<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    let expected = layers().into_keys().chain(["lib.rs".into(), "main.rs".into()]).collect();
    assert_eq!(found, expected);
}

#[test]
fn a_module_imports_only_from_lower_layers() {
    let layers = layers();
    let mut breaches = Vec::new();
    for (module, layer) in &layers {
        for file in rust_files(&source_folder().join(module)) {
            let path = file.strip_prefix(source_folder()).unwrap();
            let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
            for name in named_at_root(&fs::read_to_string(&file).unwrap(), depth) {
                // What lib.rs exports is in no layer, and so is off limits too.
                if name != *module && layers.get(&name).is_none_or(|other| other >= layer) {
                    breaches.push(format!("{} uses {name}", path.display()));
                }
            }
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}

#[test]
fn every_way_to_name_another_module_is_seen() {
    let source = r#"
        use crate::{one, two::{inner, other}};
        use super::sibling;
        use super::super::three;
        // crate::commented
        pub(crate) fn call() { crate::four::run("crate::quoted", '"'); }
        mod tests { use super::super::neighbour; use super::super::super::five; }
    "#;
    assert_eq!(Vec::from_iter(named_at_root(source, 2)), ["five", "four", "one", "three", "two"]);
}
