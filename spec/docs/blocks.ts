/** Returns the fenced blocks of a page. Each `output` is attached to the block before it. */
export function parseBlocks(text: string) {
  const fence = /^```(.*)\n([^]*?)^```$/gm;
  const unfencedCode = text.replace(fence, '').match(/^.*(```|~~~|<pre).*|(?<=\n\n) {4}.*/m);
  if (unfencedCode)
    throw new Error(`This code is not in a plain fence, so it would not run: ${unfencedCode[0]}`);
  const blocks = [];
  for (const { 1: info, 2: code, index } of text.matchAll(fence)) {
    const line = text.slice(0, index).split('\n').length;
    const language = info.split(' ')[0];
    const file = info.match(/ file=(\S+)$/)?.[1];
    const projects = info.match(/ project=(\S+)/)?.[1].split(',');
    if (projects) {
      blocks.push({ kind: 'project', language, code, line, projects, path: file });
      continue;
    }
    const kind = file ? 'file' : info;
    const before = blocks.at(-1);
    if (kind === 'output' && before && !before.file && !before.projects && !before.output)
      before.output = code;
    else blocks.push({ kind, language, code, line, file, name: file ?? `line-${line}.${language}` });
  }
  return blocks;
}

/** The files that no example names, by itself or through another file. */
export function findUnusedFiles(blocks) {
  const used = new Set(blocks.filter(({ file }) => !file));
  for (const { code } of used) {
    for (const block of blocks) {
      if (block.file && code.includes(block.file.replace(/\/.*|(?<=\.)ts$/, ''))) used.add(block);
    }
  }
  return blocks.filter((block) => !used.has(block)).map(({ file }) => file);
}
