//! Random Java statements, methods and classes. Every program ends, within a budget of work.

use fastrand::Rng;

use super::expressions::Type;

/// Roughly how many statements one call of a method may execute.
const WORK_LIMIT: u32 = 1200;

#[rustfmt::skip]
const SIMPLE: &[&str] = &[
    "mix($I);", "mix($L);", "mix($D);", "mix($C);", "bytes[$x] += $I;", "shorts[$x] = (short) $I;", "chars[$x] ^= $I;",
    "$C.b = (byte) $I;", "$C.s -= $I;", "$C.c++;", "if ($R) throw new Failure($I);", "if ($R) mix($C);",
    "if ($R && $Z) cell = $C;", "((Object[]) cells)[$x] = $R ? $O : $C;",
    "System.arraycopy($A, $I & 15, $A, $I & 15, $I & 31);", "System.arraycopy(cells, $k, cells, $k, $k);",
    "System.arraycopy(bytes, $x, bytes, $k, $I & 7);", "java.util.Arrays.fill($A, $k, 50, $I);",
    "{ int $n = $I; operator = (left, right) -> left * $m - right; }", "WORDS.set(bytes, $k, $I);",
    "INTS.setRelease($A, $x, $I);", "for (long $n = $I & 3; $m < 6; $m++) sl += longs[(int) $m] * $m;",
    "for (Cell $n = $C; $m != null && ++si % 4 != 0; $m = $m.next) sl += $m.i;",
    "mix(new StringBuilder().append($I).append('x').length());",
    "cells = java.util.Arrays.copyOf(cells, cells.length);", "cells = cells.clone();", "bytes = bytes.clone();",
    "{ Cell $n = $C; $m.bump($I); $m.bump($k); if ($Z) $m.i++; $m.bump($k); }",
    "{ Cell $n = $C; if ($Z) $m.i = $I; else $m.i += $k; mix($m.i); }",
    "{ Cell $n = $C; if ($m.next == null) $m.next = new Cell($I); mix($m.next.i); }",
    "{ Cell $n = new Cell($I); $m.next = new Wide($I, $L); $m.next.next = $Z ? $m : $C; cell = $m; }",
    "{ int $n = $I & 63; while (ints[$m] % 3 != 0 && $m < 63) $m++; mix($m); }",
    "{ int $n = $I & 255; do { $m >>>= 3; si += $m; } while ($m != 0); }",
    "for (Cell $n : new Cell[] {$C, new Cell($I)}) si += $m.size($k + 1);",
    "{ int $n = $I; mix($m $c -$K && $m $c $K ? $I : $m); }", "{ int $n = $I & 63; if ($m $c $k || $m $c $k) si++; }",
    "for (int $n = 0; $m < 2; $m++) synchronized (cell) { cell.i += $m; }",
];

#[rustfmt::skip]
const COMPOUND: &[&str] = &[
    "if ($Z) $S", "if ($Z) $S", "if ($Z) $S else $S", "if ($Z) $S else $S", "if ($R) $S", "synchronized ($C) $S",
    "{ int $n = $I & 63; if ($m $c $k && $m $c $k) $S else $S }",
    "switch ($I & 7) { case 0: $S case 1: $S break; case 2: case 3: case 5: $S break; case 7: break; default: $S }",
    "switch ($I) { case -1: $S break; case 3: case 1000: $S case Integer.MIN_VALUE: $S }",
    "try $S catch (RuntimeException $n) { mix($m); $S }", "try $S finally $S",
    "try { $S if ($Z) throw new Failure($I); $S } catch (Failure | ArithmeticException $n) { mix($m); }",
    "try $S catch (NullPointerException | IndexOutOfBoundsException $n) $S",
];

/// Loop headers in which `#` is the counter, and the most rounds that each makes.
#[rustfmt::skip]
const LOOPS: &[(&str, u32)] = &[
    ("int # = 0; # < 3; #++", 3), ("int # = 0; # < ($I & 7); #++", 8), ("int # = $k; # <= 12; # += 2", 7),
    ("int # = $I & 7; # >= 0; #--", 8), ("int # = 0, $n = $I & 15; # != $m; #++", 16), ("int # = 1; # < 60; # *= 2", 6),
    ("int # = 0; # < ints.length - 4; #++", 80), ("int # = 0, $n = $R ? 90 : $I & 63; # < $m; #++", 64),
    ("int # = bytes.length - 4; # > 0; # -= 3", 26), ("int # = $R ? -1 : $k; # < 60; # += 5", 13),
    ("int # = -1; # <= 1; #++", 3), ("int # = 2; # > 0; #--", 2), ("int # = 0; # < (round % 7 == 0 ? 2 : round & 1); #++", 2),
];

/// Bodies of loops that invite vectorising, unrolling and unswitching.
/// `@` is an invariant int, `%` an array and `^^` an accumulator.
#[rustfmt::skip]
const KERNELS: &[&str] = &[
    "%[#] = ints[#] * @ + (ints[#] >> $k);", "ints[#] += %[#] ^ @;", "ints[# + 1] = %[#] - @;",
    "ints[#] = %[# + 3] << 2;", "^^ += ints[#] * %[#];", "^^ ^= ints[#] >>> $k;", "^^ = Math.max(^^, %[#]);",
    "^^ += bytes[#] & 255;", "^^ += #;", "^^ = ^^ * 31 + chars[#];", "%[#] = # * @;", "%[#] = @;",
    "bytes[#] = (byte) (bytes[#] + @);", "shorts[#] = (short) (shorts[#] ^ chars[#]);",
    "chars[#] = (char) (bytes[#] & 255);", "bytes[#] >>= 1;", "longs[#] = (longs[#] >>> 3) + @;",
    "longs[#] -= longs[# + 2];", "sl += longs[#];", "floats[#] = floats[#] * 0.5f + @;",
    "doubles[#] += doubles[# + 1] / @;", "sd += doubles[#];", "flags[#] = sz;", "if (ints[#] > @) ^^++;",
    "if (ints[#] == @) break;", "if (bytes[#] == $k) continue;", "if (@ > $k) %[#] += 2; else ^^ -= ints[#];",
    "if (flags[#]) ^^ += ints[#]; else %[#]--;", "floats[#] = -Math.abs(floats[#]);", "%[#] = -ints[# + 2];",
    "bytes[#] = (byte) (%[#] >> $k);", "chars[#] = (char) (ints[#] + @);", "sl += ints[#] * @ + 1;", "longs[#] = %[#];",
    "cell.i += %[#];", "cell.next.i -= cell.i;", "cell.l ^= #;", "ints[3] += %[#];", "%[@ & 7] += ints[#];",
    "cell.b += #;", "if (ints[#] > cell.i) cell.i = ints[#];", "if (flags[#]) cell = cells[#];", "si++; ^^ += si;",
    "^^ += ints[#] < @ ? cell.i : si;", "sd = doubles[#] > sd ? doubles[#] : sd * 0.5;", "sf += flags[#] ? floats[#] : 1;",
    "if (ints[#] < %[#]) ints[#] = @; else ints[#] = ^^++;", "^^ += word(bytes, #);", "^^ += ints[# * (@ & 1)];",
    "if (ints[#] < @) ^^ += 2; else if (ints[#] > @) ^^ ^= #; else break;", "^^ = halve(^^ + #);",
    "doubles[#] = ints[#] * 0.5;", "ints[#] = Math.abs(%[#]);", "^^ += cell.bump(#);",
    "%[#] = ints[#] << @ ^ @ >> ints[#];", "longs[#] = Long.rotateLeft(longs[#], $k) >> %[#];", "sl = Math.min(sl, longs[#]);",
    "floats[#] = Math.max(floats[#], floats[# + 1]);", "floats[#] = (float) Math.sqrt(floats[#]);",
    "floats[#] = (float) (floats[#] * 0.3 + doubles[#]);", "doubles[#] = Math.min(doubles[#], floats[#]);",
    "%[#] += shorts[2 * #] * chars[2 * # + 1];", "^^ += bytes[2 * # + 1];", "longs[#] ^= ints[2 * #];",
    "sl = Math.multiplyExact(longs[#] >> 20, (long) @);", "%[#] = ints[#] / (3 + $k);", "^^ += chars[#] / (1 + $K / 2);",
    "%[#] = ints[70 - #];", "shorts[75 - #] = bytes[#];", "sd += Math.sqrt(chars[#]);", "sf -= floats[#] / @;",
    "sf = Math.min(sf, floats[#]);", "sd = Math.max(doubles[#], sd);", "%[#] = Integer.numberOfTrailingZeros(ints[#]);",
    "floats[#] = Math.signum(floats[#]);", "if (bytes[#] $c -$k && bytes[#] $c $k) ^^++;",
    "{ int $n = bytes[#] & 255; bytes[#] = (byte) ($m < $k || $m > 2$k ? $m : @); }",
    "{ int $n = bytes[#] + (round / 150 << 7); shorts[#] = (short) ($m > $k && $m <= 200 ? $m - @ : $m); }",
    "java.nio.ByteBuffer.wrap(bytes).putShort(# & -2, shorts[#]);", "^^ += java.nio.ByteBuffer.wrap(bytes).get(#);",
];

/// The openings of those loops, where `~` is the limit. `*` and a number ask for the body unrolled by hand.
#[rustfmt::skip]
const KERNEL_LOOPS: &[&str] = &[
    "for (int # = $k; # < ~; #++) { ", "for (int # = $k; # < ~; #++) { ", "for (int # = 0; # <= ~; #++) { ",
    "for (int # = ~; # >= $k; #--) { ", "for (int # = 0; # + 3 < ~; # += 4) { ", "for (int # = $k; # < ~; # += 1 + (@ & 3)) { ",
    "for (long $n = $k; $m < ~; $m++) { int # = (int) $m; sl += $m; ",
    "for (long $n = 0; $m < ~ + 1L; $m += 2) { int # = (int) (java.util.Objects.checkIndex($m * 4, 256L) >> 2); ",
    "for (cursor.at = $k; cursor.at < ~; cursor.at++) { int # = cursor.at; ",
    "cursor.at = 0; while (cursor.at < ~) { int # = cursor.at++; if (alias.at == 77) alias.at++; ",
    "for (int # = 0; # + 3 < ~; # += 4) { *4", "for (int # = $k; # + 2 <= ~; # += 2) { *2", "for (int # = 0; # < ~ / 2; #++) { ",
    "for (int # = ~; # - 2 >= 0; #--) { ", "for (int # = $k; # + 1 < ~; #++) { ", "for (int # = 0; # < ~; # += 2) { ",
];

struct Variable {
    name: String,
    ty: Type,
    is_counter: bool,
}

struct Method {
    result: Type,
    parameters: Vec<Type>,
    work: u32,
}

pub struct Writer {
    pub random: Rng,
    methods: Vec<Method>,
    variables: Vec<Variable>,
    /// The labels of the enclosing loops.
    loops: Vec<String>,
    result: Type,
    names: u32,
    /// How often the code being written may run in one call.
    repetitions: u32,
    work: u32,
    statements_left: u32,
}

/// The source of the class with this name.
pub fn program(name: &str, seed: u64) -> String {
    let mut writer = Writer {
        random: Rng::with_seed(seed),
        methods: Vec::new(),
        variables: Vec::new(),
        loops: Vec::new(),
        result: Type::Int,
        names: 0,
        repetitions: 1,
        work: 0,
        statements_left: 0,
    };
    let mut text = format!("class {name} extends Support {{\n");
    for _ in 0..writer.random.u8(2..5) {
        text += &writer.method();
    }
    text += "void run(int input) {\n";
    writer.variables = vec![Variable { name: "input".into(), ty: Type::Int, is_counter: false }];
    for index in 0..writer.methods.len() {
        let call = writer.call_of(index, 0);
        let observed = match writer.methods[index].result {
            Type::Boolean => format!("{call} ? 1 : 0"),
            Type::Object => format!("{call} instanceof Cell ? 1 : 0"),
            Type::IntArray => format!("{call}[7]"),
            _ => call,
        };
        text += &format!("try {{ mix({observed}); }} catch (RuntimeException thrown) {{ mix(thrown); }}\n");
    }
    text + "}\n}\n"
}

impl Writer {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    pub fn variable(&mut self, ty: Type, to_assign: bool) -> Option<String> {
        let fits = |variable: &&Variable| variable.ty == ty && !(to_assign && variable.is_counter);
        self.random.choice(self.variables.iter().filter(fits).collect::<Vec<_>>()).map(|variable| variable.name.clone())
    }

    pub fn counter(&mut self) -> Option<String> {
        let skipped = usize::from(self.random.u8(..4) == 0);
        self.variables.iter().rev().filter(|variable| variable.is_counter).nth(skipped).map(|v| v.name.clone())
    }

    /// A call of an earlier method, if one has this result and the budget allows it.
    pub fn call(&mut self, result: Type, depth: u32) -> Option<String> {
        let affordable = |method: &Method| method.result == result && self.can_afford(method.work);
        let candidates: Vec<usize> =
            (0..self.methods.len()).filter(|&index| affordable(&self.methods[index])).collect();
        let index = self.random.choice(candidates)?;
        self.work += self.methods[index].work * self.repetitions;
        Some(self.call_of(index, depth))
    }

    fn call_of(&mut self, index: usize, depth: u32) -> String {
        let parameters = self.methods[index].parameters.clone();
        let arguments: Vec<String> = parameters.into_iter().map(|ty| self.expression(ty, depth.min(1))).collect();
        format!("m{index}({})", arguments.join(", "))
    }

    fn can_afford(&self, work: u32) -> bool {
        self.work + work * self.repetitions < WORK_LIMIT
    }

    fn declare(&mut self, ty: Type, is_counter: bool) -> String {
        let name = self.fresh_name();
        self.variables.push(Variable { name: name.clone(), ty, is_counter });
        name
    }

    fn method(&mut self) -> String {
        (self.result, self.work, self.statements_left) =
            (self.pick(&Type::COMMON), 1, self.pick(&[1, 2, 3, 3, 6, 10, 10, 30]));
        self.variables.clear();
        let most = self.pick(&[3, 3, 12]);
        let parameters: Vec<Type> = (0..self.random.u8(..most)).map(|_| self.pick(&Type::COMMON)).collect();
        let declared: Vec<String> =
            parameters.iter().map(|&ty| format!("{} {}", ty.name(), self.declare(ty, false))).collect();
        let modifier = self.pick(&["", "", "", "", "", "synchronized "]);
        let mut text =
            format!("static {modifier}{} m{}({}) {{\n", self.result.name(), self.methods.len(), declared.join(", "));
        for _ in 0..self.random.u32(..=self.statements_left / 2) {
            text += &(self.declaration() + "\n");
        }
        while self.statements_left > 0 {
            text += &(self.statement(3) + "\n");
        }
        for index in 0..self.variables.len() {
            let Variable { name, ty, .. } = &self.variables[index];
            if !matches!(ty, Type::Boolean | Type::Object | Type::IntArray) && self.random.u8(..3) == 0 {
                text += &format!("mix({name});\n");
            }
        }
        text += &format!("return {};\n}}\n", self.expression(self.result, 2));
        self.methods.push(Method { result: self.result, parameters, work: self.work });
        text
    }

    /// Statements in braces. `depth` counts both their nesting and that of their expressions.
    pub fn block(&mut self, depth: u32) -> String {
        let visible = self.variables.len();
        let statements: Vec<String> = (0..self.random.u8(1..4)).map(|_| self.statement(depth)).collect();
        self.variables.truncate(visible);
        format!("{{\n{}\n}}", statements.join("\n"))
    }

    fn declaration(&mut self) -> String {
        let ty = self.pick(&Type::COMMON);
        let value = self.expression(ty, 1);
        format!("{} {} = {value};", ty.name(), self.declare(ty, false))
    }

    fn statement(&mut self, depth: u32) -> String {
        self.statements_left = self.statements_left.saturating_sub(1);
        self.work += self.repetitions;
        let may_nest = depth > 0 && self.statements_left > 0;
        match self.random.u8(..if may_nest { 27 } else { 17 }) {
            0 | 1 => self.declaration(),
            2..=8 => self.assignment(),
            9..=12 => {
                let template = self.pick(SIMPLE);
                self.fill(template, 1)
            }
            13 => self.jump(),
            14..=16 => self.kernel(),
            17..=22 => {
                let template = self.pick(COMPOUND);
                self.fill(template, depth - 1)
            }
            _ => self.counted_loop(depth - 1),
        }
    }

    fn assignment(&mut self) -> String {
        let ty = self.pick(&Type::COMMON);
        let place = self.variable(ty, true).filter(|_| self.random.u8(..3) != 0).unwrap_or_else(|| {
            let template = self.pick(ty.places());
            self.fill(template, 0)
        });
        let operator = match ty {
            Type::Int | Type::Long => self.pick(&["=", "=", "+=", "+=", "-=", "^=", "|=", "*="]),
            Type::Float | Type::Double => self.pick(&["=", "+=", "*="]),
            _ => "=",
        };
        let depth = self.random.u32(1..4);
        format!("{place} {operator} {};", self.expression(ty, depth))
    }

    fn jump(&mut self) -> String {
        let jump = match self.random.choice(self.loops.clone()) {
            Some(label) if self.random.u8(..4) != 0 => format!("{} {label}", self.pick(&["break", "continue"])),
            _ => format!("return {}", self.expression(self.result, 1)),
        };
        format!("{} {jump};", self.fill("if ($Z && $I $c $I)", 1))
    }

    fn counted_loop(&mut self, depth: u32) -> String {
        let (header, rounds) = self.pick(LOOPS);
        if !self.can_afford(3 * rounds) {
            return self.assignment();
        }
        let (header, label) = (self.fill(header, 0), self.fresh_name());
        let header = header.replace('#', &self.declare(Type::Int, true));
        self.loops.push(label.clone());
        self.repetitions *= rounds;
        let body = self.block(depth);
        self.repetitions /= rounds;
        self.loops.pop();
        self.variables.pop();
        format!("{label}: for ({header}) {body}")
    }

    fn kernel(&mut self) -> String {
        if !self.can_afford(150) {
            return self.assignment();
        }
        self.work += 150 * self.repetitions;
        let [counter, invariant, array, total, end] = [(); 5].map(|()| self.fresh_name());
        let start = self
            .fill(&format!("int {invariant} = $I, {total} = $I, {end} = $R ? 99 : 61 - $k; int[] {array} = $A;"), 1);
        let body: String = (0..self.random.u8(1..3)).map(|_| self.pick(KERNELS)).collect();
        let body = self.fill(&body, 0);
        let opening = self.pick(KERNEL_LOOPS);
        let text = match opening.rsplit_once("{ *") {
            _ if self.random.u8(..12) == 0 => format!("int # = $k; do {{ {body} }} while (++# < ~);"),
            Some((header, copies)) => {
                let copy = |ahead: u8| body.replace('#', &format!("(# + {ahead})"));
                format!("{header}{{ {} }}", (0..copies.parse().expect("a count")).map(copy).collect::<String>())
            }
            None => format!("{opening}{body} }}"),
        };
        let text = self.fill(&text, 0).replace('~', &end);
        let text = text.replace("^^", &total).replace('#', &counter).replace('@', &invariant).replace('%', &array);
        format!("{{ {start}\n{text}\nmix({total} + {array}[9]); }}")
    }
}
