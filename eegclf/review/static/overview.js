// A whole stay at a glance: events, the score, and a spectrogram of each hemisphere.

import { bytes } from "./server.js";
import { RAMP, Spectrogram } from "./spectrogram.js";
import { clamp, DAY, dateText, duration, onClock, withoutYear } from "./times.js";
import { blankCanvas, COLOURS, FONT } from "./viewer.js";

export const KIND_COLOURS = {
  alarm: "#a86400",
  "false-alarm": "#a86400",
  caught: "#a86400",
  known: "#5b3fa8",
  missed: "#5b3fa8",
  seizure: "#b3123f",
  normal: "#2f7350",
  unsure: "#1b5e9e",
  answered: "#8d84a8",
  dropped: "#566170",
  open: "#566170",
};

const LEFT = 92;
const RIGHT = 50;
const AXIS = 16;
const LANE = 11;
const AIM_PX = 4;
const SHORTEST_S = 60;
const TICKS_S = [5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200, DAY];
const UNUSABLE = "#b9c0ca";
const GAP = "#eceff3";
const NORMAL = "#a9d3bc";

export class Overview {
  #canvas;
  #marker;
  #stay;
  #painted = "";
  #spectrogram;
  /** The span that the reader has zoomed to; null for all, which follows a stay that grows. */
  #zoomed = null;
  #view = null;
  #picture = { key: "", canvas: null };
  #scores = { key: "", patient: null, rows: [[], [], []], range: [0, 1] };
  #spectrogramTop = 0;
  #tilesShown = 0;
  #timer = 0;

  /**
   * `marker` is an element that frames the page. A click or a drag calls `go.time(time, { dragging })`.
   * A click above the spectrograms calls `go.event(time, reach)`, with the seconds by which it may
   * have missed.
   */
  constructor(canvas, marker, stay, go) {
    this.#marker = marker;
    this.#canvas = canvas;
    this.#stay = stay;
    this.#spectrogram = new Spectrogram(stay, () => {
      const show = () => {
        this.#timer = 0;
        this.#tilesShown = this.#spectrogram.arrived;
        this.#paint();
      };
      if (this.#spectrogram.progress === 1) show();
      else this.#timer ||= setTimeout(show, this.#tilesShown ? 1000 : 0);
    });
    const follow = (event, dragging = false) =>
      this.#view && go.time(this.#timeAt(event.offsetX), { dragging });
    let pressedAt = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !this.#view) return;
      canvas.setPointerCapture(event.pointerId);
      pressedAt = event.offsetX;
      const reach = (AIM_PX * (this.span.end - this.span.start)) / this.#width();
      if (event.offsetY > this.#spectrogramTop) follow(event);
      else go.event(this.#timeAt(event.offsetX), reach);
    });
    canvas.addEventListener("pointermove", (event) => {
      // A hand that trembles in a click must not drag the page away by minutes.
      if (pressedAt !== null && Math.abs(event.offsetX - pressedAt) < AIM_PX) return;
      pressedAt = null;
      if (canvas.hasPointerCapture(event.pointerId)) follow(event, true);
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      if (this.#view) this.zoom(Math.exp(event.deltaY / 300), this.#timeAt(event.offsetX));
    });
  }

  /** The stretch that is shown. */
  get span() {
    return this.#zoomed ?? { start: 0, end: this.#stay.duration };
  }

  /** Shows `factor` times as long a stretch, with the time `fixed` staying where it is. */
  zoom(factor, fixed) {
    const { start, end } = this.span;
    const length = Math.max((end - start) * factor, SHORTEST_S);
    this.#moveTo(fixed - ((fixed - start) * length) / (end - start), length);
    this.#paint();
  }

  shift(seconds) {
    const { start, end } = this.span;
    if (this.#zoomed) this.#moveTo(start + seconds, end - start);
  }

  /** `view` is { start, seconds, timeLabel, showsClock, sides }. */
  draw(view) {
    const moved = view.start !== this.#view?.start;
    this.#view = view;
    const { patient, stamp } = this.#stay.state;
    if (patient !== this.#scores.patient) this.#zoomed = null;
    this.#loadScores();
    const { start, end } = this.span;
    if (moved && (view.start + view.seconds < start || view.start > end)) {
      this.#moveTo(view.start - (end - start) / 2, end - start);
    }
    const size = [this.#canvas.clientWidth, this.#canvas.clientHeight, window.devicePixelRatio];
    const { showsClock, sides } = view;
    const key = JSON.stringify([stamp, this.#stay.asked, showsClock, sides, size, this.span]);
    if (key === this.#painted) this.#placeMarker();
    else this.#paint();
    this.#painted = key;
  }

  async #loadScores() {
    const { patient, scoring } = this.#stay.asked;
    const key = JSON.stringify([patient, scoring, this.#stay.state.generation]);
    if (key === this.#scores.key) return;
    const kept = patient === this.#scores.patient ? this.#scores.rows : [[], [], []];
    Object.assign(this.#scores, { key, patient, rows: kept });
    const buffer = await bytes("scores", { patient, scoring }).catch(() => null);
    if (key !== this.#scores.key) return;
    if (!buffer) {
      this.#scores.key = ""; // The next page asks again.
      return;
    }
    const all = new Float32Array(buffer);
    const rows = [0, 1, 2].map((row) =>
      all.subarray((row * all.length) / 3, ((row + 1) * all.length) / 3),
    );
    const values = all
      .subarray(all.length / 3)
      .filter(Number.isFinite)
      .sort();
    const [low = 0, high = 1] = [values[Math.floor(0.005 * values.length)], values.at(-1)];
    const range = [low - 0.1 * (high - low), high + 0.05 * (high - low) + 1e-6];
    Object.assign(this.#scores, { rows, range });
    this.#paint();
  }

  #moveTo(start, length) {
    const { duration } = this.#stay;
    const first = clamp(start, 0, duration - length);
    this.#zoomed = length < duration ? { start: first, end: first + length } : null;
  }

  #width() {
    return Math.max(this.#canvas.clientWidth - LEFT - RIGHT, 1);
  }

  #timeAt(x) {
    const { start, end } = this.span;
    return start + clamp((x - LEFT) / this.#width(), 0, 1) * (end - start);
  }

  #xOf(time) {
    const { start, end } = this.span;
    return LEFT + ((time - start) / (end - start)) * this.#width();
  }

  #paint() {
    const { context, height } = blankCanvas(this.#canvas);
    const { rows, known, verdicts, labels, segments } = this.#stay.state;
    const top = 4 * LANE + 5;
    const bottom = height - AXIS;
    const band = Math.floor((bottom - top) / 3.2);
    const scoreBottom = bottom - 2 * band - 3;
    const bar = (start, end, y, size, colour, least) => {
      const [left, right] = [this.#xOf(start), this.#xOf(end)];
      const grown = Math.max(least - (right - left), 0) / 2;
      const from = Math.max(left - grown, LEFT);
      const to = Math.min(right + grown, LEFT + this.#width());
      context.fillStyle = colour;
      if (to > from) context.fillRect(from, y, to - from, size);
    };
    const spans = (list, colour) => list.map(([start, end]) => ({ start, end, colour }));
    const lanes = {
      Alarms: rows
        .filter(({ kind }) => KIND_COLOURS[kind] === KIND_COLOURS.alarm)
        .map(({ start, end }) => ({ start, end, colour: KIND_COLOURS.alarm })),
      Known: [
        ...spans(known, KIND_COLOURS.known),
        ...this.#stay.state.marks.map((time) => ({ start: time, end: time, colour: COLOURS.ink })),
      ],
      Verdicts: verdicts
        .toSorted((a, b) => (a.verdict === "seizure") - (b.verdict === "seizure"))
        .map(({ onset, end, verdict }) => ({
          start: onset,
          end,
          colour: KIND_COLOURS[verdict ?? "open"],
        })),
      Labels: [...spans(labels.normal, NORMAL), ...spans(labels.seizure, KIND_COLOURS.seizure)],
    };
    Object.entries(lanes).forEach(([name, events], lane) => {
      const y = 3 + lane * LANE;
      this.#name(context, name, y + LANE / 2);
      bar(0, this.#stay.duration, y + 1, LANE - 2, "#f5f7fa", 0);
      for (const { start, end, colour } of events) {
        bar(start, end, y + 1, LANE - 2, colour, start < end ? 3 : 1);
      }
    });
    this.#spectrogramTop = scoreBottom + 2;
    this.#drawSpectrogram(context, this.#spectrogramTop, band);
    segments.forEach(([start], index) => {
      const from = index ? segments[index - 1][1] : 0;
      if (index || start) bar(from, start, top, bottom - top, GAP, 1);
      if (this.#xOf(start) - this.#xOf(from) > 50) {
        const middle = clamp(this.#xOf((from + start) / 2), LEFT + 20, LEFT + this.#width() - 20);
        context.fillStyle = COLOURS.muted;
        context.textAlign = "center";
        if (from < this.span.end && start > this.span.start) {
          context.fillText("Gap", middle, scoreBottom + band);
        }
      }
    });
    this.#drawScore(context, top, scoreBottom);
    this.#drawAxis(context, bottom);
    this.#placeMarker();
  }

  #placeMarker() {
    const { start, seconds } = this.#view;
    const left = Math.max(this.#xOf(start), LEFT - 1);
    const right = Math.min(this.#xOf(start + seconds), LEFT + this.#width() + 1);
    this.#marker.hidden = right < left;
    this.#marker.style.left = `${Math.round(left) - 3}px`;
    this.#marker.style.width = `${Math.round(right - left) + 6}px`;
  }

  #name(context, text, y, colour = COLOURS.muted) {
    Object.assign(context, { fillStyle: colour, textAlign: "left", font: `10.5px ${FONT}` });
    context.fillText(text, 6, y);
  }

  #tick(context, text, y) {
    Object.assign(context, { fillStyle: COLOURS.muted, textAlign: "right", font: `9.5px ${FONT}` });
    context.fillText(text, LEFT - 5, y);
  }

  /** Each pixel shows its highest score, so that no alarm is averaged away. */
  #drawScore(context, top, bottom) {
    const { rows, range } = this.#scores;
    const [[starts, scores, thresholds], [low, high]] = [rows, range];
    const y = (score) =>
      bottom - clamp((score - low) / (high - low), 0, 1) * (bottom - top - 1) - 1;
    const [peaks, limits] = [0, 1].map(() => new Float32Array(this.#width()).fill(Number.NaN));
    const [origin, scale] = [this.span.start, peaks.length / (this.span.end - this.span.start)];
    const { window: length } = this.#stay.state;
    const unusable = new Set();
    starts.forEach((start, index) => {
      const stop = Math.min((start + length - origin) * scale, peaks.length);
      for (let x = Math.max(Math.floor((start - origin) * scale), 0); x < stop; x++) {
        if (Number.isNaN(scores[index])) unusable.add(x);
        else if (!(peaks[x] > scores[index])) peaks[x] = scores[index];
        limits[x] = thresholds[index];
      }
    });
    context.fillStyle = UNUSABLE;
    for (const x of unusable) context.fillRect(LEFT + x, top, 1, bottom - top);
    peaks.forEach((peak, x) => {
      if (Number.isFinite(peak)) {
        context.fillStyle = peak > limits[x] ? KIND_COLOURS.alarm : "#6f8fb3";
        context.fillRect(LEFT + x, y(peak), 1, bottom - y(peak));
      }
      if (x % 7 < 4 && limits[x] <= high) {
        context.fillStyle = COLOURS.ink;
        context.fillRect(LEFT + x, Math.round(y(limits[x])), 1, 1);
      }
    });
    this.#name(context, "Score", (top + bottom) / 2);
    const threshold = limits.find(Number.isFinite);
    if (Number.isFinite(threshold)) {
      this.#tick(context, threshold.toFixed(2), clamp(y(threshold), top + 4, bottom - 6));
    }
  }

  #drawSpectrogram(context, top, band) {
    const { start, end } = this.span;
    const { bins, highestHz } = this.#spectrogram.layout;
    this.#spectrogram.want(start, end, () => this.#view.start);
    const { progress, error } = this.#spectrogram;
    const width = this.#width();
    const key = [this.#stay.state.patient, start, end, width, this.#tilesShown].join();
    if (this.#picture.key !== key) {
      this.#picture = { key, ...this.#spectrogram.picture(start, end, width) };
    }
    this.#view.sides.forEach((name, side) => {
      const y = top + side * (band + 1);
      context.drawImage(this.#picture.canvas, 0, side * bins, width, bins, LEFT, y, width, band);
      this.#name(context, name, y + band / 2, COLOURS[name.toLowerCase()]);
      this.#tick(context, `${highestHz} Hz`, y + 5);
      this.#tick(context, "0", y + band - 5);
    });
    this.#drawColourScale(context, LEFT + width + 6, top, 2 * band + 1);
    this.#canvas.setAttribute("aria-busy", progress < 1);
    if (progress < 1) {
      const text =
        (error && `${error} Trying again…`) ||
        `Computing the spectrogram: ${Math.floor(100 * progress)}%`;
      context.font = `11px ${FONT}`;
      context.fillStyle = "#ffffffe0";
      context.fillRect(LEFT + 4, top + 3, context.measureText(text).width + 8, 15);
      Object.assign(context, { fillStyle: COLOURS.ink, textAlign: "left" });
      context.fillText(text, LEFT + 8, top + 11);
    }
  }

  #drawColourScale(context, x, top, height) {
    const gradient = context.createLinearGradient(0, top + height, 0, top);
    RAMP.forEach((colour, index) => {
      gradient.addColorStop(index / (RAMP.length - 1), `rgb(${colour})`);
    });
    context.fillStyle = gradient;
    context.fillRect(x, top, 6, height);
    Object.assign(context, { fillStyle: COLOURS.muted, textAlign: "left", font: `9.5px ${FONT}` });
    context.fillText(`${this.#picture.highestDb} dB`, x + 9, top + 5);
    context.fillText(this.#spectrogram.layout.lowestDb, x + 9, top + height - 5);
  }

  #drawAxis(context, bottom) {
    const { start, end } = this.span;
    const { timeLabel, showsClock } = this.#view;
    const { clocks } = this.#stay.state;
    const least = ((end - start) * 80) / this.#width();
    const step = TICKS_S.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY) * DAY;
    const clock = showsClock ? onClock(clocks, start) : null;
    const dayAt = (time) => withoutYear(dateText(clocks, time));
    this.#name(context, clock === null ? "Elapsed" : dayAt(start) || "Clock", bottom + 9);
    context.textAlign = "center";
    // Ticks fall on round times of whichever clock is shown, and midnight has its date.
    const shift = clock === null ? 0 : clock - start;
    for (let time = Math.ceil((start + shift) / step) * step - shift; time <= end; time += step) {
      const x = Math.round(this.#xOf(time));
      const text = timeLabel(time + 0.5);
      const day = clock !== null && text.startsWith("00:00:0") && dayAt(time + 0.5);
      context.font = `${day ? "bold " : ""}10.5px ${FONT}`;
      context.fillRect(x, bottom, 1, 3);
      for (let y = 0; day && y < bottom; y += 4) context.fillRect(x, y, 1, 1);
      if (x > LEFT + 12)
        context.fillText(day || text.slice(0, step < 600 ? undefined : -3), x, bottom + 10);
    }
    const shown = `${timeLabel(start)} to ${timeLabel(end)}, ${duration(end - start)}`;
    this.#canvas.ariaLabel = `Overview of ${shown}. Click or drag to go there; scroll to zoom.`;
  }
}
