// One patient as the server has them on disk. Nothing changes here until it has confirmed a save,
// and no label is worked out here. All times are seconds on the patient's axis.
//
// A row is anything that can be judged: { key, kind, start, end, verdict, repeat }. It is an alarm,
// a known seizure or, with the kind "own" and an `id`, a stretch that the reader drew.

import { json, REFUSED } from "./server.js";

export const WORDS = { seizure: "Seizure", normal: "Not seizure", unsure: "Unsure" };

export const extentOf = (verdict) => ({ start: verdict.onset, end: verdict.end });
/** Where a row is listed: with the reader's corrections, unless its verdict is another row's. */
export const placeOf = (row) => (row.verdict && !row.repeat ? extentOf(row.verdict) : row);
export const labelOf = (row) => row?.verdict?.verdict ?? null;
/** The channels to show first: those of the onset or, failing that, of the peak. */
export const leadingOf = (row) => (row.beganOn?.length ? row.beganOn : (row.channels ?? []));
/** A note of the reader's own asks for none. */
export const awaitsVerdict = (row) => !labelOf(row) && row.kind !== "own";

/** A stretch of the reader's own, which is not saved until it gets a verdict or a note. */
export function newStretch(start, end) {
  const id = crypto.randomUUID();
  return { key: id, id, kind: "own", draft: true, verdict: null, start, end };
}

const summaryOf = ({ id, verdict, onset, end, type, note }) =>
  JSON.stringify([id, verdict, onset.toFixed(2), end.toFixed(2), type, note]);

/** A remark on the `replaced` verdicts that this tab had not `shown`, if there are any. */
function overwritten(replaced, shown) {
  const seen = new Set(shown.map(summaryOf));
  const unseen = replaced.filter((one) => !seen.has(summaryOf(one)));
  const said = [...new Set(unseen.map(({ verdict }) => WORDS[verdict] ?? "a note"))].join(", ");
  return said ? [`This changed what another tab had just saved (${said}). Z brings it back.`] : [];
}

export class Stay {
  /** What `describe_patient` and `Api.state` give. */
  state = null;
  /** Called after each change with the files as they lay before: a late one moves the axis. */
  onChange = () => {};
  #asked = { patient: "", scoring: 0, more: 0 };
  #rows = new Map();
  #facts = new Map();
  #changes = 0;
  #steps = { undo: [], redo: [] };

  get asked() {
    return this.#asked;
  }

  get duration() {
    const last = this.state.files.at(-1);
    return last.offset + last.duration;
  }

  can(direction) {
    return this.#steps[direction].length > 0;
  }

  /** The row with this key, or the one whose own verdict has it for an id. */
  row(key) {
    return this.#rows.get(key) ?? null;
  }

  /** The file in which a time lies, or after which it comes. */
  fileAt(time) {
    return this.state.files.findLast(({ offset }) => offset <= time + 1e-6) ?? this.state.files[0];
  }

  /** Resolves to what only opening a file tells. A failure is asked again. */
  facts({ name, version, duration }) {
    const { scoring } = this.#asked;
    const key = `${version} ${duration} ${scoring}`;
    if (!this.#facts.has(key)) {
      this.#facts.set(key, json("file", { file: name, scoring }));
      this.#facts.get(key).catch(() => this.#facts.delete(key));
    }
    return this.#facts.get(key);
  }

  /** Loads another `patient`, or the one of a `file`; another `scoring`; or `more` rows. */
  async load({ file = "", ...changed }) {
    const asked = { ...this.#asked, ...changed, ...(file && { patient: "" }) };
    const state = await this.#alone(() => json("state", { ...asked, file }));
    this.#asked = asked;
    this.#take(state);
  }

  /** Takes in other tabs' verdicts and new alarms, if `mayTake()`. Resolves to whether it did. */
  async refresh(mayTake) {
    const changes = this.#changes;
    const state = await json("state", { ...this.#asked, since: this.state.stamp });
    // The answer to a slow poll must not replace that to a later save.
    if (!state || changes !== this.#changes || !mayTake()) return false;
    this.#take(state);
    return true;
  }

  /** An action that gives rows these fields of an `Edit`, all as one step. */
  edit(rows, fields) {
    const edits = rows.map(({ start, end, id }) => ({ stretch: [start, end], id, ...fields }));
    return this.action({ edits }, rows[0]);
  }

  /** An action on the axis of these files. Running it resolves to remarks for the reader. */
  action(body, row = null, files = this.state.files) {
    const offsets = Object.fromEntries(files.map((file) => [file.name, file.offset]));
    const asked = this.#asked;
    const shownFirst = this.state.verdicts;
    return async () => {
      // This tab's own earlier actions may have been saved while this one waited.
      const shown = [...shownFirst, ...this.state.verdicts];
      const { step, remarks, replaced } = await this.#send({ ...body, offsets }, asked);
      if (step) this.#steps = { undo: [...this.#steps.undo, { step, row, asked }], redo: [] };
      return [...overwritten(replaced, shown), ...remarks];
    };
  }

  /** Takes this tab's last action back, or its last undo. Resolves to the row that it was on. */
  async replay(direction) {
    const from = this.#steps[direction];
    const last = from.at(-1);
    try {
      const { step } = await this.#send({ undo: last.step }, last.asked);
      if (step) this.#steps[direction === "undo" ? "redo" : "undo"].push({ ...last, step });
    } catch (error) {
      if (error.cause === REFUSED) from.pop();
      throw error;
    }
    return from.pop().row;
  }

  async #send(body, { patient, scoring }) {
    const asked = { ...this.#asked, patient, scoring };
    const answer = await this.#alone(() => json("act", asked, body));
    this.#asked = asked;
    this.#take(answer.state);
    return answer;
  }

  #alone(request) {
    this.#changes += 1;
    return request().finally(() => {
      this.#changes += 1;
    });
  }

  #take(state) {
    const before = this.state?.patient === state.patient ? this.state.files : [];
    this.state = state;
    this.#asked = { ...this.#asked, patient: state.patient };
    const owners = state.rows.filter((row) => row.verdict && !row.repeat);
    this.#rows = new Map([
      ...owners.map((row) => [row.verdict.id, row]),
      ...state.rows.map((row) => [row.key, row]),
    ]);
    this.onChange(before);
  }
}
