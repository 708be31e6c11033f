//! A Redis server that keeps nothing on disk.

use std::net::SocketAddr;
use std::process::Command;

use super::process::{Process, free_address};

pub const PASSWORD: &str = "open-sesame";

pub struct Redis {
    pub process: Process,
    pub address: SocketAddr,
}

impl Redis {
    pub fn start() -> Self {
        let address = free_address();
        Self::on(address, &["--port", &address.port().to_string()])
    }

    /// `AWARS_TEST_REDIS` names another program, such as `valkey-server`.
    pub fn on(address: SocketAddr, options: &[&str]) -> Self {
        let mut command = Command::new(std::env::var("AWARS_TEST_REDIS").unwrap_or("redis-server".into()));
        let process = Process::start(
            command.args(["--bind", "127.0.0.1", "--save", "", "--requirepass", PASSWORD]).args(options),
        );
        process.wait_for("Ready to accept connections");
        Self { process, address }
    }

    /// On the same port, and empty.
    pub fn restart(&mut self) {
        self.process.stop();
        *self = Self::on(self.address, &["--port", &self.address.port().to_string()]);
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@{}", self.address)
    }

    /// `command` is words separated by spaces.
    pub fn ask<T: redis::FromRedisValue>(&self, command: &str) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::Cmd::new().arg(Vec::from_iter(command.split(' '))).query(&mut connection).unwrap()
    }

    /// How often a command has been run.
    pub fn calls(&self, command: &str) -> u64 {
        let statistics: String = self.ask("INFO commandstats");
        let calls = statistics.split_once(&format!("cmdstat_{command}:calls="));
        calls.map_or(0, |(_, rest)| rest.split(',').next().unwrap().parse().unwrap())
    }
}
