// Times as the reader sees and types them. All others are seconds from a recording's start.

import { elapsed } from "./viewer.js";

const DAY = 86400;

/** The time of day as hh:mm:ss, or "" where it is not known. */
export function clockTime({ clock, pauses }, time) {
  const before = pauses.filter(([at]) => at <= time).map(([, length]) => length);
  if (clock === null || before.includes(null)) return "";
  const moved = before.reduce((sum, length) => sum + length, time);
  return elapsed((clock + moved) % DAY).padStart(8, "0");
}

/** Elapsed time as h:mm:ss.s. */
export function precise(time) {
  const tenths = Math.round(time * 10);
  return `${elapsed(Math.floor(tenths / 10))}.${tenths % 10}`;
}

/** Seconds from "3650.5", "60:50" or "1:00:50.5"; NaN for anything else. */
export function parseElapsed(text) {
  const plain = text.trim().replace(",", ".");
  if (!/^\d+(:[0-5]?\d){0,2}(\.\d+)?$/.test(plain)) return Number.NaN;
  return plain.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0);
}

/** When the clock shows "hh:mm" or "hh:mm:ss" nearest to the time `near`; NaN if it never does. */
export function parseClock(recording, text, near) {
  const found = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$/.exec(text.trim());
  if (!found) return Number.NaN;
  const wanted = found[1] * 3600 + found[2] * 60 + Number(found[3] ?? 0);
  const times = [];
  let clock = recording.clock;
  let from = 0;
  for (const [until, length] of [...recording.pauses, [recording.duration, null]]) {
    const first = from + ((((wanted - clock - from) % DAY) + DAY) % DAY);
    for (let time = first; time < until; time += DAY) times.push(time);
    if (length === null) break;
    clock += length;
    from = until;
  }
  return times.sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0] ?? Number.NaN;
}

/** A length such as "42 s", "5 min" or "2.5 h". */
export function duration(seconds) {
  if (seconds < 180) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** The seconds that two stretches share; negative if they lie apart. */
export function overlap(first, second) {
  return Math.min(first.end, second.end) - Math.max(first.start, second.start);
}

export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
