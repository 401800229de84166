//! Names that count up from one stem, as scripts give them to rows and sockets: `lora_1`, `lora_2`.

/// The stem and the number.
pub fn split(name: &str) -> Option<(&str, u32)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?)).filter(|_| !stem.is_empty())
}

pub fn are_siblings(a: &str, b: &str) -> bool {
    split(a).zip(split(b)).is_some_and(|(a, b)| a.0 == b.0)
}
