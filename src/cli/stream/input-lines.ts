/** Yields the lines of standard input. A line longer than `maxLength` is yielded before it ends, to be rejected. */
export async function* readInputLines(maxLength: number): AsyncGenerator<string[]> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let remainder = '';
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    const lines = (remainder + decoder.decode(chunk, { stream: true })).split('\n');
    remainder = lines.at(-1)!.length > maxLength + 1 ? '' : lines.pop()!;
    yield lines;
  }
  const lastLine = remainder + decoder.decode();
  if (lastLine !== '') yield [lastLine];
}
