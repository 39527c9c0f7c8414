import { map, of, startWith, switchMap, timer, type Observable } from 'rxjs';
import { latestAttempt, scanRecords, TideError, type StopReason, type StreamRecord } from 'rx-tide';
import { store } from '../store';

interface Token {
  readonly text: string;
  /** The answer is complete. A stream that ends without this was stopped. */
  readonly last?: true;
}

interface PartialAnswer {
  readonly text: string;
  readonly attempt: number | undefined;
  readonly isComplete: boolean;
}

export interface AnswerState {
  readonly value: PartialAnswer;
  readonly count: number;
  readonly lastOffset: number;
  readonly stop?: StopReason;
  /** No token has arrived for `STALL_TIMEOUT_MS`. The stream is still open, and so is the read. */
  readonly isStalled?: boolean;
}

export const STALL_TIMEOUT_MS = 8000;
const LAST_ANSWER_KEY = 'lastAnswerId';

const getTokenStream = (id: string) => store.namespace('answers').stream<Token>(id);

/** An answer's id starts with its topic. */
export const getTopic = (id: string): string => id.split('-')[0]!;

/** Returns the id of the last answer that this tab started, which is the only one that can still be running. */
export const getLastAnswerId = (): string | undefined => sessionStorage.getItem(LAST_ANSWER_KEY) ?? undefined;

const addToken = ({ text }: PartialAnswer, { body, attempt }: StreamRecord<Token>): PartialAnswer => ({
  text: text + body.text,
  attempt,
  isComplete: body.last === true,
});

function detectStall(state: AnswerState): Observable<AnswerState> {
  if (state.stop) return of(state);
  return timer(STALL_TIMEOUT_MS).pipe(
    map(() => ({ ...state, isStalled: true })),
    startWith(state),
  );
}

/** Emits the text so far, until the stream is closed. The text of a retry replaces that of the failed attempt. */
export function readAnswer(id: string): Observable<AnswerState> {
  const emptyAnswer: PartialAnswer = { text: '', attempt: undefined, isComplete: false };
  return getTokenStream(id)
    .read()
    .pipe(latestAttempt(scanRecords(addToken, emptyAnswer)), switchMap(detectStall));
}

/** Closing the stream aborts the producer's signal, wherever it runs. */
export function stopAnswer(id: string): Promise<void> {
  return getTokenStream(id).close();
}

async function isRunning(id: string): Promise<boolean> {
  try {
    return !(await getTokenStream(id).describe()).closed;
  } catch (error) {
    if (error instanceof TideError && error.code === 'STREAM_NOT_FOUND') return false;
    throw error;
  }
}

/**
 * Returns the id of a running answer on `topic`. A tab has one producer at most: a running answer is reused if it has
 * that topic, and is stopped otherwise. Calls must not overlap.
 */
export async function startAnswer(topic: string): Promise<string> {
  const lastId = getLastAnswerId();
  if (lastId && (await isRunning(lastId))) {
    if (getTopic(lastId) === topic) return lastId;
    await stopAnswer(lastId);
  }
  const id = await postCommand(`/answers/${topic}`);
  sessionStorage.setItem(LAST_ANSWER_KEY, id);
  return id;
}

/** Emits the lines that the producer has logged. */
export function readLog(id: string): Observable<{ readonly value: readonly StreamRecord<string>[] }> {
  const noLines: readonly StreamRecord<string>[] = [];
  return store
    .namespace('logs')
    .stream<string>(id)
    .read()
    .pipe(scanRecords((lines, line) => [...lines, line], noLines));
}

/** Sends a POST request to the example's server, and returns the response's body. */
export async function postCommand(path: string): Promise<string> {
  const response = await fetch(path, { method: 'POST' }).catch(() => {
    throw new Error('The server cannot be reached. Start it, and try again.');
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}
