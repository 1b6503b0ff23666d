//! Reads the server-sent events of an operation.

use anyhow::Result;
use shared_models::{Event, Operation};

pub(super) enum Message {
    Event(Event),
    End(Operation),
}

/// Removes the whole messages from the start of `buffer`, and leaves a part of one for the next chunk to finish.
pub(super) fn take_messages(buffer: &mut Vec<u8>) -> Result<Vec<Message>> {
    let whole = buffer.windows(2).rposition(|pair| pair == b"\n\n").map_or(0, |start| start + 2);
    let text = String::from_utf8(buffer.drain(..whole).collect())?;
    let mut messages = Vec::new();
    for block in text.split("\n\n") {
        let field = |name: &str| block.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
        match (field("event:"), field("data:")) {
            (Some("end"), Some(data)) => messages.push(Message::End(serde_json::from_str(data)?)),
            (None, Some(data)) => messages.push(Message::Event(serde_json::from_str(data)?)),
            _ => {}
        }
    }
    Ok(messages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_may_be_split_anywhere() {
        let event = serde_json::json!({
            "id": 7, "operationId": uuid::Uuid::nil(), "at": "2026-01-01T00:00:00Z", "status": "info", "message": "é"
        });
        let (mut buffer, mut messages) = (Vec::new(), Vec::new());
        for byte in format!(":\n\nid: 7\ndata: {event}\n\nid: 8").bytes() {
            buffer.push(byte);
            messages.extend(take_messages(&mut buffer).unwrap());
        }
        assert!(matches!(&messages[..], [Message::Event(event)] if event.id == 7 && event.message == "é"));
        assert_eq!(buffer, b"id: 8");
    }
}
