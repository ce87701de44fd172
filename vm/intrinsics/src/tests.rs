//! Every leaf, called as generated code calls it, against a plain version on seeded random input.

use fastrand::Rng;

use crate::array::HEADER;
use crate::sort::{MAX_LENGTH, QUICKSORT};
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
fn digests_give_the_published_hashes_of_abc() {
    let mut block = [0u8; 64];
    block[..4].copy_from_slice(b"abc\x80");
    block[63] = 24;
    let check = |class, first: &[u32], expected: &str| {
        trials(class, "implCompress0", "([BI)V", |call, _| {
            let state = Java::new(first);
            assert_eq!(call(&[state.at(), Java::new(&block).at(), 0]), 0);
            assert_eq!(state.elements::<u32>().iter().map(|word| format!("{word:08x}")).collect::<String>(), expected);
        })
    };
    let sha1 = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0];
    check("sun/security/provider/SHA", &sha1, "a9993e364706816aba3e25717850c26c9cd0d89d");
    let sha256 = [2u128, 3, 5, 7, 11, 13, 17, 19].map(|prime| (prime << 64).isqrt() as u32);
    check("sun/security/provider/SHA2", &sha256, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

#[test]
fn ghash_matches_bitwise_multiplication() {
    let multiply = |x: u128, mut v: u128| {
        (0..128).rev().fold(0, |sum, bit| {
            let term = if x >> bit & 1 != 0 { v } else { 0 };
            v = v >> 1 ^ if v & 1 != 0 { 0xe1 << 120 } else { 0 };
            sum ^ term
        })
    };
    let halves = |bits: u128| [(bits >> 64) as u64, bits as u64];
    trials("com/sun/crypto/provider/GHASH", "processBlocks", "([BII[J[J)V", |call, rng| {
        let (first, key) = (rng.u128(..), rng.u128(..));
        let blocks: Vec<u128> = (0..rng.usize(..100) >> rng.u32(..3)).map(|_| rng.u128(..)).collect();
        let data = Java::new(&blocks.iter().flat_map(|block| block.to_be_bytes()).collect::<Vec<_>>());
        let state = Java::new(&halves(first));
        assert_eq!(call(&[data.at(), 0, blocks.len() as i64, state.at(), Java::new(&halves(key)).at()]), 0);
        assert_eq!(
            state.elements::<u64>(),
            halves(blocks.iter().fold(first, |hash, block| multiply(hash ^ block, key)))
        );
    });
}

#[test]
fn big_products_match_wide_arithmetic() {
    let words = |bits: u64| [(bits >> 32) as u32, bits as u32];
    trials("java/math/BigInteger", "implMontgomeryMultiply", "([I[I[IIJ[I)[I", |call, rng| {
        let modulus = rng.u64(..) | 1;
        let (a, b) = (rng.u64(..modulus), rng.u64(..modulus));
        let inverse = (0..6).fold(1u64, |x, _| x.wrapping_mul(2u64.wrapping_sub(modulus.wrapping_mul(x))));
        let [x, y, n, product] = [a, b, modulus, 0].map(|number| Java::new(&words(number)));
        assert_eq!(call(&[x.at(), y.at(), n.at(), 2, inverse.wrapping_neg() as i64, product.at()]), 0);
        let product = product.elements::<u32>().iter().fold(0, |sum, &word| sum << 32 | u128::from(word));
        assert_eq!((product << 64) % u128::from(modulus), u128::from(a) * u128::from(b) % u128::from(modulus));
    });
    trials("java/math/BigInteger", "multiplyToLen", "([II[II[I)[I", |call, rng| {
        const PRIME: u128 = (1 << 61) - 1;
        let residue = |words: &[u32]| words.iter().fold(0, |sum, &word| (sum << 32 | u128::from(word)) % PRIME);
        let [x, y] = [(); 2].map(|()| (0..rng.usize(1..80)).map(|_| rng.u32(..)).collect::<Vec<_>>());
        let product = Java::new(&vec![0u32; x.len() + y.len()]);
        assert_eq!(call(&[Java::new(&x).at(), x.len() as i64, Java::new(&y).at(), y.len() as i64, product.at()]), 0);
        assert_eq!(residue(product.elements()), residue(&x) * residue(&y) % PRIME);
    });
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
fn sorting_orders_a_part_and_leaves_the_rest() {
    let descriptor = |letter| format!("(Ljava/util/DualPivotQuicksort$Sorter;[{letter}III)V");
    trials(QUICKSORT, "sort", &descriptor('D'), |call, rng| {
        let mut numbers: Vec<f64> = (0..rng.usize(..100)).map(|_| f64::from(rng.i8(..)) / 3.0).collect();
        let ordered = rng.usize(..=numbers.len());
        numbers[..ordered].sort_by(f64::total_cmp);
        let (array, from) = (Java::new(&numbers), rng.usize(..=numbers.len()));
        let to = rng.usize(from..=numbers.len());
        assert_eq!(call(&[array.at(), from as i64, to as i64]), 0);
        numbers[from..to].sort_by(f64::total_cmp);
        assert_eq!(array.elements::<f64>(), numbers);
    });
    let long = Java::new(&[0i32; MAX_LENGTH + 1]);
    trials(QUICKSORT, "sort", &descriptor('I'), |call, rng| {
        assert_eq!(call(&[long.at(), 0, rng.i64(1..3) + MAX_LENGTH as i64]), DECLINED);
    });
}

#[test]
fn pow_has_javas_special_cases() {
    let leaf = find(b"java/lang/Math", b"pow", b"(DD)D").unwrap();
    // SAFETY: that is the leaf's signature.
    let pow: extern "C" fn(f64, f64) -> f64 = unsafe { std::mem::transmute(leaf.address()) };
    assert!(pow(1.0, f64::NAN).is_nan() && pow(-1.0, f64::INFINITY).is_nan());
    assert_eq!([pow(f64::NAN, 0.0), pow(3.0, 2.0), pow(2.0, 10.0)], [1.0, 9.0, 1024.0]);
}
