//! Counts the records of a log that are not understood, to warn if they are the majority.

use parking_lot::Mutex;

use super::block::Block;
use super::feed::RawBlock;
use crate::klog::frame::Head;

const EXAMPLE_BYTES_MAX: usize = 100;

#[derive(Debug, Default)]
pub struct UnparsedCounter(Mutex<Counts>);

#[derive(Debug, Default)]
struct Counts {
    records: usize,
    unparsed: usize,
    /// The id and the start of the first unparsed record.
    example: Option<(i64, String)>,
    blocks: u64,
    /// Known once the last block has been seen. Threads finish their blocks in any order.
    blocks_in_all: Option<u64>,
}

impl UnparsedCounter {
    /// A counter for the blocks that a log has gained since this one saw its last.
    pub fn continued(&self) -> Self {
        let counts = self.0.lock();
        Self(Mutex::new(Counts { example: counts.example.clone(), blocks: 0, blocks_in_all: None, ..*counts }))
    }

    /// Adds a block, or `None` for one that was not framed in full. After the last block, returns
    /// the warning, if one is due.
    pub fn add(&self, raw: &RawBlock, block: Option<&Block<'_>>) -> Option<String> {
        let frames = block.map_or(&[][..], |block| &block.frames);
        let unparsed = || frames.iter().filter(|frame| frame.head == Head::Text);
        let count = unparsed().count();
        let example = block.zip(unparsed().next()).map(|(block, frame)| {
            let raw = block.record(frame).raw.trim_ascii();
            (frame.id, raw[..raw.floor_char_boundary(EXAMPLE_BYTES_MAX)].lines().next().unwrap_or_default().to_owned())
        });
        let mut counts = self.0.lock();
        counts.records += frames.len();
        counts.unparsed += count;
        counts.example = counts.example.take().into_iter().chain(example).min();
        counts.blocks += 1;
        counts.blocks_in_all = counts.blocks_in_all.or(raw.ends_log.then_some(raw.ticket + 1));
        let is_due = counts.blocks_in_all == Some(counts.blocks) && counts.unparsed * 2 > counts.records;
        let (_, example) = counts.example.as_ref().filter(|_| is_due)?;
        Some(if counts.unparsed == counts.records {
            format!("no record of a known format; its lines are rows of format `text`. It starts: {example}")
        } else {
            format!("most of its lines are not understood, and are only rows of format `text`. The first is: {example}")
        })
    }
}
