import type { ReactNode } from 'react';
import { TideError, type ErrorCode } from 'rx-tide';
import { getErrorMessage } from '../format';
import { Notice } from '../components/notice';
import { getSourceChoices, getTableList, type Source } from './source';

/** The errors that the file is not the cause of. */
const QUERY_ERROR_CODES: readonly (ErrorCode | undefined)[] = [
  'INVALID_REQUEST',
  'MEMORY_LIMIT_EXCEEDED',
  'TOO_MANY_GROUPS',
  'TOO_MANY_VALUES',
  'WORKER_FAILED',
];

interface Props {
  readonly error: unknown;
  readonly source: Source;
  readonly onSource: (source: Source) => void;
  readonly onSkip?: () => void;
}

/** Shows the cause of an error, with buttons in place of the reader's options that its hint would name. */
export function ReadError({ error, source, onSource, onSkip }: Props): ReactNode {
  const { code, details, problem = getErrorMessage(error) } = error instanceof TideError ? error : {};
  const choices = getSourceChoices(error, source);
  const actions = Object.fromEntries(choices.map(([label, choice]) => [label, () => onSource(choice)]));
  const tables = getTableList(error);
  if (tables && choices.length > 0) {
    const noun = tables.option === 'sheet' ? 'sheet' : 'array';
    return (
      <Notice tone="warning" title={`${source.name} has ${choices.length} ${noun}s`} actions={actions}>
        Choose the {noun} to read.
      </Notice>
    );
  }
  if (details?.option === 'onInvalid' && onSkip) actions['Skip bad cells'] = onSkip;
  const title = QUERY_ERROR_CODES.includes(code) ? 'The query failed' : `${source.name} could not be read`;
  return (
    <Notice tone="error" title={title} actions={actions}>
      {problem}
    </Notice>
  );
}
