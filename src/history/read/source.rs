//! A window on the input's text, so that a file of any size is read in little memory.

use std::io::Read;

use bytesize::ByteSize;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::ReadOptions;
use crate::check::Watch;
use crate::history::{Error, History};

/// Small enough to stay in the processor's cache.
const CHUNK_BYTES: usize = 128 << 10;
/// A read of a set with ten million members fits.
const MAX_EVENT_BYTES: usize = 256 << 20;

pub(super) struct Source<'a> {
    reader: DecodeReaderBytes<&'a mut dyn Read, Vec<u8>>,
    watch: Watch,
    /// Between refills, the first bytes of a character that the chunk cut in two.
    raw: Vec<u8>,
    text: String,
    consumed: usize,
    line: u32,
    /// Where in `text` that line ends.
    line_end: usize,
    finished: bool,
}

impl<'a> Source<'a> {
    pub(super) fn new(reader: &'a mut dyn Read, options: &ReadOptions) -> Self {
        Source {
            reader: DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader),
            watch: Watch::new(options.time_limit, options.memory_limit, options.progress),
            raw: Vec::new(),
            text: String::new(),
            consumed: 0,
            line: 1,
            line_end: 0,
            finished: false,
        }
    }

    /// The text at hand that is not yet consumed.
    pub(super) fn rest(&self) -> &str {
        &self.text[self.consumed..]
    }

    /// The line on which [`rest`](Self::rest) starts.
    pub(super) fn line(&self) -> u32 {
        self.line
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
        while self.line_end < self.consumed {
            self.line = self.line.saturating_add(1);
            self.find_line_end(self.line_end + 1);
        }
    }

    fn find_line_end(&mut self, from: usize) {
        self.line_end = memchr::memchr(b'\n', &self.text.as_bytes()[from..]).map_or(self.text.len(), |at| from + at);
    }

    /// Lengthens the rest, and says whether there was more. It at least doubles, so that parsing a long event again
    /// after each refill takes linear time.
    pub(super) fn refill(&mut self, so_far: &History) -> Result<bool, Error> {
        if self.finished {
            return Ok(false);
        }
        self.text.drain(..self.consumed);
        self.consumed = 0;
        if self.text.len() > MAX_EVENT_BYTES {
            let cause = format!("an event is longer than {}; is a quote unclosed?", ByteSize(MAX_EVENT_BYTES as u64));
            return Err(Error::at(self.line, cause));
        }
        let wanted = CHUNK_BYTES.max(self.text.len());
        if let Some(limit) = self.watch.exceeded(so_far.bytes_held() + 3 * self.text.len()) {
            let cause = format!("{} while reading", self.watch.describe(limit));
            return Err(Error { limit_reached: true, ..Error::at(self.line, cause) });
        }
        self.watch.report(|| format!("reading line {}", self.line));
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.raw).map_err(Error::new)?;
        self.finished = read < wanted;
        self.decode()?;
        self.find_line_end(0);
        Ok(true)
    }

    fn decode(&mut self) -> Result<(), Error> {
        let text = match std::str::from_utf8(&self.raw) {
            Ok(text) => text,
            // A character cut in two waits for the next chunk. At the end of the file, it leaves its event cut off.
            Err(error) if error.error_len().is_none() => {
                self.raw.utf8_chunks().next().map_or("", |start| start.valid())
            }
            Err(error) => {
                let lines = line_ends(self.text.as_bytes()) + line_ends(&self.raw[..error.valid_up_to()]);
                let cause = "this is not UTF-8 text; unpack a compressed file, and convert another encoding to UTF-8";
                return Err(Error::at(self.line.saturating_add(lines), cause));
            }
        };
        self.text.push_str(text);
        self.raw.drain(..text.len());
        Ok(())
    }
}

fn line_ends(bytes: &[u8]) -> u32 {
    memchr::memchr_iter(b'\n', bytes).count() as u32
}
