import type { TideError } from '../core/errors.ts';
import type { Flags } from './flags.ts';

/** An unquoted word in the position of a string: after `==` or `!=`, in a list, or as a string function's pattern. */
const UNQUOTED_STRING =
  /(?:[=!]=|\b(?:contains|startsWith|endsWith)\([^,]*,|(?<=\bin\s*\[[^\]]{0,200})[[,])\s*([\p{L}\w.]+)/gu;

/** Guesses what an unknown `field` was meant as. Any string is a valid column name, so parsing cannot reject it. */
function getFieldHint(field: string, { where, request, agg = [], groupBy = [] }: Flags): string {
  if (`${where}\n${request}`.matchAll(UNQUOTED_STRING).some(([, word]) => word === field))
    return ' If it is a string, put it in quotes.';
  if ([...agg, ...groupBy].some((call) => call.includes(field))) {
    const [, distinctField] = /^distinct\s+(.+)/i.exec(field) ?? [];
    if (distinctField) return ` To count distinct values, write distinctCount(${distinctField}).`;
    if (/[-+*/<>=(]/.test(field))
      return ' If it is a formula, define it in the attributes of --request: these flags take only fields.';
  }
  const isAggregate = agg.some((call) => field.startsWith(/^[^=(]*/.exec(call)![0].trim()));
  return isAggregate && where?.includes(field)
    ? ' --where filters records. To filter on an aggregate, use chain.'
    : '';
}

/** Returns the message of an error, with a hint in the syntax of the flags that were used. */
export function formatError({ code, message, problem, details }: TideError, flags: Flags): string {
  const field = details.column ?? details.field;
  if (code === 'UNKNOWN_COLUMN' && typeof field === 'string') return message + getFieldHint(field, flags);
  if (details.option === 'epoch' && flags.groupBy)
    return `${message} In --group-by it follows the field, as in day(${String(field)}, s).`;
  if (details.option === 'as' && (flags.groupBy ?? flags.agg))
    return `${problem} Rename one with name=, as in m=month(date).`;
  return message;
}
