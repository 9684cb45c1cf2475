// How the EEG is shown: the toolbar's settings. The browser keeps them between visits.

import { byId, setOptions } from "./dom.js";
import { deriveMontage, STEPS } from "./viewer.js";

// Unlike the browser's storage, a cookie outlasts a change of port.
const COOKIE = "eegclf-display";
const A_YEAR_S = 365 * 86400;
const inUnit = (unit, values) => values.map((value) => [value, value ? `${value} ${unit}` : "off"]);
const CHOICES = {
  seconds: inUnit("s", STEPS.seconds),
  gain: inUnit("µV", STEPS.gain),
  highPass: inUnit("Hz", STEPS.highPass),
  lowPass: inUnit("Hz", STEPS.lowPass),
  notch: inUnit("Hz", STEPS.notch),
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

function canDerive(channels, montage) {
  const rows = channels.map(() => new Float32Array(0));
  return channels.length > 1 && deriveMontage({ channels, rows }, montage).length > 0;
}

export class Display {
  #wanted = { ...DEFAULTS };
  #changed;

  constructor(changed) {
    this.#changed = changed;
    for (const [id, options] of Object.entries(CHOICES)) setOptions(byId(id), options);
    const kept = new URLSearchParams(document.cookie.match(`${COOKIE}=([^;]*)`)?.[1]);
    for (const id of Object.keys(DEFAULTS)) {
      const offered = [...byId(id).options].some(({ value }) => value === kept.get(id));
      if (offered) this.#wanted[id] = kept.get(id);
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
      montage: (name) => name === "stored" || canDerive(electrodes, name),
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
    this.set(id, next.value);
    return true;
  }

  set(id, value) {
    byId(id).value = value;
    this.#keep(id);
  }

  #keep(id) {
    this.#wanted[id] = byId(id).value;
    const settings = new URLSearchParams(this.#wanted);
    // biome-ignore lint/suspicious/noDocumentCookie: older browsers have no cookie store.
    document.cookie = `${COOKIE}=${settings}; path=/; max-age=${A_YEAR_S}; samesite=strict`;
    this.#changed();
  }
}
