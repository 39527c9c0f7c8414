import { expect, it } from 'vitest';
import {
  checkCursorCapacity,
  getCursorsToPropagate,
  setCursor,
} from '../../../src/integrations/temporal/workflow/cursors.ts';

it('propagates the last 1,000 finished subscriptions, and rejects an unfinished one above 2,000', () => {
  for (let n = 0; n < 1500; n++) setCursor({ stream: `finished-${n}`, id: '', after: 0, done: true });
  for (let n = 0; n < 1999; n++) setCursor({ stream: `open-${n}`, id: '', after: 0 });
  expect(getCursorsToPropagate()).toHaveLength(2999);
  expect(getCursorsToPropagate()[0].stream).toBe('finished-500');
  checkCursorCapacity();
  setCursor({ stream: 'one more', id: '', after: 0 });
  expect(checkCursorCapacity).toThrow(/carry: false/);
});
