// EEG traces on a canvas: montages, filters, decimation and drawing. This file imports nothing and
// fetches nothing, so that any page can embed it.
//
// A signal is plain data:
//   { start, sfreq, channels: [name], rows: [Float32Array in µV], breaks: [seconds] }
// NaN stands where nothing was recorded, and `breaks` are joins that no filter may run across.

export const COLOURS = {
  left: "#14508c",
  right: "#a3173f",
  middle: "#2b313a",
  ink: "#1c2430",
  muted: "#566170",
  rule: "#d9dee5",
  leading: "#ffe9a8",
  leadingBand: "#fff3cc",
};
export const FONT = '-apple-system, "Segoe UI", Roboto, Arial, sans-serif';

/** The steps of each setting that a toolbar should offer. A filter at 0 is off. */
export const STEPS = {
  seconds: [5, 10, 15, 20, 30, 60],
  gain: [10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 2000],
  highPass: [0, 0.1, 0.3, 0.5, 1, 1.6, 3, 5],
  lowPass: [0, 15, 30, 35, 50, 70, 100],
  notch: [0, 50, 60],
};

const TRANSVERSE = [
  "F7 Fp1 Fp2 F8",
  "F7 F3 Fz F4 F8",
  "T7 C3 Cz C4 T8",
  "P7 P3 Pz P4 P8",
  "P7 O1 O2 P8",
];
const REFERENTIAL = ["Fp1 F7 T7 P7 O1", "F3 C3 P3", "F4 C4 P4", "Fp2 F8 T8 P8 O2", "Fz Cz Pz"];
const MARGIN = { left: 92, right: 50, top: 20, bottom: 22 };
const SMALL_MARGIN = { left: 68, right: 6, top: 18, bottom: 20 };
const GROUP_GAP = 0.45;
// Rows above the first trace's baseline. Blinks make the frontal pairs the tallest.
const HEADROOM = 1.6;
const BAR = 14;
const NOTCH_Q = 12;

/** "left" or "right" if all numbered electrodes in a channel's name are there, else "middle". */
function sideOf(name) {
  const numbers = [...name.matchAll(/\b(?:fp|af|f[tc]?|cp?|tp?|po?|o)(\d+)\b/gi)];
  const sides = new Set(numbers.map((match) => (match[1] % 2 ? "left" : "right")));
  return sides.size === 1 ? [...sides][0] : "middle";
}

/**
 * The traces of a montage, each as { name, side, group, samples }.
 * "stored" takes the channels as they are. "transverse" and "average" need single electrodes.
 */
export function deriveMontage(signal, montage) {
  const rows = new Map(signal.channels.map((name, index) => [name, signal.rows[index]]));
  const traces = [];
  const add = (name, group, samples) => traces.push({ name, side: sideOf(name), group, samples });

  if (montage === "transverse") {
    TRANSVERSE.forEach((text, group) => {
      const chain = text.split(" ");
      chain.slice(1).forEach((second, index) => {
        const first = chain[index];
        if (rows.has(first) && rows.has(second)) {
          add(`${first}-${second}`, group, minus(rows.get(first), rows.get(second)));
        }
      });
    });
  } else if (montage === "average") {
    const mean = average(signal.rows);
    REFERENTIAL.forEach((text, group) => {
      for (const name of text.split(" ").filter((each) => rows.has(each))) {
        add(`${name}-Avg`, group, minus(rows.get(name), mean));
      }
    });
  } else {
    const chained = (index) =>
      index > 0 &&
      signal.channels[index - 1].split("-")[1] === signal.channels[index].split("-")[0];
    const inChains = signal.channels.some((_, index) => chained(index));
    let group = 0;
    signal.channels.forEach((name, index) => {
      if (inChains && !chained(index)) group += 1;
      add(name, group, signal.rows[index]);
    });
  }
  return traces;
}

function minus(first, second) {
  const out = new Float32Array(first.length);
  for (let index = 0; index < out.length; index++) out[index] = first[index] - second[index];
  return out;
}

/** The mean of the rows at each sample, without those that are missing there. */
function average(rows) {
  return rows[0].map((_, index) => {
    let sum = 0;
    let count = 0;
    for (const row of rows) {
      if (Number.isFinite(row[index])) {
        sum += row[index];
        count += 1;
      }
    }
    return sum / count;
  });
}

/** Second-order sections [b0, b1, b2, a1, a2]. A filter at or past half the rate is left out. */
function designFilters(sfreq, { highPass, lowPass, notch }) {
  const sections = [];
  const warped = (hertz) => Math.tan((Math.PI * hertz) / sfreq);
  const possible = (hertz) => hertz > 0 && hertz < sfreq / 2;
  const resonant = (k, q, numerator) => {
    const scale = 1 + k / q + k * k;
    return [...numerator, 2 * (k * k - 1), 1 - k / q + k * k].map((value) => value / scale);
  };
  if (possible(highPass)) {
    const k = warped(highPass);
    sections.push([1 / (1 + k), -1 / (1 + k), 0, (k - 1) / (1 + k), 0]);
  }
  if (possible(lowPass)) {
    const k = warped(lowPass);
    sections.push(resonant(k, Math.SQRT1_2, [k * k, 2 * k * k, k * k]));
  }
  if (possible(notch)) {
    const k = warped(notch);
    // Warping narrows a notch that lies near half the rate, so its width is set in hertz.
    const q = k / (warped(notch / NOTCH_Q) * (1 + k * k));
    sections.push(resonant(k, q, [1 + k * k, 2 * (k * k - 1), 1 + k * k]));
  }
  return sections;
}

/**
 * Samples through causal filters, as on an EEG machine: a first-order high-pass and a second-order
 * Butterworth low-pass, each 3 dB down at its frequency in Hz, and a notch. They start afresh, and
 * settled, after missing samples and at the indices in `restarts`.
 */
export function filterSamples(samples, sfreq, filters, restarts = []) {
  const out = new Float32Array(samples);
  const edges = [0, ...restarts.filter((at) => at > 0 && at < out.length), out.length];
  for (const [b0, b1, b2, a1, a2] of designFilters(sfreq, filters)) {
    const steady = (b0 + b1 + b2) / (1 + a1 + a2);
    for (let piece = 1; piece < edges.length; piece++) {
      let z1 = Number.NaN;
      let z2 = Number.NaN;
      for (let index = edges[piece - 1]; index < edges[piece]; index++) {
        const x = out[index];
        if (!Number.isFinite(z1)) {
          z1 = (steady - b0) * x;
          z2 = (b2 - a2 * steady) * x;
        }
        const y = b0 * x + z1;
        z1 = b1 * x - a1 * y + z2;
        z2 = b2 * x - a2 * y;
        out[index] = y;
      }
    }
  }
  return out;
}

/**
 * Calls `visit(index)` for the samples, from `first` to before `stop`, that are worth drawing when
 * `perPixel` of them share a pixel: its lowest and highest in their order, so no spike is lost.
 * A missing sample is always visited.
 */
function decimate(samples, first, stop, perPixel, visit) {
  const size = perPixel < 3 ? 1 : Math.floor(perPixel);
  for (let begin = first; begin < stop; begin += size) {
    let low = -1;
    let high = -1;
    let missing = -1;
    for (let index = begin; index < Math.min(begin + size, stop); index++) {
      const value = samples[index];
      if (!Number.isFinite(value)) missing = index;
      else if (low < 0) low = high = index;
      else if (value < samples[low]) low = index;
      else if (value > samples[high]) high = index;
    }
    if (low >= 0) visit(Math.min(low, high));
    if (low !== high) visit(Math.max(low, high));
    if (missing >= 0) visit(missing);
  }
}

/** Seconds as h:mm:ss. */
export function elapsed(seconds) {
  const whole = Math.floor(Math.max(seconds, 0) + 1e-6);
  const two = (number) => String(number).padStart(2, "0");
  return `${Math.floor(whole / 3600)}:${two(Math.floor(whole / 60) % 60)}:${two(whole % 60)}`;
}

/** A cleared context that draws in CSS pixels, sharply on any screen. */
export function blankCanvas(canvas) {
  const ratio = window.devicePixelRatio || 1;
  const { clientWidth: width, clientHeight: height } = canvas;
  const size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  // This keeps the canvas off the graphics card, which is slow at paths with so many corners.
  const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.fillStyle = "#fff";
  context.fillRect(0, 0, width, height);
  context.font = `11px ${FONT}`;
  context.textBaseline = "middle";
  return { context, width, height };
}

export class TraceViewer {
  #canvas;
  #margin;
  #view = null;
  #width = 0;
  #prepared = { signal: null, key: "", traces: [] };
  /** What the `ruler` of the page last drawn reads, or "". */
  measured = "";

  /** A `small` one has narrow margins, and no scale. */
  constructor(canvas, { small = false } = {}) {
    this.#margin = small ? SMALL_MARGIN : MARGIN;
    this.#canvas = canvas;
  }

  /**
   * Draws one page, negative up. `view` has:
   *   signal           which should begin some seconds early, for the filters to settle
   *   start, seconds   the page
   *   gain             µV from one trace's baseline to the next
   *   montage          see `deriveMontage`
   *   filters          { highPass, lowPass, notch } in Hz; 0 is off
   *   leading          the names of the bipolar channels to mark
   *   leadingSpan      { start, end }, the time that they are marked over; all, if left out
   *   spans            [{ start, end, colour, label, shade, handles, lane }], shown as bars at the
   *                    top or, with the lane "bottom", at the bottom
   *   further          [{ name, signal, fitted }], channels of other signals to show below. One that
   *                    is `fitted` fills its row whatever the gain, positive up as an ECG is read
   *   ruler            { start, end, y }: a stretch to measure, on the trace nearest to `y`
   *   marks            [{ time, text }]
   *   cursor           a time
   *   timeLabel        seconds -> the text on the axis
   */
  draw(view) {
    this.#view = {
      montage: "stored",
      filters: {},
      leading: [],
      further: [],
      spans: [],
      marks: [],
      timeLabel: elapsed,
      ...view,
    };
    const { context, width, height } = blankCanvas(this.#canvas);
    this.#width = width;
    const box = {
      ...this.#margin,
      right: width - this.#margin.right,
      bottom: height - this.#margin.bottom,
    };
    const traces = [...this.#traces(), ...this.#view.further.map((one) => this.#further(one))];
    const groups = new Set(traces.map((trace) => trace.group)).size;
    const room = box.bottom - BAR - box.top;
    const spacing = room / (traces.length + HEADROOM - 0.4 + GROUP_GAP * (groups - 1));
    let y = box.top + (HEADROOM - 1) * spacing;
    const rows = traces.map((trace, index) => {
      y += spacing * (index && trace.group !== traces[index - 1].group ? 1 + GROUP_GAP : 1);
      return { ...trace, y, leading: this.#leads(trace.name) };
    });
    this.#drawNames(context, box, rows, spacing);
    this.#drawSeconds(context, box);
    context.save();
    context.beginPath();
    context.rect(box.left - 5, 0, box.right - box.left + 10, box.bottom);
    context.clip();
    this.#shadeSpans(context, box);
    context.save();
    context.beginPath();
    context.rect(box.left, 0, box.right - box.left, box.bottom);
    context.clip();
    this.#drawGaps(context, box);
    for (const row of rows) this.#drawTrace(context, row, spacing / (row.gain ?? this.#view.gain));
    this.#drawMarks(context, box);
    context.restore();
    this.#drawBars(context, box);
    this.#drawHandles(context, box);
    context.restore();
    if (this.#margin === MARGIN) this.#drawScale(context, box, spacing / this.#view.gain);
    this.#drawRuler(context, box, rows, spacing);
  }

  /** The gain, of `STEPS`, at which this share of the traces last drawn keep to their rows. */
  fittingGain(share = 0.75) {
    const [first, stop] = this.#range();
    const heights = Float32Array.from(this.#traces(), ({ samples }) => {
      const shown = samples.subarray(first, stop);
      return quantile(shown, 0.98) - quantile(shown, 0.02);
    });
    const height = quantile(heights, share);
    return STEPS.gain.find((gain) => gain >= height) ?? STEPS.gain.at(-1);
  }

  /** The time at `x` CSS pixels from the canvas's left edge. */
  timeAt(x) {
    return this.#view.start + (x - this.#margin.left) / this.#pixelsPerSecond();
  }

  /** The inverse of `timeAt`. */
  xOf(time) {
    return this.#margin.left + (time - this.#view.start) * this.#pixelsPerSecond();
  }

  #pixelsPerSecond() {
    return (this.#width - this.#margin.left - this.#margin.right) / this.#view.seconds;
  }

  #traces() {
    const { signal, montage, filters } = this.#view;
    const key = JSON.stringify([montage, filters]);
    if (this.#prepared.signal !== signal || this.#prepared.key !== key) {
      const traces = deriveMontage(signal, montage).map((trace) => ({
        ...trace,
        samples: this.#filtered(trace.samples),
      }));
      this.#prepared = { signal, key, traces };
    }
    return this.#prepared.traces;
  }

  #filtered(samples) {
    const { signal, filters } = this.#view;
    const joins = (signal.breaks ?? []).map((at) => Math.round((at - signal.start) * signal.sfreq));
    return filterSamples(samples, signal.sfreq, filters, joins);
  }

  /** A further channel as a trace. Its signal has the same start and rate as the EEG's. */
  #further({ name, signal, fitted }) {
    const samples = this.#filtered(signal.rows[signal.channels.indexOf(name)]);
    const trace = { name, side: fitted ? "middle" : sideOf(name), group: -1 - fitted, samples };
    if (!fitted) return trace;
    const shown = samples.subarray(...this.#range());
    const height = quantile(shown, 0.999) - quantile(shown, 0.001);
    return { ...trace, gain: -(2 ** Math.round(Math.log2(height || 1))) };
  }

  /** A wave's duration, the frequency of such waves, and its amplitude from peak to peak. */
  #drawRuler(context, box, rows, spacing) {
    const { ruler, signal, start, seconds } = this.#view;
    this.measured = "";
    if (!ruler || !rows.length || ruler.start < start || ruler.end > start + seconds) return;
    const away = ({ y }) => Math.abs(y - ruler.y);
    const row = rows.reduce((best, one) => (away(one) < away(best) ? one : best));
    const index = (time) => Math.round((time - signal.start) * signal.sfreq);
    const inside = row.samples.subarray(index(ruler.start), index(ruler.end) + 1);
    const height = quantile(inside, 1 - 1e-9) - quantile(inside, 0);
    const length = ruler.end - ruler.start;
    const parts = [length < 1 ? `${Math.round(1000 * length)} ms` : `${length.toFixed(2)} s`];
    parts.push(`${(1 / length).toPrecision(length > 0.1 ? 2 : 3)} Hz`, `${Math.round(height)} µV`);
    this.measured = `${row.name}: ${parts.join(" · ")}`;
    const [left, right] = [this.xOf(ruler.start), this.xOf(ruler.end)];
    const half = Math.max((0.5 * height * spacing) / Math.abs(row.gain ?? this.#view.gain), 6) + 3;
    context.strokeStyle = context.fillStyle = COLOURS.ink;
    context.lineWidth = 1;
    context.strokeRect(left, row.y - half, right - left, 2 * half);
    const width = context.measureText(this.measured).width + 10;
    const [x, y] = [Math.min(left, box.right - width), Math.max(row.y - half - 18, box.top)];
    context.fillRect(x, y, width, 17);
    Object.assign(context, { fillStyle: "#fff", textAlign: "left" });
    context.fillText(this.measured, x + 5, y + 9);
  }

  /** In another montage than the stored one, a trace leads if one of its electrodes does. */
  #leads(name) {
    const { leading, montage } = this.#view;
    if (montage === "stored") return leading.includes(name);
    const electrodes = leading.flatMap((pair) => pair.split("-"));
    return name.split("-").some((electrode) => electrodes.includes(electrode));
  }

  /** The indices of the page's samples, and of one more on each side. */
  #range() {
    const { signal, start, seconds } = this.#view;
    const position = (time) => (time - signal.start) * signal.sfreq;
    return [
      Math.max(Math.floor(position(start)), 0),
      Math.min(Math.ceil(position(start + seconds)) + 1, signal.rows[0].length),
    ];
  }

  #drawNames(context, box, rows, spacing) {
    const size = Math.max(Math.min(spacing * 0.6, 13), 7);
    const { start = -Infinity, end = Infinity } = this.#view.leadingSpan ?? {};
    const [left, right] = [Math.max(this.xOf(start), box.left), Math.min(this.xOf(end), box.right)];
    for (const { name, side, y, leading } of rows) {
      if (leading) {
        context.fillStyle = COLOURS.leading;
        context.fillRect(18, y - size * 0.75, box.left - 18, size * 1.5);
        context.fillStyle = COLOURS.leadingBand;
        context.fillRect(left, y - size * 0.75, Math.max(right - left, 0), size * 1.5);
      }
      context.fillStyle = COLOURS[side];
      context.font = `${leading ? "bold " : ""}${size}px ${FONT}`;
      context.textAlign = "right";
      context.fillText(name, this.#margin.left - 8, y, this.#margin.left - 28);
      context.font = `${size - 2}px ${FONT}`;
      context.textAlign = "left";
      context.fillText({ left: "L", right: "R", middle: "" }[side], 6, y);
    }
    context.font = `11px ${FONT}`;
  }

  #drawSeconds(context, box) {
    const { start, seconds, timeLabel } = this.#view;
    const every = [1, 2, 5, 10, 30].find((step) => step * this.#pixelsPerSecond() >= 75) ?? 60;
    context.textAlign = "center";
    for (let second = Math.ceil(start); second <= start + seconds; second++) {
      const x = Math.round(this.xOf(second));
      const labelled = second % every === 0;
      context.fillStyle = labelled ? "#c9d0d9" : "#e2e6eb";
      context.fillRect(x, box.top, 1, box.bottom - box.top + (labelled ? 4 : 0));
      context.fillStyle = COLOURS.muted;
      const label = labelled ? timeLabel(second) : "";
      const fits = x + context.measureText(label).width / 2 <= this.#width;
      if (fits) context.fillText(label, x, box.bottom + 12);
    }
  }

  /** The spans that reach into the page, each with its `left` and `width` there. */
  #placedSpans(box) {
    return this.#view.spans.flatMap((span) => {
      const left = Math.max(this.xOf(span.start), box.left);
      const width = Math.min(this.xOf(span.end), box.right) - left;
      return width > 0 ? [{ ...span, left, width }] : [];
    });
  }

  #shadeSpans(context, box) {
    context.globalAlpha = 0.05;
    for (const { left, width, colour } of this.#placedSpans(box).filter(({ shade }) => shade)) {
      context.fillStyle = colour;
      context.fillRect(left, box.top, width, box.bottom - box.top);
    }
    context.globalAlpha = 1;
  }

  #drawBars(context, box) {
    context.textAlign = "left";
    for (const { left, width, colour, label = "", lane } of this.#placedSpans(box)) {
      const top = lane === "bottom" ? box.bottom - BAR : 3;
      context.save();
      context.beginPath();
      context.rect(left, top, width, BAR);
      context.fillStyle = colour;
      context.fill();
      context.clip();
      context.fillStyle = "#fff";
      context.fillText(label, left + 8, top + 7.5);
      context.restore();
    }
  }

  #drawGaps(context, box) {
    const { signal } = this.#view;
    const [first, stop] = this.#range();
    const x = (index) => this.xOf(signal.start + index / signal.sfreq);
    const missing = (index) => signal.rows.every((row) => Number.isNaN(row[index]));
    context.textAlign = "center";
    for (let index = first; index < stop; index++) {
      if (!missing(index)) continue;
      const left = x(index);
      while (index < stop && missing(index)) index++;
      context.fillStyle = "#eceff3";
      context.fillRect(left, box.top, x(index) - left, box.bottom - box.top);
      context.fillStyle = COLOURS.muted;
      if (x(index) - left > 90) {
        context.fillText("Not recorded", (left + x(index)) / 2, (box.top + box.bottom) / 2);
      }
    }
  }

  #drawTrace(context, { samples, side, y }, pixelsPerMicrovolt) {
    const { signal, filters } = this.#view;
    const [first, stop] = this.#range();
    const origin = this.xOf(signal.start);
    const step = this.#pixelsPerSecond() / signal.sfreq;
    // Without a high-pass filter, an electrode's offset would carry its trace off the page.
    const level = filters.highPass ? 0 : quantile(samples.subarray(first, stop), 0.5);
    let joined = false;
    context.beginPath();
    decimate(samples, first, stop, 1 / step / (window.devicePixelRatio || 1), (index) => {
      const present = Number.isFinite(samples[index]);
      const height = y + (samples[index] - level) * pixelsPerMicrovolt;
      if (present && joined) context.lineTo(origin + index * step, height);
      else if (present) context.moveTo(origin + index * step, height);
      joined = present;
    });
    context.strokeStyle = COLOURS[side];
    // Browsers draw a line of one device pixel many times faster than a wider one.
    context.lineWidth = 1 / (window.devicePixelRatio || 1);
    context.stroke();
  }

  #drawMarks(context, box) {
    const { marks, start, seconds } = this.#view;
    context.textAlign = "left";
    const shown = marks.filter(({ time }) => time >= start && time <= start + seconds);
    shown.forEach(({ time, text }, number) => {
      const x = Math.round(this.xOf(time));
      const top = box.top + 2 + 15 * (number % 4);
      const width = Math.min(context.measureText(text).width, 320) + 8;
      const left = Math.min(x, box.right - width);
      context.fillStyle = "#7a869688";
      context.fillRect(x, box.top, 1, box.bottom - box.top);
      context.fillStyle = "#eef1f5ee";
      context.fillRect(left, top, width, 14);
      context.fillStyle = COLOURS.ink;
      context.fillText(text, left + 4, top + 7.5, 320);
    });
  }

  #drawHandles(context, box) {
    const { spans, cursor } = this.#view;
    for (const { start, end, colour } of spans.filter((span) => span.handles)) {
      context.fillStyle = colour;
      for (const x of [this.xOf(start), this.xOf(end)]) {
        context.fillRect(x - 1, 3, 2, box.bottom - 3);
        context.fillRect(x - 4, 1, 8, 26);
      }
    }
    if (Number.isFinite(cursor)) {
      context.strokeStyle = COLOURS.ink;
      context.lineWidth = 1;
      context.setLineDash([3, 4]);
      context.beginPath();
      context.moveTo(Math.round(this.xOf(cursor)) + 0.5, box.top);
      context.lineTo(Math.round(this.xOf(cursor)) + 0.5, box.bottom);
      context.stroke();
      context.setLineDash([]);
    }
  }

  #drawScale(context, box, pixelsPerMicrovolt) {
    const { gain } = this.#view;
    const height = gain * pixelsPerMicrovolt;
    const [x, y] = [box.right + this.#margin.right / 2, box.bottom - 18];
    context.fillStyle = COLOURS.ink;
    context.fillRect(x - 1, y - height, 2, height);
    for (const end of [y - height, y - 1]) context.fillRect(x - 4, end, 8, 1);
    context.textAlign = "center";
    context.fillText("−", x + 11, y - height + 1);
    context.fillText("+", x + 11, y - 1);
    context.fillText(`${gain} µV`, x, y + 11);
  }
}

function quantile(samples, share) {
  const sorted = samples.filter(Number.isFinite).sort();
  return sorted[Math.floor(sorted.length * share)] ?? 0;
}
