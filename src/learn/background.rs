//! Running mining beside a live site without slowing it.

use anyhow::Result;

/// Runs `work` on half the cores, at the lowest priority.
pub fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(cores)
        .thread_name(|_| "mining".into())
        .start_handler(|_| give_way());
    Ok(pool.build()?.install(work))
}

/// A merely nice thread may finish its time slice, and a request would wait for that.
#[cfg(target_os = "linux")]
fn give_way() {
    use thread_priority::{NormalThreadSchedulePolicy::Idle, ThreadPriority, ThreadSchedulePolicy::Normal};
    let _ = thread_priority::set_thread_priority_and_policy(
        thread_priority::thread_native_id(),
        ThreadPriority::Min,
        Normal(Idle),
    );
}

#[cfg(not(target_os = "linux"))]
fn give_way() {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn only_the_mining_threads_are_scheduled_as_idle() {
        let policy = || {
            std::fs::read_to_string("/proc/thread-self/stat")
                .unwrap()
                .rsplit_once(") ")
                .unwrap()
                .1
                .split(' ')
                .nth(38)
                .unwrap()
                .to_owned()
        };
        assert_eq!([super::in_background(policy).unwrap(), policy()], ["5", "0"]);
    }
}
