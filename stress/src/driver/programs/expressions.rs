//! Random Java expressions. Each has one defined result, or throws one defined exception.

use super::statements::Writer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Int,
    Long,
    Float,
    Double,
    Boolean,
    Cell,
    Object,
    IntArray,
}

impl Type {
    pub const COMMON: [Type; 14] = {
        use Type::*;
        [Int, Int, Int, Int, Int, Long, Long, Float, Double, Boolean, Cell, Cell, Object, IntArray]
    };

    pub fn name(self) -> &'static str {
        ["int", "long", "float", "double", "boolean", "Cell", "Object", "int[]"][self as usize]
    }

    /// The type that `$` and this letter stand for in a template.
    pub fn of_letter(letter: char) -> Option<Type> {
        use Type::*;
        [Int, Long, Float, Double, Boolean, Cell, Object, IntArray].get("ILFDZCOA".find(letter)?).copied()
    }

    /// Templates without operands.
    #[rustfmt::skip]
    fn leaves(self) -> &'static [&'static str] {
        match self {
            Type::Int => &[
                "$k", "$k", "$k", "$K", "0", "1", "(-1)", "255", "65535", "31", "32", "Integer.MIN_VALUE",
                "Integer.MAX_VALUE", "si", "round", "cell.i", "ints.length",
            ],
            Type::Long => &[
                "$kL", "$KL", "($KL * $K)", "0L", "(-1L)", "0xffffffffL", "Long.MIN_VALUE", "Long.MAX_VALUE", "sl",
            ],
            Type::Float => &["$k.5f", "$k.0f", "0f", "(-0f)", "1f", "Float.NaN", "3e9f", "sf"],
            Type::Double => &[
                "$k.25", "$k.0", "0d", "(-0d)", "1d", "Double.NaN", "(-1e19)", "Double.POSITIVE_INFINITY", "sd",
            ],
            Type::Boolean => &["sz", "$R", "$R", "(!$R)", "(round % 3 == 0)"],
            Type::Cell => &["cell", "new Cell($k)", "new Cell(round)", "new Wide($k, sl)"],
            Type::Object => &["object", "((Object) cell)", "((Object) ints)", "((Object) \"text\")"],
            Type::IntArray => &["ints", "ints", "new int[64]"],
        }
    }

    /// Templates of what can be assigned to, besides local variables.
    #[rustfmt::skip]
    pub fn places(self) -> &'static [&'static str] {
        match self {
            Type::Int => &["si", "$C.i", "$C.i", "$C.shared", "$A[$x]", "$A[$x]", "ints[$x]"],
            Type::Long => &["sl", "$C.l", "longs[$x]"],
            Type::Float => &["sf", "$C.f", "floats[$x]"],
            Type::Double => &["sd", "$C.d", "doubles[$x]"],
            Type::Boolean => &["sz", "$C.z", "flags[$x]"],
            Type::Cell => &["cell", "cells[$x]", "$C.next"],
            Type::Object => &["object"],
            Type::IntArray => &["ints"],
        }
    }

    #[rustfmt::skip]
    fn operations(self) -> &'static [&'static str] {
        match self {
            Type::Int => &[
                "$I + $I", "$I + $I", "$I + $k", "$I - $I", "$I * $I", "$I * $k", "$I & $I", "$I | $I", "$I ^ $I",
                "- $I", "~$I", "$I << $I", "$I >> $I", "$I >>> $I", "$I << $k", "$I >>> $k", "$I / ($I | 1)",
                "$I % ($I | 1)", "$I / (1 + $k)", "$I % (1 + $k)", "$I / ($K | 1)", "$I % ($K | 1)",
                "$I / ($R ? 0 : $k - 70)", "(int) $L", "(int) $F", "(int) $D", "(int) (byte) $I", "(int) (short) $I",
                "(int) (char) $I", "$Z ? 1 : 0", "+bytes[$x]", "+shorts[$x]", "+chars[$x]", "bytes[$x] & 255", "+$C.b",
                "+$C.s", "+$C.c", "$A.length", "Math.min($I, $I)", "Math.max($I, $I)", "Math.abs($I)",
                "Math.floorMod($I, 1 + $k)", "Math.addExact($I >> 1, $I >> 1)",
                "Math.multiplyExact($I & 0xffff, $I >> 16)", "Math.round($F)", "Integer.rotateLeft($I, $I)",
                "Integer.rotateRight($I, $k)", "Integer.bitCount($I)", "Long.bitCount($L)",
                "Integer.numberOfLeadingZeros($I)", "Long.numberOfTrailingZeros($L)", "Integer.reverseBytes($I)",
                "Integer.compareUnsigned($I, $I)", "Long.compare($L, $L)", "Double.compare($D, $D)",
                "Float.floatToIntBits($F)", "Integer.valueOf($I).intValue()", "$C.size($I | 1)", "$C.bump($I)",
                "((Shape) $C).twice(1 + $k)", "($Z ? $C : new Pair($I, $L)).size(3)", "new Pair($I, $L).left()",
                "operator.applyAsInt($I, $I)", "+\"generated\\u20ac\".charAt($I & 7)", "+\"programs\".charAt($I & 7)",
                "(int) INTS.getAndAdd($A, $x, $I)", "(int) WORDS.get(bytes, $k)", "label($I, $Z).length()",
                "$I % 2", "$I / 4", "$I % 8 == 0 ? $I : 1", "halve($I)", "java.util.Objects.hash($I, $Z)", "total($I, $I, $I)",
                "weigh($C, $C)", "$Z ? $C.i : $C.shared", "word(bytes, $x)", "swappedWord(bytes, $x)", "search($A, $I)",
                "text.substring($I & 7, 7 + ($I & 31)).hashCode()", "text.substring($I & 15).compareTo(text)",
                "java.util.Arrays.hashCode(java.util.Arrays.copyOf(bytes, $I & 127))",
                "java.util.Arrays.hashCode(java.util.Arrays.copyOfRange(chars, $k, 40 + ($I & 63)))",
                "java.util.Optional.ofNullable($Z ? null : $C).map(Cell::itself).isPresent() ? 3 : 4",
                "orElse($Z ? null : new Cell($I), $I)", "depth($I & 3, $I)", "Integer.compare($I, $I)", "Integer.signum($I)",
                "new int[] {$I, $I, $I}[$I & 1]", "new byte[$I & 63].length", "new long[2][$I & 3][1].length",
            ],
            Type::Long => &[
                "$L + $L", "$L - $L", "$L * $L", "$L & $L", "$L | $L", "$L ^ $L", "- $L", "~$L", "$L << $I", "$L >> $I",
                "$L >>> $I", "$L >>> $k", "$L / ($L | 1)", "$L % ($L | 1)", "$L / (1 + $k)", "$L % ($K | 1)",
                "(long) $I", "$I & 0xffffffffL", "$L + $I", "(long) $F", "(long) $D", "Math.min($L, $L)",
                "Math.max($L, $L)", "Math.abs($L)", "Math.multiplyHigh($L, $L)", "Math.subtractExact($L >> 1, $L >> 1)",
                "Math.round($D)", "Long.rotateLeft($L, $I)", "Long.reverseBytes($L)", "Double.doubleToLongBits($D)",
                "Long.valueOf($L).longValue()", "new Wide($I, $L).extent",
                "$L % 2", "$L / 8", "halve($L)", "java.util.Objects.checkIndex($L & 63, $R ? 5 : 64L)", "(long) LONGS.getAndSet(longs, $x, $L)",
            ],
            Type::Float => &[
                "$F + $F", "$F - $F", "$F * $F", "$F / $F", "$F % 7.5f", "- $F", "(float) $I", "(float) $L",
                "(float) $D", "Math.abs($F)", "Math.min($F, $F)", "Math.max($F, $F)", "Float.intBitsToFloat($I)",
            ],
            Type::Double => &[
                "$D + $D", "$D - $D", "$D * $D", "$D / $D", "$I % $D", "- $D", "(double) $I", "(double) $L",
                "(double) $F", "Math.abs($D)", "Math.sqrt($D)", "Math.floor($D)", "Math.ceil($D)", "Math.rint($D)",
                "Math.min($D, $D)", "Math.max($D, $D)", "Double.longBitsToDouble($L)",
                "Double.valueOf($D).doubleValue()",
            ],
            Type::Boolean => &[
                "$I $c $I", "$I $c $I", "$I $c $k", "$I $c 0", "$L $c $L", "$F $c $F", "$D $c $D", "($I & $k) == 0",
                "$I + Integer.MIN_VALUE $c $I + Integer.MIN_VALUE", "!$Z", "$Z && $Z", "$Z || $Z", "$Z ^ $Z",
                "$C == $C", "$C.next == null", "$O == $O", "$O instanceof Cell", "$O instanceof Marked",
                "$O instanceof int[]", "$O instanceof Shape[]", "$C instanceof Wide",
                "CELLS.compareAndSet(cells, $x, (Cell) $C, (Cell) $C)", "INTS.compareAndSet($A, $x, $I, $I)",
                "$O.getClass() == Cell.class",
                "$I % 2 == 0", "$L % 4 != 0", "$I % 2 == 1", "$I $c $I || $I $c $I",
            ],
            Type::Cell => &[
                "new Cell($I)", "new Cell($I)", "new Wide($I, $L)", "new Fragile($I, $C)", "$R ? null : $C",
                "$R ? (Cell) $O : $C", "$O instanceof Wide $n ? $m : $C", "$C.copy()", "new Fragile($I, new Fragile($I, new Cell($I)))",
                "chain($I, $I & 3)",
                "(Cell) CELLS.getAndSet(cells, $x, (Cell) $C)",
                "(Cell) CELLS.compareAndExchange(cells, 3, cells[3], (Cell) $C)",
            ],
            Type::Object => &[
                "(Object) $C", "(Object) $C", "(Object) $A", "(Object) cells", "(Object) new Pair($I, $L)",
            ],
            Type::IntArray => &[
                "new int[64 + ($I & 31)]", "$A.clone()", "java.util.Arrays.copyOf($A, 70)", "$R ? null : $A",
                "java.util.Arrays.copyOfRange($A, $I & 3, 68)", "spliced($A, $I & 7, $I & 63)",
            ],
        }
    }
}

impl Writer {
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        let below = depth.saturating_sub(1);
        let template = match self.random.u8(..if depth == 0 { 8 } else { 28 }) {
            0..=5 => match self.variable(ty, false) {
                Some(name) => return name,
                None => self.pick(ty.leaves()),
            },
            6 | 7 => self.pick(ty.leaves()),
            // The last place of a cell is often null.
            8..=10 => self.pick(&ty.places()[..ty.places().len() - usize::from(ty == Type::Cell)]),
            11 => {
                return format!(
                    "({} ? {} : {})",
                    self.fill("$Z", below),
                    self.expression(ty, below),
                    self.expression(ty, below)
                );
            }
            12 | 13 => return self.call(ty, below).unwrap_or_else(|| self.expression(ty, below)),
            _ => self.pick(ty.operations()),
        };
        format!("({})", self.fill(template, below))
    }

    /// Replaces `$` and a letter: a type's by an expression, and the others as the code shows.
    pub fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut name = String::new();
        for piece in pieces {
            let letter = piece.chars().next().expect("a letter follows each `$`");
            text += &match (letter, Type::of_letter(letter)) {
                (_, Some(ty)) => self.expression(ty, depth),
                ('k', _) => self.random.u8(..10).max(self.random.u8(..64).saturating_sub(30)).to_string(),
                ('K', _) => (self.random.u32(..1 << 31) >> self.random.u32(..24)).to_string(),
                ('c', _) => self.pick(&["<", "<=", ">", ">=", "==", "!="]).to_owned(),
                // Rare and late, so that compiled code meets what its profile has not seen.
                // Some come back often enough for the code to be replaced.
                ('R', _) if self.random.u8(..5) == 0 => {
                    format!("(round > {} && round % 2 == 0)", self.random.u32(80..120))
                }
                ('R', _) => format!("(round == {})", self.random.u32(80..200)),
                ('x', _) => self.index(depth),
                ('n', _) => {
                    name = self.fresh_name();
                    name.clone()
                }
                ('m', _) => name.clone(),
                ('S', _) => self.block(depth),
                _ => unreachable!("`${letter}` means nothing"),
            };
            text += &piece[1..];
        }
        text
    }

    /// An index that is usually within every shared array.
    fn index(&mut self, depth: u32) -> String {
        match (self.counter(), self.random.u8(..40)) {
            (Some(counter), 0..=19) => counter,
            (Some(counter), 20..=27) => format!("{counter} + {}", self.random.u8(..4)),
            (_, 28) => self.fill("$R ? $I : 5", depth),
            (_, 29..=33) => self.fill("$k", depth),
            _ => self.fill("$I & 63", depth),
        }
    }
}
