// A whole recording at a glance: events, the score, and a spectrogram of each hemisphere.

import { bytes } from "./server.js";
import { clamp } from "./times.js";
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
  open: "#566170",
};

const LEFT = 92;
const RIGHT = 50;
const AXIS = 16;
const LANE = 11;
const AIM_PX = 4;
const SHORTEST_S = 120;
const TICKS_S = [5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const UNUSABLE = "#b9c0ca";
const GAP = "#eceff3";
// Lightness rises all the way, so the scale reads in grey and under colour blindness.
const RAMP = [
  [4, 4, 28],
  [50, 18, 100],
  [140, 40, 115],
  [222, 80, 75],
  [250, 165, 50],
  [252, 250, 185],
];

function colourOf(level) {
  const position = clamp(level, 0, 0.9999) * (RAMP.length - 1);
  const [low, high] = [RAMP[Math.floor(position)], RAMP[Math.floor(position) + 1]];
  return low.map((value, index) => value + (high[index] - value) * (position % 1));
}

/** A recording's spectrogram, which arrives in tiles: those nearest the reader first. */
class Spectrogram {
  tiles = new Map();
  error = "";
  #wanted = new Set();
  #closed = false;

  constructor(recording, layout) {
    Object.assign(this, { recording, layout });
    this.tileSeconds = layout.columns * layout.columnSeconds;
    for (const [start, end] of recording.segments) {
      const first = Math.floor(start / this.tileSeconds);
      for (let tile = first; tile * this.tileSeconds < end; tile++) this.#wanted.add(tile);
    }
  }

  get progress() {
    return this.tiles.size / (this.tiles.size + this.#wanted.size);
  }

  async load(currentTime, changed) {
    while (this.#wanted.size && !this.#closed && !this.error) {
      const away = (tile) => Math.abs(tile + 0.5 - currentTime() / this.tileSeconds);
      const tile = [...this.#wanted].reduce((best, each) =>
        away(each) < away(best) ? each : best,
      );
      try {
        const path = `recordings/${this.recording.index}/spectrogram?tile=${tile}`;
        this.tiles.set(tile, new Uint8Array(await bytes(path)));
        this.#wanted.delete(tile);
      } catch (error) {
        this.error = error.message;
      }
      if (!this.#closed) changed();
    }
  }

  close() {
    this.#closed = true;
  }

  /**
   * Both sides from `start` to `end`, one above the other, as a `canvas` that is `width` pixels
   * wide. Its colours end at `highestDb`, which suits what is in it.
   */
  picture(start, end, width) {
    const { bins, lowestDb, decibels } = this.layout;
    const levels = this.#levels(start, end, width);
    const sorted = levels.filter((level) => level > 1).sort();
    const bright = ((sorted[Math.floor(0.998 * sorted.length)] ?? 255) * decibels) / 255;
    const range = clamp(5 * Math.ceil(bright / 5), 25, decibels);
    const colours = Array.from({ length: 256 }, (_, level) => [
      ...colourOf((level / 255) * (decibels / range)),
      level ? 255 : 0,
    ]);
    const image = new ImageData(width, 2 * bins);
    levels.forEach((level, pixel) => {
      image.data.set(colours[level], 4 * pixel);
    });
    const canvas = new OffscreenCanvas(width, 2 * bins);
    canvas.getContext("2d").putImageData(image, 0, 0);
    return { canvas, highestDb: lowestDb + range };
  }

  /** Each pixel's level, row by row. */
  #levels(start, end, width) {
    const { bins, columns, columnSeconds, decibels } = this.layout;
    // Amplitudes are averaged, so that a short burst still shows in a pixel that spans a minute.
    const perLevel = Math.LN10 * (decibels / 255 / 20);
    const amplitudes = Float32Array.from({ length: 256 }, (_, level) => Math.exp(level * perLevel));
    const levels = new Uint8Array(width * 2 * bins);
    const sums = new Float32Array(2 * bins);
    const columnAt = (x) => Math.floor((start + ((end - start) * x) / width) / columnSeconds);
    for (let x = 0; x < width; x++) {
      const stop = Math.max(columnAt(x + 1), columnAt(x) + 1);
      let count = 0;
      sums.fill(0);
      for (let column = columnAt(x); column < stop; column++) {
        const tile = this.tiles.get(Math.floor(column / columns));
        const offset = (column % columns) * 2 * bins;
        if (!tile || !(tile[offset] || tile[offset + bins])) continue;
        for (let bin = 0; bin < 2 * bins; bin++) sums[bin] += amplitudes[tile[offset + bin]];
        count += 1;
      }
      for (let bin = 0; count && bin < 2 * bins; bin++) {
        const row = bin < bins ? bins - 1 - bin : 3 * bins - 1 - bin;
        levels[row * width + x] = Math.round(Math.log(sums[bin] / count) / perLevel);
      }
    }
    return levels;
  }
}

export class Overview {
  #canvas;
  #marker;
  #layout;
  #painted = "";
  #recording = null;
  #spectrogram = null;
  #span = { start: 0, end: 1 };
  #view = null;
  #picture = { key: "", canvas: null };
  #spectrogramTop = 0;
  #tilesShown = 0;
  #timer = 0;

  /**
   * `marker` is an element that frames the page, and `layout` describes the spectrogram's tiles.
   * A click or a drag calls `go.time(time)`. A click above the spectrograms calls
   * `go.event(time, reach)`, with the seconds by which it may have missed.
   */
  constructor(canvas, marker, layout, go) {
    this.#marker = marker;
    this.#canvas = canvas;
    this.#layout = layout;
    const follow = (event) => this.#view && go.time(this.#timeAt(event.offsetX));
    let pressedAt = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !this.#view) return;
      canvas.setPointerCapture(event.pointerId);
      pressedAt = event.offsetX;
      const reach = (AIM_PX * (this.#span.end - this.#span.start)) / this.#width();
      if (event.offsetY > this.#spectrogramTop) follow(event);
      else go.event(this.#timeAt(event.offsetX), reach);
    });
    canvas.addEventListener("pointermove", (event) => {
      // A hand that trembles in a click must not drag the page away by minutes.
      if (pressedAt !== null && Math.abs(event.offsetX - pressedAt) < AIM_PX) return;
      pressedAt = null;
      if (canvas.hasPointerCapture(event.pointerId)) follow(event);
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      if (this.#view) this.zoom(Math.exp(event.deltaY / 300), this.#timeAt(event.offsetX));
    });
  }

  /** Shows `factor` times as long a stretch, with the time `fixed` staying where it is. */
  zoom(factor, fixed) {
    const { start, end } = this.#span;
    const { duration } = this.#recording;
    const length = clamp((end - start) * factor, Math.min(SHORTEST_S, duration), duration);
    this.#moveTo(fixed - ((fixed - start) * length) / (end - start), length);
    this.#paint();
  }

  /** `view` is { recording, start, seconds, verdicts: [{ start, end, colour }], timeLabel, clock }. */
  draw(view) {
    const moved = view.start !== this.#view?.start;
    this.#view = view;
    if (view.recording.index !== this.#recording?.index) this.#open(view.recording);
    this.#recording = view.recording;
    const { start, end } = this.#span;
    if (moved && (view.start + view.seconds < start || view.start > end)) {
      this.#moveTo(view.start - (end - start) / 2, end - start);
    }
    const { recording, verdicts, clock } = view;
    const size = [this.#canvas.clientWidth, this.#canvas.clientHeight, window.devicePixelRatio];
    const key = JSON.stringify([
      recording.index,
      recording.scoring,
      verdicts,
      clock,
      size,
      this.#span,
    ]);
    if (key === this.#painted) this.#placeMarker();
    else this.#paint();
    this.#painted = key;
  }

  #open(recording) {
    this.#span = { start: 0, end: recording.duration };
    this.#spectrogram?.close();
    this.#spectrogram = new Spectrogram(recording, this.#layout);
    this.#tilesShown = 0;
    const refresh = () => {
      this.#timer = 0;
      this.#tilesShown = this.#spectrogram.tiles.size;
      this.#paint();
    };
    this.#spectrogram.load(
      () => this.#view.start,
      () => {
        if (this.#spectrogram.progress === 1) refresh();
        else this.#timer ||= setTimeout(refresh, this.#tilesShown ? 1000 : 0);
      },
    );
  }

  #moveTo(start, length) {
    const first = clamp(start, 0, this.#recording.duration - length);
    this.#span = { start: first, end: first + length };
  }

  #width() {
    return Math.max(this.#canvas.clientWidth - LEFT - RIGHT, 1);
  }

  #timeAt(x) {
    const { start, end } = this.#span;
    return start + clamp((x - LEFT) / this.#width(), 0, 1) * (end - start);
  }

  #xOf(time) {
    const { start, end } = this.#span;
    return LEFT + ((time - start) / (end - start)) * this.#width();
  }

  #paint() {
    const { context, height } = blankCanvas(this.#canvas);
    const recording = this.#recording;
    const top = 3 * LANE + 5;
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
      Alarms: spans(recording.alarms, KIND_COLOURS.alarm),
      Known: [
        ...spans(recording.known, KIND_COLOURS.known),
        ...recording.marks.map(({ time }) => ({ start: time, end: time, colour: COLOURS.ink })),
      ],
      Verdicts: this.#view.verdicts,
    };
    Object.entries(lanes).forEach(([name, events], lane) => {
      const y = 3 + lane * LANE;
      this.#name(context, name, y + LANE / 2);
      bar(0, recording.duration, y + 1, LANE - 2, "#f5f7fa", 0);
      for (const { start, end, colour } of events) {
        bar(start, end, y + 1, LANE - 2, colour, start < end ? 3 : 1);
      }
    });
    for (const [start, end] of recording.unusable)
      bar(start, end, top, scoreBottom - top, UNUSABLE, 1);
    this.#spectrogramTop = scoreBottom + 2;
    this.#drawSpectrogram(context, this.#spectrogramTop, band);
    recording.segments.forEach(([start], index) => {
      const from = index ? recording.segments[index - 1][1] : 0;
      if (index || start) bar(from, start, top, bottom - top, GAP, 1);
      if (this.#xOf(start) - this.#xOf(from) > 50) {
        const middle = clamp(this.#xOf((from + start) / 2), LEFT + 20, LEFT + this.#width() - 20);
        context.fillStyle = COLOURS.muted;
        context.textAlign = "center";
        if (from < this.#span.end && start > this.#span.start) {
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
    const { starts, scores, thresholds, window: length, scoreRange } = this.#recording;
    const [low, high] = scoreRange;
    const y = (score) =>
      bottom - clamp((score - low) / (high - low), 0, 1) * (bottom - top - 1) - 1;
    const peaks = new Float32Array(this.#width()).fill(Number.NEGATIVE_INFINITY);
    const [origin, scale] = [this.#span.start, peaks.length / (this.#span.end - this.#span.start)];
    starts.forEach((start, index) => {
      if (scores[index] === null) return;
      const stop = Math.min((start + length - origin) * scale, peaks.length);
      for (let x = Math.max(Math.floor((start - origin) * scale), 0); x < stop; x++) {
        peaks[x] = Math.max(peaks[x], scores[index]);
      }
    });
    const thresholdAt = (time) => (thresholds.findLast(([at]) => at <= time) ?? thresholds[0])?.[1];
    peaks.forEach((peak, x) => {
      const threshold = thresholdAt(this.#timeAt(LEFT + x + 0.5)) ?? Number.POSITIVE_INFINITY;
      if (Number.isFinite(peak)) {
        context.fillStyle = peak > threshold ? KIND_COLOURS.alarm : "#6f8fb3";
        context.fillRect(LEFT + x, y(peak), 1, bottom - y(peak));
      }
      if (x % 7 < 4 && threshold <= high) {
        context.fillStyle = COLOURS.ink;
        context.fillRect(LEFT + x, Math.round(y(threshold)), 1, 1);
      }
    });
    this.#name(context, "Score", (top + bottom) / 2);
    const threshold = thresholdAt(this.#span.start);
    if (Number.isFinite(threshold)) {
      this.#tick(context, threshold.toFixed(2), clamp(y(threshold), top + 4, bottom - 6));
    }
  }

  #drawSpectrogram(context, top, band) {
    const { start, end } = this.#span;
    const { bins, highestHz } = this.#layout;
    const { progress, error } = this.#spectrogram;
    const width = this.#width();
    const key = [this.#recording.index, start, end, width, this.#tilesShown].join();
    if (this.#picture.key !== key) {
      this.#picture = { key, ...this.#spectrogram.picture(start, end, width) };
    }
    this.#recording.sides.forEach((name, side) => {
      const y = top + side * (band + 1);
      context.drawImage(this.#picture.canvas, 0, side * bins, width, bins, LEFT, y, width, band);
      this.#name(context, name, y + band / 2, COLOURS[name.toLowerCase()]);
      this.#tick(context, `${highestHz} Hz`, y + 5);
      this.#tick(context, "0", y + band - 5);
    });
    this.#drawColourScale(context, LEFT + width + 6, top, 2 * band + 1);
    this.#canvas.setAttribute("aria-busy", progress < 1 && !error);
    if (progress < 1) {
      const text = error || `Computing the spectrogram: ${Math.floor(100 * progress)}%`;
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
    context.fillText(this.#layout.lowestDb, x + 9, top + height - 5);
  }

  #drawAxis(context, bottom) {
    const { start, end } = this.#span;
    const { timeLabel, clock } = this.#view;
    const least = ((end - start) * 80) / this.#width();
    const step = TICKS_S.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
    this.#name(context, clock === null ? "Elapsed" : "Clock", bottom + 9);
    context.textAlign = "center";
    // Ticks fall on round times of whichever clock is shown.
    const shift = clock ?? 0;
    for (let time = Math.ceil((start + shift) / step) * step - shift; time <= end; time += step) {
      const x = Math.round(this.#xOf(time));
      context.fillRect(x, bottom, 1, 3);
      context.fillText(timeLabel(time).slice(0, step < 600 ? undefined : -3), x, bottom + 10);
    }
  }
}
