//! Captures `tracing` events with their host and simulated time.

use std::fmt::{Debug, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::DefaultGuard;
use tracing::{Event, Metadata, Subscriber, span};

use super::world::alive;

/// Bounds the memory that a chatty library takes in a long run.
const MOST_LINES: usize = 200_000;
const LONGEST_LINE: usize = 2000;

/// Passes each event at `DEBUG` or above on as its level and its text.
pub(crate) struct Capture {
    sink: fn(&str, String),
    lines: AtomicUsize,
}

impl Capture {
    pub fn new(sink: fn(&str, String)) -> Self {
        Capture { sink, lines: 0.into() }
    }
}

/// Most runs pass and are never looked at, so their events are not even formatted.
pub(super) fn capture(is_tracing: bool) -> Option<DefaultGuard> {
    is_tracing.then(|| {
        tracing::subscriber::set_default(Capture::new(|level, text| _ = alive(|world| world.log(level, text))))
    })
}

impl Subscriber for Capture {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= LevelFilter::DEBUG
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::DEBUG)
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        match self.lines.fetch_add(1, Relaxed) {
            ..MOST_LINES => event.record(&mut |field: &Field, value: &dyn Debug| {
                let _ = match field.name() {
                    "message" => write!(text, "{value:?} "),
                    name => write!(text, "{name}={value:?} "),
                };
            }),
            MOST_LINES => text = format!("(the log stops here, at {MOST_LINES} lines)"),
            _ => return,
        }
        text.truncate(text.floor_char_boundary(LONGEST_LINE.min(text.trim_end().len())));
        (self.sink)(event.metadata().level().as_str(), text);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
