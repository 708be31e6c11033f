//! JSON lines: Caddy's, Traefik's, nginx's with its variables as keys, and Docker's wrapper.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::fields::{Fields, Name};
use super::time::Clock;
use super::{Malformed, Record};

pub const NAME: &str = "JSON";

pub enum Line<T> {
    Request(T),
    Wrapped(String),
    /// The server's own messages, which share the file.
    Other,
}

pub fn parse<T>(
    line: &[u8],
    clock: &mut Clock,
    read: &mut dyn FnMut(&Record) -> T,
) -> Result<Line<T>, Malformed> {
    let object = serde_json::from_str::<Map<String, Value>>(&String::from_utf8_lossy(line));
    let mut object = object.map_err(|_| Malformed { format: NAME, field: "object" })?;
    if let Some(Value::String(inner)) = object.remove("log").or_else(|| object.remove("MESSAGE")) {
        return Ok(Line::Wrapped(inner));
    }
    let mut values = Vec::new();
    collect(&object, "", &mut values);
    let mut fields = Fields::default();
    values.iter().for_each(|(name, value)| fields.set(*name, value.as_bytes()));
    match fields.into_record(NAME, clock) {
        Ok(record) => Ok(Line::Request(read(&record))),
        Err(_)
            if object.contains_key("level")
                && object.contains_key("msg")
                && !object.contains_key("request") =>
        {
            Ok(Line::Other)
        }
        Err(fault) => Err(fault),
    }
}

/// Gives Caddy's nested values the names that nginx would.
fn collect<'a>(object: &'a Map<String, Value>, prefix: &str, values: &mut Vec<(Name, Cow<'a, str>)>) {
    for (key, value) in object {
        let text: Cow<str> = match (&**key, value.get(0).unwrap_or(value)) {
            ("request" | "headers" | "resp_headers", Value::Object(inner)) => {
                collect(
                    inner,
                    if key == "request" {
                        ""
                    } else if key == "headers" {
                        "http_"
                    } else {
                        "sent_http_"
                    },
                    values,
                );
                continue;
            }
            (_, Value::String(text)) => text.into(),
            (_, Value::Number(number)) => number.to_string().into(),
            _ => continue,
        };
        // Before version 2.5, Caddy's `remote_addr` has a port.
        let has_port = key == "remote_addr" && text.parse::<std::net::SocketAddr>().is_ok();
        values.extend(
            Name::find(&if has_port { "client_socket".into() } else { format!("{prefix}{key}") })
                .map(|name| (name, text)),
        );
    }
}
