import { useRef, useState, type ReactNode } from 'react';
import { useLive } from 'rx-tide/react';
import topics from '../../topics.json';
import { getErrorMessage } from '../format';
import { Notice } from '../components/notice';
import { Heading } from '../components/panel';
import {
  getLastAnswerId,
  getTopic,
  postCommand,
  readAnswer,
  STALL_TIMEOUT_MS,
  startAnswer,
  stopAnswer,
  type AnswerState,
} from './answer-stream';
import { ProducerLog } from './producer-log';

const QUESTIONS = new Map(Object.entries(topics).map(([topic, { question }]) => [topic, question]));

function AnswerStatus({ state }: { readonly state: AnswerState | undefined }): ReactNode {
  if (!state?.stop && !state?.isStalled) return null;
  const { stop, value } = state;
  const description = !stop
    ? `No token has arrived for ${STALL_TIMEOUT_MS / 1000} seconds.`
    : value.isComplete
      ? 'The producer finished its answer.'
      : 'Stop closed the stream before the answer was complete.';
  return (
    <>
      <span className="badge" data-status={value.isComplete ? 'final' : 'approximate'}>
        {stop ?? 'Stalled'}
      </span>
      {description}
    </>
  );
}

interface ConversationProps {
  readonly id: string;
  /** Shows the error of a request to the server, if it fails. */
  readonly onRequest: (request: Promise<unknown>) => void;
}

function Conversation({ id, onRequest }: ConversationProps): ReactNode {
  const [retryCount, setRetryCount] = useState(0);
  const { value: answerState, status, error } = useLive(() => readAnswer(id), [id, retryCount]);
  const question = QUESTIONS.get(getTopic(id));
  const isReading = status === 'loading' || status === 'running';

  return (
    <div className="conversation">
      <section className="card" aria-label="Answer">
        <h2 className="question">{question ?? 'There is no such question'}</h2>
        <p className="answer" data-open={isReading} aria-busy={isReading} aria-live="polite">
          {answerState?.value.text}
        </p>
        {status === 'error' && (
          <Notice
            tone="error"
            title="The answer could not be read"
            actions={{ 'Try again': () => setRetryCount(retryCount + 1) }}
          >
            {getErrorMessage(error)}
          </Notice>
        )}
        <footer>
          {/* Only a closed stream proves that the producer has ended. A failed read does not. */}
          {question && !answerState?.stop && (
            <>
              <button className="primary" onClick={() => onRequest(stopAnswer(id))}>
                Stop
              </button>
              <button onClick={() => onRequest(postCommand(`/answers/${id}/crash`))}>
                Crash the producer
              </button>
              <button onClick={() => onRequest(postCommand(`/answers/${id}/stall`))}>Stall it</button>
            </>
          )}
          <p className="answer-status" role="status" tabIndex={-1}>
            <AnswerStatus state={answerState} />
          </p>
        </footer>
      </section>
      <ProducerLog id={id} answerState={answerState} />
    </div>
  );
}

/** Without an `id` in the URL, it shows this tab's last answer, whose producer may still be running. */
export function AnswerView({ id = getLastAnswerId() }: { readonly id: string | undefined }): ReactNode {
  const [errorMessage, setErrorMessage] = useState<string>();
  const isStarting = useRef(false);
  const trackRequest = (request: Promise<unknown>): void =>
    void request.then(
      () => setErrorMessage(undefined),
      (error: unknown) => setErrorMessage(getErrorMessage(error)),
    );

  async function showAnswer(topic: string): Promise<void> {
    if (isStarting.current) return;
    isStarting.current = true;
    try {
      location.hash = `#/answer/${await startAnswer(topic)}`;
    } finally {
      isStarting.current = false;
    }
  }

  return (
    <div className="stack">
      <Heading title="An answer that arrives exactly once" generated="Canned text, no model">
        Reload the page, crash the producer or restart the server while it writes. No word is lost or
        repeated.
      </Heading>
      {errorMessage && (
        <Notice tone="error" title="The request failed">
          {errorMessage}
        </Notice>
      )}
      <div className="questions">
        {[...QUESTIONS].map(([topic, question]) => (
          <button
            key={topic}
            className="card"
            aria-current={id !== undefined && getTopic(id) === topic}
            onClick={() => trackRequest(showAnswer(topic))}
          >
            {question}
          </button>
        ))}
      </div>
      {id ? (
        <Conversation key={id} id={id} onRequest={trackRequest} />
      ) : (
        <p className="drop empty">Pick a question, and its answer is written here.</p>
      )}
    </div>
  );
}
