import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { TideError } from 'rx-tide';

/** @type {Map<string, { answer: string }>} */
const TOPICS = new Map(
  Object.entries(JSON.parse(readFileSync(new URL('../topics.json', import.meta.url), 'utf8'))),
);
const WORD_INTERVAL_MS = 110;
const STALL_MS = 12_000;
const TTL_MS = 86_400_000;

/** A mock language model. It writes a canned answer a word at a time, and fails when a fault is injected. */
export class Answers {
  /** The injected fault of each running answer, by its id. @type {Map<string, string | undefined>} */
  #faults = new Map();
  #answers;
  #logs;

  /** @param {import('rx-tide').Store} store */
  constructor(store) {
    this.#answers = store.namespace('answers');
    this.#logs = store.namespace('logs');
  }

  /**
   * Starts an answer, and returns the name of its stream, or undefined for an unknown `topic`.
   *
   * @param {string} topic
   */
  async start(topic) {
    if (!TOPICS.has(topic)) return undefined;
    const id = `${topic}-${randomUUID().slice(0, 8)}`;
    await Promise.all([this.#answers, this.#logs].map((store) => store.stream(id).create({ ttl: TTL_MS })));
    void this.#runAttempts(id, 1);
    return id;
  }

  /** Retries the answers that were running when the server last stopped. */
  async resume() {
    const { streams } = await this.#answers.list({ limit: 1000 });
    for (const { name } of streams.filter(({ closed }) => !closed)) {
      const { producers } = await this.#answers.stream(name).describe();
      await this.#logs.stream(name).append(['The server was restarted']);
      void this.#runAttempts(name, (producers[0]?.attempt ?? 0) + 1);
    }
  }

  /**
   * Makes the current attempt fail, and returns whether the answer is running.
   *
   * @param {string} id
   * @param {string} fault
   */
  injectFault(id, fault) {
    return this.#faults.has(id) && !!this.#faults.set(id, fault);
  }

  /**
   * @param {string} id
   * @param {number} attempt
   */
  async #runAttempts(id, attempt) {
    /** @param {string} event */
    const log = (event) => this.#logs.stream(id).append([`Attempt ${attempt} ${event}`]);
    for (; ; attempt++) {
      this.#faults.set(id, undefined);
      await log('started');
      try {
        await this.#writeAnswer(id, attempt);
        await log('finished');
        break;
      } catch (error) {
        await log(error instanceof TideError ? `was aborted: ${error.code}` : 'crashed');
        if (error instanceof TideError) break;
      }
    }
    this.#faults.delete(id);
    await this.#logs.stream(id).close();
  }

  /**
   * @param {string} id
   * @param {number} attempt
   */
  async #writeAnswer(id, attempt) {
    const stream = this.#answers.stream(id);
    const producer = stream.producer({ id: 'model', attempt });
    const { signal } = producer;
    const { answer = '' } = TOPICS.get(id.slice(0, id.indexOf('-'))) ?? {};
    for (const text of answer.split(/(?<=\s)(?=\S)/)) {
      const fault = this.#faults.get(id);
      // The delay simulates a call to a model, which `signal` would abort in the same way.
      await sleep(fault === 'stall' ? STALL_MS : WORD_INTERVAL_MS, undefined, { signal }).catch(() =>
        signal.throwIfAborted(),
      );
      if (fault) throw new Error('A fault was injected into the producer.');
      await producer.append([{ text }]);
    }
    await producer.append([{ text: '', last: true }]);
    await stream.close();
  }
}
