// Reading all of a job's steps, again and again. A page whose steps have all ended is read once.

import { isFinal, path, read } from "./api.js";

const PAGE = 500;

export class StepReader {
  #pages = new Map();

  constructor(jobId) {
    this.route = path`jobs/${jobId}/steps`;
  }

  /** All of the steps, or none while the job is still being split. */
  async read(signal) {
    const steps = [];
    let cursor = null;
    do {
      const kept = this.#pages.get(cursor);
      const page = kept ?? (await read(this.route, { cursor, limit: PAGE }, signal));
      if (!page.steps.length) return [];
      if (page.steps.every(isFinal)) this.#pages.set(cursor, page);
      steps.push(...page.steps);
      cursor = page.cursor;
    } while (cursor !== null);
    return steps;
  }
}
