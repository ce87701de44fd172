//! The text form of a graph.

use std::fmt::{self, Display, Formatter};

use super::*;

impl Graph {
    fn write_value(&self, f: &mut Formatter, value: Value) -> fmt::Result {
        match (value != Value::NONE).then(|| (self[value].op, self[value].ty)) {
            Some((Op::Const(_), Type::Ref)) => write!(f, " null"),
            Some((Op::Const(bits), Type::Float)) => write!(f, " {:?}f", f32::from_bits(bits as u32)),
            Some((Op::Const(bits), Type::Double)) => write!(f, " {:?}", f64::from_bits(bits as u64)),
            Some((Op::Const(bits), Type::Long)) => write!(f, " {bits}L"),
            Some((Op::Const(bits), _)) => write!(f, " {bits}"),
            Some((Op::Object(object), _)) => write!(f, " object{}", object.0),
            _ => write!(f, " {value:?}"),
        }
    }

    fn write_node(&self, f: &mut Formatter, value: Value) -> fmt::Result {
        let node = &self[value];
        match node.ty {
            Type::Void => write!(f, "    ")?,
            ty => write!(f, "    {value:?}: {ty:?} = ")?,
        }
        match node.op {
            Op::Binary(op) => write!(f, "{op:?}")?,
            Op::Unary(op) => write!(f, "{op:?}")?,
            Op::Load(access) => write!(f, "Load({access})")?,
            Op::Store(access) => write!(f, "Store({access})")?,
            Op::NewArray(kind) if node.args.len() > 2 => write!(f, "NewArray({kind:?}, filled)")?,
            Op::Switch(table) => write!(f, "Switch({:?})", self.switches[table as usize].cases)?,
            op => write!(f, "{op:?}")?,
        }
        node.args.iter().try_for_each(|&arg| self.write_value(f, arg))?;
        for frame in node.state.into_iter().flat_map(|state| self.frames(state)) {
            write!(f, "  [{:x}@{}", self[frame].method.0, self[frame].bci)?;
            self.state_values(frame).iter().try_for_each(|&value| self.write_value(f, value))?;
            write!(f, "]")?;
        }
        for object in node.state.into_iter().flat_map(|state| self.virtual_objects(state)) {
            write!(f, "  {:?}{{", object.id)?;
            object.fields.iter().try_for_each(|field| self.write_value(f, field.value))?;
            write!(f, " }}")?;
        }
        writeln!(f)
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{:?} {:?} +{}", self.kind, self.location, self.offset)?;
        if self.order != Order::Plain {
            write!(f, " {:?}", self.order)?;
        }
        if self.barrier != Barrier::Normal {
            write!(f, " {:?}", self.barrier)?;
        }
        Ok(())
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for &id in &self.order {
            let Block { predecessors, successors, frequency, loop_depth, .. } = &self[id];
            writeln!(f, "{id:?}: {predecessors:?} -> {successors:?}, frequency {frequency:.3}, depth {loop_depth}")?;
            self.values(id).filter(|&value| value != Value::NONE).try_for_each(|value| self.write_node(f, value))?;
        }
        Ok(())
    }
}
