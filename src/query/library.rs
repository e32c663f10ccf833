//! Where saved queries are looked for: in the user's own directories, and then among the built-in ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Query, is_query_file, no_saved_query, query_files};
use crate::engine::{Literal, SavedQueries, Statement, Value};
use crate::error::{Context, Error, Result};

/// The saved queries that can be run by name. Each is a file `NAME.sql` in one of some directories,
/// or comes with klogq. The first of a name hides the others.
///
/// ```
/// # fn main() -> klogq::Result<()> {
/// let library = klogq::Library::open(["examples/queries"])?;
/// assert!(library.get("refused")?.path().is_some());
/// assert!(library.get("stalls")?.path().is_none());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Library {
    directories: Vec<PathBuf>,
}

impl Library {
    /// Looks in `directories`, then in those of `$KLOGQ_QUERIES`, and then in `$XDG_CONFIG_HOME/klogq/queries`.
    ///
    /// # Errors
    ///
    /// If one of `directories` cannot be listed. Those of the environment need not exist.
    pub fn open(directories: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut directories: Vec<_> = directories.into_iter().map(|directory| directory.as_ref().to_owned()).collect();
        directories.iter().try_for_each(|directory| directory.read_dir().map(drop).about(directory.display()))?;
        directories.extend(std::env::split_paths(&std::env::var_os("KLOGQ_QUERIES").unwrap_or_default()));
        directories
            .extend(crate::platform::user_directory("XDG_CONFIG_HOME", ".config").map(|own| own.join("queries")));
        // An empty entry has no absolute path. It is dropped, and does not mean the current directory as in `$PATH`.
        Ok(Self {
            directories: directories.iter().filter_map(|directory| std::path::absolute(directory).ok()).collect(),
        })
    }

    /// Reads the query of this name, as it is now.
    ///
    /// # Errors
    ///
    /// If there is none, or its file is invalid. A broken file is not passed over for a later one.
    pub fn get(&self, name: &str) -> Result<Query> {
        match self.files().get(name) {
            Some(path) => Self::read(name, path),
            None => Query::saved(name).map_err(|_| no_saved_query(name, self.names().iter().map(String::as_str))),
        }
    }

    /// Returns every name in order, with its query or with what is wrong with its file.
    pub fn all(&self) -> BTreeMap<String, Result<Query>> {
        let built_in = Query::all_saved().map(|query| (query.name().to_owned(), Ok(query)));
        let checked = |query: Query| query.check_syntax().map(|()| query);
        let own = self.files().into_iter().map(|(name, path)| {
            let query = Self::read(&name, &path).and_then(checked);
            (name, query)
        });
        built_in.chain(own).collect()
    }

    /// Reads the file `name` if it ends in `.sql`, and otherwise looks up a saved query.
    ///
    /// # Errors
    ///
    /// As for [`Self::get`] and [`Query::read`].
    pub fn find(&self, name: impl AsRef<Path>) -> Result<Query> {
        let name = name.as_ref();
        if is_query_file(name) { Query::read(name) } else { self.get(&name.to_string_lossy()) }
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.files().into_keys().chain(Query::all_saved().map(|query| query.name().to_owned())).collect()
    }

    fn read(name: &str, path: &Path) -> Result<Query> {
        Query::read(path).map(|query| Query { name: name.to_owned(), ..query })
    }

    /// The user's files by the names of their queries.
    fn files(&self) -> BTreeMap<String, PathBuf> {
        let paths = self.directories.iter().rev().flat_map(|directory| query_files(directory).unwrap_or_default());
        let named = |path: PathBuf| Some((path.file_stem()?.to_str()?.to_owned(), path));
        paths.filter_map(named).collect()
    }
}

impl SavedQueries for Library {
    fn statement(&self, name: &str, arguments: Vec<(String, Literal)>) -> Result<Statement> {
        let query = self.get(name)?;
        let query = arguments.into_iter().try_fold(query, |query, (name, value)| query.bind(&name, Value(value)))?;
        if let Some(missing) = query.unbound() {
            return Err(Error::query(format!(
                "{name} needs a parameter: write saved('{name}', {} => ...)",
                missing.name
            )));
        }
        match <[Statement; 1]>::try_from(query.statements().map_err(|error| error.within(name))?) {
            Ok([only]) if only.is_query() => Ok(only),
            _ => Err(Error::query(format!("{name} must be one query and nothing else, to be read with saved()"))),
        }
    }
}
