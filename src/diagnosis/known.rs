//! What the first steps have found out about one run, as the later ones look it up.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::clues::Clue;
use super::counts::{Count, Edit, Template};
use super::reading::kind::Kind;
use super::sources::{Hosts, Instance, Period, Source};

/// By their names.
pub type Runs = BTreeMap<Arc<str>, Run>;

/// What the later steps need to know of one run.
#[derive(Default)]
pub struct Run {
    /// All of them, also those that are set aside.
    pub sources: Vec<Arc<Source>>,
    pub periods: Vec<Period>,
    /// Whether an API server writes an audit log, if it logs its flags.
    pub writes_audit_log: Option<bool>,
    /// Its API servers and members of etcd where it has several, by their streams, names and member ids.
    pub instances: BTreeMap<Arc<str>, Instance>,
    pub hosts: Hosts,
}

impl Run {
    pub fn is_excerpt(&self) -> bool {
        self.periods.iter().any(Period::is_excerpt)
    }
}

pub struct Known<'a> {
    pub run: &'a Run,
    pub counts: &'a [Count],
    pub templates: &'a [Template],
    /// In order of time.
    pub edits: &'a [Edit],
    pub clues: &'a [Arc<Clue>],
    /// The kinds of request that were served.
    served: OnceCell<Served<'a>>,
}

#[derive(Default)]
struct Served<'a> {
    /// The users that each program at each address was known as.
    users: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// The reasons for which each user was allowed.
    grants: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Known<'a> {
    pub fn new(
        run: &'a Run,
        counts: &'a [Count],
        templates: &'a [Template],
        edits: &'a [Edit],
        clues: &'a [Arc<Clue>],
    ) -> Self {
        Self { run, counts, templates, edits, clues, served: OnceCell::new() }
    }

    /// A request that got 401 has no user, but the same program at the same address had one before.
    pub fn sender_of<'k>(&self, kind: &'k Kind) -> &'k str
    where
        'a: 'k,
    {
        let users = kind.username.is_none().then(|| self.served().users.get(&*kind.client)).flatten();
        users.filter(|users| users.len() == 1).and_then(BTreeSet::first).copied().unwrap_or(kind.sender())
    }

    /// The bindings and roles by which the user of `kind` was ever allowed.
    pub fn grants_of(&self, kind: &Kind) -> impl Iterator<Item = &'a str> {
        self.served().grants.get(kind.sender()).into_iter().flatten().copied()
    }

    fn served(&self) -> &Served<'a> {
        self.served.get_or_init(|| {
            let (mut served, mut seen) = (Served::default(), foldhash::HashSet::default());
            for kind in self.counts.iter().map(|count| &count.bin.kind).filter(|kind| seen.insert(Arc::as_ptr(kind))) {
                let Some(user) = kind.username.as_deref() else { continue };
                let program =
                    kind.client.strip_prefix(user).and_then(|rest| rest.strip_prefix(" (")?.strip_suffix(')'));
                program.into_iter().for_each(|program| served.users.entry(program).or_default().extend([user]));
                served.grants.entry(kind.sender()).or_default().extend(kind.allowed_by.as_deref());
            }
            served
        })
    }
}
