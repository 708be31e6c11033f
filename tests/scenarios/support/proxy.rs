//! The awars binary, run in a folder of its own.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use super::process::{Process, free_address};
use super::{Connection, Message, Origin, wait_until, wire};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With this `proxy.toml`, and a model mined from three of each of `visits`.
    pub fn trained(config: &str, visits: &[&str]) -> Self {
        let folder = Self::new();
        folder.write("proxy.toml", format!("mining.automatic = false\n{config}"));
        folder.learn(visits);
        folder
    }

    /// Mines lattice rules, whose links are easy to foresee. Each page is also read alone, since
    /// pages that are only ever read together give no rule.
    pub fn learn(&self, visits: &[&str]) {
        let alone =
            visits.iter().flat_map(|visit| visit.split(' ')).collect::<std::collections::BTreeSet<_>>();
        self.write(
            "visits",
            format!("{}\n", visits.join("\n")).repeat(3) + &Vec::from_iter(alone).join("\n"),
        );
        self.run("mine visits --input-format sessions --engine wul");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `arguments` are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_awars"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn output(&self, arguments: &str, input: &[u8]) -> Output {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap()
    }

    /// What a successful command prints as its result.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        let output = self.output(arguments, b"");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What a failing command says.
    #[track_caller]
    pub fn fail(&self, arguments: &str) -> String {
        let output = self.output(arguments, b"");
        assert!(!output.status.success(), "`{arguments}` succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn serve(self, arguments: &str) -> Proxy {
        let mut command = self.command(&format!("serve --admin 127.0.0.1:0 {arguments}"));
        Proxy::start(self, command.env("AWARS_LISTEN", "127.0.0.1:0"))
    }

    /// With its own address as `public_url`, so that forwarded requests get links too.
    pub fn serve_in_public(self, origin: &Origin) -> Proxy {
        let address = free_address();
        self.serve(&format!("--origin {} --listen {address} --public-url http://{address}", origin.url()))
            .ready()
    }

    /// Returns once the catalog has fetched all that it can.
    pub fn serve_ready(self, origin: &Origin) -> Proxy {
        self.serve(&format!("--origin {}", origin.url())).ready()
    }
}

pub struct Proxy {
    pub process: Process,
    pub folder: Folder,
    pub address: SocketAddr,
}

impl Proxy {
    pub fn start(folder: Folder, command: &mut Command) -> Self {
        let process = Process::start(command);
        Self { address: address_after(&process, "listening on http://"), process, folder }
    }

    /// With no model.
    pub fn before(origin: &Origin, config: &str) -> Self {
        let folder = Folder::new();
        folder.write("proxy.toml", config);
        folder.serve(&format!("--origin {}", origin.url()))
    }

    /// A site whose `/a` and `/b` are recommended on each other and on `/case`, which nothing links to.
    pub fn with_panel(config: &str) -> (Origin, Self) {
        let origin = Origin::with_pages(&["/a", "/b"]);
        let proxy = Folder::trained(config, &["/a /b", "/case /a /b"]).serve_ready(&origin);
        (origin, proxy)
    }

    pub fn ready(self) -> Self {
        self.wait_for_metric("catalog_complete", 1);
        self
    }

    pub fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.address)
    }

    pub fn get(&self, target: &str, fields: &[&str]) -> Message {
        wire::get(self.address, target, fields)
    }

    /// As the browser of the person with this number.
    pub fn visit(&self, person: usize, target: &str, fields: &[&str]) -> Message {
        wire::visit(self.address, person, target, fields)
    }

    /// Follows a link on the page `from`.
    pub fn click(&self, person: usize, from: &str, target: &str, fields: &[&str]) -> Message {
        self.visit(person, target, &[&[&*format!("Referer: {}", self.url(from))], fields].concat())
    }

    /// Arrives at the first page, and clicks through the others. Returns the last.
    pub fn read(&self, person: usize, pages: &[&str], fields: &[&str]) -> Message {
        let landing = self.visit(person, pages[0], fields);
        pages.windows(2).fold(landing, |_, pair| self.click(person, pair[0], pair[1], fields))
    }

    /// Sends a request's head, and leaves the rest to the test.
    pub fn open(&self, method: &str, target: &str, fields: &[&str]) -> Connection {
        let mut connection = Connection::to(self.address);
        connection.send(wire::head(method, target, self.address, fields));
        connection
    }

    pub fn admin(&self) -> SocketAddr {
        address_after(&self.process, "admin on http://")
    }

    pub fn ask_admin(&self, method: &str, target: &str, fields: &[&str]) -> Message {
        Connection::to(self.admin()).send(wire::head(method, target, self.admin(), fields)).read_response()
    }

    #[track_caller]
    pub fn act(&self, action: &str) {
        assert_eq!(self.ask_admin("POST", &format!("/api/{action}"), &[]).status(), 200);
    }

    /// Summed over its labels.
    pub fn metric(&self, name: &str) -> u64 {
        let metrics = wire::get(self.admin(), "/metrics", &[]).text();
        let samples = metrics.lines().filter(|line| line.starts_with(&format!("awars_{name}")));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, value: u64) {
        wait_until(&format!("{name} is {value}"), || self.metric(name) == value);
    }

    /// Checks that a response has no panel, and that `reason` was counted for it.
    #[track_caller]
    pub fn assert_no_panel(&self, reason: &str, request: impl FnOnce() -> Message) -> Message {
        let counter = format!("no_panel_total{{reason=\"{reason}\"");
        let before = self.metric(&counter);
        let response = request();
        assert!(
            memchr::memmem::find(&response.decoded(), b"awars-panel").is_none(),
            "a panel despite {reason}"
        );
        assert_eq!(self.metric(&counter), before + 1, "{reason} was not counted");
        response
    }

    /// Stops the proxy, which flushes its log.
    pub fn stop(mut self) -> Folder {
        assert!(self.process.stop().success());
        self.folder
    }
}

pub fn address_after(process: &Process, text: &str) -> SocketAddr {
    process.wait_for(text).split('/').next().unwrap().parse().unwrap()
}
