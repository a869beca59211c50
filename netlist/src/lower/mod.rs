//! Replaces FIFOs, pipelines and large operators by their gate-level bodies, cycle for cycle.

pub(crate) mod delays;
pub(crate) mod fifo;
mod pipeline;

use std::collections::hash_map::Entry;
use std::mem::take;

use rustc_hash::FxHashMap;

use crate::bodies::Operator;
use crate::{Circuit, Driver, Error, MAX_NETS, Net, Netlist, Op, Port, Signal};

/// A use of a body.
pub(crate) struct Instance {
    pub body: usize,
    pub operands: Vec<Net>,
    pub result: Net,
}

/// Logic, registers and RAMs, with each distinct body kept apart so that tools handle it once.
/// The instances' results are the nets of `top` that nothing in it drives.
pub(crate) struct Hierarchy {
    pub top: Netlist,
    pub bodies: Vec<Netlist>,
    pub instances: Vec<Instance>,
}

#[derive(Default)]
struct Bodies {
    known: FxHashMap<Operator, usize>,
    /// In all of `bodies`.
    nets: usize,
    bodies: Vec<Netlist>,
    instances: Vec<Instance>,
}

/// A few large operators or long delays can stand for any number of gates.
fn check_size(nets: usize) -> Result<(), Error> {
    let cause = || format!("as gates it has more than {MAX_NETS} nets, which is the limit");
    if nets <= MAX_NETS { Ok(()) } else { Err(Error::new("the design", cause())) }
}

impl Bodies {
    fn place<'c>(
        &mut self,
        op: &Op,
        width: u32,
        latency: u32,
        operands: &[Signal<'c>],
    ) -> Result<Signal<'c>, Error> {
        let shapes = operands.iter().map(|it| (it.width(), it.as_constant())).collect();
        let body = match self.known.entry(Operator { op: op.clone(), width, latency, operands: shapes }) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let body = new.key().body()?;
                self.nets += body.nets.len();
                check_size(self.nets)?;
                self.bodies.push(body);
                *new.insert(self.bodies.len() - 1)
            }
        };
        let result = operands[0].circuit.wire(width);
        let operands = operands.iter().filter(|it| it.as_constant().is_none()).map(|it| it.net).collect();
        self.instances.push(Instance { body, operands, result: result.net });
        Ok(result)
    }
}

impl Netlist {
    /// The same design with only logic, registers and RAMs: what its Verilog holds. No probes.
    pub fn lowered(&self) -> Result<Netlist, Error> {
        let Hierarchy { mut top, bodies, instances } = self.hierarchy()?;
        for instance in instances {
            let (mut body, first) = (bodies[instance.body].clone(), top.nets.len() as u32);
            let moved = |net: Net| Net(first + net.0);
            body.nets.iter_mut().flat_map(|node| node.driver.operands_mut()).for_each(|it| *it = moved(*it));
            body.map_connections(moved);
            top.nets.extend(body.nets);
            check_size(top.nets.len())?;
            top.registers.extend(body.registers);
            for (port, operand) in body.inputs.iter().zip(instance.operands) {
                top.nets[port.net.index()].driver = Driver::Wire(operand);
            }
            top.nets[instance.result.index()].driver = Driver::Wire(body.outputs[0].net);
        }
        top.simplify()?;
        Ok(top)
    }

    pub(crate) fn hierarchy(&self) -> Result<Hierarchy, Error> {
        let mut netlist = Netlist { probes: Vec::new(), ..self.clone() };
        netlist.simplify()?;
        let (fifos, pipelines, count) =
            (take(&mut netlist.fifos), take(&mut netlist.pipelines), netlist.nets.len());
        let (circuit, mut bodies) = (Circuit::from(netlist), Bodies::default());
        for signal in (0..count as u32).map(|net| circuit.signal(Net(net))) {
            let driver = circuit.netlist().nets[signal.net.index()].driver.clone();
            if let Driver::Op(op, operands) = driver
                && op.has_body()
            {
                let operands: Vec<_> = operands.iter().map(|&net| circuit.signal(net)).collect();
                let result = Driver::Wire(bodies.place(&op, signal.width(), 0, &operands)?.net);
                circuit.netlist().nets[signal.net.index()].driver = result;
            }
        }
        fifos.iter().for_each(|it| fifo::lower(&circuit, it));
        pipelines.iter().try_for_each(|it| pipeline::lower(&circuit, it, &mut bodies))?;

        // While the top is simplified, the instances' connections stand in as ports.
        let Bodies { bodies, mut instances, .. } = bodies;
        let mut top = circuit.finish(&self.name);
        let port = |net: Net, place: usize| Port { name: format!("\0{}.{place}", net.0), net };
        for instance in &instances {
            top.inputs.push(port(instance.result, usize::MAX));
            for &net in &instance.operands {
                top.outputs.push(port(net, top.outputs.len()));
            }
        }
        top.simplify()?;
        let results = instances.iter_mut().map(|it| &mut it.result);
        results.zip(top.inputs.drain(self.inputs.len()..)).for_each(|(net, port)| *net = port.net);
        let operands = instances.iter_mut().flat_map(|it| &mut it.operands);
        operands.zip(top.outputs.drain(self.outputs.len()..)).for_each(|(net, port)| *net = port.net);
        Ok(Hierarchy { top, bodies, instances })
    }
}
