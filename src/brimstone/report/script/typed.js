// Reads numbers and places as people type them.

const UNITS = { "": 1, b: 1, bp: 1, k: 1e3, kb: 1e3, kbp: 1e3, m: 1e6, mb: 1e6, mbp: 1e6 };
const THOUSANDS = /^\d{1,3}([,.'’_\s]\d{3})+$/;
const DASH = /\s*(?:[-‐-―−]|\.\.+|\bto\b)\s*/;

// "0.05", "0,05", "5e-2" or "5%". NaN if it is none of those.
export function parseShare(text) {
  const [, number, sign] = text.trim().match(/^(.*?)\s*(%?)$/);
  return Number(number.replace(",", ".").replace("−", "-") || NaN) / (sign ? 100 : 1);
}

// "1500", "1,500", "1 500", "1.5 kb" or "1,5k". NaN if it is none of those.
export function parseBases(text, usualUnit = "") {
  const [, digits, typedUnit] = text.trim().match(/^(.*?)\s*([a-z]*)$/i);
  const isGrouped = THOUSANDS.test(digits);
  const unit = UNITS[(typedUnit || (isGrouped ? "" : usualUnit)).toLowerCase()];
  // Before kb or Mb, a lone point is a decimal one.
  const isWhole = isGrouped && !(unit > 1 && /^\d+\.\d+$/.test(digits));
  const number = isWhole ? digits.replace(/\D/g, "") : digits.replace(",", ".");
  return /^\d/.test(number) ? Math.round(Number(number) * unit) : NaN;
}

// What the spellings of one contig share: chr1, Chr1 and 1; chrM and MT.
export function contigKey(name) {
  const key = name.toLowerCase().replace(/^chr(omosome)?\s*(?=.)/, "");
  return key === "mt" ? "m" : key;
}

function parseSpan(text) {
  let ends = text.split(DASH);
  if (ends.length === 1 && Number.isNaN(parseBases(text))) ends = text.split(/[\s:]+/);
  if (ends.length > 2) return null;
  // In "33-34 Mb", the unit serves both.
  const unit = parseBases(ends[0]) < 1e3 ? ends.at(-1).match(/[a-z]*$/i)[0] : "";
  const [one, other] = [parseBases(ends[0], unit), parseBases(ends.at(-1))];
  if (Number.isNaN(one + other)) return null;
  return { start: Math.min(one, other) - 1, end: Math.max(one, other) };
}

// A contig, alone or with a position or a range that counts from 1: "chr21:33,000,000-34,000,000",
// "21 33000000 34000000", "chr21:33..34 Mb". Gives {key, start, end}, counted from 0, or null.
export function parsePlace(text, contigKeys) {
  const place = text.trim();
  if (contigKeys.has(contigKey(place))) return { key: contigKey(place), start: 0, end: Infinity };
  // A contig's name may itself hold a colon or a space.
  for (const { index, 0: gap } of place.matchAll(/[\s:]+/g)) {
    const key = contigKey(place.slice(0, index));
    const span = contigKeys.has(key) && parseSpan(place.slice(index + gap.length));
    if (span) return { key, ...span };
  }
  return null;
}
