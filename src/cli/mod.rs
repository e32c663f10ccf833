//! The `klogq` command: from arguments to work, and from its outcome to an exit status.

mod args;
mod checks;
mod commands;
mod mistakes;
mod options;
#[cfg(test)]
mod reference;
mod status;
mod values;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use tokio::runtime::Runtime;

use self::args::Cli;
use self::status::Status;
use crate::console::say_error;
use crate::error::{Context, ErrorKind, Result};
use crate::input::kubernetes::SCHEME;

/// Planning is recursive, so deeply nested SQL needs a large stack. Memory is only used for the
/// part of it that is touched.
const STACK_BYTES: usize = 256 << 20;

/// The whole program. It is public only so that the binary can call it.
pub fn main() -> ExitCode {
    main_with(std::env::args_os().collect()).into()
}

/// The same on these arguments, of which the first is the program's name, for the Python package.
/// It returns the exit status, and the process must then end.
pub fn main_with(mut arguments: Vec<OsString>) -> u8 {
    let is_plugin = arguments.first().is_some_and(|program| Path::new(program).ends_with("kubectl-klogq"));
    let cluster = is_plugin.then(|| format!("{SCHEME}{}", take_context(&mut arguments).unwrap_or_default()));
    let cli = Cli { cluster, ..Cli::parse_from(arguments) };
    // Spill files have no names and so must stay open, which can take many descriptors.
    crate::platform::raise_limit_on_open_files();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || run(cli)).about("a thread");
    let status = thread.and_then(|thread| thread.join().unwrap_or(Ok(Status::Failed))).unwrap_or_else(|error| {
        let status = match error.kind() {
            ErrorKind::ClosedPipe => return Status::Done,
            ErrorKind::Usage => Status::Usage,
            ErrorKind::Interrupted => Status::Interrupted,
            ErrorKind::Query | ErrorKind::Io | ErrorKind::OutOfMemory | ErrorKind::Other => Status::Failed,
        };
        say_error(&error);
        status
    });
    status as u8
}

fn run(cli: Cli) -> Result<Status> {
    let threads =
        cli.running.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime =
        runtime.worker_threads(threads).thread_stack_size(STACK_BYTES / 8).enable_all().build().about("a thread")?;
    let status = runtime.block_on(commands::run(cli));
    shut_down(runtime);
    status
}

/// Cancels the tasks that a failed, interrupted or limited query left behind.
fn shut_down(runtime: Runtime) {
    // Some tasks of DataFusion and datafusion-distributed panic on finding that one which they wait
    // for was cancelled. The outcome is settled by now, so that is no fault of the command.
    std::panic::set_hook(Box::new(|_| {}));
    // Threads must not outlive the allocator, but a read that was interrupted may wait for long.
    runtime.shutdown_timeout(Duration::from_secs(1));
}

/// Takes out kubectl's `--context`, which kubectl leaves to its plugins. With a number, it is the option of `show`.
fn take_context(arguments: &mut Vec<OsString>) -> Option<String> {
    let is_show = arguments.iter().any(|argument| argument == "show");
    let context_at = |at: usize| match arguments[at].to_str()?.strip_prefix("--context")? {
        "" => Some((at..at + 2, arguments.get(at + 1)?.to_str()?.to_owned())),
        rest => Some((at..at + 1, rest.strip_prefix('=')?.to_owned())),
    };
    let mut found = (1..arguments.len()).filter_map(context_at);
    let (place, context) = found.find(|(_, context)| !is_show || context.parse::<u32>().is_err())?;
    arguments.drain(place);
    Some(context)
}
