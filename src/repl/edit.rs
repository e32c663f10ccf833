//! `.edit`: the last statement in the user's editor.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Context, Error, Result};
use crate::query::Query;

/// Opens `file` in `$VISUAL` or `$EDITOR`, and returns what it then holds. A file that does not exist
/// starts as `text`. With no file, a temporary one is used.
pub fn edit(file: Option<&Path>, text: &str) -> Result<Query> {
    let scratch = tempfile::Builder::new().prefix("klogq-").tempdir().about(std::env::temp_dir().display())?;
    let path = file.map_or_else(|| scratch.path().join("edit.sql"), Path::to_owned);
    if !path.exists() {
        fs::write(&path, format!("{}\n", text.trim_end())).about(path.display())?;
    }
    let named =
        ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok()).find(|editor| !editor.is_empty());
    let editor = named.unwrap_or_else(|| "vi".to_owned());
    // Standard input may be the log or a script.
    let keyboard = File::open("/dev/tty").map_or_else(|_| Stdio::null(), Stdio::from);
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(std::path::absolute(&path).about(path.display())?);
    if !command.stdin(keyboard).status().about(&editor)?.success() {
        return Err(Error::new(format!(
            "the editor `{editor}` failed, so nothing was run; $VISUAL or $EDITOR names it"
        )));
    }
    match file {
        Some(file) => Query::read(file),
        None => Query::of_file("the SQL", &fs::read(&path).about(path.display())?),
    }
}
