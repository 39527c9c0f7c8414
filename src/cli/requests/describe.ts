import { of } from 'rxjs';
import { formatPath } from '../../core/canonical.ts';
import { TideError } from '../../core/errors.ts';
import { createSource, describeSource } from '../../core/source.ts';
import { planRequest } from '../../plan/plan.ts';
import type { TideRequest } from '../../plan/request-types.ts';
import { manifest } from '../../requests/manifest.ts';
import { predict, type Prediction } from '../../requests/predict.ts';
import { processBuffered } from '../../requests/process.ts';
import type { RawOpenOptions } from '../../sources/bytes/reader.ts';
import type { Flags } from '../flags.ts';
import { formatError } from '../hints.ts';
import { openInput, readFirstPage } from '../input.ts';
import { escapeControls, printLines } from '../output.ts';
import { buildRequest } from '../request-flags.ts';

function printIndentedJson(value: unknown): Promise<void> {
  return printLines(JSON.stringify(value, null, 2).split('\n').map(escapeControls));
}

/** Validates the request's fields against the first page of `file`, and then runs the request over that page. */
async function predictWithFile(file: string, request: TideRequest, flags: Flags): Promise<Prediction> {
  const { source, getHeader } = openInput(file, flags);
  // A raw page has the line number of each record.
  const page = await readFirstPage(describeSource(source).open({ raw: true } as RawOpenOptions));
  const fields = new Set([...getHeader(), ...page.values.flatMap((row) => Object.keys(row))]);
  const prediction = predict(request, fields.size > 0 ? [...fields] : undefined);
  if (!prediction.valid) return prediction;
  const sample = createSource({ ...describeSource(source), open: () => of({ ...page, stop: 'MaxRecords' }) });
  try {
    await processBuffered(sample, request);
    return prediction;
  } catch (error) {
    if (!(error instanceof TideError)) throw error;
    const path = formatPath(planRequest(request).fields.get(error.details.field as string) ?? []);
    return { valid: false, errors: [{ code: error.code, path, message: formatError(error, flags) }] };
  }
}

export async function runPredict(file: string | undefined, flags: Flags): Promise<void> {
  const request = buildRequest(flags);
  const prediction = file === undefined ? predict(request) : await predictWithFile(file, request, flags);
  if (!prediction.valid) process.exitCode = 1;
  return printIndentedJson(prediction);
}

export function runManifest(): Promise<void> {
  return printIndentedJson(manifest());
}
