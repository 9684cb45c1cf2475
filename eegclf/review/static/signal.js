// A page's samples, from whichever files it spans. They are fetched in chunks, and ahead.

import { bytes } from "./server.js";

const CHUNK_S = 20;
const MOST_CHUNKS = 96;
// By then, the page that was asked for is on the screen.
const AHEAD_AFTER_MS = 60;
// The slowest high-pass filter on offer settles in this time.
const LEAD_IN_S = 8;

export class SignalSource {
  #stay;
  #chunks = new Map();
  #last = new Map();

  constructor(stay) {
    this.#stay = stay;
  }

  /** The files of a page, each with its facts. In a gap, that is the one before it. */
  files(start, seconds) {
    const inside = this.#stay.state.files.filter(
      ({ offset, duration }) => offset < start + seconds && offset + duration > start - LEAD_IN_S,
    );
    const files = inside.length ? inside : [this.#stay.fileAt(start)];
    return Promise.all(files.map(async (file) => ({ ...file, ...(await this.#stay.facts(file)) })));
  }

  /** One kind of channels as a signal for the trace viewer. What a file lacks is missing there. */
  async page(kind, files, start, seconds) {
    const pieces = this.#pieces(kind, files, start, seconds);
    const first = Math.max(Math.floor((start - LEAD_IN_S) / CHUNK_S), 0) * CHUNK_S;
    const last = Math.ceil((start + seconds + 0.1) / CHUNK_S) * CHUNK_S;
    const key = `${first} ${last} ${pieces.map(({ key, at }) => key + at)}`;
    if (this.#last.get(kind)?.key === key) return this.#last.get(kind).signal;
    const sfreq = Math.max(...files.map((file) => file.sfreq));
    const channels = [...new Set(files.flatMap((file) => file.channels[kind]))];
    const size = Math.round((last - first) * sfreq);
    const rows = channels.map(() => new Float32Array(size).fill(Number.NaN));
    const chunks = await Promise.all(pieces.map((piece) => this.#chunk(piece)));
    pieces.forEach(({ file, at, query: { count } }, number) => {
      const [origin, step] = [Math.round((at - first) * sfreq), file.sfreq / sfreq];
      const [from, stop] = [Math.max(origin, 0), Math.min(origin + Math.ceil(count / step), size)];
      file.channels[kind].forEach((name, index) => {
        const [row, samples] = [rows[channels.indexOf(name)], chunks[number]];
        for (let place = from; place < stop; place++) {
          row[place] = samples[index * count + Math.floor((place - origin) * step)];
        }
      });
    });
    const breaks = [...this.#stay.state.segments.map(([onset]) => onset), ...pausesOf(files)];
    const signal = { start: first, sfreq, channels, rows, breaks: breaks.sort((a, b) => a - b) };
    this.#last.set(kind, { key, signal });
    return signal;
  }

  /** Fetches a page that may be asked for soon. Its failure shows when it is. */
  prepare(kinds, start, seconds) {
    setTimeout(async () => {
      const files = await this.files(start, seconds).catch(() => []);
      for (const kind of kinds) {
        for (const piece of this.#pieces(kind, files, start, seconds)) this.#chunk(piece);
      }
    }, AHEAD_AFTER_MS);
  }

  #pieces(kind, files, start, seconds) {
    return files.flatMap((file) => {
      const { name, version, offset, sfreq } = file;
      const [length, total] = [CHUNK_S, file.duration].map((time) => Math.round(time * sfreq));
      const from = Math.max(Math.floor(((start - LEAD_IN_S - offset) * sfreq) / length), 0);
      const stop =
        file.channels[kind].length && Math.min((start + seconds - offset) * sfreq + 1, total);
      const pieces = [];
      for (let first = from * length; first < stop; first += length) {
        const query = { file: name, kind, first, count: Math.min(length, total - first) };
        const key = `${version} ${kind} ${first} ${query.count}`;
        pieces.push({ file, query, key, at: offset + first / sfreq });
      }
      return pieces;
    });
  }

  #chunk({ key, query }) {
    const chunk =
      this.#chunks.get(key) ?? bytes("samples", query).then((buffer) => new Float32Array(buffer));
    // A failure is shown by the page that needs this chunk, which also asks for it again.
    chunk.catch(() => this.#chunks.delete(key));
    this.#chunks.delete(key);
    this.#chunks.set(key, chunk);
    if (this.#chunks.size > MOST_CHUNKS) this.#chunks.delete(this.#chunks.keys().next().value);
    return chunk;
  }
}

/** Where files store pieces end to end that were not recorded so. */
function pausesOf(files) {
  return files.flatMap(({ offset, pauses }) => pauses.map((at) => offset + at));
}
