//! Makes a record from named values, whichever server named them.

use std::borrow::Cow;

use strum::EnumCount;

use super::common::{read_request, unescape};
use super::time::{Clock, number};
use super::{Malformed, Record};
use crate::access_log::Ident;
use crate::message::purpose::Purpose;

#[derive(Clone, Copy, EnumCount)]
enum Field {
    Address,
    /// An address and port, with no brackets around IPv6.
    Socket,
    ForwardedFor,
    Host,
    Time,
    Date,
    Request,
    Method,
    Target,
    Query,
    Status,
    Bytes,
    Agent,
    ContentType,
    Destination,
    Purpose,
    User,
}

/// As nginx, Caddy, Traefik and W3C logs name them, in lower case with `_` for `-`. Of two names
/// for one field, the earlier wins.
#[rustfmt::skip]
const NAMES: [(Field, &[&str]); Field::COUNT] = [
    (Field::Address, &["client_ip", "remote_ip", "remote_addr", "clienthost", "c_ip", "client", "ip"]),
    (Field::Socket, &["client_socket", "clientaddr"]),
    (Field::ForwardedFor, &["http_x_forwarded_for", "proxy_add_x_forwarded_for", "x_forwarded_for", "cs(x_forwarded_for)", "http_cf_connecting_ip", "http_x_real_ip"]),
    (Field::Host, &["x_host_header", "host", "http_host", "requesthost", "cs_host", "cs(host)", "server_name"]),
    (Field::Time, &["time_iso8601", "time_local", "msec", "ts", "startutc", "@timestamp", "timestamp", "spaced_time", "time"]),
    (Field::Date, &["date", "date_local"]),
    (Field::Request, &["request"]),
    (Field::Method, &["request_method", "requestmethod", "cs_method", "method"]),
    (Field::Target, &["request_uri", "requestpath", "cs_uri_stem", "cs_uri", "uri", "document_uri", "url", "path"]),
    (Field::Query, &["args", "query_string", "cs_uri_query"]),
    (Field::Status, &["status", "downstreamstatus", "sc_status", "status_code"]),
    (Field::Bytes, &["body_bytes_sent", "bytes_sent", "size", "downstreamcontentsize", "sc_bytes", "bytes"]),
    (Field::Agent, &["http_user_agent", "user_agent", "request_user_agent", "cs(user_agent)"]),
    (Field::ContentType, &["sent_http_content_type", "downstream_content_type", "sc_content_type"]),
    (Field::Destination, &["http_sec_fetch_dest", "request_sec_fetch_dest"]),
    (Field::Purpose, &["http_sec_purpose", "http_purpose", "request_sec_purpose"]),
    (Field::User, &["remote_user", "user_id", "clientusername", "cs_username"]),
];

/// A known name: its field, and its place among that field's names.
#[derive(Clone, Copy)]
pub struct Name(Field, usize);

impl Name {
    pub fn find(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase().replace('-', "_");
        NAMES
            .iter()
            .find_map(|(field, names)| Some(Self(*field, names.iter().position(|known| *known == name)?)))
    }
}

#[derive(Default)]
pub struct Fields<'a>([Option<(usize, &'a [u8])>; Field::COUNT]);

impl<'a> Fields<'a> {
    pub fn set(&mut self, Name(field, place): Name, value: &'a [u8]) {
        let slot = &mut self.0[field as usize];
        // That there is no user is worth knowing.
        let is_known = !matches!(value, b"" | b"-") || matches!(field, Field::User);
        if is_known && slot.is_none_or(|(held, _)| place < held) {
            *slot = Some((place, value));
        }
    }

    fn get(&self, field: Field) -> Option<&'a [u8]> {
        self.0[field as usize].map(|(_, value)| value)
    }

    fn purpose(&self) -> Purpose {
        let headers = [("sec-purpose", Field::Purpose), ("sec-fetch-dest", Field::Destination)];
        Purpose::of_fields(headers.into_iter().filter_map(|(name, field)| Some((name, self.get(field)?))))
    }

    pub fn into_record(self, format: &'static str, clock: &mut Clock) -> Result<Record<'a>, Malformed> {
        let get = |field| self.get(field);
        let lacks = |field| Malformed { format, field };
        let time = get(Field::Time).ok_or(lacks("time"))?;
        let is_clock_only = time.len() <= "09:00:00.000".len() && time.contains(&b':');
        let time = match get(Field::Date).filter(|_| is_clock_only) {
            Some(date) => clock.any(&[date, b" ", time].concat()),
            None => clock.any(time),
        };
        let without_port =
            |socket: &'a [u8]| &socket[..memchr::memrchr(b':', socket).unwrap_or(socket.len())];
        let address =
            get(Field::Address).or(get(Field::Socket).map(without_port)).or(get(Field::ForwardedFor));
        let mut record = Record {
            time: time.ok_or(lacks("time"))?,
            address: address.ok_or(lacks("client"))?,
            status: get(Field::Status)
                .and_then(number)
                .filter(|&status| status < 1000)
                .ok_or(lacks("status"))? as u16,
            forwarded_for: get(Field::ForwardedFor).unwrap_or_default(),
            host: get(Field::Host).unwrap_or_default(),
            bytes: get(Field::Bytes).and_then(number).unwrap_or(0),
            agent: unescape(get(Field::Agent).unwrap_or_default()),
            content_type: get(Field::ContentType).unwrap_or_default(),
            has_no_user: matches!(get(Field::User), Some(b"" | b"-")),
            ident: Ident::of_purpose(self.purpose()),
            ..Record::default()
        };
        match (get(Field::Request), get(Field::Target)) {
            (Some(request), _) => read_request(request, &mut record),
            (None, Some(target)) => {
                record.method = get(Field::Method).unwrap_or(b"GET");
                record.target = unescape(target);
                if let Some(query) = get(Field::Query).filter(|_| !target.contains(&b'?')) {
                    record.target = Cow::Owned(
                        [&record.target, &b"?"[..], query.strip_prefix(b"?").unwrap_or(query)].concat(),
                    );
                }
            }
            // A server logs this for a connection on which no request came.
            (None, None) if record.status >= 400 => {}
            (None, None) => return Err(lacks("request")),
        }
        Ok(record)
    }
}
