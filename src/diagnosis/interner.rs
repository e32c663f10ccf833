//! One shared copy of each distinct text.

use std::sync::Arc;

use foldhash::HashSet;

#[derive(Default)]
pub struct Interner(HashSet<Arc<str>>);

impl Interner {
    pub fn get(&mut self, text: &str) -> Arc<str> {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let shared = Arc::from(text);
            self.0.insert(Arc::clone(&shared));
            shared
        })
    }

    /// The same for a text that is shared already, which then need not be copied.
    pub fn share(&mut self, text: &Arc<str>) -> Arc<str> {
        self.0.get(text).cloned().unwrap_or_else(|| {
            self.0.insert(Arc::clone(text));
            Arc::clone(text)
        })
    }
}
