//! A child process whose output is kept, and which ends with the test.

use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};

use super::wait_until;

pub struct Process {
    child: Child,
    output: Arc<Mutex<String>>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            spawned.unwrap_or_else(|cause| panic!("cannot run {:?}: {cause}", command.get_program()));
        let output = Arc::new(Mutex::new(String::new()));
        let pipes: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for (pipe, output) in pipes.into_iter().zip([output.clone(), output.clone()]) {
            let lines = BufReader::new(pipe).split(b'\n').map_while(Result::ok);
            std::thread::spawn(move || {
                lines.for_each(|line| output.lock().unwrap().extend([&*String::from_utf8_lossy(&line), "\n"]))
            });
        }
        Self { child, output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[cfg(target_os = "linux")]
    pub fn children(&self) -> Vec<u32> {
        let parent = format!("PPid:\t{}\n", self.id());
        let ids = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        ids.filter(|id: &u32| status(*id).is_some_and(|status| status.contains(&parent))).collect()
    }

    pub fn output(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    /// Waits for `text` to be printed, and returns the rest of its line.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        wait_until(&format!("{text:?} is printed"), || self.output().contains(text));
        self.output().split_once(text).unwrap().1.lines().next().unwrap_or_default().to_owned()
    }

    pub fn signal(&self, signal: Signal) {
        let _ = kill_process(Pid::from_child(&self.child), signal);
    }

    pub fn stop(&mut self) -> ExitStatus {
        if self.child.try_wait().unwrap().is_none() {
            self.signal(Signal::TERM);
        }
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- output of process {}\n{}", self.id(), self.output());
        }
        self.stop();
    }
}

/// For programs that cannot listen on port 0 and say where they are. The ports lie below the
/// kernel's own range, so that no other socket takes one before the program binds it.
pub fn free_address() -> SocketAddr {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);
    std::iter::repeat_with(|| SocketAddr::from(([127, 0, 0, 1], NEXT_PORT.fetch_add(1, Ordering::Relaxed))))
        .find(|address| TcpListener::bind(address).is_ok())
        .unwrap()
}

pub fn wait_for_port(address: SocketAddr) {
    wait_until(&format!("{address} accepts connections"), || TcpStream::connect(address).is_ok());
}

/// The most memory that a process has held. `None` if it has ended.
#[cfg(target_os = "linux")]
pub fn peak_megabytes(process: u32) -> Option<u64> {
    megabytes(process, "VmHWM:")
}

#[cfg(target_os = "linux")]
pub fn megabytes(process: u32, field: &str) -> Option<u64> {
    Some(status(process)?.split_once(field)?.1.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

#[cfg(target_os = "linux")]
fn status(process: u32) -> Option<String> {
    std::fs::read_to_string(format!("/proc/{process}/status")).ok()
}
