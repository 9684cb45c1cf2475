// The excerpts of EEG: unpacked, and drawn by the review page's viewer as they come into view.

import { STEPS, TraceViewer } from "../../review/static/viewer.js";

const SPANS = {
  window: { colour: "#566170", label: "scored window", lane: "bottom" },
  seizure: { colour: "#a86200", label: "true seizure", shade: true },
};
const SETTINGS = [
  { name: "gain", label: "Gain", unit: "µV" },
  { name: "highPass", label: "High-pass", unit: "Hz", usual: 1 },
  { name: "lowPass", label: "Low-pass", unit: "Hz", usual: 70 },
  { name: "notch", label: "Notch", unit: "Hz", usual: 0 },
];
const LEAST_GAIN = 70;

/** The inverse of `_pack` in _excerpts.py. */
async function unpack({ samples, step, ...facts }) {
  const deflated = Uint8Array.from(atob(samples), (letter) => letter.charCodeAt(0));
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const total = bytes.length / 4;
  const length = total / facts.channels.length;
  const rows = facts.channels.map((_, channel) => {
    const row = new Float32Array(length);
    let level = 0;
    for (let index = 0, at = channel * length; index < length; index++, at++) {
      const low = bytes[at] + (bytes[at + total] << 8) + (bytes[at + 2 * total] << 16);
      const code = low + bytes[at + 3 * total] * 2 ** 24;
      level = code ? level + (code % 2 ? (code - 1) / 2 : -code / 2) : 0;
      row[index] = code ? level * step : Number.NaN;
    }
    return row;
  });
  return { ...facts, rows };
}

/** Gives a figure its toolbar and canvas, and returns what draws it. */
function furnish(figure, signal) {
  const { spans, leading } = JSON.parse(figure.dataset.view);
  const toolbar = document.createElement("form");
  const canvas = document.createElement("canvas");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", "EEG around the scored window");
  figure.append(toolbar, canvas);

  for (const { name, label, unit, usual } of SETTINGS) {
    const select = Object.assign(document.createElement("select"), { name });
    for (const value of STEPS[name].filter((each) => unit !== "Hz" || each < signal.sfreq / 2)) {
      select.add(new Option(value ? `${value} ${unit}` : "off", value, false, value === usual));
    }
    toolbar.appendChild(document.createElement("label")).append(`${label} `, select);
  }
  const hidden = signal.hidden ? ` The ${signal.hidden} quietest channels are left out.` : "";
  toolbar.append(`Negative up; ${+signal.sfreq.toFixed(1)} samples a second.${hidden}`);

  const viewer = new TraceViewer(canvas);
  const draw = () => {
    const values = SETTINGS.map(({ name }) => [name, Number(toolbar.elements[name].value)]);
    const { gain, ...filters } = Object.fromEntries(values);
    viewer.draw({
      signal,
      start: signal.start,
      seconds: signal.rows[0].length / signal.sfreq,
      spans: spans.map((span) => ({ ...span, ...SPANS[span.kind] })),
      gain,
      filters,
      leading,
    });
  };
  toolbar.addEventListener("change", draw);
  // The viewer knows the fitting gain once it has filtered a page. The first draws few pixels.
  toolbar.elements.gain.value = STEPS.gain.at(-1);
  draw();
  toolbar.elements.gain.value = Math.max(viewer.fittingGain(), LEAST_GAIN);
  return draw;
}

const figures = document.querySelectorAll("[data-excerpt]");
const packed = JSON.parse(document.getElementById("excerpts").textContent);
// Printing cannot wait for anything, so all are unpacked beforehand.
Promise.all(packed.map(unpack)).then((signals) => {
  const drawers = new Map();
  const draw = (figure) => {
    if (!figure.clientWidth) return;
    if (!drawers.has(figure)) drawers.set(figure, furnish(figure, signals[figure.dataset.excerpt]));
    drawers.get(figure)();
  };
  const observer = new IntersectionObserver(
    (changes) => {
      for (const { target, isIntersecting } of changes) if (isIntersecting) draw(target);
    },
    { rootMargin: "100%" },
  );
  for (const figure of figures) observer.observe(figure);
  for (const event of ["resize", "beforeprint"]) {
    addEventListener(event, () => figures.forEach(draw));
  }
});
