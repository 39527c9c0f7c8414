import { distance } from 'fastest-levenshtein';

const sortLetters = (text: string): string => text.split('').sort().join();

/**
 * Returns the valid name most similar to `name`, ignoring case, if any. About a third of the characters may
 * differ, two may be transposed, or `name` may be a prefix of one of its words.
 */
export function findSuggestion(name: string, valid: Iterable<string>): string | undefined {
  const normalizedName = name.slice(0, 100).toLowerCase();
  let best: string | undefined;
  let minEdits = Infinity;
  for (const candidate of valid) {
    const normalizedCandidate = candidate.slice(0, 100).toLowerCase();
    let edits = distance(normalizedName, normalizedCandidate);
    if (edits === 2 && sortLetters(normalizedName) === sortLetters(normalizedCandidate)) edits = 1;
    const isSimilar =
      edits * 3 <= Math.max(normalizedName.length, normalizedCandidate.length) + 1 ||
      (normalizedName.length > 2 &&
        normalizedCandidate.split(/[\W_]/).some((word) => word.startsWith(normalizedName)));
    if (isSimilar && edits < minEdits) [best, minEdits] = [candidate, edits];
  }
  return best;
}

/** Whether two names are within one or two edits. Short names are excluded, since they are often that close. */
export function isTypoOf(name: string, candidate: string): boolean {
  return (
    name.length >= 4 &&
    name.length <= 100 &&
    distance(name.toLowerCase(), candidate.toLowerCase()) <= (name.length > 4 ? 2 : 1)
  );
}

/** Formats the suggestion for a missing field. It is checked again, since one from a saved state may be dissimilar. */
export function formatFieldSuggestion(field: string, suggestion: string | undefined): string {
  return formatSuggestion(suggestion && findSuggestion(field, [suggestion.slice(0, 200)]));
}

/** Returns ` Did you mean "price"?` to append to a message, or an empty string. */
export function formatSuggestion(name: string | undefined): string {
  return name === undefined ? '' : ` Did you mean ${JSON.stringify(name)}?`;
}
