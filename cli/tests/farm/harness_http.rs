//! Plain HTTP calls, made by curl as a script would make them.

#![allow(dead_code, reason = "it offers each test more than that test needs")]

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

#[derive(Clone)]
pub struct Call {
    arguments: Vec<String>,
    token: Option<String>,
    body: Option<Vec<u8>>,
}

pub struct Reply {
    /// 0 if no answer came.
    pub status: u16,
    pub body: Vec<u8>,
    headers: String,
    complaint: String,
}

impl Call {
    pub fn new(method: &str, url: &str) -> Self {
        Self {
            arguments: ["--request", method, url].map(str::to_owned).into(),
            token: None,
            body: None,
        }
    }

    pub fn token(mut self, token: &str) -> Self {
        self.token = Some(token.to_owned());
        self
    }

    pub fn without_token(mut self) -> Self {
        self.token = None;
        self
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        self.curl(&["--header", &format!("{name}: {value}")])
    }

    pub fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub fn body(mut self, content_type: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.body = Some(bytes.into());
        self.header("content-type", content_type)
    }

    /// More of curl's flags, such as `--form` or `--cacert`.
    pub fn curl(mut self, flags: &[&str]) -> Self {
        self.arguments.extend(flags.iter().map(|&it| it.to_owned()));
        self
    }

    pub fn send(self) -> Reply {
        let dir = TempDir::new().unwrap();
        let [sent, headers, body] = ["sent", "headers", "body"].map(|it| dir.path().join(it));
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--noproxy", "*"]);
        curl.args(["--globoff", "--path-as-is", "--max-time", "120"]);
        curl.args(["--write-out", "%{http_code}", "--dump-header"]);
        curl.arg(&headers).arg("--output").arg(&body);
        if let Some(token) = self.token {
            curl.args(["--header", &format!("authorization: Bearer {token}")]);
        }
        if let Some(bytes) = self.body {
            fs::write(&sent, bytes).unwrap();
            curl.args(["--data-binary", &format!("@{}", sent.display())]);
        }
        let output = curl
            .args(self.arguments)
            .output()
            .expect("curl is installed");
        Reply {
            status: String::from_utf8_lossy(&output.stdout).parse().unwrap_or(0),
            body: fs::read(body).unwrap_or_default(),
            headers: fs::read_to_string(headers).unwrap_or_default(),
            complaint: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn expect_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}{}", self.complaint, self.text());
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|error| panic!("{error} in: {}", self.text()))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.lines().filter_map(|it| it.split_once(':'));
        let (_, value) = headers.rfind(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.trim())
    }

    /// The number and the JSON of each event, if the body is an event stream.
    pub fn events(&self) -> Vec<(u64, Value)> {
        let event = |block: &str| {
            let field = |name: &str| block.lines().find_map(|line| line.strip_prefix(name));
            let data = serde_json::from_str(field("data:")?).unwrap();
            Some((field("id:").unwrap().trim().parse().unwrap(), data))
        };
        self.text().split("\n\n").filter_map(event).collect()
    }
}
