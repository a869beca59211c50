//! The results as JUnit XML, which CI services show.

use std::io;
use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    /// It could not be run.
    Broken,
}

pub struct Entry {
    pub name: String,
    pub line: usize,
    pub status: Status,
    pub text: String,
    /// By its kernels.
    pub printed: String,
    pub time: Duration,
}

impl Entry {
    pub fn broken(name: &str, line: usize, text: String) -> Entry {
        Entry {
            name: name.into(),
            line,
            status: Status::Broken,
            text,
            printed: String::new(),
            time: Duration::ZERO,
        }
    }
}

pub fn count(entries: &[Entry], status: Status) -> usize {
    entries.iter().filter(|entry| entry.status == status).count()
}

/// XML cannot hold these even escaped.
fn legal(text: &str) -> String {
    text.replace(
        |it: char| it.is_control() && !matches!(it, '\n' | '\t') || matches!(it, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}

fn seconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}

pub fn xml(file: &str, entries: &[Entry]) -> io::Result<Vec<u8>> {
    let (mut writer, file) = (Writer::new_with_indent(Vec::new(), b' ', 2), &*legal(file));
    let write_case = |writer: &mut Writer<_>, entry: &Entry| {
        let (name, line, time, text) =
            (legal(&entry.name), entry.line.to_string(), seconds(entry.time), legal(&entry.text));
        let attributes =
            [("name", &*name), ("classname", file), ("file", file), ("line", &line), ("time", &time)];
        let message = text.lines().next().map(|first| ("message", first));
        let printed = legal(&entry.printed);
        let (verdict, output) = match entry.status {
            Status::Passed if printed.is_empty() => (None, text.clone()),
            Status::Passed => (None, format!("{text}\n{printed}")),
            Status::Failed => (Some("failure"), printed),
            Status::Broken => (Some("error"), printed),
        };
        let case = writer.create_element("testcase").with_attributes(attributes);
        case.write_inner_content(|it| {
            if let Some(tag) = verdict {
                it.create_element(tag).with_attributes(message).write_text_content(BytesText::new(&text))?;
            }
            if !output.is_empty() {
                it.create_element("system-out").write_text_content(BytesText::new(&output))?;
            }
            Ok(())
        })
        .map(drop)
    };
    let [tests, failures, errors] =
        [entries.len(), count(entries, Status::Failed), count(entries, Status::Broken)]
            .map(|it| it.to_string());
    let time = seconds(entries.iter().map(|entry| entry.time).sum());
    let totals =
        [("name", file), ("tests", &tests), ("failures", &failures), ("errors", &errors), ("time", &time)];
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").write_inner_content(|it| {
        let suite = it.create_element("testsuite").with_attributes(totals);
        suite.write_inner_content(|it| entries.iter().try_for_each(|entry| write_case(it, entry))).map(drop)
    })?;
    Ok([&writer.into_inner()[..], b"\n"].concat())
}
