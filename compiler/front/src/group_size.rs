//! Holds the work-group sizes that attributes state within what every device takes.

use gatecl_bitstreams::LARGEST_GROUP;
use gatecl_ir::Attributes;
use gatecl_llvm::Val;

use super::Error;

/// Afterwards no product of the sizes can wrap.
pub fn check(kernel: Val, attributes: Attributes) -> Result<Attributes, Error> {
    if let Some(sizes @ [x, y, z]) = attributes.required_group_size {
        let items: u128 = sizes.into_iter().map(u128::from).product();
        if !(1..=LARGEST_GROUP.into()).contains(&items) {
            let message = format!(
                "`reqd_work_group_size({x}, {y}, {z})` asks for {items} work-items, and a work-group may have 1 to \
                 {LARGEST_GROUP}"
            );
            return Err(Error::at(Some(kernel), message));
        }
    }
    if attributes.max_group_size == Some(0) {
        return Err(Error::at(Some(kernel), "`max_work_group_size` must be at least 1"));
    }
    // It only promises that no group is larger.
    Ok(Attributes { max_group_size: attributes.max_group_size.map(|it| it.min(LARGEST_GROUP)), ..attributes })
}
