//! Runs seeded random programs on a model machine and checks that every operand finds its value,
//! under a collector that moves every object at every safepoint.

use std::collections::HashMap;

use fastrand::Rng;
use roya_regalloc::*;

const MACHINE: Machine = Machine { general: RegSet(0xff), float: RegSet(0x7f << 16) };
const KINDS: [Kind; 6] = [Kind::Int, Kind::Int, Kind::Ref, Kind::Ref, Kind::Float, Kind::Vector];

#[derive(Default)]
struct Block {
    phis: Vec<VReg>,
    /// Each instruction's number, clobbers and whether it is a safepoint.
    insts: Vec<(usize, RegSet, bool)>,
    /// Each edge's number, target and arguments.
    edges: Vec<(usize, usize, Vec<VReg>)>,
}

fn operand(vreg: VReg, role: Role, constraint: Constraint) -> Operand {
    Operand { vreg, role, constraint }
}

fn random_register(rng: &mut Rng, kind: Kind, excluded: RegSet) -> Option<Reg> {
    let bank = if kind.is_general() { MACHINE.general } else { MACHINE.float };
    rng.choice((bank - excluded).iter().collect::<Vec<_>>())
}

fn random_inst(rng: &mut Rng, function: &mut Function, values: &mut Vec<VReg>) -> (usize, RegSet, bool) {
    let is_call = rng.u8(..8) == 0;
    let clobbers = match rng.u8(..10) {
        _ if is_call => RegSet::ALL,
        0 => RegSet(1 << rng.u8(..8)),
        _ => RegSet::EMPTY,
    };
    let (mut operands, mut fixed_uses, mut written) = (Vec::new(), RegSet::EMPTY, RegSet::EMPTY);
    let mut kept = RegSet::EMPTY;
    for _ in 0..rng.usize(..if is_call { 7 } else { 4 }) {
        let vreg = values[rng.usize(..values.len())];
        let role = if !is_call && rng.bool() { Role::LateUse } else { Role::Use };
        let excluded = if is_call { fixed_uses } else { fixed_uses | clobbers };
        let constraint = match random_register(rng, function.kind(vreg), excluded) {
            Some(reg) if is_call || rng.u8(..6) == 0 => {
                fixed_uses |= reg;
                if role == Role::LateUse {
                    kept |= reg;
                }
                Constraint::Fixed(reg)
            }
            _ if rng.bool() => Constraint::Reg,
            _ => Constraint::RegOrSlot,
        };
        operands.push(operand(vreg, role, constraint));
    }
    if !is_call && rng.u8(..4) == 0 {
        operands.push(operand(function.vreg(Kind::Int), Role::Temp, Constraint::Reg));
    }
    for _ in 0..rng.usize(..5) {
        let role = if rng.u8(..4) == 0 { Role::Use } else { Role::LateUse };
        operands.push(operand(values[rng.usize(..values.len())], role, Constraint::Any));
    }
    for _ in 0..rng.usize(..3) {
        let kind = KINDS[rng.usize(..KINDS.len())];
        let constraint = match random_register(rng, kind, written | kept) {
            Some(reg) if is_call || rng.u8(..6) == 0 => {
                written |= reg;
                Constraint::Fixed(reg)
            }
            _ => Constraint::Reg,
        };
        values.push(function.vreg(kind));
        operands.push(operand(values[values.len() - 1], Role::Def, constraint));
    }
    let safepoint = is_call || rng.u8(..4) == 0;
    (function.inst(&operands, clobbers, safepoint), clobbers, safepoint)
}

/// Any flow graph whose blocks each have an earlier predecessor, irreducible ones included.
fn random_program(rng: &mut Rng) -> (Function, Vec<Block>) {
    let count = rng.usize(1..24);
    let mut successors = vec![Vec::new(); count];
    for block in 1..count {
        successors[rng.usize(block.saturating_sub(3)..block)].push(block);
        if rng.u8(..3) != 0 {
            successors[rng.usize(1..count)].push(block);
        }
    }
    let mut dominators = vec![u32::MAX; count];
    dominators[0] = 1;
    for _ in 0..count {
        for (block, targets) in successors.iter().enumerate() {
            for &target in targets {
                dominators[target] &= dominators[block] | 1 << target;
            }
        }
    }
    let mut function = Function::default();
    let constants: Vec<VReg> = KINDS.iter().map(|&kind| function.constant(kind)).collect();
    let mut blocks: Vec<Block> = (0..count).map(|_| Block::default()).collect();
    for block in &mut blocks[1..] {
        block.phis = (0..rng.usize(..12)).map(|_| function.vreg(KINDS[rng.usize(..KINDS.len())])).collect();
    }
    let mut defined: Vec<Vec<VReg>> = Vec::new();
    for index in 0..count {
        let mut values = constants.clone();
        values.extend((0..index).filter(|&d| dominators[index] >> d & 1 != 0).flat_map(|d| &defined[d]));
        let inherited = values.len();
        values.extend(&blocks[index].phis);
        function.begin_block([0.001, 0.5, 1.0, 10.0][rng.usize(..4)], &blocks[index].phis);
        blocks[index].insts = (0..rng.usize(1..10)).map(|_| random_inst(rng, &mut function, &mut values)).collect();
        for &target in &successors[index] {
            let mut argument = |phi: &VReg| {
                let alike: Vec<VReg> =
                    values.iter().copied().filter(|&v| function.kind(v) == function.kind(*phi)).collect();
                alike[rng.usize(..alike.len()).max(rng.usize(..alike.len()))]
            };
            let arguments: Vec<VReg> = blocks[target].phis.iter().map(&mut argument).collect();
            blocks[index].edges.push((function.edge(target, &arguments), target, arguments));
        }
        defined.push(values.split_off(inherited));
    }
    (function, blocks)
}

/// Values are unique numbers, and a location that is absent holds rubbish.
struct Model<'a> {
    function: &'a Function,
    allocation: &'a Allocation,
    expected: Vec<u64>,
    contents: HashMap<Location, (u64, Kind)>,
    last_value: u64,
}

impl Model<'_> {
    fn read(&self, location: Location) -> (u64, Kind) {
        match location {
            Location::Constant(vreg) => (self.expected[vreg.index()], self.function.kind(vreg)),
            _ => *self.contents.get(&location).unwrap_or_else(|| panic!("{location:?} holds rubbish")),
        }
    }

    fn apply(&mut self, moves: &[Move]) {
        for step in moves {
            let value = self.read(step.from);
            if let Location::Slot(first) = step.to {
                assert!(first + step.kind.slots() <= self.allocation.slot_count);
                for slot in first..first + step.kind.slots() {
                    self.contents.remove(&Location::Slot(slot));
                }
            }
            assert_eq!(value.1, step.kind);
            let old = self.contents.insert(step.to, value);
            if step.swap {
                self.contents.insert(step.from, old.expect("a swap exchanges two values"));
            }
        }
    }

    fn take_edge(&mut self, edge: usize, phis: &[VReg], arguments: &[VReg]) {
        self.apply(self.allocation.edge_moves(edge));
        let values: Vec<u64> = arguments.iter().map(|argument| self.expected[argument.index()]).collect();
        for (phi, value) in phis.iter().zip(values) {
            self.expected[phi.index()] = value;
        }
    }

    fn check(&self, inst: usize, selected: impl Fn(Role) -> bool) {
        for (operand, &location) in self.operands(inst).filter(|(operand, _)| selected(operand.role)) {
            assert_eq!(self.read(location).0, self.expected[operand.vreg.index()], "{operand:?} in {location:?}");
        }
    }

    fn operands(&self, inst: usize) -> impl Iterator<Item = (&Operand, &Location)> {
        self.function.operands(inst).iter().zip(&self.allocation.locations[self.function.operand_range(inst)])
    }

    fn execute(&mut self, (inst, clobbers, safepoint): (usize, RegSet, bool)) {
        self.apply(self.allocation.moves_before(inst));
        let operands: Vec<(Operand, Location)> = self.operands(inst).map(|(o, l)| (*o, *l)).collect();
        for &(operand, location) in &operands {
            match (operand.constraint, location) {
                (Constraint::Fixed(reg), _) => assert_eq!(location, Location::Reg(reg)),
                (Constraint::Any, _) | (Constraint::RegOrSlot, Location::Slot(_)) | (_, Location::Reg(_)) => {}
                _ => panic!("{operand:?} is in {location:?}"),
            }
            if operand.role == Role::Temp {
                self.contents.remove(&location);
            }
        }
        self.check(inst, |role| matches!(role, Role::Use | Role::LateUse));
        clobbers.iter().for_each(|reg| _ = self.contents.remove(&Location::Reg(reg)));
        if safepoint {
            self.collect(inst);
        }
        for &(operand, location) in operands.iter().filter(|(operand, _)| operand.role == Role::Def) {
            self.last_value += 1;
            self.expected[operand.vreg.index()] = self.last_value;
            self.contents.insert(location, (self.last_value, self.function.kind(operand.vreg)));
        }
        self.check(inst, |role| matches!(role, Role::LateUse | Role::Def));
    }

    /// A reported location must hold a reference, and any other copy of one goes stale.
    fn collect(&mut self, inst: usize) {
        let map = self.allocation.stack_map(inst);
        let slots = map.slots.iter().map(|&slot| Location::Slot(slot));
        let reported: Vec<Location> = map.registers.iter().map(Location::Reg).chain(slots).collect();
        for (index, location) in reported.iter().enumerate() {
            assert_eq!(self.read(*location).1, Kind::Ref);
            assert!(!reported[..index].contains(location));
        }
        self.contents.retain(|location, (_, kind)| *kind != Kind::Ref || reported.contains(location));
    }
}

#[test]
fn random_programs_keep_their_values() {
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let (function, blocks) = random_program(&mut rng);
        let allocation = allocate(&function, &MACHINE);
        let count = function.vreg_count() as u64;
        for _ in 0..4 {
            let (function, allocation) = (&function, &allocation);
            let expected = (0..count).collect();
            let mut model = Model { function, allocation, expected, contents: HashMap::new(), last_value: count };
            let mut block = &blocks[0];
            for _ in 0..30 {
                block.insts.iter().for_each(|&inst| model.execute(inst));
                let Some((edge, target, arguments)) = rng.choice(&block.edges) else { break };
                block = &blocks[*target];
                model.take_edge(*edge, &block.phis, arguments);
            }
        }
    }
}

#[test]
fn a_loop_may_permute_thousands_of_values() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (count, mut function) = (if seed < 2 { 3000 } else { rng.usize(33..100) }, Function::default());
        let [initial, phis] = [(); 2].map(|()| Vec::from_iter((0..count).map(|_| function.vreg(Kind::Int))));
        let mut arguments = phis.clone();
        match seed {
            0 => arguments.rotate_left(1),
            1 => arguments.rotate_right(1),
            _ => rng.shuffle(&mut arguments),
        }
        // A value that is read twice turns a cycle into a chain.
        for _ in 0..seed / 10 {
            arguments[rng.usize(..count)] = phis[rng.usize(..count)];
        }
        let each = |function: &mut Function, values: &[VReg], role| -> Vec<usize> {
            let inst = |&vreg| function.inst(&[operand(vreg, role, Constraint::Reg)], RegSet::EMPTY, false);
            values.iter().map(inst).collect()
        };
        function.begin_block(1.0, &[]);
        let definitions = each(&mut function, &initial, Role::Def);
        let entry = function.edge(1, &initial);
        function.begin_block(10.0, &phis);
        let uses = each(&mut function, &phis, Role::Use);
        let back = function.edge(1, &arguments);
        let (function, allocation) = (&function, &allocate(&function, &MACHINE));
        let expected = vec![0; function.vreg_count()];
        let mut model = Model { function, allocation, expected, contents: HashMap::new(), last_value: 0 };
        let blocks = [(&definitions, entry, &initial), (&uses, back, &arguments), (&uses, back, &arguments)];
        for (insts, edge, arguments) in blocks {
            insts.iter().for_each(|&inst| model.execute((inst, RegSet::EMPTY, false)));
            model.take_edge(edge, &phis, arguments);
        }
    }
}

#[test]
fn a_cold_call_leaves_its_loop_in_registers() {
    let mut function = Function::default();
    let [start, limit, counter, next] = [(); 4].map(|()| function.vreg(Kind::Int));
    let read = |vreg| operand(vreg, Role::Use, Constraint::Reg);
    let write = |vreg| operand(vreg, Role::Def, Constraint::Reg);
    function.begin_block(1.0, &[]);
    function.inst(&[write(start), write(limit)], RegSet::EMPTY, false);
    function.edge(1, &[start]);
    function.begin_block(1000.0, &[counter]);
    let increment = function.inst(&[read(counter), write(next)], RegSet::EMPTY, false);
    function.edge(2, &[]);
    let skip = function.edge(3, &[]);
    function.begin_block(0.1, &[]);
    let call = function.inst(&[], RegSet::ALL, true);
    function.edge(3, &[]);
    function.begin_block(1000.0, &[]);
    let compare = function.inst(&[read(next), read(limit)], RegSet::EMPTY, false);
    let back = function.edge(1, &[next]);
    let allocation = allocate(&function, &MACHINE);
    assert_eq!(allocation.moves_before(call).len(), 2);
    assert!([increment, compare].iter().all(|&inst| allocation.moves_before(inst).is_empty()));
    assert!([skip, back].iter().all(|&edge| allocation.edge_moves(edge).is_empty()));
}

#[test]
fn values_that_never_meet_share_a_slot() {
    let mut function = Function::default();
    function.begin_block(1.0, &[]);
    for _ in 0..100 {
        let value = function.vreg(Kind::Ref);
        function.inst(&[operand(value, Role::Def, Constraint::Reg)], RegSet::EMPTY, false);
        function.inst(&[], RegSet::ALL, true);
        function.inst(&[operand(value, Role::Use, Constraint::Reg)], RegSet::EMPTY, false);
    }
    assert_eq!(allocate(&function, &MACHINE).slot_count, 1);
}
