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
  further: [
    ["none", "EEG alone"],
    ["ecg", "With ECG"],
    ["all", "With all channels"],
  ],
};
const DEFAULTS = {
  seconds: 15,
  gain: 150,
  highPass: 1,
  lowPass: 70,
  notch: 0,
  montage: "stored",
  further: "ecg",
  axis: "clock",
};

function canDerive(channels, montage) {
  const rows = channels.map(() => new Float32Array(0));
  return channels.length > 1 && deriveMontage({ channels, rows }, montage).length > 0;
}

export class Display {
  #wanted = { ...DEFAULTS };
  #changed;
  #fitted = "";

  constructor(changed) {
    this.#changed = changed;
    for (const [id, options] of Object.entries(CHOICES)) setOptions(byId(id), options);
    this.follow(new URLSearchParams(document.cookie.match(`${COOKIE}=([^;]*)`)?.[1]));
    for (const id of Object.keys(DEFAULTS)) {
      byId(id).addEventListener("change", () => this.#keep(id));
    }
  }

  /** Takes the settings that a link or the cookie holds, as far as they are on offer. */
  follow(fields) {
    for (const id of Object.keys(DEFAULTS)) {
      const offered = [...byId(id).options].some(({ value }) => value === fields.get(id));
      // A single channel is on offer only once its file is open.
      if (offered || (id === "further" && fields.has(id))) this.#wanted[id] = fields.get(id);
      byId(id).value = this.#wanted[id];
    }
    this.#fitted = "";
  }

  get settings() {
    return { ...this.#wanted };
  }

  /** The kinds of channels to fetch: those that the montage is made from, and then further ones. */
  get kinds() {
    const further = { none: [], ecg: ["ecg"] }[byId("further").value] ?? ["others", "ecg"];
    return [this.montage === "stored" ? "pairs" : "electrodes", ...further];
  }

  /** Those channels of a further kind that are asked for, as the trace viewer takes them. */
  shownOf(kind, signal) {
    const asked = byId("further").value;
    const shown = (name) => kind === "ecg" || asked === "all" || asked === `+${name}`;
    return signal.channels.filter(shown).map((name) => ({ name, signal, fitted: kind === "ecg" }));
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

  get filters() {
    const ids = ["highPass", "lowPass", "notch"];
    return Object.fromEntries(ids.map((id) => [id, Number(byId(id).value)]));
  }

  /** Offers only what a recording allows, so that the toolbar never claims what is not done. */
  fit({ sfreq, channels, asStored }) {
    const key = JSON.stringify([sfreq, channels, asStored]);
    if (key === this.#fitted) return;
    this.#fitted = key;
    const { electrodes, ecg, others } = channels;
    const single = others.map((name) => [`+${name}`, `With ${name}`]);
    setOptions(byId("further"), [...CHOICES.further, ...single]);
    this.#offer("lowPass", (hertz) => hertz < sfreq / 2);
    this.#offer("notch", (hertz) => hertz < sfreq / 2);
    this.#offer("montage", (name) => name === "stored" || canDerive(electrodes, name));
    this.#offer("further", (name) => ({ ecg, all: [...ecg, ...others] })[name]?.length !== 0);
    byId("montage").options[0].text = asStored ? "As stored" : "Longitudinal";
    byId("montage").title = electrodes.length ? "" : "Other montages need single electrodes.";
  }

  fitClock(isKnown) {
    this.#offer("axis", (name) => name === "elapsed" || isKnown);
  }

  #offer(id, allows) {
    const options = [...byId(id).options];
    for (const option of options) option.disabled = !allows(option.value);
    const allowed = options.filter((option) => !option.disabled);
    const wanted = allowed.find(({ value }) => value === String(this.#wanted[id]));
    byId(id).value = (wanted ?? allowed[0]).value;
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
