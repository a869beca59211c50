//! The tree of instances that a design's nets belong to, and how the builder walks it.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Circuit, Driver, Net, Netlist, Node, Tap};

/// The top, or one of [`Netlist::instances`]. An instance comes after its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstanceId(u32);

impl InstanceId {
    pub const TOP: InstanceId = InstanceId(0);

    /// The top's is 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    /// What its module is called, such as `loader`. Instances of one kind need not be equal.
    pub kind: String,
    pub name: String,
    pub parent: InstanceId,
}

/// What one instance calls a net, in Verilog and in waveforms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Name {
    pub name: String,
    pub net: Net,
    /// Not stored, as a module's body has no instances.
    #[serde(skip)]
    pub instance: InstanceId,
}

impl Netlist {
    /// None for the top.
    pub fn instance(&self, id: InstanceId) -> Option<&Instance> {
        self.instances.get(id.index().checked_sub(1)?)
    }

    /// The names of the instances that lead from the top to this one.
    pub fn path(&self, id: InstanceId) -> Vec<&str> {
        let upwards = std::iter::successors(self.instance(id), |it| self.instance(it.parent));
        let mut path: Vec<_> = upwards.map(|it| it.name.as_str()).collect();
        path.reverse();
        path
    }

    /// The instance that drives the net. A primitive is in that of its outputs.
    pub fn owner(&self, net: Net) -> InstanceId {
        self.nets[net.index()].instance
    }

    /// The same design as one instance in a new top, which has the same ports.
    pub fn within(mut self, kind: &str, name: &str) -> Netlist {
        let ports = self.inputs.iter().chain(&self.outputs);
        let names = ports.map(|it| Name { name: it.name.clone(), net: it.net, instance: InstanceId::TOP });
        self.names.splice(..0, names);
        self.nets.iter_mut().for_each(|node| node.instance.0 += 1);
        self.names.iter_mut().for_each(|name| name.instance.0 += 1);
        self.instances.iter_mut().for_each(|instance| instance.parent.0 += 1);
        self.inputs.iter().for_each(|port| self.nets[port.net.index()].instance = InstanceId::TOP);
        self.instances.insert(0, Instance { kind: kind.into(), name: name.into(), parent: InstanceId::TOP });
        self
    }

    /// Gives each named step a named net, which shows its result when that is ready: for waveforms.
    pub fn tap_named_steps(&mut self) {
        for pipeline in &mut self.pipelines {
            let Some(instance) = pipeline.taps.first().map(|tap| self.nets[tap.net.index()].instance) else {
                continue;
            };
            for (&index, name) in &pipeline.names {
                let (step, net) = (&pipeline.steps[index as usize], Net(self.nets.len() as u32));
                self.nets.push(Node { width: step.width, driver: Driver::Outside, instance });
                self.names.push(Name { name: name.clone(), net, instance });
                pipeline.taps.push(Tap { net, time: step.ready(), step: Some(index) });
            }
        }
    }

    pub(crate) fn add_instance(&mut self, instance: Instance) -> InstanceId {
        self.instances.push(instance);
        InstanceId(self.instances.len() as u32)
    }
}

/// Where in the tree a [`Circuit`] is building.
#[derive(Default)]
pub(crate) struct Cursor {
    pub current: Cell<InstanceId>,
    /// By parent and name: the first such instance, and how many there are.
    children: RefCell<FxHashMap<(InstanceId, String), (InstanceId, u32)>>,
}

/// While it lives, what the circuit builds belongs to one instance.
#[must_use = "the instance is left when this is dropped"]
pub struct Inside<'c> {
    cursor: &'c Cursor,
    outer: InstanceId,
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        self.cursor.current.set(self.outer);
    }
}

impl Circuit {
    /// Opens a new instance in the current one. A name that is taken there gains a number.
    ///
    /// Ports are not declared: they are the nets that cross its boundary once the design is
    /// simplified, and are called what [`Signal::named`](crate::Signal::named) calls them inside.
    pub fn instance(&self, kind: &str, name: &str) -> Inside<'_> {
        let parent = self.cursor.current.get();
        let mut children = self.cursor.children.borrow_mut();
        let key = (parent, name.to_owned());
        let count = children.get(&key).map_or(0, |it| it.1);
        let name = if count == 0 { name.into() } else { format!("{name}_{count}") };
        let instance = self.netlist().add_instance(Instance { kind: kind.into(), name, parent });
        children.entry(key).or_insert((instance, 0)).1 += 1;
        self.enter(instance)
    }

    /// Goes on with the current instance's first child of this name.
    #[track_caller]
    pub fn reopen(&self, name: &str) -> Inside<'_> {
        let key = (self.cursor.current.get(), name.into());
        self.enter(self.cursor.children.borrow().get(&key).expect("an instance of this name").0)
    }

    /// Goes on with any instance.
    pub fn enter(&self, instance: InstanceId) -> Inside<'_> {
        Inside { cursor: &self.cursor, outer: self.cursor.current.replace(instance) }
    }

    pub fn current_instance(&self) -> InstanceId {
        self.cursor.current.get()
    }
}

/// Names signals after the variables or fields that hold them: `named!(hit, env.clear)` names
/// `hit` and `clear`.
#[macro_export]
macro_rules! named {
    ($($($part:ident).+),+ $(,)?) => {{
        $($($part).+.named([$(stringify!($part)),+].last().expect("a path has a part"));)+
    }};
}
