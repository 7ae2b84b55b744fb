// Small sums, and numbers as a reader would say them.

export function range(count) {
  return Array.from({ length: count }, (_, at) => at);
}

// The lowest and the highest of the values that are known.
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values.filter(Number.isFinite)) {
    [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

// Of the values that are known; NaN if none is.
export function mean(values) {
  const known = values.filter(Number.isFinite);
  return known.reduce((sum, value) => sum + value, 0) / known.length;
}

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export function whole(value) {
  return grouped.format(value);
}

export function brief(value) {
  return String(Number(value.toPrecision(3))).replace("-", "−");
}

export function signed(value, format) {
  return ["−", "", "+"][Math.sign(value) + 1] + format(Math.abs(value));
}

export function percent(share) {
  return `${brief(100 * share)}%`;
}

export function bases(length) {
  if (length >= 1e6) return `${brief(length / 1e6)} Mb`;
  return length >= 1e3 ? `${brief(length / 1e3)} kb` : `${whole(length)} bp`;
}

export function counted(count, thing) {
  return `${whole(count)} ${thing}${count === 1 ? "" : "s"}`;
}
