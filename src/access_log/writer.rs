//! The proxy's own log. Requests add lines to a bounded buffer, and another thread writes them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::line::{Line, timestamp};
use crate::data_dir::files_in;
use crate::sync::lock;
use crate::visitor::{DAY, Seconds, seconds};

/// Some 150,000 lines. Past it, lines are dropped and counted rather than pages delayed.
const MAX_BUFFERED_BYTES: usize = 16 << 20;

pub struct AccessLog {
    path: PathBuf,
    buffer: Mutex<Vec<u8>>,
    output: Mutex<Output>,
    dropped: AtomicU64,
}

#[derive(Default)]
struct Output {
    /// The open file and the day of its lines.
    file: Option<(File, Seconds)>,
    /// Swapped with the buffer, so that neither is allocated again.
    batch: Vec<u8>,
    failing: bool,
}

impl AccessLog {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let output = Output { file: Some(open(&path)?), ..Output::default() };
        Ok(Self { path, buffer: Mutex::default(), output: Mutex::new(output), dropped: AtomicU64::new(0) })
    }

    /// Never waits for the disk.
    pub fn push(&self, line: &Line) {
        let mut buffer = lock(&self.buffer);
        if buffer.len() < MAX_BUFFERED_BYTES {
            line.write(&mut buffer);
        } else {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    pub fn dropped_lines(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// Writes the buffered lines, to a new file if a new day (UTC) has begun.
    pub fn flush(&self, now: Seconds) {
        let output = &mut *lock(&self.output);
        std::mem::swap(&mut output.batch, &mut lock(&self.buffer));
        if output.batch.is_empty() {
            return;
        }
        let written = self.write(output, now / DAY);
        match &written {
            Err(cause) => {
                self.dropped.fetch_add(memchr::memchr_iter(b'\n', &output.batch).count() as u64, Relaxed);
                if !output.failing {
                    tracing::error!(
                        "cannot write {}: {cause}. Pages are served, but not logged",
                        self.path.display()
                    );
                }
            }
            Ok(()) if output.failing => {
                tracing::info!("logging again; {} lines were dropped", self.dropped_lines());
            }
            Ok(()) => {}
        }
        output.failing = written.is_err();
        output.batch.clear();
    }

    /// Lets go of the file, for logrotate and the like.
    pub fn reopen(&self, now: Seconds) {
        self.flush(now);
        lock(&self.output).file = open(&self.path).ok();
    }

    /// Deletes the daily files of more than `days` days ago.
    pub fn delete_older_than(&self, days: u32, now: Seconds) -> io::Result<()> {
        let oldest_kept = self.rotated_path((now / DAY).saturating_sub(days));
        for file in log_files(&self.path)? {
            let suffix = file.extension().and_then(|suffix| suffix.to_str()?.get(..10));
            if suffix.is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok()) && file < oldest_kept {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }

    fn write(&self, output: &mut Output, today: Seconds) -> io::Result<()> {
        let (mut file, day) = output.file.take().map_or_else(|| open(&self.path), Ok)?;
        if day < today && file.metadata()?.len() > 0 {
            self.rotate(day)?;
            file = open(&self.path)?.0;
        }
        file.write_all(&output.batch)?;
        output.file = Some((file, today));
        Ok(())
    }

    fn rotate(&self, day: Seconds) -> io::Result<()> {
        let mut rotated = self.rotated_path(day);
        // The clock may have gone back and forth.
        while rotated.exists() {
            rotated.as_mut_os_string().push("+");
        }
        match fs::rename(&self.path, rotated) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            renamed => renamed,
        }
    }

    fn rotated_path(&self, day: Seconds) -> PathBuf {
        self.path.with_added_extension(timestamp(day * DAY).strftime("%Y-%m-%d").to_string())
    }
}

/// A site that a reload removed may finish requests after its last flush.
impl Drop for AccessLog {
    fn drop(&mut self) {
        self.flush(crate::visitor::now());
    }
}

/// The log at `path` and its rotated files, whoever rotated them, the current one last.
pub fn log_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut files = files_in(path.parent().unwrap_or(Path::new(".")), |file| file.starts_with(&*name))?;
    files.sort_by_key(|file| file == path);
    Ok(files)
}

fn open(path: &Path) -> io::Result<(File, Seconds)> {
    let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    let metadata = file.metadata()?;
    // A crash or a full disk may have left half a line, which must not spoil the next one.
    let mut last = [b'\n'];
    if let Some(at) = metadata.len().checked_sub(1) {
        file.read_exact_at(&mut last, at)?;
    }
    if last != [b'\n'] {
        file.write_all(b"\n")?;
    }
    Ok((file, seconds(metadata.modified()?) / DAY))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::visitor::{Ident, now};

    fn log_page(log: &AccessLog, target: &str, time: Seconds) {
        log.push(&Line {
            address: "192.0.2.1",
            ident: Ident::Robot,
            prompted: false,
            time,
            method: "GET",
            target: target.as_bytes(),
            protocol: "HTTP/1.1",
            status: 200,
            bytes: 5,
            combined: None,
        });
        log.flush(time);
    }

    #[test]
    fn each_day_gets_a_file_and_only_retention_deletes_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("access.log");
        let (log, start) = (AccessLog::open(path.clone()).unwrap(), now());
        (0..4).for_each(|day| log_page(&log, &format!("/day{day}"), start + day * DAY));
        let days = || -> Vec<String> {
            let texts = log_files(&path).unwrap().into_iter().map(|file| fs::read_to_string(file).unwrap());
            texts.map(|text| text.split(' ').filter(|word| word.starts_with('/')).collect()).collect()
        };
        assert_eq!(days(), ["/day0", "/day1", "/day2", "/day3"]);
        log.delete_older_than(2, start + 3 * DAY).unwrap();
        assert_eq!(days(), ["/day1", "/day2", "/day3"]);
    }

    #[test]
    fn a_cut_last_line_does_not_spoil_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("access.log");
        fs::write(&path, "192.0.2.9 - - [10/Mar").unwrap();
        log_page(&AccessLog::open(path.clone()).unwrap(), "/next", 0);
        let next = "192.0.2.1 robot - [01/Jan/1970:00:00:00 +0000] \"GET /next HTTP/1.1\" 200 5\n";
        assert_eq!(fs::read_to_string(path).unwrap(), format!("192.0.2.9 - - [10/Mar\n{next}"));
    }
}
