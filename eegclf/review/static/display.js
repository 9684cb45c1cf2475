// How the EEG is shown: the toolbar's settings. The browser keeps them between visits.

import { byId, setOptions } from "./dom.js";

const KEY = "eegclf-review-display";
const inUnit = (unit, values) => values.map((value) => [value, value ? `${value} ${unit}` : "off"]);
const CHOICES = {
  seconds: inUnit("s", [5, 10, 15, 20, 30, 60]),
  gain: inUnit("µV", [10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 2000]),
  highPass: inUnit("Hz", [0, 0.1, 0.3, 0.5, 1, 1.6, 3, 5]),
  lowPass: inUnit("Hz", [0, 15, 30, 35, 50, 70, 100]),
  notch: inUnit("Hz", [0, 50, 60]),
  montage: [
    ["stored", "Longitudinal"],
    ["transverse", "Transverse"],
    ["average", "Average reference"],
  ],
};
const DEFAULTS = {
  seconds: 15,
  gain: 150,
  highPass: 1,
  lowPass: 70,
  notch: 0,
  montage: "stored",
  axis: "clock",
};

export class Display {
  #wanted = { ...DEFAULTS, ...JSON.parse(localStorage.getItem(KEY)) };
  #changed;

  constructor(changed) {
    this.#changed = changed;
    for (const [id, options] of Object.entries(CHOICES)) setOptions(byId(id), options);
    for (const id of Object.keys(DEFAULTS)) {
      byId(id).value = this.#wanted[id];
      byId(id).addEventListener("change", () => this.#keep(id));
    }
  }

  get seconds() {
    return Number(byId("seconds").value);
  }

  get gain() {
    return Number(byId("gain").value);
  }

  get montage() {
    return byId("montage").value;
  }

  get showsClock() {
    return byId("axis").value === "clock";
  }

  /** Whether the reader prefers clock times, even if this recording has none. */
  get wantsClock() {
    return this.#wanted.axis === "clock";
  }

  get filters() {
    const ids = ["highPass", "lowPass", "notch"];
    return Object.fromEntries(ids.map((id) => [id, Number(byId(id).value)]));
  }

  /** Offers only what a recording allows, so that the toolbar never claims what is not done. */
  fit({ sfreq, electrodes, clock, asStored }) {
    const allowed = {
      lowPass: (hertz) => hertz < sfreq / 2,
      notch: (hertz) => hertz < sfreq / 2,
      montage: (name) => name === "stored" || electrodes.length > 0,
      axis: (name) => name === "elapsed" || clock !== null,
    };
    for (const [id, allows] of Object.entries(allowed)) {
      const options = [...byId(id).options];
      for (const option of options) option.disabled = !allows(option.value);
      const fallback = options.find((option) => !option.disabled).value;
      byId(id).value = allows(this.#wanted[id]) ? this.#wanted[id] : fallback;
    }
    byId("montage").options[0].text = asStored ? "As stored" : "Longitudinal";
    byId("montage").title = electrodes.length ? "" : "Other montages need single electrodes.";
  }

  /** Moves a setting along its list, and returns whether it could. */
  step(id, by, { around = false } = {}) {
    const select = byId(id);
    const options = [...select.options].filter((option) => !option.disabled);
    const position = options.findIndex((option) => option.selected) + by;
    const next = options[around ? position % options.length : position];
    if (!next || next.selected) return false;
    next.selected = true;
    this.#keep(id);
    return true;
  }

  #keep(id) {
    this.#wanted[id] = byId(id).value;
    localStorage.setItem(KEY, JSON.stringify(this.#wanted));
    this.#changed();
  }
}
