//! An origin whose pages differ on every request, and which is too quick to be the bottleneck.
//! Each page starts with a numbered comment, in a stored block before the page's own deflate data.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::load::pinned;
use crate::support::process::{Process, wait_for_port};
use crate::support::{Connection, Folder};

/// The argument that makes the benchmark's own program be this origin.
pub const COMMAND: &str = "differing-origin";

pub fn start(folder: &Folder, address: SocketAddr) -> Process {
    let mut command = pinned(1, std::env::current_exe().unwrap().to_str().unwrap());
    let origin = Process::start(command.args([COMMAND, &address.to_string()]).current_dir(folder.path("")));
    wait_for_port(address);
    origin
}

pub fn serve(address: &str) {
    let read = |path: String| std::fs::read(path).unwrap();
    let targets = std::fs::read_to_string("both").unwrap();
    let pages = targets
        .lines()
        .map(|target| (target, (read(format!("www{target}")), read(format!("www{target}.gz")))));
    let (pages, count): (HashMap<_, _>, _) = (pages.collect(), AtomicU64::new(0));
    let converse = |mut connection: Connection| {
        while let Some(request) = connection.read_head() {
            let ((page, gzip), comment) =
                (&pages[request.target()], format!("<!-- {} -->", count.fetch_add(1, Relaxed)));
            let (coding, body) = match request.header("accept-encoding") {
                Some(_) => ("Content-Encoding: gzip\r\n", prepend(comment.as_bytes(), gzip, page.len())),
                None => ("", [comment.as_bytes(), page].concat()),
            };
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n{coding}Content-Length: {}\r\n\r\n",
                body.len()
            );
            connection.send([head.as_bytes(), &body].concat());
        }
    };
    std::thread::scope(|threads| {
        for stream in TcpListener::bind(address).unwrap().incoming().flatten() {
            stream.set_nodelay(true).unwrap();
            threads.spawn(|| converse(Connection::new(stream)));
        }
    });
}

fn prepend(text: &[u8], gzip: &[u8], page_length: usize) -> Vec<u8> {
    let (header, rest) = gzip.split_at(10);
    let (blocks, trailer) = rest.split_at(rest.len() - 8);
    let mut crc = crc32fast::Hasher::new();
    crc.update(text);
    crc.combine(&crc32fast::Hasher::new_with_initial_len(
        u32::from_le_bytes(trailer[..4].try_into().unwrap()),
        page_length as u64,
    ));
    let (length, total) = (text.len() as u16, (text.len() + page_length) as u32);
    [
        header,
        &[0],
        &length.to_le_bytes(),
        &(!length).to_le_bytes(),
        text,
        blocks,
        &crc.finalize().to_le_bytes(),
        &total.to_le_bytes(),
    ]
    .concat()
}
