//! Every leaf, called as generated code calls it, against a plain version on seeded random input.

mod cryptography;
mod sorting;

use fastrand::Rng;

use crate::array::{Array, HEADER, Span};
use crate::string::{ARRAYS, CODING, LATIN1, SUPPORT, UTF16};
use crate::{DECLINED, find};

/// A Java array with noise in its header and after its end.
struct Java(Vec<u64>, usize);

impl Java {
    fn new<T: Copy>(elements: &[T]) -> Java {
        let mut words = vec![0x8061_ff62_6180_6261; 3 + size_of_val(elements).div_ceil(8)];
        words[1] = words[1] << 32 | elements.len() as u64;
        let array = Java(words, elements.len());
        // SAFETY: there is room for the elements.
        unsafe { elements.as_ptr().copy_to((array.at() as usize + HEADER) as *mut T, elements.len()) };
        array
    }

    fn at(&self) -> i64 {
        self.0.as_ptr() as i64
    }

    fn span<T: Copy>(&self) -> Span<T> {
        // SAFETY: callers name the type that the array was made with.
        unsafe { Array::at(self.at() as usize) }.all().unwrap()
    }

    fn elements<T>(&self) -> &[T] {
        // SAFETY: callers name the type that the array was made with.
        unsafe { std::slice::from_raw_parts((self.at() as usize + HEADER) as *const T, self.1) }
    }
}

/// Runs `check` on a leaf many times, unless this processor lacks what the leaf needs.
fn trials(class: &str, name: &str, descriptor: &str, check: impl Fn(&dyn Fn(&[i64]) -> i64, &mut Rng)) {
    let listed = |leaf: &crate::Leaf| (leaf.class, leaf.name, leaf.descriptor) == (class, name, descriptor);
    assert!(crate::leaf::TABLES.iter().copied().flatten().any(listed));
    let Some(leaf) = find(class.as_bytes(), name.as_bytes(), descriptor.as_bytes()) else { return };
    // SAFETY: integer leaves take up to six registers and ignore the others.
    let function: extern "C" fn(i64, i64, i64, i64, i64, i64) -> i64 = unsafe { std::mem::transmute(leaf.address()) };
    let call = |args: &[i64]| {
        let arg = |index| args.get(index).copied().unwrap_or(0);
        function(arg(0), arg(1), arg(2), arg(3), arg(4), arg(5))
    };
    let mut rng = Rng::with_seed(7);
    (0..2000).for_each(|_| check(&call, &mut rng));
}

/// Mostly `a`, so that matches and mismatches fall everywhere.
fn text<T: Copy>(rng: &mut Rng, alphabet: [T; 3]) -> Vec<T> {
    let (limit, rarity) = (rng.choice([8, 40, 400]).unwrap(), rng.usize(3..200));
    (0..rng.usize(..limit)).map(|_| *alphabet.get(rng.usize(..rarity)).unwrap_or(&alphabet[0])).collect()
}

const BYTES: [u8; 3] = [b'a', b'b', 0x80];
const CHARS: [u16; 3] = [0x61, 0xe9, 0x8061];

fn utf16(chars: &[u16]) -> Java {
    Java::new(&chars.iter().flat_map(|char| char.to_le_bytes()).collect::<Vec<_>>())
}

fn difference<T: Copy + Into<i64> + Eq>(a: &[T], b: &[T]) -> i64 {
    a.iter().zip(b).find(|(a, b)| a != b).map_or(a.len() as i64 - b.len() as i64, |(&a, &b)| a.into() - b.into())
}

fn hash(first: i32, elements: impl Iterator<Item = i32>) -> i64 {
    elements.fold(first, |hash, element| hash.wrapping_mul(31).wrapping_add(element)).into()
}

#[test]
fn strings_compare() {
    trials(LATIN1, "equals", "([B[B)Z", |call, rng| {
        let a = text(rng, BYTES);
        let b: Vec<_> = a.iter().map(|&byte| byte ^ u8::from(rng.usize(..=a.len()) == 0)).collect();
        assert_eq!(call(&[Java::new(&a).at(), Java::new(&b).at()]), i64::from(a == b));
        assert_eq!(call(&[Java::new(&a).at(), 0]), DECLINED);
    });
    trials(LATIN1, "compareTo", "([B[B)I", |call, rng| {
        let (a, b) = (text(rng, BYTES), text(rng, BYTES));
        assert_eq!(call(&[Java::new(&a).at(), Java::new(&b).at()]), difference(&a, &b));
    });
    trials(UTF16, "compareTo", "([B[B)I", |call, rng| {
        let (a, b) = (text(rng, CHARS), text(rng, CHARS));
        assert_eq!(call(&[utf16(&a).at(), utf16(&b).at()]), difference(&a, &b));
    });
    trials(LATIN1, "compareToUTF16", "([B[B)I", |call, rng| {
        let a = text(rng, BYTES);
        let wide: Vec<u16> = a.iter().map(|&byte| byte.into()).collect();
        let b = [&wide[..rng.usize(..=a.len())], &text(rng, CHARS)].concat();
        assert_eq!(call(&[Java::new(&a).at(), utf16(&b).at()]), difference(&wide, &b));
    });
    let descriptor = "(Ljava/lang/Object;JLjava/lang/Object;JII)I";
    trials("jdk/internal/util/ArraysSupport", "vectorizedMismatch", descriptor, |call, rng| {
        let (a, b) = (text(rng, CHARS), text(rng, CHARS));
        let expected = a.iter().zip(&b).position(|(a, b)| a != b).map_or(-1, |at| at as i64);
        assert_eq!(call(&[Java::new(&a).at(), 16, 0, b.as_ptr() as i64, a.len().min(b.len()) as i64, 1]), expected);
    });
}

#[test]
fn strings_are_searched() {
    trials(LATIN1, "indexOf", "([BI[BII)I", |call, rng| {
        let haystack = text(rng, BYTES);
        let needle: Vec<_> = (0..rng.usize(1..20)).map(|_| BYTES[usize::from(rng.u8(..8) == 0)]).collect();
        let from = rng.usize(..haystack.len() + 3);
        let expected = (from..haystack.len()).find(|&at| haystack[at..].starts_with(&needle));
        let (text, wanted) = (Java::new(&haystack), Java::new(&needle));
        let found = call(&[text.at(), haystack.len() as i64, wanted.at(), needle.len() as i64, from as i64]);
        assert_eq!(found, expected.map_or(-1, |at| at as i64));
    });
    for (name, is_latin1) in [("indexOfUnsafe", false), ("indexOfLatin1Unsafe", true)] {
        trials(UTF16, name, "([BI[BII)I", |call, rng| {
            let haystack = text(rng, CHARS);
            let needle: Vec<_> = (0..rng.usize(1..20)).map(|_| CHARS[usize::from(rng.u8(..8) == 0)]).collect();
            let from = rng.usize(..haystack.len() + 3);
            let expected = (from..haystack.len()).find(|&at| haystack[at..].starts_with(&needle));
            let bytes: Vec<_> = needle.iter().map(|&char| char as u8).collect();
            let (text, wanted) = (utf16(&haystack), if is_latin1 { Java::new(&bytes) } else { utf16(&needle) });
            let found = call(&[text.at(), haystack.len() as i64, wanted.at(), needle.len() as i64, from as i64]);
            assert_eq!(found, expected.map_or(-1, |at| at as i64));
        });
    }
    trials(UTF16, "indexOfChar", "([BIII)I", |call, rng| {
        let chars = text(rng, CHARS);
        let from = rng.usize(..=chars.len());
        let expected = (from..chars.len()).find(|&at| chars[at] == CHARS[2]).map_or(-1, |at| at as i64);
        assert_eq!(call(&[utf16(&chars).at(), CHARS[2].into(), from as i64, chars.len() as i64]), expected);
    });
    trials(CODING, "countPositives", "([BII)I", |call, rng| {
        let bytes = text(rng, BYTES);
        let from = rng.usize(..=bytes.len());
        let expected = bytes[from..].iter().take_while(|byte| byte.is_ascii()).count();
        assert_eq!(call(&[Java::new(&bytes).at(), from as i64, (bytes.len() - from) as i64]), expected as i64);
    });
    trials(CODING, "hasNegatives", "([BII)Z", |call, rng| {
        let (bytes, at, len) = (text(rng, BYTES), rng.i64(-1..20), rng.i64(-1..80));
        let range = usize::try_from(at).ok().zip(usize::try_from(len).ok());
        let part = range.and_then(|(at, len)| bytes.get(at..at + len));
        assert_eq!(call(&[Java::new(&bytes).at(), at, len]), part.map_or(DECLINED, |part| (!part.is_ascii()).into()));
    });
}

#[test]
fn hashes_match_the_specified_polynomial() {
    trials(LATIN1, "hashCode", "([B)I", |call, rng| {
        let bytes = text(rng, BYTES);
        assert_eq!(call(&[Java::new(&bytes).at()]), hash(0, bytes.iter().map(|&byte| byte.into())));
    });
    trials(ARRAYS, "hashCode", "([B)I", |call, rng| {
        let bytes = text(rng, BYTES);
        assert_eq!(call(&[Java::new(&bytes).at()]), hash(1, bytes.iter().map(|&byte| (byte as i8).into())));
    });
    for (name, mask) in [("hashCode", -1), ("signedHashCode", 0xff), ("unsignedHashCode", 0xff)] {
        trials(SUPPORT, name, "(I[BII)I", |call, rng| {
            let (bytes, first) = (text(rng, BYTES), rng.i32(-1..3));
            let from = rng.usize(..=bytes.len());
            let expected = hash(first, bytes[from..].iter().map(|&byte| i32::from(byte as i8) & mask));
            assert_eq!(
                call(&[first.into(), Java::new(&bytes).at(), from as i64, (bytes.len() - from) as i64]),
                expected
            );
        });
    }
    trials(ARRAYS, "hashCode", "([I)I", |call, rng| {
        let ints: Vec<i32> = (0..rng.usize(..100)).map(|_| rng.i32(..)).collect();
        assert_eq!(call(&[Java::new(&ints).at()]), hash(1, ints.iter().copied()));
    });
    trials(UTF16, "hashCode", "([B)I", |call, rng| {
        let chars = text(rng, CHARS);
        assert_eq!(call(&[utf16(&chars).at()]), hash(0, chars.iter().map(|&char| char.into())));
    });
}

#[test]
fn transcoding_writes_exactly_its_range() {
    trials(LATIN1, "inflate", "([BI[CII)V", |call, rng| {
        let bytes = text(rng, BYTES);
        let chars = Java::new(&vec![9u16; bytes.len() + 2]);
        assert_eq!(call(&[Java::new(&bytes).at(), 0, chars.at(), 1, bytes.len() as i64]), 0);
        let expected: Vec<u16> = [9].into_iter().chain(bytes.iter().map(|&byte| byte.into())).chain([9]).collect();
        assert_eq!(chars.elements::<u16>(), expected);
    });
    for (class, name, limit) in [
        ("sun/nio/cs/ISO_8859_1$Encoder", "implEncodeISOArray", 0xff),
        (CODING, "implEncodeAsciiArray", 0x7f),
        (UTF16, "compress", 0xff),
    ] {
        trials(class, name, "([CI[BII)I", |call, rng| {
            let chars = text(rng, CHARS);
            let bytes = Java::new(&vec![9u8; chars.len()]);
            let mut expected: Vec<u8> = chars.iter().take_while(|&&char| char <= limit).map(|&c| c as u8).collect();
            assert_eq!(call(&[Java::new(&chars).at(), 0, bytes.at(), 0, chars.len() as i64]), expected.len() as i64);
            expected.resize(chars.len(), 9);
            assert_eq!(bytes.elements::<u8>(), expected);
        });
    }
}

#[test]
fn a_fill_writes_exactly_its_range() {
    trials(ARRAYS, "fill", "([CIIC)V", |call, rng| {
        let mut chars = text(rng, CHARS);
        let (array, to) = (Java::new(&chars), rng.usize(..=chars.len()));
        let from = rng.usize(..=to);
        assert_eq!(call(&[array.at(), from as i64, to as i64, -0x1234]), 0);
        chars[from..to].fill(-0x1234i16 as u16);
        assert_eq!(array.elements::<u16>(), chars);
    });
}

#[test]
fn base64_matches_the_alphabet_and_decodes_again() {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let sample = |rng: &mut Rng| {
        let groups: Vec<u32> = (0..rng.usize(..70)).map(|_| rng.u32(..1 << 24)).collect();
        let bytes: Vec<u8> = groups.iter().flat_map(|group| [16, 8, 0].map(|shift| (group >> shift) as u8)).collect();
        let digits = groups.iter().flat_map(|group| [18, 12, 6, 0].map(|shift| (group >> shift & 63) as usize));
        (bytes, digits.map(|digit| ALPHABET[digit]).collect::<Vec<_>>())
    };
    trials("java/util/Base64$Encoder", "encodeBlock", "([BII[BIZ)V", |call, rng| {
        let (bytes, text) = sample(rng);
        let out = Java::new(&vec![0u8; text.len()]);
        assert_eq!(call(&[Java::new(&bytes).at(), 0, bytes.len() as i64, out.at(), 0, 1]), 0);
        assert_eq!(out.elements::<u8>(), text);
    });
    trials("java/util/Base64$Decoder", "decodeBlock", "([BII[BIZZ)I", |call, rng| {
        let (bytes, mut text) = sample(rng);
        let valid = rng.usize(..=text.len());
        text.insert(valid, rng.choice(*b"+/=@[`{:\xc1").unwrap());
        let out = Java::new(&vec![0u8; bytes.len()]);
        let done = call(&[Java::new(&text).at(), 0, text.len() as i64, out.at(), 0, 1]) as usize;
        assert_eq!(out.elements::<u8>()[..done], bytes[..valid / 16 * 12]);
    });
}

#[test]
fn checksums_give_their_check_values() {
    let digits = Java::new(b"123456789");
    for (class, name, first, expected) in [
        ("java/util/zip/CRC32", "updateBytes0", 0, 0xcbf4_3926u32),
        ("java/util/zip/CRC32C", "updateBytes", -1, !0xe306_9283),
        ("java/util/zip/Adler32", "updateBytes", 1, 0x091e_01de),
    ] {
        trials(class, name, "(I[BII)I", |call, _| assert_eq!(call(&[first, digits.at(), 0, 9]) as u32, expected));
    }
}

#[test]
fn bits_are_gathered_and_scattered() {
    let positions = |mask: i64| (0..64).filter(move |bit| mask >> bit & 1 != 0).enumerate();
    for (class, descriptor, unused) in [("java/lang/Long", "(JJ)J", 0), ("java/lang/Integer", "(II)I", 32)] {
        for name in ["compress", "expand"] {
            trials(class, name, descriptor, |call, rng| {
                let (bits, mask) = (rng.i64(..), rng.i64(..));
                let moves = positions(mask).map(|(low, high)| if name == "expand" { (low, high) } else { (high, low) });
                let moves = moves.filter(|&(from, to)| from.max(to) < 64 - unused);
                let expected = moves.fold(0, |result, (from, to)| result | (bits >> from & 1) << to);
                assert_eq!(call(&[bits, mask]), expected << unused >> unused);
            });
        }
    }
}

#[test]
fn pow_has_javas_special_cases() {
    let leaf = find(b"java/lang/Math", b"pow", b"(DD)D").unwrap();
    // SAFETY: that is the leaf's signature.
    let pow: extern "C" fn(f64, f64) -> f64 = unsafe { std::mem::transmute(leaf.address()) };
    assert!(pow(1.0, f64::NAN).is_nan() && pow(-1.0, f64::INFINITY).is_nan());
    assert_eq!([pow(f64::NAN, 0.0), pow(3.0, 2.0), pow(2.0, 10.0)], [1.0, 9.0, 1024.0]);
}
