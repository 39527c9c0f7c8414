import { useEffect, useEffectEvent, useState, type ReactNode } from 'react';
import type { InferredColumn, TideError } from 'rx-tide';
import type { ControlProps } from './controls';
import { validateFilter } from './query';

const DEBOUNCE_MS = 200;

interface Props extends ControlProps {
  /** An error in the filter that was found only when it ran. */
  readonly runError: TideError | undefined;
}

/** Returns a filter that is valid for `columns`. */
function createExampleFilter(columns: readonly InferredColumn[]): string {
  const { name, type, examples } = columns.find((column) => column.type === 'text') ?? columns[0]!;
  const field = /^[a-z_]\w*$/i.test(name) ? name : `\`${name}\``;
  const operator = type === 'number' || type === 'date' ? '>' : '!=';
  return `${field} ${operator} ${JSON.stringify(examples[0] ?? null).slice(0, 40)}`;
}

/** Removes the path in the request, since the message is shown under the filter. */
const formatFilterError = (message: string): string =>
  message.replace(/^where: (?:column \d+: )?/, '').replace(/^unknown/, 'Unknown');

/** An invalid filter gets a message and is not applied, so the aggregates stay as they are. */
export function FilterControl({ columns, query: { where }, runError, onChange }: Props): ReactNode {
  const [text, setText] = useState(where);
  const [debouncedText, setDebouncedText] = useState(where);
  const applyText = useEffectEvent(() => {
    setDebouncedText(text);
    if (text !== where && !validateFilter(text, columns)) onChange({ where: text });
  });
  useEffect(() => {
    const timer = setTimeout(() => applyText(), DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [text, columns]);

  const message = validateFilter(debouncedText, columns) ?? runError?.message;
  return (
    <fieldset>
      <legend>Filter</legend>
      <input
        aria-label="Filter"
        aria-invalid={message !== undefined}
        aria-describedby="filter-help"
        placeholder={createExampleFilter(columns)}
        autoCapitalize="off"
        spellCheck={false}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <p id="filter-help" className={message ? 'small field-error' : 'small muted'} aria-live="polite">
        {message ? (
          formatFilterError(message)
        ) : (
          <>
            Compare columns with <code>==</code>, <code>&gt;</code> or <code>in […]</code>, and join with{' '}
            <code>&amp;&amp;</code>.
          </>
        )}
      </p>
    </fieldset>
  );
}
