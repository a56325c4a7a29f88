//! Enough of HTTP/1.1 to be a good client, or a slow one.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::{PATIENCE, PREDICT, assert_has};

pub struct Connection(pub BufReader<TcpStream>);

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Connection {
    pub fn to(address: &str) -> Connection {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Connection(BufReader::new(stream))
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn send_head(&mut self, method: &str, path: &str, headers: &[&str], length: usize) {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        self.send(format!(
            "{method} {path} HTTP/1.1\r\nHost: test\r\n{headers}Content-Length: {length}\r\n\r\n"
        ));
    }

    /// Returns once the server has taken on a prediction and waits for its body.
    #[track_caller]
    pub fn begin_predict(&mut self, length: usize) {
        self.send_head("POST", PREDICT, &["Expect: 100-continue"], length);
        assert_eq!(self.answer().status, 100);
    }

    pub fn request(&mut self, method: &str, path: &str, headers: &[&str], body: &[u8]) -> Answer {
        self.send_head(method, path, headers, body.len());
        self.send(body);
        self.answer()
    }

    pub fn predict(&mut self, body: &str) -> Answer {
        self.request("POST", PREDICT, &[], body.as_bytes())
    }

    pub fn head(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).unwrap() > 0, "closed after {head:?}");
        }
        head.to_lowercase()
    }

    pub fn answer(&mut self) -> Answer {
        let head = self.head();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).unwrap();
        Answer { status: head[9..12].parse().unwrap(), head, body: body.try_into().unwrap() }
    }

    /// Waits for the server to close, and gives the number of bytes that came first.
    #[track_caller]
    pub fn wait_for_close(&mut self) -> usize {
        let mut rest = Vec::new();
        if let Err(cause) = self.0.read_to_end(&mut rest) {
            assert_eq!(cause.kind(), ErrorKind::ConnectionReset);
        }
        rest.len()
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        assert_has(&self.head, &["content-type: application/json"]);
        serde_json::from_str(&self.body).unwrap()
    }

    /// It is TF Serving's form of an error, with `part` in its message.
    #[track_caller]
    pub fn assert_error(&self, status: u16, part: &str) {
        assert_eq!(self.status, status, "{self:?}");
        let body: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!(body.as_object().unwrap().len(), 1);
        assert_has(body["error"].as_str().unwrap(), &[part]);
    }
}
