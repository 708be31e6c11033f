//! An origin that records what it is asked, and answers as the test says.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use super::wire::{Connection, Message, compress};

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub fields: Vec<String>,
    pub body: Vec<u8>,
}

pub fn document(title: &str, content: &str) -> String {
    format!("<!doctype html>\n<html><head><title>{title}</title></head>\n<body>{content}</body></html>\n")
}

pub fn links_to(pages: &[&str]) -> String {
    pages.iter().map(|page| format!("<a href=\"{page}\">link</a>")).collect()
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status, fields: Vec::new(), body: Vec::new() }
    }

    pub fn file(media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::status(200) }.with(&format!("Content-Type: {media_type}"))
    }

    pub fn html(body: impl Into<Vec<u8>>) -> Self {
        Self::file("text/html", body)
    }

    pub fn page(title: &str, content: &str) -> Self {
        Self::html(document(title, content))
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::status(status).with(&format!("Location: {location}"))
    }

    pub fn with(mut self, field: &str) -> Self {
        self.fields.push(field.into());
        self
    }

    pub fn compressed(self, coding: &str) -> Self {
        Self { body: compress(coding, &self.body), ..self }.with(&format!("Content-Encoding: {coding}"))
    }

    pub fn send(&self, request: &Message, connection: &mut Connection) {
        let fields: String = self.fields.iter().flat_map(|field| [field, "\r\n"]).collect();
        let head =
            format!("HTTP/1.1 {} Said\r\n{fields}Content-Length: {}\r\n\r\n", self.status, self.body.len());
        connection
            .send([head.as_bytes(), if request.method() == "HEAD" { b"" } else { &self.body }].concat());
    }
}

/// Given the request's head. Returns whether to keep the connection.
type Handler = Arc<dyn Fn(Message, &mut Connection) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Origin {
    pub address: SocketAddr,
    /// By target, with `*` for all the others.
    routes: Arc<Mutex<HashMap<String, Handler>>>,
    /// Each with the number of its connection.
    requests: Arc<Mutex<Vec<(usize, Message)>>>,
}

impl Origin {
    /// Answers 404 to everything.
    pub fn empty() -> Self {
        Self::listening(TcpListener::bind("127.0.0.1:0").unwrap(), Connection::new)
    }

    pub fn listening(
        listener: TcpListener,
        wrap: impl Fn(std::net::TcpStream) -> Connection + Send + 'static,
    ) -> Self {
        let origin = Self {
            address: listener.local_addr().unwrap(),
            routes: Arc::default(),
            requests: Arc::default(),
        };
        origin.set("*", Reply::status(404));
        let server = origin.clone();
        std::thread::spawn(move || {
            for (number, stream) in listener.incoming().flatten().enumerate() {
                let _ = stream.set_nodelay(true);
                server.converse(number, wrap(stream));
            }
        });
        origin
    }

    /// A front page that links to `pages`, each titled "Page" and its address.
    pub fn with_pages(pages: &[&str]) -> Self {
        let origin = Self::empty();
        origin.add_pages(pages);
        origin
    }

    pub fn add_pages(&self, pages: &[&str]) {
        self.set("/", Reply::page("Home", &links_to(pages)));
        pages.iter().for_each(|page| self.set(page, Reply::page(&format!("Page {page}"), "text")));
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn set(&self, target: &str, reply: Reply) {
        self.answer(target, move |_| reply.clone());
    }

    pub fn answer(&self, target: &str, reply: impl Fn(&Message) -> Reply + Send + Sync + 'static) {
        self.script(target, move |head, connection| {
            let request = connection.read_body(head);
            reply(&request).send(&request, connection);
            true
        });
    }

    pub fn script(
        &self,
        target: &str,
        handler: impl Fn(Message, &mut Connection) -> bool + Send + Sync + 'static,
    ) {
        self.routes.lock().unwrap().insert(target.into(), Arc::new(handler));
    }

    pub fn requests(&self) -> Vec<(usize, Message)> {
        self.requests.lock().unwrap().clone()
    }

    pub fn forget_requests(&self) {
        self.requests.lock().unwrap().clear();
    }

    /// The targets that the catalog asked for, in order.
    pub fn fetched(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|(_, request)| request.is_from_catalog())
            .map(|(_, request)| request.target().into())
            .collect()
    }

    /// The head of the latest request that a visitor made.
    pub fn last(&self) -> Message {
        self.requests()
            .into_iter()
            .map(|(_, request)| request)
            .rfind(|request| !request.is_from_catalog())
            .unwrap()
    }

    pub fn converse(&self, number: usize, mut connection: Connection) {
        let origin = self.clone();
        std::thread::spawn(move || {
            while let Some(request) = connection.read_head() {
                origin.requests.lock().unwrap().push((number, request.clone()));
                let routes = origin.routes.lock().unwrap();
                let handler = routes.get(request.target()).unwrap_or(&routes["*"]).clone();
                drop(routes);
                if !handler(request, &mut connection) {
                    break;
                }
            }
        });
    }
}
