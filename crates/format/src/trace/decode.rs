//! Reads the events of a thread's chunks.

use super::{Predictor, RUN_OF_RECORDS, extra, op};
use crate::definitions::{NameId, SiteId};
use crate::event::{Event, Fold, Value};
use crate::wire::take_varint;

pub(crate) struct Decoder {
    predictor: Predictor,
    chunk: Vec<u8>,
    position: usize,
    /// The token in hand, and how many more foreseen records may come before its event.
    token: Option<u64>,
    records: u64,
    open: Vec<(SiteId, u64)>,
}

pub(crate) enum Step {
    Event(Event),
    /// Nothing for the caller: go on.
    Skipped,
    EndOfChunk,
}

impl Decoder {
    pub fn new() -> Self {
        Self { predictor: Predictor::new(), chunk: Vec::new(), position: 0, token: None, records: 0, open: Vec::new() }
    }

    /// The buffer for the next chunk's bytes.
    pub fn next_chunk(&mut self) -> &mut Vec<u8> {
        self.predictor.reset();
        (self.position, self.token) = (0, None);
        &mut self.chunk
    }

    /// Drops the rest of the chunk, and forgets the open ranges.
    pub fn give_up(&mut self) {
        (self.position, self.token) = (self.chunk.len(), None);
        self.open.clear();
    }

    /// None where the bytes make no sense.
    #[inline(always)]
    pub fn step(&mut self) -> Option<Step> {
        let token = match self.token {
            Some(token) => token,
            None if self.position == self.chunk.len() => return Some(Step::EndOfChunk),
            None => {
                let token = self.number()?;
                self.records = if token & 1 == 1 { RUN_OF_RECORDS } else { token >> 4 & 7 };
                token
            }
        };
        let is_foreseen = token & 1 == 1;
        let head = self.predictor.guess()[0];
        if head & op::MASK == op::RECORD && self.records > 0 {
            (self.token, self.records) = (Some(token), self.records - 1);
            return Some(self.record());
        }
        self.token = None;
        if is_foreseen { self.timed(head, token >> 1) } else { self.unforeseen(token >> 1 & op::MASK) }
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let mut rest = self.chunk.get(self.position..)?;
        let number = take_varint(&mut rest)?;
        self.position = self.chunk.len() - rest.len();
        Some(number)
    }

    #[inline(always)]
    fn record(&mut self) -> Step {
        let symbol = *self.predictor.guess();
        self.predictor.advance();
        Step::Event(Event::Record(self.predictor.record_of(symbol)))
    }

    fn unforeseen(&mut self, op: u64) -> Option<Step> {
        match op {
            _ if self.records > 0 => None,
            op::SKIP => Some(Step::Skipped),
            op::RECORD => {
                let mut changed = self.number()?;
                if changed & 1 == 1 {
                    let head = self.number()?;
                    self.predictor.correct(head);
                    changed -= 1;
                }
                while changed != 0 {
                    *self.predictor.guess().get_mut(changed.trailing_zeros() as usize)? = self.number()?;
                    changed &= changed - 1;
                }
                Some(self.record())
            }
            _ => {
                let head = if op == op::LEAVE { op } else { self.number()? << 3 | op };
                self.predictor.correct(head);
                let elapsed = self.number()?;
                self.timed(head, elapsed)
            }
        }
    }

    #[inline(always)]
    fn timed(&mut self, head: u64, elapsed: u64) -> Option<Step> {
        let ticks = self.predictor.ticks.wrapping_add(elapsed);
        self.predictor.ticks = ticks;
        self.predictor.advance();
        let event = match head & op::MASK {
            op::ENTER => {
                let site = SiteId((head >> 3) as u32);
                self.open.push((site, ticks));
                Some(Event::Enter { site, ticks })
            }
            // After a gap there are leaves whose enters were lost.
            op::LEAVE => self.open.pop().map(|(site, start)| Event::Leave { site, start, ticks }),
            op::EXTRA => return self.extra(head >> 3, ticks),
            _ => return None,
        };
        Some(event.map_or(Step::Skipped, Step::Event))
    }

    fn extra(&mut self, tag: u64, ticks: u64) -> Option<Step> {
        let mut numbers = [0; extra::MOST_NUMBERS];
        for number in numbers.get_mut(..self.number()? as usize)? {
            *number = self.number()?;
        }
        let [first, second, third, fourth, ..] = numbers;
        let site = SiteId(first as u32);
        Some(Step::Event(match tag {
            extra::POLLS => {
                let fold = Fold { start: ticks.wrapping_sub(second), end: ticks, calls: third, ticks: fourth };
                Event::Polls { site, fold }
            }
            extra::MARK => Event::Mark { site, ticks },
            extra::OVERLAPPING => Event::Overlapping { site, start: ticks.wrapping_sub(second), ticks },
            extra::COUNTER => {
                Event::Counter { name: NameId(first as u32), ticks, value: Value::from_bits(second != 0, third) }
            }
            extra::NUMBER => Event::Number(Value::from_bits(first != 0, second)),
            extra::UNRANGED => Event::Unranged { name: NameId(first as u32), ticks },
            extra::PAUSED => Event::Paused { paused: first != 0, ticks },
            _ => return Some(Step::Skipped),
        }))
    }
}
