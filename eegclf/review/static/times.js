// Times as the reader sees and types them. All others are seconds on the patient's axis.
//
// `clocks` says from each time `at` on what the clock shows: seconds from 1970 if it is `dated`,
// else from a midnight, or null where it is not known.

import { elapsed } from "./viewer.js";

export const DAY = 86400;
const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const TYPED_CLOCK =
  /^(?:(\d{4}-\d\d-\d\d)[ T]+)?([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/;

const pieceAt = (clocks, time) => clocks.findLast(({ at }) => at <= time + 1e-6) ?? clocks[0];

/** The seconds that the clock shows at a time, or null. */
export function onClock(clocks, time) {
  const { at, clock } = pieceAt(clocks, time);
  return clock === null ? null : clock + time - at;
}

/** The time of day, if `clock` asks for it and it is known, or else the elapsed time. */
export function timeText(clocks, time, { clock, tenths = false }) {
  const shown = clock ? onClock(clocks, time) : null;
  const rounded = Math.round((shown ?? time) * 10);
  const seconds = tenths ? rounded / 10 : (shown ?? time);
  const ofDay = ((seconds % DAY) + DAY) % DAY;
  const text = shown === null ? elapsed(seconds) : elapsed(ofDay).padStart(8, "0");
  return tenths ? `${text}.${((rounded % 10) + 10) % 10}` : text;
}

/** Such as "Fri 2024-03-01" or, without a date, "day 2" from the first midnight on; else "". */
export function dateText(clocks, time) {
  const shown = onClock(clocks, time);
  if (shown === null) return "";
  if (!pieceAt(clocks, time).dated) return shown < DAY ? "" : `day ${Math.floor(shown / DAY) + 1}`;
  const date = new Date(1000 * shown);
  return `${WEEKDAYS[date.getUTCDay()]} ${date.toISOString().slice(0, 10)}`;
}

/** Such as "Fri 03-01 23:58:00", from a text that has the whole date. */
export const withoutYear = (text) => text.replace(/ \d{4}-/, " ");

/**
 * The time from 0 to `end` that a text names, or NaN. That is "hh:mm:ss.s" on the axis as it is
 * shown, nearest to `near`; the same after a date; or a plain number of elapsed seconds.
 */
export function parseTime(clocks, text, { clock, near, end }) {
  const plain = text
    .trim()
    .replace(/[٠-٩۰-۹]/g, (digit) => digit.charCodeAt(0) % 16)
    .replace(/[,٫]/, ".")
    .replace(/^[a-z]{3} (?=\d{4}-)/i, "");
  const hasDate = /^\d{4}-/.test(plain);
  const byClock = hasDate || (clock && plain.includes(":") && onClock(clocks, near) !== null);
  const times = byClock ? parseClock(clocks, plain, end) : [parseElapsed(plain)];
  const nearest = times.sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
  return nearest <= end + 0.05 ? Math.min(nearest, end) : Number.NaN;
}

/** Seconds from "3650.5", "60:50" or "1:00:50.5"; NaN for anything else. */
function parseElapsed(text) {
  if (!/^\d+(:[0-5]?\d){0,2}(\.\d+)?$/.test(text)) return Number.NaN;
  return text.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0);
}

/** Every time at which the clock shows this. */
function parseClock(clocks, text, end) {
  const [found, date, hours, minutes, seconds = 0] = TYPED_CLOCK.exec(text) ?? [];
  const wanted = hours * 3600 + minutes * 60 + Number(seconds);
  const times = [];
  clocks.forEach(({ at, clock }, index) => {
    if (!found || clock === null) return;
    const until = clocks[index + 1]?.at ?? end + 0.05;
    const first = at + ((((wanted - clock + 1e-4) % DAY) + DAY) % DAY) - 1e-4;
    for (let time = first; time < until; time += DAY) times.push(Math.round(time * 1e3) / 1e3);
  });
  return times.filter((time) => !date || dateText(clocks, time).endsWith(date));
}

/** A length such as "42 s", "5 min", "2.5 h" or "7.0 days". */
export function duration(seconds) {
  if (seconds < 180) return `${Math.round(seconds)} s`;
  if (seconds >= 3 * DAY) return `${(seconds / DAY).toFixed(1)} days`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** The seconds that two stretches share; negative if they lie apart. */
export function overlap(first, second) {
  return Math.min(first.end, second.end) - Math.max(first.start, second.start);
}

export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
