//! The proxy's own log. Requests add lines to a bounded buffer, and another thread writes them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::buffer::{LineBuffer, count_lines};
use super::formats::Parser;
use super::line::{Line, date};
use crate::base::clock::{DAY, Seconds, seconds};
use crate::base::data_dir::files_in;
use crate::base::sync::lock;

/// More than any line that the proxy writes.
const MAX_LINE_BYTES: u64 = 8192;

pub struct AccessLog {
    path: PathBuf,
    buffer: LineBuffer,
    output: Mutex<Output>,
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
    /// A file that cannot be opened is tried again at each flush.
    pub fn new(path: PathBuf) -> Self {
        let output = Output { file: open(&path).ok(), ..Output::default() };
        Self { path, buffer: LineBuffer::default(), output: Mutex::new(output) }
    }

    /// Never waits for the disk.
    pub fn push(&self, line: &Line) {
        self.buffer.push(line);
    }

    pub fn dropped_lines(&self) -> u64 {
        self.buffer.dropped()
    }

    /// Writes the buffered lines, to a new file if a new day (UTC) has begun.
    pub fn flush(&self, now: Seconds) {
        let output = &mut *lock(&self.output);
        self.buffer.swap(&mut output.batch);
        if output.batch.is_empty() {
            return;
        }
        let written = self.write(output, now / DAY);
        match &written {
            Err(cause) => {
                self.buffer.count_dropped(count_lines(&output.batch));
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
        let is_deleted = |(file, _): &(File, Seconds)| file.metadata().is_ok_and(|file| file.nlink() == 0);
        let (mut file, day) =
            output.file.take().filter(|file| !is_deleted(file)).map_or_else(|| open(&self.path), Ok)?;
        if day < today && file.metadata()?.len() > 0 {
            self.rotate(day)?;
            file = open(&self.path)?.0;
        }
        write_whole(&file, &output.batch)?;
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
        self.path.with_added_extension(date(day * DAY))
    }
}

/// A site that a reload removed may finish requests after its last flush.
impl Drop for AccessLog {
    fn drop(&mut self) {
        self.flush(crate::base::clock::now());
    }
}

/// The log at `path` and its rotated files, whoever rotated them, the current one last.
pub fn log_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut files = files_in(path.parent().unwrap_or(Path::new(".")), |file| file.starts_with(&*name))?;
    files.sort_by_key(|file| file == path);
    Ok(files)
}

pub fn append_lines(path: &Path, lines: &[u8]) -> io::Result<()> {
    write_whole(&open(path)?.0, lines)
}

/// A disk that fills up midway gets none of the lines.
fn write_whole(mut file: &File, lines: &[u8]) -> io::Result<()> {
    let length = file.metadata()?.len();
    file.write_all(lines).inspect_err(|_| drop(file.set_len(length)))
}

fn open(path: &Path) -> io::Result<(File, Seconds)> {
    let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    let metadata = file.metadata()?;
    let mut tail = vec![0; metadata.len().min(MAX_LINE_BYTES) as usize];
    let start = metadata.len() - tail.len() as u64;
    file.read_exact_at(&mut tail, start)?;
    // A crash may have left half a line.
    match &tail[memchr::memrchr(b'\n', &tail).map_or(0, |at| at + 1)..] {
        [] => {}
        last if Parser::new(None).parse(last, |_| ()).is_ok() => file.write_all(b"\n")?,
        last => file.set_len(metadata.len() - last.len() as u64)?,
    }
    Ok((file, seconds(metadata.modified()?) / DAY))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access_log::Ident;
    use crate::base::clock::now;

    fn log_page(log: &AccessLog, target: &str, time: Seconds) {
        log.push(&Line {
            address: "192.0.2.1",
            ident: Ident::Robot,
            approach: Default::default(),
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
        let log = AccessLog::new(path.clone());
        let start = now();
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
        log_page(&AccessLog::new(path.clone()), "/next", 0);
        let next = "192.0.2.1 robot - [01/Jan/1970:00:00:00 +0000] \"GET /next HTTP/1.1\" 200 5\n";
        assert_eq!(fs::read_to_string(&path).unwrap(), next);
        fs::write(&path, next.trim_end()).unwrap();
        log_page(&AccessLog::new(path.clone()), "/next", 0);
        assert_eq!(fs::read_to_string(path).unwrap(), next.repeat(2));
    }
}
