//! A run of frames in one buffer: each is its length (4 bytes, little-endian), then its bytes.
//!
//! Hosts receive runs in this form, and a report's CRC-32 is taken over it.

/// What comes before a frame in a run.
#[inline]
pub const fn length_prefix(frame: &[u8]) -> [u8; 4] {
    (frame.len() as u32).to_le_bytes()
}

/// Appends a frame to a run.
#[inline]
pub fn push_frame(run: &mut Vec<u8>, frame: &[u8]) {
    run.extend_from_slice(&length_prefix(frame));
    run.extend_from_slice(frame);
}

/// The frames of a run. The field is what has not been read yet.
#[derive(Clone, Debug, Default)]
pub struct Frames<'a>(pub &'a [u8]);

impl<'a> Iterator for Frames<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (length, rest) = self.0.split_first_chunk()?;
        let (frame, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        self.0 = rest;
        Some(frame)
    }
}
