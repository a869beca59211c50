//! How the page writes numbers, and draws shares.

use maud::{Markup, html};

/// With commas between thousands.
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", count(number), if number == 1 { "" } else { "s" })
}

/// With two or three digits that count.
pub fn figure(number: f64) -> String {
    match number {
        100.0.. => count(number.round() as u64),
        10.0.. => format!("{}", (number * 10.0).round() / 10.0),
        _ => format!("{}", (number * 100.0).round() / 100.0),
    }
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { format!("{:.0}%", 100.0 * share) }
}

pub fn bar(share: f64) -> Markup {
    html! { span.bar { span style={ "width:" (format!("{:.1}", 100.0 * share.min(1.0))) "%" } {} } }
}

pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
        None => text.into(),
    }
}
