use std::collections::VecDeque;

use crate::text::omission;

/// The first and the last bytes of a stream.
pub struct HeadAndTail {
    end_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl HeadAndTail {
    pub fn new(end_bytes: usize) -> Self {
        Self { end_bytes, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (head, rest) = bytes.split_at(bytes.len().min(self.end_bytes - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(self.end_bytes));
    }

    pub fn total(&self) -> u64 {
        self.total as u64
    }

    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        match self.total - self.head.len() - self.tail.len() {
            0 => {}
            omitted => bytes.extend(omission(omitted).bytes()),
        }
        bytes.extend(&self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_middle_is_lost() {
        let mut capture = HeadAndTail::new(4);
        capture.push(b"abc");
        capture.push(b"defg");
        assert_eq!(capture.text(), "abcdefg");
        capture.push(b"hijk\xff");
        assert_eq!(capture.text(), "abcd\n[… 4 B …]\nijk\u{fffd}");
    }
}
