//! The decoding of users' files. What was read must come back the same from each way of saving it.
#![no_main]

use user_text::decode;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match decode(input) {
    Ok(text) => {
        assert!(!text.contains('\0'));
        let marked = format!("\u{feff}{text}");
        let utf16 = |bytes_of: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes_of).collect();
        for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into_bytes()] {
            assert_eq!(decode(&bytes).unwrap(), text);
        }
    }
    Err(fault) => assert!((1..=input.split(|byte| *byte == b'\n').count()).contains(&fault.line)),
});
