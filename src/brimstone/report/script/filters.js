// Turns the form above the table into tests of rows.

import { contigKey, parseBases, parsePlace, parseShare } from "./typed.js";

// Any of several names may match. A name that some row has in full matches only in full, so that
// TP53 doesn't bring TP53BP1.
function searchFor(text, listing, contigKeys) {
  const { chrom, start, end } = listing.values;
  const keyOf = (row) => listing.keys.get(chrom[row]);
  const place = parsePlace(text, contigKeys);
  if (place) {
    return (row) => keyOf(row) === place.key && start[row] < place.end && end[row] > place.start;
  }
  const names = listing.names.map((own) => own.map((name) => name.toLowerCase()));
  const known = new Set(names.flat());
  const query = text.toLowerCase();
  const words = known.has(query) ? [query] : query.split(/[\s,;]+/).filter(Boolean);
  const tests = words.map((word) => {
    if (known.has(word)) return (row) => names[row].includes(word);
    if (contigKeys.has(contigKey(word))) return (row) => keyOf(row) === contigKey(word);
    return (row) => names[row].some((name) => name.includes(word));
  });
  return (row) => tests.some((test) => test(row));
}

// No level differs by over 1, so 20 means 20%.
function parseDifference(text) {
  const size = Math.abs(parseShare(text));
  return size > 1 ? size / 100 : size;
}

// The tests of the fields that are filled in, by name, and the fields that can't be read.
export function readFilters(form, listing, contigKeys) {
  const { difference, qvalue, feature } = listing.values;
  const asTyped = (text) => text;
  const fields = {
    search: [asTyped, (text) => searchFor(text, listing, contigKeys)],
    direction: [Number, (sign) => (row) => (difference[row] > 0 ? 1 : -1) === sign],
    difference: [parseDifference, (least) => (row) => Math.abs(difference[row]) >= least],
    q: [parseShare, (most) => (row) => (qvalue[row] ?? 1) <= most],
    shortest: [parseBases, (least) => (row) => listing.length(row) >= least],
    longest: [parseBases, (most) => (row) => listing.length(row) <= most],
    feature: [asTyped, (name) => (row) => feature[row] === name],
  };
  const [tests, unreadable] = [{}, []];
  for (const [name, [parse, testOf]] of Object.entries(fields)) {
    const field = form.elements[name];
    const text = field.disabled ? "" : field.value.trim();
    const isBad = text !== "" && Number.isNaN(parse(text));
    field.ariaInvalid = isBad;
    if (isBad) unreadable.push(text);
    else if (text) tests[name] = testOf(parse(text));
  }
  return { tests, unreadable };
}
