//! Reads the configuration file, and explains what is wrong with a bad one.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::ConfigFile;

const DEFAULT_FILE: &str = "proxy.toml";

impl ConfigFile {
    /// Reads `file`, or else `proxy.toml` if there is one.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let Some(path) = file.or(Some(Path::new(DEFAULT_FILE)).filter(|default| default.exists())) else {
            return Ok(Self::default());
        };
        let mut config = Self::parse(&crate::base::text::read(path)?, path)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        config.files().for_each(|file| *file = folder.join(&file));
        Ok(config)
    }

    /// `path` is for the error.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        toml::from_str(text).map_err(|error| anyhow!(explain(path, text, &error)))
    }

    /// The files named in the configuration, which are relative to its folder.
    fn files(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let mut optional = vec![&mut self.origin_ca, &mut self.tls.acme_ca];
        let mut panels = vec![&mut self.panel];
        for site in &mut self.site {
            optional.push(&mut site.origin_ca);
            panels.extend(&mut site.panel);
        }
        optional.extend(panels.into_iter().flat_map(|panel| [&mut panel.template, &mut panel.stylesheet]));
        let certificates =
            self.tls.certificates.iter_mut().flat_map(|pair| [&mut pair.certificate, &mut pair.key]);
        optional.into_iter().flatten().chain(certificates)
    }
}

fn explain(path: &Path, text: &str, error: &toml::de::Error) -> String {
    let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or(text);
    let number = before.matches('\n').count();
    let line = text.lines().nth(number).unwrap_or_default().trim();
    let message = error.message().trim().replace("unknown field", "unknown key");
    let message = match message.split('`').skip(1).step_by(2).collect::<Vec<_>>().split_first() {
        Some((key, known)) if message.starts_with("unknown key") => {
            let nearest = known.iter().min_by_key(|known| strsim::damerau_levenshtein(key, known));
            let hint = nearest.map(|nearest| format!(" The nearest is `{nearest}`.")).unwrap_or_default();
            format!("unknown key `{key}`.{hint} Keys allowed here: {}", known.join(", "))
        }
        _ => match text[before.len()..]
            .chars()
            .next()
            .filter(|next| !next.is_ascii() && !next.is_alphanumeric() || *next == '\r')
        {
            Some(odd) => format!(
                "{message}. The character here is U+{:04X}: type it again as plain text",
                u32::from(odd)
            ),
            None => message,
        },
    };
    // In a list of several lines, the key is on an earlier one.
    let key =
        text.lines().take(number + 1).filter_map(|line| line.split_once('=')).map(|(key, _)| key.trim());
    let key = key
        .filter(|key| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)))
        .last();
    let key = key.filter(|_| !line.starts_with('[')).map(|key| format!(", key `{key}`")).unwrap_or_default();
    format!("{}, line {}{key}: {message}\n  {line}", path.display(), number + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_file_shows_the_real_defaults() {
        let shipped = include_str!("../../proxy.toml");
        let expected = ConfigFile {
            origin: vec!["http://127.0.0.1:3000".parse().unwrap()],
            listen: Some(crate::base::values::ListenAddress(ConfigFile::default().listen_address())),
            ..ConfigFile::default()
        };
        assert_eq!(toml::from_str::<ConfigFile>(shipped).unwrap(), expected);
        // A setting that is switched off is `#key`, and a comment is `# text`.
        let switched_on: Vec<_> = shipped
            .lines()
            .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
            .collect();
        let public_url = Some("https://example.com/".parse().unwrap());
        assert_eq!(
            toml::from_str::<ConfigFile>(&switched_on.join("\n")).unwrap(),
            ConfigFile { public_url, ..expected }
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::base::seeded(64))]

        #[test]
        fn a_file_as_people_save_it_means_the_same(line_end in "\\n|\\r\\n|[ \\t]\\n\\n", encoding in 0..4, cut in 0usize..60) {
            let clean = "origin = \"http://a\"\n[panel]\nheading = \"Th\u{e9}\" # note\nlinks = 3";
            let text = clean.replace('\n', &line_end);
            let marked = format!("\u{feff}{text}");
            let bytes = match encoding {
                0 => text.into_bytes(),
                1 => marked.into_bytes(),
                2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &bytes).unwrap();
            proptest::prop_assert_eq!(ConfigFile::load(Some(file.path())).unwrap(), toml::from_str(clean).unwrap());
            std::fs::write(&file, [&bytes[..cut], b"\xff\xd8=", &bytes[cut..]].concat()).unwrap();
            let complaint = ConfigFile::load(Some(file.path())).map_or_else(|fault| fault.to_string(), |_| String::new());
            proptest::prop_assert!(encoding > 1 || complaint.contains(", line "), "{}", complaint);
        }
    }

    #[test]
    fn every_example_loads() {
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
        let files = crate::base::data_dir::files_in(&examples, |name| name.ends_with(".toml")).unwrap();
        assert!(!files.is_empty());
        files.iter().for_each(|file| drop(ConfigFile::load(Some(file)).unwrap()));
    }

    /// An unknown key's error lists the known ones, so this follows the types.
    #[test]
    fn the_reference_names_every_key() {
        let reference = include_str!("../../docs/configuration.md");
        let keys_of = |table: &str| -> Vec<String> {
            let error = toml::from_str::<ConfigFile>(&format!("{table}no_such_key = 1")).unwrap_err();
            let keys = error.message().strip_prefix("unknown field `no_such_key`").unwrap_or_default();
            keys.split('`').skip(1).step_by(2).map(String::from).collect()
        };
        for key in keys_of("") {
            let inner = keys_of(&if key == "site" { "[[site]]\n".into() } else { format!("[{key}]\n") });
            let section = reference.split("\n## ").find(|section| {
                section.starts_with(&format!("`[{key}]`")) || section.starts_with(&format!("`[[{key}]]`"))
            });
            assert!(section.is_some() || reference.contains(&format!("| `{key}` |")), "{key}");
            inner
                .iter()
                .for_each(|inner| assert!(section.unwrap().contains(&format!("`{inner}`")), "{key}.{inner}"));
        }
    }
}
