//! Turns the spellings of Intel's and Xilinx's SDKs into what stock Clang takes.
//!
//! It works on tokens, before macros are expanded, so that words such as `channel` and `depth` stay
//! ordinary names everywhere else. Every line keeps its number.

mod annotations;
mod attributes;
mod declarations;
mod integers;
mod ivdep;
mod limits;
pub mod locals;
mod loops;
mod pragmas;
mod tokens;

pub use self::annotations::{Annotations, banks_of, mend_annotations};
pub use self::declarations::without_repeats;
pub use self::integers::header as integers_header;
pub use self::limits::loop_pragmas;
pub use self::pragmas::with_hints_expanded;
use self::tokens::Text;

const SHARED: &str = include_str!("transfers.h");
const INTEL: &str = include_str!("intel.h");
const XILINX: &str = include_str!("xilinx.h");
/// A source with any of these is written for Intel's SDK.
const INTEL_WORDS: [&str; 12] = [
    "CLK_CHANNEL_MEM_FENCE",
    "__fpga_reg",
    "cl_altera_channels",
    "cl_intel_channels",
    "read_channel_altera",
    "read_channel_intel",
    "read_channel_nb_altera",
    "read_channel_nb_intel",
    "write_channel_altera",
    "write_channel_intel",
    "write_channel_nb_altera",
    "write_channel_nb_intel",
];
const PIPE_WORDS: [&str; 4] = ["read_pipe", "read_pipe_block", "write_pipe", "write_pipe_block"];

pub struct Translated {
    /// What must come before the text.
    pub prelude: String,
    pub text: Vec<u8>,
    /// Then Clang must give text, for [`mend_annotations`].
    pub has_banks: bool,
}

/// `None` for a source with nothing to translate.
pub fn translate(source: &[u8]) -> Option<Translated> {
    let mut text = Text::new(source);
    let mut prelude = pragmas::translate(&mut text);
    let annotated = attributes::translate(&mut text);
    let has_banks = annotated
        .iter()
        .any(|name| name.contains("bank") || name.starts_with("xcl_array") || *name == "register");
    let intel = annotated.contains(&"autorun") || text.mentions(&INTEL_WORDS);
    if intel {
        declarations::translate(&mut text, "channel");
    }
    let pipes = text.mentions(&PIPE_WORDS) && declarations::translate(&mut text, "pipe");
    loops::drop_labels(&mut text);
    for (wanted, header) in [(intel || pipes, SHARED), (intel, INTEL), (pipes, XILINX)] {
        prelude += if wanted { header } else { "" };
    }
    (text.is_edited() || !prelude.is_empty()).then(|| Translated { prelude, text: text.finish(), has_banks })
}

/// Whether the files that it includes must be translated with it.
pub fn has_includes(source: &[u8]) -> bool {
    let text = Text::new(source);
    text.directives()
        .any(|directive| matches!(text.word(directive.start + 1), "include" | "include_next" | "import"))
}
