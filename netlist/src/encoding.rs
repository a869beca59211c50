//! The bytes of a netlist in a binary.

use crate::{Error, Netlist};

const MAGIC: &[u8] = b"gclnet";
/// Changes with any type that a [`Netlist`] holds.
const VERSION: u8 = 1;

impl Netlist {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, [MAGIC, &[VERSION]].concat()).expect("a vector takes any netlist")
    }

    /// Decodes and verifies.
    pub fn from_bytes(bytes: &[u8]) -> Result<Netlist, Error> {
        let refuse = |cause: String| Err(Error::new("the netlist", cause));
        match bytes.strip_prefix(MAGIC) {
            Some([VERSION, body @ ..]) => match postcard::take_from_bytes::<Netlist>(body) {
                Ok((netlist, [])) => netlist.verify().map(|()| netlist),
                Ok((_, rest)) => refuse(format!("{} bytes follow its end", rest.len())),
                Err(error) => refuse(format!("it is cut short or damaged ({error})")),
            },
            Some([version, ..]) => {
                refuse(format!("it has version {version}, and this gatecl reads {VERSION}"))
            }
            _ => refuse("it does not begin as a netlist does".into()),
        }
    }
}
