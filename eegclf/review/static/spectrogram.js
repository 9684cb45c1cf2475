// A stay's spectrogram. It arrives in tiles of each file, those nearest the reader first.

import { bytes } from "./server.js";
import { clamp } from "./times.js";

// A longer view is drawn from every so many columns, since a pixel then spans a minute or more.
const FINEST_UP_TO_S = 26 * 3600;
const STRIDE = 15;
const MOST_TILES = 2000;
const RETRY_MS = 2000;
// Lightness rises all the way, so the scale reads in grey and under colour blindness.
export const RAMP = [
  [4, 4, 28],
  [50, 18, 100],
  [140, 40, 115],
  [222, 80, 75],
  [250, 165, 50],
  [252, 250, 185],
];

function colourOf(level) {
  const position = clamp(level, 0, 0.9999) * (RAMP.length - 1);
  const [low, high] = [RAMP[Math.floor(position)], RAMP[Math.floor(position) + 1]];
  return low.map((value, index) => value + (high[index] - value) * (position % 1));
}

export class Spectrogram {
  error = "";
  /** Grows with each tile that arrives. */
  arrived = 0;
  #stay;
  #changed;
  #tiles = new Map();
  #failedAt = new Map();
  #wanted = [];
  #near = () => 0;
  #loading = false;

  constructor(stay, changed) {
    this.#stay = stay;
    this.#changed = changed;
  }

  get layout() {
    return this.#stay.state.spectrogram;
  }

  /** The share of the wanted tiles that are here. */
  get progress() {
    const here = this.#wanted.filter(({ key }) => this.#tiles.has(key));
    return this.#wanted.length ? here.length / this.#wanted.length : 1;
  }

  /** Fetches what a span needs, from the time `near()` outwards. A failure is tried again. */
  async want(start, end, near) {
    this.#wanted = this.#tilesOf(start, end, end - start > FINEST_UP_TO_S ? STRIDE : 1);
    this.#near = near;
    if (this.#loading) return;
    this.#loading = true;
    for (let tile = this.#next(); tile; tile = this.#next()) {
      const wait = (this.#failedAt.get(tile.key) ?? 0) + RETRY_MS - Date.now();
      if (wait > 0) await new Promise((resolve) => setTimeout(resolve, wait));
      try {
        this.#tiles.set(tile.key, new Uint8Array(await bytes("spectrogram", tile.query)));
        if (this.#tiles.size > MOST_TILES) this.#tiles.delete(this.#tiles.keys().next().value);
        this.error = "";
        this.arrived += 1;
      } catch (error) {
        this.#failedAt.set(tile.key, Date.now());
        this.error = error.message;
      }
      this.#changed();
    }
    this.#loading = false;
  }

  /** One that has failed waits behind the others. */
  #next() {
    const near = this.#near();
    const turn = ({ key, start, end }) =>
      this.#failedAt.get(key) ?? Math.abs((start + end) / 2 - near);
    const missing = this.#wanted.filter(({ key }) => !this.#tiles.has(key));
    return missing.reduce((best, each) => (turn(each) < turn(best) ? each : best), missing[0]);
  }

  #tilesOf(start, end, stride) {
    const step = this.layout.columnSeconds * stride;
    const length = this.layout.columns * step;
    return this.#stay.state.files.flatMap(({ name, version, offset, duration }) => {
      const tiles = [];
      const first = Math.max(Math.floor((start - offset) / length), 0);
      for (let tile = first; tile * length < Math.min(duration, end - offset); tile++) {
        const until = Math.min((tile + 1) * length, duration);
        const key = `${version} ${stride} ${until}`;
        const query = { file: name, tile, stride };
        tiles.push({ key, query, step, start: offset + tile * length, end: offset + until });
      }
      return tiles;
    });
  }

  /**
   * Both sides from `start` to `end`, one above the other, as a `canvas` that is `width` pixels
   * wide. Its colours end at `highestDb`, which suits what is in it.
   */
  picture(start, end, width) {
    const { bins, lowestDb, decibels } = this.layout;
    const levels = this.#levels(start, end, width);
    const sorted = levels.filter((level) => level > 1).sort();
    const bright = ((sorted[Math.floor(0.998 * sorted.length)] ?? 255) * decibels) / 255;
    const range = clamp(5 * Math.ceil(bright / 5), 25, decibels);
    const colours = Uint8ClampedArray.from(
      Array.from({ length: 256 }, (_, level) => [
        ...colourOf((level / 255) * (decibels / range)),
        level ? 255 : 0,
      ]).flat(),
    );
    const image = new ImageData(width, 2 * bins);
    const palette = new Uint32Array(colours.buffer);
    new Uint32Array(image.data.buffer).set(Uint32Array.from(levels, (level) => palette[level]));
    const canvas = new OffscreenCanvas(width, 2 * bins);
    canvas.getContext("2d").putImageData(image, 0, 0);
    return { canvas, highestDb: lowestDb + range };
  }

  /** Each pixel's level, row by row. */
  #levels(start, end, width) {
    const { bins, decibels } = this.layout;
    // Amplitudes are averaged, so that a short burst still shows in a pixel that spans a minute.
    const perLevel = Math.LN10 * (decibels / 255 / 20);
    const amplitudes = Float32Array.from({ length: 256 }, (_, level) => Math.exp(level * perLevel));
    const [sums, counts] = [new Float32Array(width * 2 * bins), new Uint32Array(width)];
    const xOf = (time) => Math.floor(((time - start) * width) / (end - start));
    for (const { key, step, ...span } of this.#wanted) {
      const tile = this.#tiles.get(key);
      for (let at = span.start, offset = 0; tile && at < span.end; at += step, offset += 2 * bins) {
        if (!(tile[offset] || tile[offset + bins])) continue;
        const stop = Math.min(Math.max(xOf(at + step), xOf(at) + 1), width);
        for (let x = Math.max(xOf(at), 0); x < stop; x++) {
          counts[x] += 1;
          for (let bin = 0; bin < 2 * bins; bin++) {
            sums[2 * bins * x + bin] += amplitudes[tile[offset + bin]];
          }
        }
      }
    }
    const levels = new Uint8Array(width * 2 * bins);
    counts.forEach((count, x) => {
      for (let bin = 0; count && bin < 2 * bins; bin++) {
        const row = bin < bins ? bins - 1 - bin : 3 * bins - 1 - bin;
        levels[row * width + x] = Math.round(Math.log(sums[2 * bins * x + bin] / count) / perLevel);
      }
    });
    return levels;
  }
}
