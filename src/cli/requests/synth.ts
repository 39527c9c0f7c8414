import type { SynthSpec } from '../../core/synth-spec.ts';
import { iterate } from '../../operators/iterate.ts';
import { synth } from '../../sources/synth.ts';
import { parseJsonArgument } from '../input.ts';
import { printJsonLines } from '../output.ts';
import { createRowPrinter } from '../results.ts';

export async function runSynth(flags: { request: string; seed?: number; csv?: true }): Promise<void> {
  const spec = parseJsonArgument('--request', flags.request) as SynthSpec;
  const printCsv = createRowPrinter(() => Object.keys(spec.fields).map((name) => ({ name })), true);
  for await (const { values, stop } of iterate(synth(spec, { seed: flags.seed }))) {
    await (flags.csv ? printCsv(values, stop !== undefined) : printJsonLines(values));
  }
}
