//! A file that a `load_input` step gives to a node.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Picture,
    Sound,
    Video,
}

/// What the engine found for the step's `file`.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// In the input folder.
    pub name: String,
    pub medium: Medium,
}

/// What must be put in the input folder before a step goes to the page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputCopy {
    /// As the step names it.
    pub source: String,
    pub digest: String,
    pub name: String,
}

impl Medium {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Picture => "a picture",
            Self::Sound => "a sound",
            Self::Video => "a video",
        }
    }

    /// What the name of a widget or a node type says that it loads.
    pub fn named_in(name: &str) -> Option<Self> {
        let words = [("video", Self::Video), ("audio", Self::Sound), ("image", Self::Picture)];
        words.into_iter().find(|(word, _)| name.to_lowercase().contains(word)).map(|(_, it)| it)
    }
}

impl Found {
    pub fn serves_as(&self, wanted: Medium) -> bool {
        match (self.medium, wanted) {
            (Medium::Video, Medium::Sound) => true,
            (Medium::Picture, Medium::Video) => self.name.to_lowercase().ends_with(".gif"),
            (medium, wanted) => medium == wanted,
        }
    }
}
