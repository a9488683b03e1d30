// Times are BigInt nanoseconds, since a Number rounds them after 104 days.

const SECOND = 1_000_000_000n;
const UNITS = { ns: 1n, us: 1000n, ms: 1_000_000n, s: SECOND, m: 60n * SECOND, h: 3600n * SECOND };

// Exact, as in "1h 2m 3.000000001s".
function timeWords(ns) {
  const fraction = String(ns % SECOND)
    .padStart(9, "0")
    .replace(/0+$/, "");
  const parts = [
    `${ns / UNITS.h}h`,
    `${(ns / UNITS.m) % 60n}m`,
    `${(ns / SECOND) % 60n}${fraction && "."}${fraction}s`,
  ];
  return parts.filter((part) => !/^0[hms]$/.test(part)).join(" ") || "0s";
}

// To the millisecond, or in nanoseconds if it is less than one.
function briefTime(ns) {
  return ns && ns < UNITS.ms ? `${ns}ns` : timeWords(ns - (ns % UNITS.ms));
}

// The label of a new instant: its time, or the step from the last if the two would read alike.
function stepLabel(ns, before) {
  return before === undefined || briefTime(ns) !== briefTime(before) ? briefTime(ns) : `+${briefTime(ns - before)}`;
}

// Read "90", "1.5 s" or "24m 30s". Anything else gives undefined.
function readTime(text) {
  const parts = [...text.matchAll(/\s*(?=\.?\d)(\d*)(?:\.(\d*))?\s*(ns|us|ms|s|m|h|$)\s*/gy)];
  if (!parts.length || parts.map((part) => part[0]).join("") !== text) return undefined;
  return parts.reduce(
    (sum, [, whole, fraction = "", unit]) =>
      sum + (BigInt(whole + fraction) * UNITS[unit || "s"]) / 10n ** BigInt(fraction.length),
    0n,
  );
}
