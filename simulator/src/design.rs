//! A netlist that the simulator can clock.

use gatecl_netlist::Netlist;
use gatecl_plan::{DesignError, Interpreter, Layout, Plan, Variant, simulated_netlist};

pub struct Design {
    pub netlist: Netlist,
    pub layout: Layout,
    /// As the binary holds it.
    pub encoded: Vec<u8>,
}

impl Design {
    /// Its engine must observe just if it is `observed`.
    pub fn decode(encoded: &[u8], observed: bool) -> Result<Design, DesignError> {
        let netlist = simulated_netlist(encoded, observed)?;
        Ok(Design { layout: Layout::of(&netlist)?, netlist, encoded: encoded.into() })
    }

    pub fn interpreter(&self, variant: Variant) -> Interpreter {
        Interpreter::new(Plan::new(&self.netlist, &self.layout, variant))
    }
}
