//! What `duddy doctor` finds of each link from a chat client to the canvas.

use std::fmt;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// In the order of the chain.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "ChainLink")]
pub enum Link {
    Comfy,
    Pack,
    Server,
    Socket,
    Page,
    Clients,
    Versions,
    Mode,
}

const LINKS: [(Link, &str); 8] = [
    (Link::Comfy, "ComfyUI"),
    (Link::Pack, "pack"),
    (Link::Server, "server"),
    (Link::Socket, "socket"),
    (Link::Page, "page"),
    (Link::Clients, "clients"),
    (Link::Versions, "versions"),
    (Link::Mode, "mode"),
];

#[derive(Serialize, Deserialize, TS)]
#[serde(tag = "verdict", content = "text", rename_all = "snake_case")]
pub enum Finding {
    Fine(String),
    /// Worth knowing, but it may be meant.
    Note(String),
    /// What is wrong, then what to do.
    Broken(String),
}

#[derive(Default, Serialize, Deserialize, TS)]
pub struct Chart(Vec<(Link, Finding)>);

impl Chart {
    pub fn add(&mut self, link: Link, finding: Finding) {
        self.0.push((link, finding));
    }

    pub fn is_broken(&self) -> bool {
        self.0.iter().any(|(_, finding)| matches!(finding, Finding::Broken(_)))
    }
}

impl fmt::Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (link, name) in LINKS {
            let mut findings = self.0.iter().filter(|(about, _)| *about == link).peekable();
            if findings.peek().is_none() {
                writeln!(f, "-       {name:8}  not checked")?;
            }
            for (_, finding) in findings {
                let (mark, text) = match finding {
                    Finding::Fine(text) => ("ok", text),
                    Finding::Note(text) => ("note", text),
                    Finding::Broken(text) => ("FAILED", text),
                };
                // Part of it comes from the server and its pages, and must not drive the terminal.
                writeln!(f, "{mark:6}  {name:8}  {}", text.replace(char::is_control, " "))?;
            }
        }
        Ok(())
    }
}
