//! Text files, as any editor saves them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The input without its byte-order mark, and as UTF-8 if the mark says UTF-16. Other bytes pass as they are.
pub fn decode(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(input)
}

/// A file's [decoded](decode) bytes, for text whose strings can be in any encoding.
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    decode(File::open(path)?).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file's text.
pub fn read(path: &Path) -> io::Result<String> {
    io::read_to_string(decode(File::open(path)?))
}
