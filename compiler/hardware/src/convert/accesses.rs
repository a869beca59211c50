//! Loads, stores, atomics and transfers, each on one object.

use gatecl_bitstreams::FaultKind;
use gatecl_ir::{Op, Value};
use gatecl_netlist::Op as Gate;

use super::Converter;
use super::pointers::argument;
use crate::graph::{Access, Action, Graph, Id, Kind, Setting};
use crate::memory::checked;
use crate::objects::{End, Object, ObjectId, Storage};

/// The bytes that the object has in this launch, in 64 bits.
pub fn size_of(graph: &mut Graph, objects: &[Object], object: ObjectId) -> Id {
    if !objects[object].is_sized_by_launch() {
        return graph.constant(64, objects[object].size.into());
    }
    let size = graph.add(Kind::Setting(Setting::Size(object as u32)), 32, &[]);
    graph.resize(size, 64)
}

impl Converter<'_> {
    pub fn access(&mut self, value: Value, active: Id) -> Option<Id> {
        let inst = &self.kernel[value];
        let (address, action, manner, data, width) = match &inst.op {
            &Op::Load { address, count, access } => {
                (address, Action::Load, Some(access), Vec::new(), inst.ty.bits() * count)
            }
            Op::Store { address, values, access } => {
                let parts: Vec<Id> = values.iter().map(|&part| self.whole(part)).collect();
                (*address, Action::Store, Some(*access), vec![self.graph.concat(&parts)], 0)
            }
            &Op::Atomic { op, address, value, expected } => {
                let operands = [value].into_iter().chain(expected).map(|it| self.whole(it)).collect();
                (address, Action::Atomic(op), None, operands, inst.ty.bits())
            }
            _ => unreachable!("not an access"),
        };
        let bytes = data.first().map_or(width, |&data| self.graph.width(data)) / 8;
        let (align, volatile) = manner.map_or((bytes, false), |it| (it.align, it.volatile));
        let (pointer, targets) = (self.value(address), self.targets[address.0 as usize].clone());
        let (residue, may_wrap) = (self.wrapping.residue(address), self.wrapping.may_wrap(address));
        let promises = self.promises.remove(&value).unwrap_or_default();
        let on = |object, offset| Access {
            volatile,
            residue,
            may_wrap,
            promises: promises.clone(),
            ..Access::new(object, action, offset, bytes, align)
        };
        if let Some(object) = targets.only() {
            return Some(self.on_object(on(object, pointer), active, &data, width));
        }

        // The address decides between the objects that it may point into.
        let mut unclaimed = active;
        let mut result = (width > 0).then(|| self.graph.constant(width, 0));
        for object in targets.objects {
            let start = self.start_of(object);
            let offset = self.graph.binary(Gate::Sub, pointer, start);
            let size = size_of(&mut self.graph, &self.subject.objects, object);
            let inside = self.graph.compare(Gate::Ult, offset, size);
            let claimed = self.graph.and(unclaimed, inside);
            unclaimed = self.graph.and_not(unclaimed, inside);
            let node = self.on_object(on(object, offset), claimed, &data, width);
            result = result.map(|others| self.graph.mux(claimed, node, others));
        }
        let kind =
            if action == Action::Load { FaultKind::OutOfBoundsRead } else { FaultKind::OutOfBoundsWrite };
        self.graph.add_fault(kind, None, unclaimed);
        result
    }

    pub fn transfer(&mut self, value: Value, active: Id) -> Id {
        let (inst, objects) = (&self.kernel[value], &self.subject.objects);
        let Op::Transfer { ref sent, received, waits, .. } = inst.op else { unreachable!("not a transfer") };
        let end = End::of(self.kernel, &inst.op);
        let object = objects.iter().position(|it| it.end() == end).expect("each end is an object");
        let (nowhere, word) = (self.graph.constant(1, 0), inst.ty.bits());
        let words: Vec<Id> = sent.iter().map(|&word| self.value(word)).collect();
        let mut args = vec![active, nowhere];
        args.extend((!words.is_empty()).then(|| self.graph.concat(&words)));
        let access = Access::new(object, Action::Transfer { waits }, nowhere, objects[object].size, 1);
        let node = self.graph.add_access(Access { volatile: true, ..access }, 1 + received * word, &args);
        let moved = if waits { self.graph.constant(1, 1) } else { self.graph.slice(node, 0, 1) };
        let mut elements = vec![self.graph.resize(moved, word)];
        elements.extend((received > 0).then(|| self.graph.slice(node, 1, received * word)));
        self.graph.concat(&elements)
    }

    fn on_object(&mut self, access: Access, active: Id, data: &[Id], width: u32) -> Id {
        let objects = &self.subject.objects;
        let object = &objects[access.object];
        if access.writes() && matches!(object.storage, Storage::Registers | Storage::Rom(_)) {
            self.graph.add_fault(FaultKind::OutOfBoundsWrite, Some(access.object), active);
            return self.graph.constant(width.max(1), 0);
        }
        if object.storage != Storage::Registers {
            let args = [&[active, access.offset], data].concat();
            return self.graph.add_access(access, width, &args);
        }
        checked(&mut self.graph, objects, &access, active);
        let bytes = argument(&mut self.graph, access.object as u32, object.size.max(1) * 8);
        let index = self.graph.slice(access.offset, access.align.ilog2(), 16);
        self.graph.op(Gate::Extract { stride: access.align * 8 }, width, &[bytes, index])
    }
}
