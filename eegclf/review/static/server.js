// What the page asks of its server. Addresses are relative, so each one carries the token.

/** The `cause` of an error for a request that the server found wrong. */
export const REFUSED = 400;

const CHUNK_S = 20;
const MOST_CHUNKS = 48;
// By then, the page that was asked for is on the screen.
const AHEAD_AFTER_MS = 60;
// The slowest high-pass filter on offer settles in this time.
const LEAD_IN_S = 8;
const UNREACHABLE =
  "The review server does not answer. Run the same eegclf review command again, and open the " +
  "address that it prints.";

async function request(path, method = "GET", body = undefined) {
  let response;
  try {
    response = await fetch(`api/${path}`, {
      method,
      body: JSON.stringify(body),
      headers: body === undefined ? {} : { "Content-Type": "application/json" },
      signal: method === "GET" || method === "POST" ? null : AbortSignal.timeout(20_000),
    });
  } catch {
    throw new Error(UNREACHABLE);
  }
  if (!response.ok) throw new Error(await response.text(), { cause: response.status });
  return response;
}

export async function json(path, method, body) {
  const response = await request(path, method, body);
  return response.status === 204 ? null : response.json();
}

export async function bytes(path) {
  return (await request(path)).arrayBuffer();
}

/** One recording's samples, fetched in chunks. Those beside the page are fetched ahead. */
export class SignalSource {
  #recording;
  #length;
  #chunks = new Map();
  #last = { key: "", signal: null };

  constructor(recording) {
    this.#recording = recording;
    this.#length = Math.round(CHUNK_S * recording.sfreq);
  }

  /** A signal, as the trace viewer takes it, of the "pairs" or "electrodes" of one page. */
  async page(kind, start, seconds) {
    const { sfreq, segments } = this.#recording;
    const length = this.#length;
    const numbers = this.#chunksOf(start, seconds);
    const key = `${kind} ${numbers}`;
    if (this.#last.key === key) return this.#last.signal;
    const parts = await Promise.all(numbers.map((number) => this.#chunk(kind, number)));
    const channels = this.#recording[kind];
    const rows = channels.map((_, row) => {
      const samples = new Float32Array(parts.length * length);
      parts.forEach((part, index) => {
        samples.set(part.subarray(row * length, (row + 1) * length), index * length);
      });
      return samples;
    });
    this.prepare(kind, start - CHUNK_S, CHUNK_S + 2 * seconds);
    const breaks = segments.map(([onset]) => onset);
    const signal = { start: (numbers[0] * length) / sfreq, sfreq, channels, rows, breaks };
    this.#last = { key, signal };
    return signal;
  }

  /** Fetches a page that may be asked for soon. */
  prepare(kind, start, seconds) {
    setTimeout(() => {
      for (const number of this.#chunksOf(start, seconds)) this.#chunk(kind, number);
    }, AHEAD_AFTER_MS);
  }

  #chunksOf(start, seconds) {
    const at = (time) => Math.max(Math.floor((time * this.#recording.sfreq) / this.#length), 0);
    const first = at(start - LEAD_IN_S);
    return Array.from({ length: at(start + seconds) - first + 1 }, (_, index) => first + index);
  }

  #chunk(kind, number) {
    const query = `first=${number * this.#length}&count=${this.#length}`;
    const path = `recordings/${this.#recording.index}/${kind}?${query}`;
    const chunk = this.#chunks.get(path) ?? bytes(path).then((buffer) => new Float32Array(buffer));
    // A failure is shown by the page that needs this chunk, which also asks for it again.
    chunk.catch(() => this.#chunks.delete(path));
    this.#chunks.delete(path);
    this.#chunks.set(path, chunk);
    if (this.#chunks.size > MOST_CHUNKS) this.#chunks.delete(this.#chunks.keys().next().value);
    return chunk;
  }
}
