import { assertValid, ContentError } from '../columnar/errors.ts';
import { createNumberFormatter, type NumberFormatter } from './number-formats.ts';
import type { WorkbookPackage, XmlHandler } from './package.ts';

export interface Sheet {
  readonly name: string;
  /** Undefined for a sheet without cells, such as a chart. */
  readonly path: string | undefined;
  readonly isHidden: boolean;
}

export interface Workbook {
  readonly sheets: readonly Sheet[];
  readonly sharedStrings: readonly string[];
  /** By the index of a cell style. */
  readonly formatters: readonly NumberFormatter[];
}

interface Relationship {
  readonly id: string;
  /** The last segment of the type's URI, such as `worksheet`. */
  readonly type: string;
  readonly path: string;
}

/** Collects the text of a string item: its `t` elements, without phonetic runs. */
export class StringCollector {
  #text = '';
  #isInText = false;
  #isPhonetic = false;

  onTag(name: string, isOpen: boolean): void {
    if (name === 't') this.#isInText = isOpen;
    else if (name === 'rPh') this.#isPhonetic = isOpen;
  }

  onText(text: string): void {
    if (this.#isInText && !this.#isPhonetic) this.#text += text;
  }

  takeString(): string {
    const text = this.#text;
    this.#text = '';
    return unescapeString(text);
  }
}

/** Decodes the `_x000D_` escapes of characters that XML cannot contain. */
export function unescapeString(text: string): string {
  return text.includes('_x')
    ? text.replace(/_x([\da-f]{4})_/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)))
    : text;
}

async function parseAll(
  workbookPackage: WorkbookPackage,
  path: string | undefined,
  handler: XmlHandler,
): Promise<void> {
  if (path !== undefined) await Array.fromAsync(workbookPackage.parsePart(path, handler));
}

async function readRelationships(
  workbookPackage: WorkbookPackage,
  sourcePath: string,
): Promise<Relationship[]> {
  const relationships: Relationship[] = [];
  await parseAll(workbookPackage, sourcePath.replace(/[^/]*$/, '_rels/$&.rels'), {
    onOpen(name, getAttributes, decode) {
      if (name !== 'Relationship') return;
      const { Id: id = '', Type: type = '', Target: target = '' } = getAttributes();
      const path = decodeURIComponent(
        URL.parse(decode(target), `file:///${sourcePath}`)?.pathname.slice(1) ?? '',
      );
      relationships.push({ id, type: type.slice(type.lastIndexOf('/') + 1), path });
    },
  });
  return relationships;
}

async function readSharedStrings(
  workbookPackage: WorkbookPackage,
  path: string | undefined,
): Promise<string[]> {
  const strings: string[] = [];
  const collector = new StringCollector();
  await parseAll(workbookPackage, path, {
    onOpen: (name) => collector.onTag(name, true),
    onText: (text) => collector.onText(text),
    onClose: (name) => (name === 'si' ? strings.push(collector.takeString()) : collector.onTag(name, false)),
  });
  return strings;
}

async function readFormatters(
  workbookPackage: WorkbookPackage,
  path: string | undefined,
  dateSystem: 1900 | 1904,
): Promise<NumberFormatter[]> {
  const customCodes = new Map<number, string>();
  const formatIds: number[] = [];
  // `numFmt` and `xf` also occur in other sections, with other meanings.
  let section: string | undefined;
  await parseAll(workbookPackage, path, {
    onOpen(name, getAttributes, decode) {
      if (name === 'numFmts' || name === 'cellXfs') section = name;
      else if (name === 'xf' && section === 'cellXfs') formatIds.push(Number(getAttributes().numFmtId ?? 0));
      else if (name === 'numFmt' && section === 'numFmts')
        customCodes.set(
          Number(getAttributes().numFmtId),
          decode(getAttributes().formatCode ?? '').slice(0, 255),
        );
    },
    onClose: (name) => name === section && (section = undefined),
  });
  const formatters = new Map<number, NumberFormatter>();
  return formatIds.map((id) =>
    formatters.getOrInsertComputed(id, () => createNumberFormatter(id, customCodes.get(id), dateSystem)),
  );
}

export async function readWorkbook(workbookPackage: WorkbookPackage): Promise<Workbook> {
  const workbookPath = (await readRelationships(workbookPackage, '')).find(
    ({ type }) => type === 'officeDocument',
  )?.path;
  if (workbookPath?.endsWith('.bin'))
    throw new ContentError('UNSUPPORTED_FILE', 'it is a binary .xlsb workbook. Save it as .xlsx');
  assertValid(workbookPath, 'it contains no workbook');
  const relationships = await readRelationships(workbookPackage, workbookPath);
  const findPart = (partType: string): string | undefined =>
    relationships.find(({ type, path }) => type === partType && workbookPackage.hasPart(path))?.path;
  const worksheetPaths = new Map(
    relationships.filter(({ type }) => type === 'worksheet').map(({ id, path }) => [id, path]),
  );
  const sheets: Sheet[] = [];
  let dateSystem: 1900 | 1904 = 1900;
  await parseAll(workbookPackage, workbookPath, {
    onOpen(name, getAttributes, decode) {
      if (name === 'workbookPr' && ['1', 'true'].includes(getAttributes().date1904!)) dateSystem = 1904;
      if (name !== 'sheet') return;
      const { name: sheetName = '', state = 'visible', ...rest } = getAttributes();
      const id = Object.entries(rest).find(([key]) => key.endsWith(':id'))?.[1];
      sheets.push({
        name: unescapeString(decode(sheetName)),
        path: worksheetPaths.get(id!),
        isHidden: state !== 'visible',
      });
    },
  });
  assertValid(sheets.length > 0, 'it has no sheets');
  return {
    sheets,
    sharedStrings: await readSharedStrings(workbookPackage, findPart('sharedStrings')),
    formatters: await readFormatters(workbookPackage, findPart('styles'), dateSystem),
  };
}
