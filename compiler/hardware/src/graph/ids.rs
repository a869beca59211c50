//! The indices of a graph's parts.

crate::ids::ids! {
    NodeId "%",
    /// The kernel's body, or that of a loop.
    ScopeId "l",
    AccessId "a",
    /// That of an argument is the argument's own index.
    ObjectId "m",
}

pub const TOP: ScopeId = ScopeId(0);
