import { formatValue, TideError } from '../../core/errors.ts';
import { formatSuggestion, findSuggestion } from '../../core/suggestions.ts';

/** Makes header cells unique: an empty one becomes `column3`, and a second `a` becomes `a_2`. */
export function deduplicateNames(cells: readonly string[]): string[] {
  const usedNames = new Set(cells);
  if (usedNames.size === cells.length && !usedNames.has('')) return [...cells];
  const useCounts = new Map<string, number>();
  return cells.map((cell, column) => {
    const base = cell || `column${column + 1}`;
    let useCount = (useCounts.get(base) ?? 0) + 1;
    let name = base;
    if (useCount > 1 || (cell === '' && usedNames.has(base))) {
      for (useCount = Math.max(useCount, 2); usedNames.has((name = `${base}_${useCount}`)); useCount++);
    }
    if (cell !== '' || name !== base) useCounts.set(base, useCount);
    usedNames.add(name);
    return name;
  });
}

const foldName = (name: string): string => name.normalize().trim().toLowerCase();

/** Returns the index of the column called `name`, or else of the only one that differs in case or normalization. */
export function findColumn(names: readonly string[], name: string, file: string | undefined): number {
  const exact = names.indexOf(name);
  if (exact >= 0) return exact;
  const folded = foldName(name);
  const matches = names.filter((candidate) => foldName(candidate) === folded);
  if (matches.length === 1) return names.indexOf(matches[0]!);

  const suggestion = findSuggestion(name, names);
  const nameList = `${names.slice(0, 12).map(formatValue).join(', ')}${names.length > 12 ? ' and more' : ''}`;
  const hint =
    matches.length > 1
      ? ` It could mean ${matches.slice(0, 12).map(formatValue).join(' or ')}: use the exact name.`
      : `${formatSuggestion(suggestion?.slice(0, 200))} Its columns are ${nameList}.`;
  throw new TideError('UNKNOWN_COLUMN', `${file ?? 'The input'} has no column ${formatValue(name)}.${hint}`, {
    file,
    column: name,
    nearest: suggestion,
  });
}
