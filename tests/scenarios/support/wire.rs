//! HTTP/1 as bytes, so that tests see exactly what is sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::PATIENCE;

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// The start line and the header fields, as sent.
    pub head: String,
    pub body: Vec<u8>,
    pub trailers: String,
    /// Whether the body ended as its framing said it would.
    pub complete: bool,
}

impl Message {
    fn word(&self, place: usize) -> &str {
        self.head.split_whitespace().nth(place).unwrap_or_default()
    }

    pub fn method(&self) -> &str {
        self.word(0)
    }

    pub fn target(&self) -> &str {
        self.word(1)
    }

    pub fn status(&self) -> u16 {
        self.word(1).parse().unwrap()
    }

    pub fn headers(&self, name: &str) -> Vec<&str> {
        let fields = self.head.lines().skip(1).filter_map(|line| line.split_once(':'));
        fields.filter(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim()).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).first().copied()
    }

    pub fn is_from_catalog(&self) -> bool {
        self.header("user-agent").is_some_and(|agent| agent.starts_with("awars/"))
    }

    /// Decodes one stream only, as Chromium does.
    pub fn decoded(&self) -> Vec<u8> {
        let wire = &self.body[..];
        let mut reader: Box<dyn Read> = match self.header("content-encoding") {
            Some("gzip") => Box::new(flate2::read::GzDecoder::new(wire)),
            Some("br") => Box::new(brotli::Decompressor::new(wire, 4096)),
            Some("zstd") => Box::new(zstd::Decoder::new(wire).unwrap().single_frame()),
            _ => Box::new(wire),
        };
        let mut decoded = Vec::new();
        reader.read_to_end(&mut decoded).unwrap();
        decoded
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.decoded()).into_owned()
    }

    /// The panel, if there is one, and the page without it.
    pub fn split(&self) -> (Option<String>, Vec<u8>) {
        let mut page = self.decoded();
        let starts: Vec<usize> = memchr::memmem::find_iter(&page, "<nav id=\"awars-panel\"").collect();
        assert!(starts.len() <= 1, "more than one panel");
        let panel = starts.first().map(|&start| {
            let end = start + memchr::memmem::find(&page[start..], b"</nav>").unwrap() + "</nav>".len();
            String::from_utf8(page.drain(start..end).collect()).unwrap()
        });
        (panel, page)
    }

    pub fn panel(&self) -> Option<String> {
        self.split().0
    }

    /// Each link's address and text, as written in the panel.
    pub fn labelled_links(&self) -> Vec<(String, String)> {
        let link = regex::Regex::new(r#"<a href="([^"]*)"[^>]*>(.*?)</a>"#).unwrap();
        link.captures_iter(&self.panel().unwrap_or_default())
            .map(|found| (found[1].into(), found[2].into()))
            .collect()
    }

    pub fn links(&self) -> Vec<String> {
        self.labelled_links().into_iter().map(|(address, _)| address).collect()
    }

    pub fn sorted_links(&self) -> Vec<String> {
        let mut links = self.links();
        links.sort();
        links
    }
}

pub fn compress(coding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut reader: Box<dyn Read> = match coding {
        "gzip" => Box::new(flate2::read::GzEncoder::new(bytes, flate2::Compression::fast())),
        "br" => Box::new(brotli::CompressorReader::new(bytes, 4096, 2, 20)),
        "bzip2" => Box::new(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast())),
        "xz" => {
            let mut writer =
                lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
            writer.write_all(bytes).unwrap();
            return writer.finish().unwrap();
        }
        "zstd" => Box::new(zstd::stream::read::Encoder::new(bytes, 1).unwrap()),
        _ => Box::new(bytes),
    };
    let mut compressed = Vec::new();
    reader.read_to_end(&mut compressed).unwrap();
    compressed
}

pub trait Stream: Read + Write + Send {}

impl<S: Read + Write + Send> Stream for S {}

pub struct Connection(pub BufReader<Box<dyn Stream>>);

impl Connection {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    pub fn to(address: SocketAddr) -> Self {
        Self::new(connect(address))
    }

    /// The other side may have hung up, which the test sees when it reads.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let _ = self.0.get_mut().write_all(bytes.as_ref()).and_then(|()| self.0.get_mut().flush());
        self
    }

    pub fn send_chunk(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.send([format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
    }

    /// `None` if the connection has ended.
    pub fn read_head(&mut self) -> Option<Message> {
        Some(Message { head: self.read_block().ok()?, ..Message::default() })
    }

    pub fn read_response(&mut self) -> Message {
        let head = self.read_head().expect("no response");
        self.read_body(head)
    }

    pub fn read_body(&mut self, mut message: Message) -> Message {
        message.complete = self.fill(&mut message).is_ok();
        message
    }

    /// Empty for the last chunk.
    pub fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        let mut chunk = vec![0; usize::from_str_radix(line.trim(), 16).map_err(io::Error::other)?];
        if !chunk.is_empty() {
            self.0.read_exact(&mut chunk)?;
            self.0.read_exact(&mut [0; 2])?;
        }
        Ok(chunk)
    }

    /// Waits for the other side to hang up. False if it sends something instead.
    pub fn is_closed(&mut self) -> bool {
        self.0.fill_buf().map_or_else(|cause| cause.kind() != io::ErrorKind::WouldBlock, <[u8]>::is_empty)
    }

    fn fill(&mut self, message: &mut Message) -> io::Result<()> {
        let is_response = message.head.starts_with("HTTP/");
        if is_response && matches!(message.status(), 100..200 | 204 | 304) {
            Ok(())
        } else if message.header("transfer-encoding").is_some() {
            while let chunk @ [_, ..] = &self.read_chunk()?[..] {
                message.body.extend(chunk);
            }
            self.read_block().map(|trailers| message.trailers = trailers)
        } else if let Some(length) = message.header("content-length").map(|length| length.parse().unwrap()) {
            let read = self.0.by_ref().take(length).read_to_end(&mut message.body)?;
            if read as u64 == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        } else if is_response {
            self.0.read_to_end(&mut message.body).map(drop)
        } else {
            Ok(())
        }
    }

    /// Lines up to an empty one.
    fn read_block(&mut self) -> io::Result<String> {
        let mut block = Vec::new();
        loop {
            match self.0.read_until(b'\n', &mut block)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                2 => return Ok(String::from_utf8_lossy(&block[..block.len() - 2]).into_owned()),
                _ => {}
            }
        }
    }
}

pub fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// A request head. `Host` is added unless `fields` has it.
pub fn head(method: &str, target: &str, host: impl std::fmt::Display, fields: &[&str]) -> String {
    let host = if fields.iter().any(|field| field.starts_with("Host:")) {
        String::new()
    } else {
        format!("Host: {host}\r\n")
    };
    format!(
        "{method} {target} HTTP/1.1\r\n{host}{}\r\n",
        fields.iter().flat_map(|field| [field, "\r\n"]).collect::<String>()
    )
}

pub fn get(address: SocketAddr, target: &str, fields: &[&str]) -> Message {
    Connection::to(address).send(head("GET", target, address, fields)).read_response()
}

/// The field by which the browser of the person with this number names itself.
pub fn agent(person: usize) -> String {
    format!("User-Agent: Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/{person}.0")
}

pub fn visit(address: SocketAddr, person: usize, target: &str, fields: &[&str]) -> Message {
    get(address, target, &[&[&agent(person), "Accept: text/html"], fields].concat())
}
