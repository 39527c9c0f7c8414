/** Errors of reading files. */
export const FILE_CODES = {
  UNKNOWN_COLUMN: 'The input has no column of that name.',
  INVALID_VALUE: 'A cell or field has a value that the operator cannot convert.',
  AMBIGUOUS_INPUT:
    'A file can be read in two ways, or is inconsistent. `details.option` names the option that resolves it.',
  TOTAL_ROW: 'A row totals other rows, or is a footer. Set `totalRow` to skip it or to read it as data.',
  MALFORMED_CSV: 'A row has too many or too few cells, or a misplaced quote.',
  MALFORMED_JSON: 'A line or an element is not JSON, or the text is not an array of records.',
  MALFORMED_FILE: 'A Parquet, Arrow or xlsx file is truncated or corrupt, or is of another format.',
  UNSUPPORTED_FILE: 'A file is encrypted, or uses a codec or a feature that its reader does not support.',
  MISSING_DEPENDENCY: 'A format needs optional packages, which `details.packages` lists.',
  FILE_TRUNCATED: 'A followed file became shorter, or was overwritten.',
  BAD_ENCODING: 'The bytes are not valid text in `encoding`, which defaults to UTF-8.',
  INPUT_TOO_LARGE:
    'A record is longer than `maxRecordBytes`, a header has too many columns, or a file inflates past its limit.',
  INVALID_BATCH: 'The `read` function of `defineSource` yielded a value that is not a valid batch.',
  UNKNOWN_FORMAT: 'The extension of a file does not identify its format. Set `format`.',
  FILE_NOT_FOUND: 'There is no file at that path.',
  READ_FAILED: 'A file, a download or a stream could not be read to its end.',
} as const;
