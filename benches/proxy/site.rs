//! The pages, assets and visits that the benchmark serves.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::support::Folder;

/// One page in this many, in name order, so that the catalog is complete within a minute.
const SAMPLE: usize = 4;

/// Copies a sample of one of Debian's documentation packages to `www/NAME`, and returns its targets.
fn copy_pages(folder: &Folder, name: &str, package: &str) -> Vec<String> {
    let mut files = html_files(&Path::new("/usr/share/doc").join(package).join("html"));
    files.sort();
    fs::create_dir_all(folder.path(&format!("www/{name}"))).unwrap();
    let copy = |(number, file): (usize, &PathBuf)| {
        let target = format!("/{name}/{number}.html");
        let page = fs::read(file).unwrap();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        gzip.write_all(&page).unwrap();
        folder.write(&format!("www{target}.gz"), gzip.finish().unwrap());
        folder.write(&format!("www{target}"), page);
        target
    };
    files.iter().step_by(SAMPLE).enumerate().map(copy).collect()
}

fn html_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|cause| panic!("{}: {cause}", folder.display()));
    let expand = |path: PathBuf| if path.is_dir() { html_files(&path) } else { vec![path] };
    let files = entries.flat_map(|entry| expand(entry.unwrap().path()));
    files.filter(|file| file.extension().is_some_and(|extension| extension == "html")).collect()
}

/// Writes the site, a list of targets for each workload, and a file of generated visits.
pub fn build(folder: &Folder) {
    let (python, postgres) =
        (copy_pages(folder, "python", "python3.11"), copy_pages(folder, "postgres", "postgresql-doc-15"));
    let pages = [&python[..], &postgres].concat();
    let mut random = fastrand::Rng::with_seed(1);
    for (name, size) in [("1KB", 1 << 10), ("1MB", 1 << 20)] {
        folder.write(&format!("www/{name}.png"), (0..size).map(|_| random.u8(..)).collect::<Vec<u8>>());
        folder.write(name, format!("/{name}.png"));
    }
    for (name, targets) in [("python", &python), ("postgres", &postgres), ("both", &pages)] {
        folder.write(name, targets.join("\n"));
    }
    folder.write("template", "<h2>{{ heading }}</h2>{% for link in links %}<a href=\"{{ link.url }}\">{{ link.title }}</a>{% endfor %}");
    folder.write("www/index.html", "<!doctype html><title>Documentation</title>");
    folder.write(
        "www/sitemap.xml",
        pages.iter().flat_map(|page| ["http://site.test", page, "\n"]).collect::<String>(),
    );
    let mut visit = || {
        let start = random.usize(..pages.len());
        (0..random.usize(2..8))
            .map(|_| &*pages[(start + random.usize(..16)) % pages.len()])
            .collect::<Vec<_>>()
            .join(" ")
            + "\n"
    };
    folder.write("visits", (0..30_000).map(|_| visit()).collect::<String>());
}
