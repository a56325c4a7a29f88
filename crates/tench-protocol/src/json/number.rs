//! Reading numbers, which is most of the work of a request.

/// The digits that always fit in a `u64`.
const EXACT_DIGITS: usize = 19;

/// The power of ten at the start of [`POWERS`].
const LEAST_POWER: i32 = -56;

/// Each is within a few units in the last place, for every product that is a normal `f32`.
const POWERS: [f64; 96] = {
    const BY_EIGHTS: [f64; 12] =
        [1e-56, 1e-48, 1e-40, 1e-32, 1e-24, 1e-16, 1e-8, 1.0, 1e8, 1e16, 1e24, 1e32];
    let (mut powers, mut at) = ([0.0; 96], 0);
    while at < powers.len() {
        powers[at] = BY_EIGHTS[at / 8] * 10u32.pow(at as u32 % 8) as f64;
        at += 1;
    }
    powers
};

/// A number's text, and what one pass over it has found.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    text: &'a [u8],
    is_negative: bool,
    /// Whether it is written with no point and no exponent.
    is_whole: bool,
    /// The magnitude is `digits * 10^power`. `None` if it is too long for that, or not finite.
    decimal: Option<(u64, i32)>,
}

impl<'a> Number<'a> {
    /// The number at the start of `text`.
    #[inline(always)]
    pub fn scan(text: &'a [u8]) -> Option<Number<'a>> {
        let is_negative = *text.first()? == b'-';
        let start = usize::from(is_negative);
        let (mut digits, mut at) = (0u64, start);
        while let Some(digit @ 0..=9) = text.get(at).map(|byte| byte.wrapping_sub(b'0')) {
            (digits, at) = (digits.wrapping_mul(10).wrapping_add(digit.into()), at + 1);
        }
        let (whole_end, mut count, mut power) = (at, at - start, 0);
        if count == 0 {
            return Number::non_finite(text, is_negative);
        } else if count > 1 && text[start] == b'0' {
            return None;
        }
        if text.get(at) == Some(&b'.') {
            let places = append_digits(&text[at + 1..], &mut digits);
            if places == 0 {
                return None;
            }
            (at, count, power) = (at + 1 + places, count + places, -(places as i64));
        }
        let fits = count <= EXACT_DIGITS || significant_digits(&text[start..at]) <= EXACT_DIGITS;
        if let Some(b'e' | b'E') = text.get(at) {
            let (exponent, length) = exponent(&text[at + 1..])?;
            (at, power) = (at + 1 + length, power.saturating_add(exponent));
        }
        let decimal = i32::try_from(power).ok().filter(|_| fits).map(|power| (digits, power));
        Some(Number { text: &text[..at], is_negative, is_whole: at == whole_end, decimal })
    }

    #[cold]
    fn non_finite(text: &'a [u8], is_negative: bool) -> Option<Number<'a>> {
        let start = usize::from(is_negative);
        let is_next = |word: &&str| text[start..].starts_with(word.as_bytes());
        let text = &text[..start + ["NaN", "Infinity", "Inf"].into_iter().find(is_next)?.len()];
        Some(Number { text, is_negative, is_whole: false, decimal: None })
    }

    pub fn text(self) -> &'a [u8] {
        self.text
    }

    pub fn is_whole(self) -> bool {
        self.is_whole
    }

    /// `None` unless it is written as an integer. One that is too long saturates.
    #[inline]
    pub fn integer(self) -> Option<i128> {
        let sign = if self.is_negative { -1 } else { 1 };
        self.is_whole.then(|| match self.decimal {
            Some((digits, _)) => sign * i128::from(digits),
            None => parse(self.text).unwrap_or(sign * i128::MAX),
        })
    }

    /// The nearest `f32`. `None` if the number is finite and too large even for an `f64`.
    #[inline(always)]
    pub fn f32(self) -> Option<f32> {
        /// The bits that an `f64` loses on its way to an `f32`, and their value at a tie.
        const DROPPED: u64 = (1 << 29) - 1;
        const TIE: u64 = 1 << 28;
        /// Four roundings lead to the estimate, and each is off by under one unit.
        const DOUBT: u64 = 8;
        if let Some((digits, power)) = self.decimal
            && let Some(scale) = POWERS.get(power.wrapping_sub(LEAST_POWER) as usize)
        {
            let estimate = digits as f64 * scale;
            let is_clear = (estimate.to_bits() & DROPPED).abs_diff(TIE) > DOUBT;
            if is_clear && (estimate >= f32::MIN_POSITIVE.into() || digits == 0) {
                let sign = u32::from(self.is_negative) << 31;
                return Some(f32::from_bits((estimate as f32).to_bits() | sign));
            }
        }
        exact_f32(self.text)
    }

    /// The nearest `f64`. `None` if the number is finite and too large.
    pub fn f64(self) -> Option<f64> {
        exact_f64(self.text)
    }
}

#[cold]
fn exact_f32(text: &[u8]) -> Option<f32> {
    exact_f64(text).and_then(|_| parse(text))
}

fn exact_f64(text: &[u8]) -> Option<f64> {
    let is_spelled_out = text.last().is_some_and(u8::is_ascii_alphabetic);
    parse(text).filter(|value: &f64| value.is_finite() || is_spelled_out)
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Appends the digits at the start of `text` to `value`, eight at a time, and counts them.
#[inline(always)]
fn append_digits(text: &[u8], value: &mut u64) -> usize {
    const SCALES: [u64; 9] =
        [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let mut count = 0;
    loop {
        let word = match text[count..].first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => text[count..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let (digits, length) = leading_digits(word);
        let all = eight_digits(digits.unbounded_shl(64 - 8 * length));
        *value = value.wrapping_mul(SCALES[length as usize]).wrapping_add(all);
        if length < 8 {
            return count + length as usize;
        }
        count += 8;
    }
}

/// The word with each digit's value in place of its character, and how many digits it starts with.
#[inline(always)]
fn leading_digits(word: u64) -> (u64, u32) {
    const EACH: u64 = 0x0101_0101_0101_0101;
    // A digit becomes 0 to 9, and any other byte gets its top bit from the sum or has it already.
    let word = word ^ (EACH * u64::from(b'0'));
    let others = (word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80);
    (word, others.trailing_zeros() / 8)
}

/// The lowest byte is the first digit.
#[inline(always)]
fn eight_digits(ones: u64) -> u64 {
    let tens = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let thousands = (tens.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    thousands.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// A number such as `-0.25` and the length to past its comma, as most items of a normalised tensor
/// are. `None` for any other, and for one whose first 16 places do not settle its rounding.
#[inline(always)]
pub fn small_f32_item(text: &[u8; 32]) -> Option<(f32, usize)> {
    /// Covers the three roundings on the way to each bound.
    const SLACK: f64 = 8.0 * f64::EPSILON;
    let start = usize::from(text[0] == b'-');
    let word = |at: usize| {
        leading_digits(u64::from_le_bytes(*text[start + at..].first_chunk().expect("26 bytes")))
    };
    let ((high, first), (low, second), (_, third)) = (word(2), word(10), word(18));
    let second = if first == 8 { second } else { 0 };
    let third = if second == 8 { third } else { 0 };
    let (whole, end) =
        (text[start].wrapping_sub(b'0'), start + 2 + (first + second + third) as usize);
    if whole > 9 || text[start + 1] != b'.' || first == 0 || text.get(end) != Some(&b',') {
        return None;
    }
    let value = |digits: u64, count: u32| eight_digits(digits & !u64::MAX.unbounded_shl(8 * count));
    let scaled = (u64::from(whole) * 100_000_000 + value(high, first)) * 100_000_000;
    let scaled = (scaled + value(low, second)) as i64;
    let least = (scaled as f64 * (1e-16 * (1.0 - SLACK))) as f32;
    let most = ((scaled + i64::from(third > 0)) as f64 * (1e-16 * (1.0 + SLACK))) as f32;
    (least == most).then(|| (f32::from_bits(least.to_bits() | (start as u32) << 31), end + 1))
}

fn significant_digits(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte != b'.').skip_while(|&&byte| byte == b'0').count()
}

/// The signed integer at the start of `text`, saturated, and its length.
fn exponent(text: &[u8]) -> Option<(i64, usize)> {
    let start = usize::from(matches!(text.first()?, b'+' | b'-'));
    let digits = text[start..].iter().take_while(|byte| byte.is_ascii_digit());
    let (size, count) = digits.fold((0i64, 0), |(size, count), digit| {
        (size.saturating_mul(10).saturating_add((digit - b'0').into()), count + 1)
    });
    (count > 0).then_some((if text[0] == b'-' { -size } else { size }, start + count))
}
