// Times as the reader sees and types them. All others are seconds from a recording's start.

import { elapsed } from "./viewer.js";

const DAY = 86400;

/** Seconds from the midnight before the recording began; null where the clock is not known. */
function onClock({ clock, pauses }, time) {
  const before = pauses.filter(([at]) => at <= time).map(([, length]) => length);
  if (clock === null || before.includes(null)) return null;
  return before.reduce((sum, length) => sum + length, clock + time);
}

/** The time of day, if `clock` asks for it and it is known, or else the elapsed time. */
export function timeText(recording, time, { clock, tenths = false }) {
  const ofDay = clock ? onClock(recording, time) : null;
  const rounded = Math.round((ofDay ?? time) * 10);
  const seconds = tenths ? rounded / 10 : (ofDay ?? time);
  const text = ofDay === null ? elapsed(seconds) : elapsed(seconds % DAY).padStart(8, "0");
  return tenths ? `${text}.${rounded % 10}` : text;
}

/** Such as "day 2", where the clock shows some times twice; else "". */
export function dayText(recording, time) {
  const ofDay = recording.duration > DAY ? onClock(recording, time) : null;
  return ofDay === null ? "" : `day ${Math.floor(ofDay / DAY) + 1}`;
}

/** The inverse of `timeText` around the time `near`, or NaN. A plain number is elapsed seconds. */
export function parseTime(recording, text, { clock, near }) {
  const plain = text.trim().replace(",", ".");
  const byClock = clock && plain.includes(":") && onClock(recording, near) !== null;
  return byClock ? parseClock(recording, plain, near) : parseElapsed(plain);
}

/** Seconds from "3650.5", "60:50" or "1:00:50.5"; NaN for anything else. */
function parseElapsed(text) {
  if (!/^\d+(:[0-5]?\d){0,2}(\.\d+)?$/.test(text)) return Number.NaN;
  return text.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0);
}

/** When the clock shows "hh:mm" or "hh:mm:ss.s" nearest to the time `near`; NaN if it never does. */
function parseClock(recording, text, near) {
  const found = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/.exec(text);
  if (!found) return Number.NaN;
  const wanted = found[1] * 3600 + found[2] * 60 + Number(found[3] ?? 0);
  const times = [];
  let clock = recording.clock;
  let from = 0;
  for (const [until, length] of [...recording.pauses, [recording.duration + 0.05, null]]) {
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
