import { lastValueFrom } from 'rxjs';
import { iterate } from '../../operators/iterate.ts';
import type { Row, TideRequest } from '../../plan/request-types.ts';
import { chain, planChain } from '../../requests/chain.ts';
import { compose, composeStream, planComposition, type Composition } from '../../requests/compose.ts';
import type { Facet } from '../../requests/facet-summary.ts';
import { facet } from '../../requests/facet.ts';
import { getRunOptions, type Flags } from '../flags.ts';
import { openInput, parseJsonArgument } from '../input.ts';
import { escapeControls, print, printJsonLines, warn } from '../output.ts';
import { buildFacetSpec } from '../request-flags.ts';
import { getOutputNames, printResult, reportIssues } from '../results.ts';

export async function runCompose(file: string, flags: Flags): Promise<void> {
  const composition = parseJsonArgument('--request', flags.request!) as Composition;
  const options = getRunOptions(flags);
  const { plans, overlays: compositionOverlays } = planComposition(composition, options);
  const { source, getHeader } = openInput(file, flags);
  if (flags.stream) {
    if (compositionOverlays.length > 0)
      warn('--stream leaves out the overlays across requests, which need every result to be complete.');
    for await (const { index, chunk } of iterate(
      composeStream(source, { requests: composition.requests }, options),
    )) {
      if (chunk.stop) reportIssues(chunk.issues);
      // Each row is printed once, so the rows of an aggregation wait until they are final.
      if (chunk.kind === 'append' || chunk.stop)
        await printJsonLines(chunk.rows.map((row) => ({ index, row })));
    }
    return;
  }
  const result = await lastValueFrom(compose(source, composition, options));
  for (const { issues } of result.responses) reportIssues(issues);
  if (flags.json) return printJsonLines([result]);
  for (const [index, response] of result.responses.entries()) {
    const comparisons = compositionOverlays
      .filter(({ params }) => params.slot === index)
      .map(({ name }) => [name, result.overlays[name]!] as const);
    const overlays = { ...response.overlays, ...Object.fromEntries(comparisons) };
    const names = getOutputNames([plans[index]!], getHeader());
    await print(`${index > 0 ? '\n' : ''}Request ${index}\n`);
    await printResult(plans[index], { rows: response.rows, overlays }, false, names);
  }
}

export async function runChain(file: string, flags: Flags): Promise<void> {
  const spec = parseJsonArgument('--request', flags.request!) as { stages: TideRequest[] };
  const options = getRunOptions(flags);
  const { plans } = planChain(spec, options);
  const { source, getHeader } = openInput(file, flags);
  const result = await lastValueFrom(chain(source, spec, options));
  reportIssues(result.issues);
  if (flags.json) return printJsonLines([result]);
  return printResult(plans.at(-1), result, flags.csv === true, getOutputNames(plans, getHeader()));
}

function formatFacet(name: string, summary: Facet): [title: string, rows: readonly Row[]] {
  const counts = `${name}: ${summary.n} values, ${summary.nNull} null`;
  if (summary.kind === 'values')
    return [`${counts}, ${summary.distinct} distinct`, summary.values.map((entry) => ({ ...entry }))];
  const { min, max, mean, histogram } = summary;
  const statistics = mean === null ? '' : `, from ${min} to ${max}, mean ${Number(mean.toPrecision(6))}`;
  return [counts + statistics, histogram];
}

export async function runFacet(file: string, flags: Flags): Promise<void> {
  const spec = buildFacetSpec(flags);
  const result = await lastValueFrom(facet(openInput(file, flags).source, spec, getRunOptions(flags)));
  reportIssues(result.issues);
  if (flags.json) return printJsonLines([result]);
  for (const [index, field] of spec.fields.entries()) {
    const name = typeof field === 'string' ? field : field.field;
    const [title, rows] = formatFacet(name, result.facets[name]!);
    await print(`${index > 0 ? '\n' : ''}${escapeControls(title)}\n`);
    await printResult(undefined, { rows, overlays: {} }, false);
  }
}
