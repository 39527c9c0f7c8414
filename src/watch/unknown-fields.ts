import { TideError } from '../core/errors.ts';
import type { Issue } from '../plan/result-types.ts';

/** Throws `UNKNOWN_COLUMN` for a field that no record had. JSON has no header, so this is only known at the end. */
export function assertNoUnknownFields(issues: readonly Issue[]): void {
  const issue = issues.find(({ code }) => code === 'UNKNOWN_COLUMN');
  if (issue) throw new TideError('UNKNOWN_COLUMN', issue.message, { field: issue.field });
}
