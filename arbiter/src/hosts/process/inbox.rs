//! Picks the answers out of a process's standard output.

use sim_core::guest::{ANSWER_BYTES, MARKER};

use crate::hosts::guest::Output;

/// A larger buffer is not kept for the next answer.
const KEPT_BYTES: usize = 64 << 10;

/// One answer, as it arrives.
#[derive(Default)]
pub struct Inbox {
    /// The marker and the size, as far as they have come.
    header: Vec<u8>,
    answer: Vec<u8>,
    /// Once the header is whole, how much of the answer is yet to come.
    awaited: Option<usize>,
}

impl Inbox {
    /// Takes the next bytes. Those that are no part of the answer go to `printed`.
    pub fn push(&mut self, mut bytes: &[u8], printed: &mut Output) {
        while self.awaited.is_none() {
            if self.header.is_empty() {
                let text = bytes.iter().position(|&byte| byte == MARKER[0]).unwrap_or(bytes.len());
                printed.push(bytes.split_off(..text).unwrap_or_default());
            }
            let Some(&byte) = bytes.first() else { return };
            if MARKER.get(self.header.len()).is_some_and(|&expected| byte != expected) {
                // The marker's first byte is nowhere else in it, so no marker began inside this one.
                printed.push(&std::mem::take(&mut self.header));
                continue;
            }
            self.header.push(byte);
            bytes = &bytes[1..];
            let size = self.header.get(MARKER.len()..).and_then(|size| size.try_into().ok());
            self.awaited = size.map(|size| u32::from_le_bytes(size) as usize);
        }
        if let Some(awaited) = &mut self.awaited {
            let (part, rest) = bytes.split_at(bytes.len().min(*awaited));
            self.answer.extend_from_slice(&part[..part.len().min(ANSWER_BYTES - self.answer.len())]);
            *awaited -= part.len();
            printed.push(rest);
        }
    }

    pub fn is_whole(&self) -> bool {
        self.awaited == Some(0)
    }

    pub fn answer(&self) -> &[u8] {
        &self.answer
    }

    /// Makes ready for the next answer.
    pub fn clear(&mut self) {
        self.header.clear();
        self.answer.clear();
        self.answer.shrink_to(KEPT_BYTES);
        self.awaited = None;
    }
}

#[cfg(test)]
mod tests {
    use sim_core::guest::Request;

    use super::*;

    #[test]
    fn an_answer_is_found_among_printed_text_however_it_is_split() {
        let stream = [b"a\0\xffANS\0", &MARKER[..], &[2, 0, 0, 0], b"okb"].concat();
        for size in 1..=stream.len() {
            let (mut inbox, mut printed) = (Inbox::default(), Output::default());
            stream.chunks(size).for_each(|chunk| inbox.push(chunk, &mut printed));
            assert_eq!((inbox.is_whole(), inbox.answer()), (true, &b"ok"[..]));
            assert!(printed.explain(&Request::Save, "").ends_with("\na??ANS?b"));
        }
    }
}
