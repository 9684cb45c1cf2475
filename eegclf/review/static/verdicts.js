// The verdicts as the server has them on disk. Nothing changes here until it has confirmed a save.
//
// A stretch is anything that can be judged: { recording, kind, start, end }. It is an item of the
// queue, a known seizure, or one that the reader drew, which has the kind "own" and an `id`.

import { json } from "./server.js";
import { overlap } from "./times.js";

export const WORDS = { seizure: "Seizure", normal: "Not seizure", unsure: "Unsure" };

const SAME_S = 0.01;
// How much of a new alarm an earlier "not seizure" or "unsure" must cover to answer it. The
// labels follow the same rule, in eegclf/datasets/_review.py.
const COVERED = 0.9;

export const extentOf = (verdict) => ({ start: verdict.onset, end: verdict.end });

export function idOf(stretch) {
  return stretch.id ?? `${stretch.start.toFixed(2)}-${stretch.end.toFixed(2)}`;
}

export class Verdicts {
  #saved = { revision: -1, recordings: [] };
  #done = [];
  #undone = [];

  get canUndo() {
    return this.#done.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  of(recording) {
    return this.#saved.recordings[recording].verdicts;
  }

  isFinished(recording) {
    return this.#saved.recordings[recording].finished;
  }

  /** The verdict given on a stretch or, since alarms change with the model, on the same time. */
  on(stretch) {
    const all = this.of(stretch.recording);
    const own = idOf(stretch);
    const exact = all.find(({ id }) => id === own);
    if (exact || stretch.kind === "own" || stretch.kind === "known") return exact;
    const answers = (verdict) => {
      const [start, end] = verdict.alarm ?? [verdict.onset, verdict.end];
      const shared = Math.max(
        overlap(stretch, extentOf(verdict)),
        overlap(stretch, { start, end }),
      );
      const needed =
        verdict.verdict === "seizure" ? SAME_S : COVERED * (stretch.end - stretch.start);
      return shared >= needed;
    };
    const found = all.filter((verdict) => verdict.verdict && answers(verdict));
    return found.find(({ verdict }) => verdict === "seizure") ?? found[0];
  }

  /** Takes in what other tabs have saved. Resolves to whether anything changed. */
  async refresh() {
    return this.#take(await json(`verdicts?since=${this.#saved.revision}`));
  }

  /** Saves some of the fields `verdict`, `onset`, `end` and `note` of a stretch. */
  async change(stretch, fields) {
    const before = this.on(stretch) ?? null;
    const blank = {
      id: idOf(stretch),
      onset: stretch.start,
      end: stretch.end,
      verdict: null,
      note: "",
      alarm: stretch.kind === "own" ? null : [stretch.start, stretch.end],
    };
    const changed = Object.keys(fields);
    if (before && changed.every((field) => before[field] === fields[field])) return;
    await this.#record({ stretch, before, after: { ...(before ?? blank), ...fields }, changed });
  }

  async remove(stretch) {
    const before = this.on(stretch);
    if (before) await this.#record({ stretch, before, after: null, changed: [] });
  }

  async finish(recording, scoring, finished) {
    await this.#record({ recording, scoring, before: !finished, after: finished });
  }

  /** Takes this tab's last change back, and resolves to it. */
  undo() {
    return this.#replay(this.#done, this.#undone, "before");
  }

  redo() {
    return this.#replay(this.#undone, this.#done, "after");
  }

  async #replay(from, to, side) {
    await this.#send(from.at(-1), side);
    to.push(from.pop());
    return to.at(-1);
  }

  async #record(step) {
    await this.#send(step, "after");
    this.#done.push(step);
    this.#undone = [];
  }

  async #send(step, side) {
    if (step.stretch) {
      const { id } = step.after ?? step.before;
      const body = { id, verdict: step[side], changed: step.changed };
      this.#take(await json(`recordings/${step.stretch.recording}/verdicts`, "PATCH", body));
    } else {
      const path = `recordings/${step.recording}/finished?scoring=${step.scoring}`;
      this.#take(await json(path, "PUT", { finished: step[side] }));
    }
  }

  #take(saved) {
    // The answer to a slow poll must not replace that to a later save.
    if (!saved || saved.revision <= this.#saved.revision) return false;
    this.#saved = saved;
    return true;
  }
}
