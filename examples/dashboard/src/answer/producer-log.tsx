import type { ReactNode } from 'react';
import { useLive } from 'rx-tide/react';
import { Panel } from '../components/panel';
import { readLog, type AnswerState } from './answer-stream';

interface Props {
  readonly id: string;
  readonly answerState: AnswerState | undefined;
}

export function ProducerLog({ id, answerState }: Props): ReactNode {
  const lines = useLive(() => readLog(id), [id]).value?.value ?? [];
  const counters = {
    Attempt: answerState?.value.attempt,
    Tokens: answerState?.count,
    Offset: answerState?.lastOffset,
  };
  return (
    <Panel title="The producer" note={id}>
      <dl className="counters">
        {Object.entries(counters).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value ?? '–'}</dd>
          </div>
        ))}
      </dl>
      <ol className="log">
        {lines.map(({ offset, time, body }) => (
          <li key={offset}>
            <time>{new Date(time).toLocaleTimeString('en-GB')}</time>
            {body}
          </li>
        ))}
      </ol>
    </Panel>
  );
}
