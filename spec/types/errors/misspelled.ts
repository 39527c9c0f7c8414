// Each request has one error. ../../types.spec.ts checks the compiler's messages.
import { fromRows, processBuffered, processStream } from 'rx-tide';

const sales = fromRows([{ region: 'CA', price: 1, seller: { name: 'Ada' } }]);

sales.pipe(processStream({ groupBy: ['regoin'] }));
await processBuffered(sales, { aggregate: { total: { op: 'sum', field: 'prise' } } });
await processBuffered(sales, { groupBy: ['seller.nmae'] });
await processBuffered(sales, { groupBy: ['region'], limt: 5 });
