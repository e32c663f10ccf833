//! What each command does.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::CommandFactory;

use super::Status;
use super::args::{Cli, Command, FailOn};
use crate::cluster::{self, WorkerSettings, Workers};
use crate::console::{self, Console, Display, Watcher};
use crate::engine::{Options, Session, Statement, did_you_mean};
use crate::error::{Context, Error, Result};
use crate::output::{Expanded, Sink, escape};
use crate::repl;
use crate::report::{Diff, Side, Style, Verdict};
use crate::saved::Query;
use crate::scan::Window;

const HINT: &str = "See all with --pager, or -x and --max-rows 0";

pub(super) async fn run(mut cli: Cli) -> Result<Status> {
    let console = match cli.command.take() {
        None => {
            refuse_misplaced(&cli.inputs)?;
            let mut console = cli.console(&[]).await?;
            console.display.hint = repl::HINT;
            repl::run(&mut console).await?;
            console
        }
        Some(Command::Query { sql, inputs, parameters }) => {
            refuse_swapped(&sql, &inputs.paths)?;
            let (query, console) = (Query::parse("the SQL", &sql)?, cli.console(&inputs.paths).await?);
            console.run(&Statement::of(&query, &parameters.values)?).await?;
            console
        }
        Some(Command::Run { query, inputs, parameters }) => {
            let (query, console) = (find_query(&query, &inputs.paths)?, cli.console(&inputs.paths).await?);
            cli.showing.output.iter().try_for_each(|output| refuse_same(output, Path::new(&query.name)))?;
            console.run(&Statement::of(&query, &parameters.values)?).await?;
            console
        }
        Some(Command::Export { inputs, to, tables }) => {
            let console = cli.console(&inputs.paths).await?;
            console.export(&to, &tables).await?;
            console
        }
        Some(Command::Report { inputs, html, fail_on }) => {
            let console = cli.console(&inputs.paths).await?;
            if meets(console.report(html.as_deref()).await?.verdict, fail_on, &console.watcher) {
                return Ok(Status::FailOnMet);
            }
            console
        }
        Some(Command::Show { target, mut inputs, context }) => {
            let own_file = console::split_place(&target).map(|(file, _)| {
                file.split_once('!').filter(|_| !Path::new(file).exists()).map_or(file, |(archive, _)| archive)
            });
            inputs
                .paths
                .extend(own_file.filter(|_| inputs.paths.is_empty() && cli.inputs.is_empty()).map(PathBuf::from));
            let console = cli.console(&inputs.paths).await?;
            console.show(&target, context).await?;
            console
        }
        Some(Command::Diff { base, other }) => diff(&cli, base, other).await?,
        Some(other) => return without_inputs(cli, other).await.map(|()| Status::Done),
    };
    Ok(if console.watcher.saw_damage() { Status::Damaged } else { Status::Done })
}

async fn without_inputs(cli: Cli, command: Command) -> Result<()> {
    let (stdout, mut bytes) = (Sink::stdout()?, Vec::new());
    match command {
        Command::Queries { name: Some(name) } => bytes = escape::lines(&Query::find(&name)?.sql).as_bytes().to_vec(),
        Command::Completions { shell } => clap_complete::generate(shell, &mut Cli::command(), "klogq", &mut bytes),
        Command::Man => clap_mangen::Man::new(Cli::command()).render(&mut bytes).about("the man page")?,
        Command::Worker { listen, root: roots, tls_cert, tls_key } => {
            let (memory_limit, authority, instance_credentials) =
                (cli.running.memory_limit, cli.running.tls_ca, cli.reading.instance_credentials);
            let settings = WorkerSettings {
                listen,
                roots,
                identity: tls_cert.zip(tls_key),
                authority,
                memory_limit,
                instance_credentials,
            };
            return cluster::serve(settings, |address| {
                Watcher::new(cli.showing.quiet).tell(&format!("listening on {address}"))
            })
            .await;
        }
        _ => bytes = console::queries(stdout.width()).into_bytes(),
    }
    stdout.put(&String::from_utf8_lossy(&bytes))
}

async fn diff(cli: &Cli, base: PathBuf, other: PathBuf) -> Result<Console> {
    let (console, base) = (cli.console(&[other]).await?, Session::open([base], cli.options()?).await?);
    let style = Style::of(console.display.format()?)?;
    if let Some(output) = &console.display.output {
        base.protect_inputs(output).await?;
    }
    let base = console.watcher.watch(&base.catalog.monitor, Side::of(&base)).await?;
    let diff = Diff::new(base, console.work(Side::of(&console.session)).await?);
    console.put(|paint, width| diff.render(style, paint, width)).await?;
    Ok(console)
}

fn meets(verdict: Verdict, fail_on: Option<FailOn>, watcher: &Watcher) -> bool {
    if fail_on.is_some() && verdict == Verdict::Unknown {
        watcher.warn("the verdict is UNKNOWN, which --fail-on lets pass");
    }
    match fail_on {
        Some(FailOn::Degraded) => verdict >= Verdict::Degraded,
        Some(FailOn::Failing) => verdict >= Verdict::Failing,
        None => false,
    }
}

impl Cli {
    async fn console(&self, inputs: &[PathBuf]) -> Result<Console> {
        let mut inputs = [&self.inputs[..], inputs].concat();
        inputs.extend((inputs.is_empty() && !io::stdin().is_terminal()).then(|| "-".into()));
        let display = Display {
            format: self.showing.format,
            output: self.showing.output.clone(),
            is_exact: self.showing.exact,
            rows_max: self.showing.max_rows,
            expanded: if self.showing.expanded { Expanded::On } else { Expanded::Auto },
            uses_pager: self.showing.pager,
            hint: HINT,
            ..Display::default()
        };
        Ok(Console {
            session: Session::open(inputs, self.options()?).await?,
            display,
            watcher: Watcher::new(self.showing.quiet),
        })
    }

    fn options(&self) -> Result<Options> {
        let (reading, running, now) = (&self.reading, &self.running, chrono::Utc::now().timestamp_micros());
        let [since, until] =
            [reading.since, reading.until].map(|moment| moment.map(|moment| moment.resolve(reading.tz, now)));
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Error::usage("--since is later than --until"));
        }
        let mut options = Options {
            window: Window { since, until },
            run_by: reading.run_by,
            memory_limit: running.memory_limit,
            instance_credentials: reading.instance_credentials,
            workers: (!running.workers.is_empty())
                .then(|| Workers { addresses: running.workers.clone(), authority: running.tls_ca.clone() }),
            ..Options::default()
        };
        (options.settings.overrides.year, options.settings.overrides.zone) = (reading.year.map(i32::from), reading.tz);
        Ok(options)
    }
}

fn is_sql(path: &Path) -> bool {
    let first_word = path
        .to_str()
        .and_then(|text| text.trim_start().split_once(char::is_whitespace))
        .map(|(word, _)| word.to_lowercase());
    first_word.is_some_and(|word| {
        ["select", "with", "from", "explain", "describe", "copy", "create"].contains(&word.as_str())
    }) && !path.exists()
}

fn refuse_swapped(sql: &str, inputs: &[PathBuf]) -> Result<()> {
    let is_one_word = !sql.contains(char::is_whitespace);
    if inputs.iter().any(|input| is_sql(input)) && !is_sql(Path::new(sql))
        || is_one_word && Path::new(sql).exists() && !sql.ends_with(".sql")
    {
        Err(Error::usage("the SQL and the path are swapped: the SQL comes first, as in klogq query 'SELECT ...' PATH"))
    } else if is_one_word && sql.starts_with('-') {
        Err(Error::usage(format!("there is no option `{sql}`; see klogq query --help")))
    } else if is_one_word && (sql.ends_with(".sql") || Query::find(sql).is_ok()) {
        Err(Error::usage(format!(
            "`{sql}` is not SQL; a file or a saved query is run with: klogq run {}",
            escape::shell(sql)
        )))
    } else {
        Ok(())
    }
}

fn find_query(name: &str, inputs: &[PathBuf]) -> Result<Query> {
    let is_query = |input: &PathBuf| input.to_str().is_some_and(|name| Query::find(name).is_ok());
    match Query::find(name) {
        Err(_) if Path::new(name).exists() && inputs.iter().any(is_query) => {
            Err(Error::usage("the query and the path are swapped: write klogq run QUERY PATH"))
        }
        Err(_) if is_sql(Path::new(name)) => {
            Err(Error::usage("that is SQL, which is run with: klogq query 'SELECT ...' PATH"))
        }
        found => found,
    }
}

/// The shell takes only inputs, so a mistyped command would be reported as a missing file.
fn refuse_misplaced(inputs: &[PathBuf]) -> Result<()> {
    if inputs.iter().any(|input| is_sql(input)) {
        return Err(Error::usage("SQL is given to the query command: klogq query 'SELECT ...' PATH"));
    }
    let Some(first) = inputs
        .first()
        .filter(|first| !first.exists())
        .and_then(|first| first.to_str())
        .filter(|first| !first.contains(['.', '/', '*']))
    else {
        return Ok(());
    };
    match did_you_mean(first, Cli::command().get_subcommands().map(clap::Command::get_name)) {
        hint if hint.is_empty() => Ok(()),
        hint => Err(Error::usage(format!("`{first}` is neither a file nor a command.{hint}"))),
    }
}

fn refuse_same(output: &Path, query: &Path) -> Result<()> {
    match (output.canonicalize(), query.canonicalize()) {
        (Ok(left), Ok(right)) if left == right => {
            Err(Error::new(format!("{}: not written, since it is the query", output.display())))
        }
        _ => Ok(()),
    }
}
