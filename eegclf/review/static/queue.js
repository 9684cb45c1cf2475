// The rows that the reader works through: their order, their filter, and the reader's place.

import { byId } from "./dom.js";
import { awaitsVerdict, labelOf, placeOf } from "./stay.js";

const FILTERS = {
  all: (row) => row.queued,
  undecided: (row) => row.queued && awaitsVerdict(row),
  seizure: (row) => row.queued && labelOf(row) === "seizure",
  normal: (row) => row.queued && labelOf(row) === "normal",
  unsure: (row) => row.queued && labelOf(row) === "unsure",
  dropped: (row) => row.kind === "dropped",
};

export class Queue {
  #stay;
  /** The last row that the reader went to. Paging past another does not move it. */
  #place = { key: null, position: -1 };

  constructor(stay) {
    this.#stay = stay;
  }

  /** The rows that are listed. */
  get rows() {
    return this.#sorted.filter(this.#passes);
  }

  get place() {
    return this.#stay.row(this.#place.key);
  }

  set place(row) {
    const position = this.#sorted.findIndex(({ key }) => key === row?.key);
    this.#place = { key: row?.key, position };
  }

  /** The listed rows after the reader's place or, with `by` at -1, before it; the nearest first. */
  beyond(by) {
    const sorted = this.#sorted;
    const at = this.place ? sorted.indexOf(this.place) : this.#place.position - 0.5;
    const rows = sorted.filter((row, position) => by * (position - at) > 0 && this.#passes(row));
    return by > 0 ? rows : rows.reverse();
  }

  get #passes() {
    return FILTERS[byId("filter").value];
  }

  /** All rows, so that the place outlasts a verdict that takes its row off the list. */
  get #sorted() {
    const { rows } = this.#stay.state;
    const byTime = (first, second) => placeOf(first).start - placeOf(second).start;
    const { value } = byId("order");
    if (value !== "group") return value === "time" ? rows.toSorted(byTime) : rows;
    // Groups come in the order of their strongest alarms, and other rows after them.
    const groups = new Map(rows.filter((row) => row.group).map(({ group }) => [group.number, []]));
    for (const row of rows) groups.get(row.group?.number)?.push(row);
    return [...[...groups.values()].flat(), ...rows.filter((row) => !row.group)];
  }
}
