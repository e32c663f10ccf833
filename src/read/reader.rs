//! One open log, from which any number of threads take blocks.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::block::{Block, Stream};
use super::cutter::{Cut, Cutter, HEADROOM};
use super::feed::{Chunk, Feed};
use super::survey::Survey;
use super::timeline::{Ticks, Timeline};
use super::turnstile::Turnstile;
use super::{Sieve, component};
use crate::error::Result;
use crate::input::{Log, undecoded_part};
use crate::klog::clock::Overrides;
use crate::klog::frame::{self, Frame};
use crate::klog::record::{Format, Record};
use crate::klog::seam;
use crate::limits::{RECORD_BYTES_MAX, SURVEY_BYTES_MAX};
use crate::monitor::{Level, Monitor};
use crate::wrapper::demux::{Demux, Framed, Place, record_too_long};
use crate::wrapper::layout::Layout;

/// What holds for every scan of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub overrides: Overrides,
    pub block_bytes: usize,
}

impl Default for Settings {
    /// A block stays in a core's own cache while it is framed and parsed.
    fn default() -> Self {
        Self { overrides: Overrides::default(), block_bytes: 512 << 10 }
    }
}

/// What one scan needs of its blocks.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// Records that fail it may be left out.
    pub sieve: Sieve,
    pub line_numbers: bool,
    pub times: bool,
    /// The wrappers' stamps even without times, for the survey that times depend on.
    pub stamps: bool,
}

pub struct Reader {
    log: Arc<Log>,
    settings: Settings,
    demand: Demand,
    monitor: Arc<Monitor>,
    layout: Layout,
    feed: Feed,
    /// Why the log is not read at all.
    skipped: Option<String>,
    /// The start of its first line, for the warning that it is no log.
    first_line: Option<String>,
    cutting: Turnstile<Cutting>,
    timeline: Turnstile<Timeline>,
}

struct Cutting {
    cutter: Cutter,
    /// For a log whose blocks do not stand alone.
    demux: Option<Demux>,
    streams: Arc<Vec<Stream>>,
    part: Option<usize>,
    has_record: bool,
}

/// What leaves the cutting step.
struct Stretch {
    cut: Cut,
    place: Place,
    framed: Option<Framed>,
    excess: Option<String>,
    streams: Arc<Vec<Stream>>,
    starts_part: bool,
}

impl Reader {
    pub fn open(log: Arc<Log>, settings: Settings, demand: Demand, monitor: Arc<Monitor>) -> Result<Self> {
        let (feed, sample) = Feed::open(Arc::clone(&log), Arc::clone(&monitor))?;
        let layout = Layout::sniff(&sample);
        let first = &log.parts[0];
        let is_log = log.is_read_anyway() || first.holds_a_record(&sample, &layout);
        let not_a_log = || if sample.is_empty() { "empty" } else { "skipped: not a log" }.to_owned();
        let stream = Stream {
            name: log.stream.clone(),
            run: if layout.is_dump && log.dump_is_run { log.stream.as_str() } else { &log.run }.into(),
            component: component::of_file(log.container.as_deref(), &first.name, &sample)
                .filter(|_| is_log && !layout.is_dump),
            wrapper: (!layout.stack.is_empty()).then(|| layout.stack.names().collect::<Vec<_>>().join("+")),
        };
        if layout.has_unknown_prefix {
            let (fate, line) = (if is_log { "not parsed" } else { "skipped" }, first_line(&sample).unwrap_or_default());
            let problem =
                format!("its klog records are {fate}, since they stand behind a prefix that klogq does not know");
            monitor.notify(Level::Warning, format!("{}: {problem}; cut it off. It starts: {line}", first.name));
        }
        let demux = (layout.is_mixed || log.parts.len() > 1).then(|| Demux::new(layout));
        let cutting = Cutting {
            cutter: Cutter::default(),
            demux,
            streams: Arc::new(vec![stream]),
            part: None,
            has_record: layout.is_log,
        };
        Ok(Self {
            skipped: log.skipped.clone().or_else(|| (!is_log).then(not_a_log)),
            first_line: first_line(&sample).filter(|_| log.is_named && !layout.has_unknown_prefix),
            cutting: Turnstile::new(cutting),
            timeline: Turnstile::new(Timeline::new(settings.overrides)),
            log,
            settings,
            demand,
            monitor,
            layout,
            feed,
        })
    }

    /// Whether threads can read it side by side, as opposed to taking turns at one decoder.
    pub fn is_positional(&self) -> bool {
        self.feed.is_positional()
    }

    /// Calls `visit` with the next block, and returns its number from 0 and the result. `None`
    /// when no block is left, or when another thread has failed and will say why.
    pub fn next<T>(&self, buffer: &mut Vec<u8>, visit: impl FnOnce(&Block<'_>) -> T) -> Result<Option<(u64, T)>> {
        let length = self.settings.block_bytes;
        if buffer.len() < HEADROOM + length || buffer.len() > 2 * (HEADROOM + length) {
            *buffer = vec![0; HEADROOM + length];
        }
        let chunk = match self.feed.next(&mut buffer[HEADROOM..HEADROOM + length], self.skipped.is_some()) {
            None => return Ok(None),
            Some(Ok(chunk)) => chunk,
            Some(Err((ticket, error))) => {
                drop((self.cutting.queue(ticket), self.timeline.queue(ticket)));
                return Err(error);
            }
        };
        let cutting = self.cutting.queue(chunk.ticket);
        let timeline = self.demand.times.then(|| self.timeline.queue(chunk.ticket));
        let count = || memchr::memchr_iter(b'\n', &buffer[HEADROOM..HEADROOM + chunk.length]).count() as u64;
        let newlines = self.demand.line_numbers.then(count);
        let Some(stretch) = cutting.pass(|cutting| self.cut(cutting, buffer, &chunk, newlines)) else {
            return Ok(None);
        };
        let mut block = self.frame(buffer, stretch, &chunk);
        if let Some(timeline) = timeline {
            let ticks = Ticks::of(&block);
            let survey = |block: &Block<'_>| self.survey((chunk.ticket == 0).then_some(block), chunk.ends_log);
            let Some(moments) = timeline.pass(|timeline| timeline.advance(&mut block, &ticks, &self.monitor, survey))
            else {
                return Ok(None);
            };
            block.times = ticks.spread(&moments?);
        }
        let result = visit(&block);
        if let Some((id, excess)) = block.excess.get() {
            self.monitor.notify(Level::Damage, format!("{}: {excess}", self.log.part_of(*id).name));
        }
        Ok(Some((chunk.ticket, result)))
    }

    fn cut(&self, cutting: &mut Cutting, buffer: &mut Vec<u8>, chunk: &Chunk, newlines: Option<u64>) -> Stretch {
        let length = if self.skipped.is_some() { 0 } else { chunk.length };
        let cut = cutting.cutter.cut(&self.layout, buffer, length, newlines, chunk.ends_part);
        let place = Place { id: self.log.parts[chunk.part].record_id(cut.offset), line: cut.first_line };
        let (mut framed, mut excess) = (None, None);
        if let Some(demux) = &mut cutting.demux {
            let records = framed.insert(demux.read(&buffer[cut.bytes.clone()], place, chunk.ends_log));
            excess = demux.take_excess();
            for label in &demux.labels()[cutting.streams.len() - 1..] {
                let stream = Stream {
                    name: format!("{}#{}", self.log.stream, label.name),
                    run: Arc::clone(&cutting.streams[0].run),
                    component: Some(component::of_label(&label.name, &label.wrapper)),
                    wrapper: Some(label.wrapper.clone()),
                };
                Arc::make_mut(&mut cutting.streams).push(stream);
            }
            cutting.has_record = cutting.has_record || has_record(records);
        }
        if let Some(line) = self.first_line.as_ref().filter(|_| chunk.ends_log && !cutting.has_record) {
            let message = format!(
                "{}: no record of a known format; its lines are rows of format `text`. It starts: {line}",
                self.log.stream
            );
            self.monitor.notify(Level::Warning, message);
        }
        let starts_part = cutting.part.replace(chunk.part) != Some(chunk.part);
        Stretch { cut, place, framed, excess, streams: Arc::clone(&cutting.streams), starts_part }
    }

    fn frame<'a>(&'a self, buffer: &'a [u8], stretch: Stretch, chunk: &Chunk) -> Block<'a> {
        let Stretch { cut, place, framed, mut excess, streams, starts_part } = stretch;
        let (bytes, part) = (&buffer[cut.bytes], &self.log.parts[chunk.part]);
        let mut block = Block::empty(&self.log, streams);
        let is_plain = || {
            framed.is_none()
                && self.layout.stack.is_empty()
                && !self.layout.is_flattened
                && !bytes.starts_with(b"\xef\xbb\xbf")
        };
        let mut undecoded = None;
        if let Some(text) =
            (is_plain() && seam::is_seamless(bytes)).then(|| simdutf8::basic::from_utf8(bytes).ok()).flatten()
        {
            block.frames = self.frame_plain(bytes, place, cut.is_forced);
            block.text = Cow::Borrowed(text);
        } else {
            undecoded = undecoded_part(bytes);
            let framed = framed.unwrap_or_else(|| {
                let mut demux = Demux::new(self.layout).with_stamps(self.demand.times || self.demand.stamps);
                let framed = demux.read(bytes, place, true);
                excess = demux.take_excess();
                framed
            });
            (block.text, block.frames, block.stamps) = (Cow::Owned(framed.text), framed.frames, framed.stamps);
        }
        let is_long = |frame: &Frame| (frame.end - frame.start) as usize > RECORD_BYTES_MAX / 2;
        let excess = excess.or_else(|| (cut.is_forced && block.frames.iter().any(is_long)).then(record_too_long));
        let own_damage = part.damage.clone().filter(|_| starts_part);
        for note in [own_damage, chunk.damage.clone(), excess, undecoded].into_iter().flatten() {
            self.monitor.notify(Level::Damage, format!("{}: {note}", part.name));
            block.notes.push((part, note));
        }
        if block.notes.is_empty() {
            let repeats = || Some(part.repeats.as_ref().filter(|_| starts_part)?.note.clone());
            block.notes.extend(self.skipped.clone().or_else(repeats).map(|note| (part, note)));
        }
        block.drop_repeats();
        (block.starts, block.is_flattened) = (starts_part.then_some(part), self.layout.is_flattened);
        block
    }

    /// Frames text that needs no unwrapping. If the records wanted hold a known text, it jumps from
    /// one to the next; but a clock must see every record.
    fn frame_plain(&self, text: &[u8], place: Place, is_forced: bool) -> Vec<Frame> {
        let Some(needles) = self.demand.sieve.needles().filter(|_| !self.demand.times && !is_forced) else {
            let mut frames = Vec::with_capacity(text.len() / 128);
            frame::frame(text, 0, text.len(), (place.id, place.line), &mut frames);
            return frames;
        };
        let finders: Vec<_> = needles.iter().map(memchr::memmem::Finder::new).collect();
        let mut hits: Vec<_> = finders.iter().map(|finder| finder.find(text)).collect();
        let (mut frames, mut done, mut counted, mut line) = (Vec::new(), 0, 0, place.line);
        while let Some(hit) = hits.iter().flatten().copied().min() {
            let start = done + frame::record_start_before(&text[done..], hit - done);
            if self.demand.line_numbers {
                line += memchr::memchr_iter(b'\n', &text[std::mem::replace(&mut counted, start)..start]).count() as i64;
            }
            done = frame::frame(text, start, hit, (place.id, line), &mut frames);
            for (next, finder) in hits.iter_mut().zip(&finders).filter(|(next, _)| next.is_some_and(|at| at < done)) {
                *next = finder.find(&text[done..]).map(|at| done + at);
            }
        }
        frames
    }

    /// Reads ahead until the year is known. `first` is the log's first block, if that is at hand.
    fn survey(&self, first: Option<&Block<'_>>, is_all: bool) -> Result<Survey> {
        let is_done = |survey: &Survey| !self.layout.is_mixed && survey.is_settled(0);
        let mut survey = Survey::default();
        if let Some(block) = first {
            survey.add(block);
            if is_all || is_done(&survey) {
                return Ok(survey);
            }
        }
        let reader = Self::open(
            Arc::clone(&self.log),
            Settings::default(),
            Demand { stamps: true, ..Demand::default() },
            Arc::default(),
        )?;
        let (mut survey, mut buffer) = (Survey::default(), Vec::new());
        for _ in 0..SURVEY_BYTES_MAX / reader.settings.block_bytes as u64 {
            if reader.next(&mut buffer, |block| survey.add(block))?.is_none() || is_done(&survey) {
                return Ok(survey);
            }
        }
        // The file's time is that of its end.
        if let Some(tail) = self.feed.tail().filter(|_| !self.layout.is_mixed) {
            let Framed { text, frames, stamps } = Demux::new(self.layout).read(&tail, Place::default(), true);
            survey.add(&Block { text: text.into(), frames, stamps, ..Block::empty(&self.log, Arc::default()) });
        }
        Ok(survey)
    }
}

fn has_record(framed: &Framed) -> bool {
    let format =
        |frame: &Frame| Record::new(&framed.text[frame.start as usize..frame.end as usize], frame.head).format();
    framed.frames.iter().any(|frame| format(frame) != Format::Text)
}

fn first_line(sample: &[u8]) -> Option<String> {
    let line = sample.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).find(|line| !line.is_empty())?;
    Some(String::from_utf8_lossy(&line[..line.len().min(100)]).into_owned())
}
