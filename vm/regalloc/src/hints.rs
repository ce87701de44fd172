//! Which register a value would like, so that moves at phis, back edges and calls disappear.

use crate::{Constraint, Function, Reg, RegSet, VReg};

/// How many phis in a row a hint is followed through.
const CHAIN_LIMIT: usize = 4;

#[derive(Clone, Copy, Default)]
struct Hint {
    /// The phi that the value feeds on its most frequent edge.
    phi: Option<VReg>,
    /// The register of its first fixed use.
    fixed: Option<Reg>,
    /// The register that it first had, or for a phi not reached yet, that an argument had.
    home: Option<Reg>,
}

pub(crate) struct Hints(Vec<Hint>);

impl Hints {
    pub fn new(function: &Function) -> Hints {
        let mut hints = vec![Hint::default(); function.vreg_count()];
        let mut weights = vec![0f32; function.vreg_count()];
        for edge in 0..function.edges.len() {
            for (phi, argument) in function.bindings(edge) {
                let weight = function.edge_frequency(edge);
                if phi != argument && !function.is_constant(argument) && weight > weights[argument.index()] {
                    weights[argument.index()] = weight;
                    hints[argument.index()].phi = Some(phi);
                }
            }
        }
        for operand in function.operands.iter().rev() {
            if let (Constraint::Fixed(reg), true) = (operand.constraint, operand.is_use()) {
                hints[operand.vreg.index()].fixed = Some(reg);
            }
        }
        Hints(hints)
    }

    /// The register among `available` of a phi that the value flows into.
    #[inline]
    pub fn of_phi(&self, mut vreg: VReg, available: RegSet) -> Option<Reg> {
        for _ in 0..CHAIN_LIMIT {
            vreg = self.0[vreg.index()].phi?;
            if let Some(reg) = self.home(vreg, available) {
                return Some(reg);
            }
        }
        None
    }

    #[inline]
    pub fn home(&self, vreg: VReg, available: RegSet) -> Option<Reg> {
        self.0[vreg.index()].home.filter(|&reg| available.contains(reg))
    }

    #[inline]
    pub fn fixed(&self, vreg: VReg, available: RegSet) -> Option<Reg> {
        self.0[vreg.index()].fixed.filter(|&reg| available.contains(reg))
    }

    /// Notes that a value was put in a register.
    #[inline]
    pub fn placed(&mut self, vreg: VReg, reg: Reg) {
        let hint = &mut self.0[vreg.index()];
        hint.home.get_or_insert(reg);
        if let Some(phi) = hint.phi {
            self.0[phi.index()].home.get_or_insert(reg);
        }
    }

    /// Notes that a later edge will want the value in this register.
    pub fn pin(&mut self, vreg: VReg, reg: Reg) {
        self.0[vreg.index()].home = Some(reg);
    }
}
