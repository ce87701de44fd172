//! Digests, ciphers and modular arithmetic.

use fastrand::Rng;
use num_bigint::BigUint;

use super::{Java, trials};
use crate::{DECLINED, chacha, p256};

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
    trials("java/math/BigInteger", "multiplyToLen", "([II[II[I)[I", |call, rng| {
        const PRIME: u128 = (1 << 61) - 1;
        let residue = |words: &[u32]| words.iter().fold(0, |sum, &word| (sum << 32 | u128::from(word)) % PRIME);
        let [x, y] = [(); 2].map(|()| (0..rng.usize(1..80)).map(|_| rng.u32(..)).collect::<Vec<_>>());
        let product = Java::new(&vec![0u32; x.len() + y.len()]);
        assert_eq!(call(&[Java::new(&x).at(), x.len() as i64, Java::new(&y).at(), y.len() as i64, product.at()]), 0);
        assert_eq!(residue(product.elements()), residue(&x) * residue(&y) % PRIME);
    });
    trials("java/math/BigInteger", "implSquareToLen", "([II[II)[I", |call, rng| {
        let len = rng.usize(1..140);
        let x = number(rng, 32 * len);
        let mut words = x.to_u32_digits();
        words.resize(len, 0);
        words.reverse();
        let square = Java::new(&vec![7u32; 2 * len]);
        assert_eq!(call(&[Java::new(&words).at(), len as i64, square.at(), 2 * len as i64]), 0);
        assert_eq!(BigUint::new(square.elements::<u32>().iter().rev().copied().collect()), &x * &x);
    });
}

/// Runs of set and clear bits make the longest carries.
fn number(rng: &mut Rng, bits: usize) -> BigUint {
    let rarity = rng.choice([3, 4, 40]).unwrap();
    let mut word =
        || *[!0, 0, rng.u32(..)].get(rng.usize(..rarity)).unwrap_or(&if rarity == 4 { rng.u32(..) } else { !0 });
    BigUint::new((0..bits.div_ceil(32)).map(|_| word()).collect()) >> (bits.next_multiple_of(32) - bits)
}

fn split(number: &BigUint, count: usize, bits: usize) -> Vec<u64> {
    let mask = if bits == 64 { !0 } else { (1 << bits) - 1 };
    (0..count).map(|at| (number >> (at * bits)).iter_u64_digits().next().unwrap_or(0) & mask).collect()
}

fn join(limbs: &[u64], bits: usize) -> BigUint {
    limbs.iter().rev().fold(BigUint::ZERO, |sum, &limb| (sum << bits) + limb)
}

#[test]
fn montgomery_products_of_every_length_are_right() {
    trials("java/math/BigInteger", "implMontgomeryMultiply", "([I[I[IIJ[I)[I", |call, rng| {
        let len = 2 * rng.usize(1..70);
        let modulus = number(rng, 32 * len) | BigUint::from(1u8);
        let (a, b) = (number(rng, 32 * len), number(rng, 32 * len) % &modulus);
        let low = split(&modulus, 1, 64)[0];
        let inverse = (0..6).fold(1u64, |x, _| x.wrapping_mul(2u64.wrapping_sub(low.wrapping_mul(x))));
        let words = |number| split(number, len, 32).iter().rev().map(|&word| word as u32).collect::<Vec<_>>();
        let [x, y, n] = [&a, &b, &modulus].map(|number| Java::new(&words(number)));
        assert_eq!(call(&[x.at(), y.at(), n.at(), len as i64, inverse.wrapping_neg() as i64, x.at()]), 0);
        let product = BigUint::new(x.elements::<u32>().iter().rev().copied().collect());
        assert!(product < modulus);
        assert_eq!((product << (32 * len)) % &modulus, a * b % &modulus);
    });
}

#[test]
fn p256_products_are_reduced() {
    let [p256, p224, p192, p96, one] = [256, 224, 192, 96, 0].map(|bit| BigUint::from(1u8) << bit);
    let prime: BigUint = p256 - p224 + p192 + p96 - one;
    assert_eq!(join(&p256::PRIME, 52), prime);
    trials("sun/security/util/math/intpoly/MontgomeryIntegerPolynomialP256", "mult", "([J[J[J)V", |call, rng| {
        let (a, b) = (number(rng, 257), number(rng, 257));
        let [x, y] = [&a, &b].map(|number| Java::new(&split(number, 5, 52)));
        assert_eq!(call(&[x.at(), y.at(), x.at()]), 0);
        assert_eq!(x.elements::<u64>(), split(&(join(x.elements(), 52) % &prime), 5, 52));
        assert_eq!((join(x.elements(), 52) << 260) % &prime, a * b % &prime);
        assert_eq!(call(&[x.at(), Java::new(&[-1i64; 5]).at(), x.at()]), DECLINED);
    });
}

#[test]
fn poly1305_evaluates_its_polynomial() {
    let prime: BigUint = (BigUint::from(1u8) << 130) - 5u8;
    trials("com/sun/crypto/provider/Poly1305", "processMultipleBlocks", "([BII[J[J)V", |call, rng| {
        let key = number(rng, 128) & BigUint::from(0x0fff_fffc_0fff_fffc_0fff_fffc_0fff_ffffu128);
        let first = number(rng, 130);
        let blocks: Vec<_> = (0..rng.usize(..70)).map(|_| number(rng, 128)).collect();
        let bytes: Vec<u8> = blocks.iter().flat_map(|block| split(block, 16, 8)).map(|byte| byte as u8).collect();
        let [sum, factor] = [&first, &key].map(|number| Java::new(&split(number, 5, 26)));
        assert_eq!(call(&[Java::new(&bytes).at(), 0, bytes.len() as i64, sum.at(), factor.at()]), 0);
        let step = |sum, block| (sum + block + (BigUint::from(1u8) << 128)) * &key % &prime;
        assert_eq!(join(sum.elements(), 26) % &prime, blocks.iter().fold(first % &prime, step));
    });
}

#[test]
fn chacha_streams_are_consecutive_blocks() {
    let block = |state: [u32; 16]| {
        let mut x = state;
        for quarter in 0..80 {
            let [a, b, c, d] = [0, 1, 2, 3].map(|row| 4 * row + (quarter + quarter / 4 % 2 * row) % 4);
            for (sum, addend, mixed, bits) in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
                x[sum] = x[sum].wrapping_add(x[addend]);
                x[mixed] = (x[mixed] ^ x[sum]).rotate_left(bits);
            }
        }
        x.into_iter().zip(state).flat_map(|(word, first)| word.wrapping_add(first).to_le_bytes())
    };
    trials("com/sun/crypto/provider/ChaCha20Cipher", "implChaCha20Block", "([I[B)I", |call, rng| {
        let mut words = [0; 16].map(|_| rng.u32(2..) | rng.choice([0, !15]).unwrap());
        let (state, stream) = (Java::new(&words), Java::new(&[0u8; 1024]));
        let len = match rng.bool() {
            // SAFETY: the leaf exists, so the processor has AVX2.
            true => unsafe { chacha::narrow_stream(state.span(), stream.span()) }.into(),
            false => call(&[state.at(), stream.at()]),
        };
        assert!(len == 512 || len == 1024);
        for made in stream.elements::<u8>()[..len as usize].chunks(64) {
            assert!(block(words).eq(made.iter().copied()));
            words[12] = words[12].wrapping_add(1);
        }
    });
}
