import { enableMapSet, Immer } from 'immer';

let instance: Immer | undefined;

/** Returns a private Immer instance. It freezes nothing, since the records inside a value belong to the caller. */
export function getImmer(): Immer {
  if (!instance) enableMapSet();
  return (instance ??= new Immer({ autoFreeze: false }));
}
