import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { Uint8ArrayWriter, TextReader, ZipWriter } from '@zip.js/zip.js/lib/zip-core-custom.js';
import { createTempDirectory } from '../../support/directories.ts';
import { listen } from '../../support/server.ts';

const connection = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();

export async function queryDuckDb(query: string) {
  return (await connection.runAndReadAll(query)).getRowObjectsJS();
}

/** Writes the result of a query with DuckDB's `COPY`, and returns the path. */
export async function writeWithDuckDb(query: string, options = '', name = 'data.parquet') {
  const path = join(createTempDirectory(), name);
  await connection.run(`copy (${query}) to '${path}' ${options && `(${options})`}`);
  return path;
}

/** Serves the result of `getBytes` with range requests, and records the number of bytes that it sends. */
export async function serveRanges(
  getBytes: () => Uint8Array,
  { exposesSize = true, supportsRanges = true } = {},
) {
  const log = { byteCount: 0, requestCount: 0 };
  const server = await listen(({ headers, method }) => {
    const bytes = getBytes();
    const [, start, end] = (supportsRanges && /^bytes=(\d+)-(\d+)$/.exec(headers.get('range') ?? '')) || [];
    const body = start ? bytes.subarray(Number(start), Number(end) + 1) : bytes;
    log.requestCount++;
    if (method !== 'HEAD') log.byteCount += body.length;
    return new Response(body, {
      status: start ? 206 : 200,
      headers: {
        etag: `"${bytes.length}"`,
        'content-length': String(body.length),
        ...(start && exposesSize && { 'content-range': `bytes ${start}-${end}/${bytes.length}` }),
      },
    });
  });
  return { url: new URL('/data', server.url ?? server), log };
}

export async function createZip(parts: Record<string, string>, options = {}) {
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, ...options });
  for (const [name, text] of Object.entries(parts)) await writer.add(name, new TextReader(text));
  return writer.close();
}

const RELATIONSHIPS = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
const toRelationships = (targets: string[][]) =>
  `<Relationships>${targets.map(([type, target], index) => `<Relationship Id="r${index}" Type="${RELATIONSHIPS}/${type}" Target="${target}"/>`).join('')}</Relationships>`;

/** Builds a workbook from XML fragments, for the forms that a writer library does not produce. */
export function createWorkbook(
  sheets: Record<string, string>,
  { strings = '', styles = '', properties = '', hidden = '' } = {},
) {
  const names = Object.keys(sheets);
  const sheetTags = names.map(
    (name, index) => `<sheet name="${name}" r:id="r${index}"${name === hidden ? ' state="hidden"' : ''}/>`,
  );
  return createZip({
    '_rels/.rels': toRelationships([['officeDocument', 'xl/workbook.xml']]),
    'xl/workbook.xml': `<workbook xmlns:r="${RELATIONSHIPS}"><workbookPr ${properties}/><sheets>${sheetTags.join('')}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': toRelationships([
      ...names.map((_, index) => ['worksheet', `sheets/${index}.xml`]),
      ['sharedStrings', '/xl/strings.xml'],
      ['styles', 'styles.xml'],
    ]),
    'xl/strings.xml': `<sst>${strings}</sst>`,
    'xl/styles.xml': `<styleSheet>${styles}</styleSheet>`,
    ...Object.fromEntries(
      names.map((name, index) => [
        `xl/sheets/${index}.xml`,
        `<worksheet><sheetData>${sheets[name]}</sheetData></worksheet>`,
      ]),
    ),
  });
}

/** Returns the XML of rows. A cell that starts with `<` is XML already. */
export function toSheetXml(rows: unknown[][]) {
  const toCell = (value) => {
    if (value == null) return '<c/>';
    if (typeof value === 'number') return `<c><v>${value}</v></c>`;
    return value.startsWith('<') ? value : `<c t="inlineStr"><is><t>${value}</t></is></c>`;
  };
  return rows.map((cells) => `<row>${cells.map(toCell).join('')}</row>`).join('');
}

/** Returns a copy of `bytes` in which each `[position, value]` is written, at the position modulo the length. */
export function corruptBytes(bytes: Uint8Array, edits: [number, number][]) {
  const copy = new Uint8Array(bytes);
  for (const [position, value] of edits) copy[position % copy.length] = value;
  return copy;
}
