import type { UIMessageChunk } from 'ai';
import type { StreamRecord } from '../../stores/index.ts';
import { HEARTBEAT_KIND } from './write.ts';

/** Chunks that add no part to a message. */
const MESSAGE_CHUNK_TYPES = new Set(['start', 'finish', 'finish-step', 'reset-step', 'message-metadata']);

/**
 * Converts the records of an answer to the chunks for one client, so that the client ends with the output of the
 * latest attempt only. Chunks of an abandoned attempt that were not sent yet are dropped. Those that were sent are
 * removed with `reset-step`, which can remove only the parts of a message's last step.
 */
export class AttemptFilter {
  #attempt: number | undefined;
  #pendingChunks: UIMessageChunk[] = [];
  #messageId: string | undefined;
  /** What the client has: no part, parts of one step only, or parts that `reset-step` cannot remove. */
  #clientState: 'empty' | 'oneStep' | 'notResettable' = 'empty';
  #needsReset = false;
  /** After a reset, the client still has the start of its step. */
  #skipsStepStart = false;

  add({ kind, attempt, body }: StreamRecord): void {
    if (kind === HEARTBEAT_KIND) return;
    if (attempt !== undefined && attempt !== this.#attempt) {
      this.#attempt = attempt;
      this.#pendingChunks = [];
      this.#needsReset = this.#clientState !== 'empty';
    }
    const chunk = body as UIMessageChunk;
    // A client would show a second message if the ID changed.
    this.#pendingChunks.push(
      chunk.type === 'start' ? { ...chunk, messageId: (this.#messageId ??= chunk.messageId)! } : chunk,
    );
  }

  /** Returns the chunks to send, or undefined if the client must reconnect to discard what it has. */
  flush(): UIMessageChunk[] | undefined {
    const chunks: UIMessageChunk[] = [];
    if (this.#needsReset) {
      if (this.#clientState === 'notResettable') return undefined;
      chunks.push({ type: 'reset-step' });
      this.#needsReset = false;
      this.#skipsStepStart = true;
    }
    for (const chunk of this.#pendingChunks.splice(0)) {
      if (chunk.type === 'start-step') {
        if (this.#skipsStepStart) {
          this.#skipsStepStart = false;
          continue;
        }
        this.#clientState = this.#clientState === 'empty' ? 'oneStep' : 'notResettable';
      } else if (!MESSAGE_CHUNK_TYPES.has(chunk.type) && this.#clientState === 'empty') {
        this.#clientState = 'notResettable';
      }
      chunks.push(chunk);
    }
    return chunks;
  }
}
