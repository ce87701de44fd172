use roya_masm::*;

fn assemble(emit: impl FnOnce(&mut Assembler)) -> (usize, Vec<String>) {
    let mut a = Assembler::new();
    emit(&mut a);
    let code = a.finish(0x1000);
    (code.len(), disassemble(&code, 0x1000).map(|(_, text)| text).collect())
}

#[track_caller]
fn check(len: usize, text: &str, emit: impl FnOnce(&mut Assembler)) {
    assert_eq!(assemble(emit), (len, vec![text.to_owned()]));
}

#[test]
fn takes_the_shortest_form() {
    check(3, "add eax, 0x1", |a| a.add(D, RAX, 1));
    check(3, "and ecx, 0xffffffc0", |a| a.and(D, RCX, 0xffff_ffc0_u32));
    check(7, "sub rsp, 0x100", |a| a.sub(Q, RSP, 256));
    check(5, "mov ecx, 0x80000000", |a| a.mov(Q, RCX, 0x8000_0000_i64));
    check(7, "mov rcx, 0xffffffffffffffff", |a| a.mov(Q, RCX, -1));
    check(10, "mov rcx, 0x100000000", |a| a.mov(Q, RCX, 1_i64 << 32));
    check(3, "mov [rax], sil", |a| a.mov(B, RAX.at(0), RSI));
    check(4, "mov rax, [r13]", |a| a.mov(Q, RAX, R13.at(0)));
    check(7, "mov eax, [0x2000]", |a| a.mov(D, RAX, Mem::absolute(0x2000)));
    check(5, "movsx eax, word ptr [rbx+rcx*2+0x10]", |a| a.movsx(D, RAX, W, RBX.at(16).indexed(RCX, 2)));
    check(4, "cmovg rax, rdx", |a| a.cmov(Cond::G, Q, RAX, RDX));
    check(4, "setle dil", |a| a.setcc(Cond::LE, RDI));
    check(4, "lock cmpxchg [rdx], ecx", |a| a.lock().cmpxchg(D, RDX.at(0), RCX));
    check(4, "vpaddd ymm0, ymm1, ymm2", |a| a.op3(Code::VEX_Vpaddd_ymm_ymm_ymmm256, XMM0.y(), XMM1.y(), XMM2.y()));
}

#[test]
fn resolves_labels_and_addresses() {
    let (_, text) = assemble(|a| {
        let (top, end) = (a.here(), a.label());
        a.jcc(Cond::NE, top);
        a.jmp(end);
        a.jcc_short(Cond::E, end);
        a.cmp(D, Mem::label(end).indexed(RAX, 4).offset(4), 1);
        a.call_address(0x500);
        a.mov_label(RCX, end);
        a.bind(end);
    });
    let expected =
        ["jne 0x1000", "jmp 0x101b", "je 0x101b", "cmp dword ptr [rax*4+0x101f], 0x1", "call 0x500", "mov ecx, 0x101b"];
    assert_eq!(text, expected);
}

#[test]
fn relaxation_shortens_near_branches_and_keeps_alignment() {
    let mut a = Assembler::new();
    let [near, far] = a.labels();
    a.jcc(Cond::E, near);
    a.jmp(far);
    a.align_when_relaxed(16);
    a.bind(near);
    a.call_address(0x500);
    a.bytes(&[0x90; 200]);
    a.bind(far);
    a.relax();
    let text: Vec<String> = disassemble(&a.finish(0x1000), 0x1000).map(|(_, text)| text).collect();
    assert_eq!([&text[0], &text[1], &text[3]], ["je 0x1010", "jmp 0x10dd", "call 0x500"]);
    assert_eq!([a.label_offset(near), a.label_offset(far)], [Some(16), Some(221)]);
    assert_eq!(a.relocations().collect::<Vec<_>>(), [(17, Some(0x500))]);
}

#[test]
fn integer_operands_encode_as_in_the_general_encoder() {
    let registers = || (0..16).map(Reg);
    let mut others: Vec<Op> = registers().map(Op::Reg).collect();
    for base in registers().map(Some).chain([None]) {
        for (index, scale) in [(None, 1), (Some(RBP), 2), (Some(R12), 8)] {
            others.extend([0, -128, 128].map(|disp| Op::Mem(Mem { base, index, scale, disp, label: None })));
        }
    }
    let subtractions = [Code::Sub_rm8_r8, Code::Sub_rm16_r16, Code::Sub_rm32_r32, Code::Sub_rm64_r64];
    let tests = [Code::Test_rm8_imm8, Code::Test_rm16_imm16, Code::Test_rm32_imm32, Code::Test_rm64_imm32];
    let (mut direct, mut general) = (Assembler::new(), Assembler::new());
    for (other, reg) in others.into_iter().flat_map(|other| registers().map(move |reg| (other, reg))) {
        for size in [B, W, D, Q] {
            direct.sub(size, other, reg);
            general.op2(subtractions[size as usize], other.sized(size), reg.sized(size));
            direct.test(size, other, -2);
            general.op2(tests[size as usize], other.sized(size), -2);
        }
        direct.movzx(reg, B, other);
        general.op2(Code::Movzx_r32_rm8, reg.d(), other.sized(B));
        direct.movsx(Q, reg, W, other);
        general.op2(Code::Movsx_r64_rm16, reg.q(), other.sized(W));
        direct.call_indirect(other);
        general.op1(Code::Call_rm64, other.sized(Q));
    }
    assert!(direct.finish(0) == general.finish(0));
}
