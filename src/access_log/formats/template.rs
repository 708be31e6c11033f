//! A format given as an nginx `log_format` or Apache `LogFormat` string.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use super::fields::{Fields, Name};
use super::time::Clock;
use super::{Malformed, Record};

#[derive(Clone)]
pub struct Template {
    name: &'static str,
    pattern: regex::bytes::Regex,
    /// One for each of the pattern's groups.
    names: Vec<Name>,
}

/// Formats of their own that are recognised without being named.
pub fn well_known() -> &'static [Template] {
    const BALANCER: &str =
        "$time_iso8601 $a $client_socket $b $c $d $e $status $f $g $bytes \"$request\" \"$http_user_agent\"";
    const MANAGER: &str =
        "$request_method $scheme $host \"$request_uri\" [Client $remote_addr] [Length $bytes] [Gzip $a]";
    static KNOWN: LazyLock<[Template; 4]> = LazyLock::new(|| {
        [
            format!("$type {BALANCER}"),
            BALANCER.to_owned(),
            format!("[$time_local] $a $b $status - {MANAGER} [Sent-to $c] \"$http_user_agent\""),
            format!("[$time_local] $status - {MANAGER} \"$http_user_agent\""),
        ]
        .map(|format| format.parse().expect("a valid format"))
    });
    &*KNOWN
}

impl Template {
    pub(super) fn parse<'a>(&self, line: &'a [u8], clock: &mut Clock) -> Result<Record<'a>, Malformed> {
        let groups = self
            .pattern
            .captures(line)
            .ok_or(Malformed { format: self.name, field: "line of that shape" })?;
        let mut fields = Fields::default();
        for (&name, value) in self.names.iter().zip(groups.iter().skip(1).flatten()) {
            fields.set(name, value.as_bytes());
        }
        fields.into_record(self.name, clock)
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            r"\$\{(\w+)\}|\$(\w+)|%[<>!\d,]*(?:\{([^}]*)\})?[<>]?([a-zA-Z])".parse().expect("a valid pattern")
        });
        let format = without_directive(text.trim());
        let mut pattern = String::from("(?s-u)^");
        let mut variables = Vec::new();
        let mut from = 0;
        for found in PLACEHOLDER.captures_iter(&format) {
            let whole = found.get_match();
            let part = |group| found.get(group).map(|part| part.as_str());
            let variable = part(1).or(part(2)).map_or_else(
                || apache_variable(part(4).unwrap_or_default(), part(3)),
                |name| Ok(name.to_owned()),
            )?;
            let value = match (&*variable, format[whole.end()..].chars().next()) {
                ("time_local", _) => r"\[?\S+ [+-]\d{4}\]??",
                ("spaced_time", _) => r"\S+ [\d:]+",
                ("is_args", _) => r"\??",
                ("query_string", _) if whole.as_str().starts_with('%') => r#"(?:\?[^\s"]*)?"#,
                (_, Some('"')) => r#"(?:[^"\\]|\\.)*"#,
                (_, None) => ".*",
                // A path, with its query straight after.
                ("uri" | "document_uri", Some('$' | '%')) => r#"[^?\s"|;]*"#,
                // A list of hops has spaces in it.
                (_, Some(' ')) => r"(?:[^ ]+, )*[^ ]*",
                _ => ".*?",
            };
            let known = Name::find(&variable);
            pattern += &format!(
                "{}({}{value})",
                regex::escape(&format[from..whole.start()]),
                if known.is_some() { "" } else { "?:" }
            );
            variables.extend(known.map(|name| (name, variable)));
            from = whole.end();
        }
        pattern += &regex::escape(&format[from..]);
        // Servers add columns over time, so more may follow.
        let pattern =
            regex::bytes::Regex::new(&(pattern + r"(?:\s|$)")).map_err(|cause| cause.to_string())?;
        let mut sample = Fields::default();
        for (name, variable) in &variables {
            sample.set(*name, if variable == "status" { b"200" } else { b"1773133200" });
        }
        sample
            .into_record("", &mut Clock::default())
            .map_err(|fault| format!("this log format has no {}", fault.field))?;
        Ok(Self {
            name: "the one given",
            pattern,
            names: variables.into_iter().map(|(name, _)| name).collect(),
        })
    }
}

/// The format itself, if the whole directive was pasted from the server's configuration.
fn without_directive(text: &str) -> String {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| r#"'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)""#.parse().expect("a valid pattern"));
    let is_directive = ["log_format ", "LogFormat ", "'"].iter().any(|start| text.starts_with(start));
    let joined = is_directive
        .then(|| STRING.captures_iter(text).map(|string| string.extract::<1>().1[0]).collect::<String>());
    joined.as_deref().unwrap_or(text).replace("\\\"", "\"").replace("\\t", "\t")
}

/// nginx's name for an Apache directive such as `%h` or `%{User-Agent}i`.
fn apache_variable(letter: &str, argument: Option<&str>) -> Result<String, String> {
    Ok(match (letter, argument) {
        ("i", Some(header)) => return Ok(format!("http_{header}")),
        ("o", Some(header)) => return Ok(format!("sent_http_{header}")),
        ("t", None) => "time_local",
        (
            "t",
            Some(
                "sec"
                | "msec"
                | "usec"
                | "%s"
                | "%Y-%m-%dT%H:%M:%S%z"
                | "%FT%T%z"
                | "%Y-%m-%dT%H:%M:%SZ"
                | "%Y-%m-%dT%H:%M:%S",
            ),
        ) => "timestamp",
        ("t", Some("%d/%b/%Y:%H:%M:%S %z" | "%d/%b/%Y:%T %z")) => "time_local",
        ("t", Some("%Y-%m-%d %H:%M:%S" | "%F %T")) => "spaced_time",
        ("t", Some("msec_frac" | "usec_frac" | "%z")) => "unused",
        ("t", Some(other)) => return Err(format!("the time format `{other}` is not supported")),
        ("h" | "a", _) => "remote_addr",
        ("u", _) => "remote_user",
        ("r", _) => "request",
        ("m", _) => "request_method",
        ("U", _) => "uri",
        ("q", _) => "query_string",
        ("s", _) => "status",
        ("b" | "B", _) => "body_bytes_sent",
        ("O", _) => "bytes_sent",
        ("v" | "V", _) => "server_name",
        _ => "unused",
    }
    .to_owned())
}
