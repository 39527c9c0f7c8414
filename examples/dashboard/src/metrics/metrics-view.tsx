import { useState, type ReactNode } from 'react';
import { browserCache, processRemote, processStream, type Chunk, type RunningRow } from 'rx-tide';
import { useLive, type Live } from 'rx-tide/react';
import { getErrorMessage, formatMilliseconds, formatPercent, formatValue, formatInteger } from '../format';
import { Badge, Bar, Statistic, type ValueStatus } from '../components/statistic';
import { Notice } from '../components/notice';
import { Heading, Panel } from '../components/panel';
import { TimeChart } from '../components/time-chart';
import { store } from '../store';
import { routesRequest, totalsRequest, seriesRequest, STEP_MS, type Hit } from './requests';

const traffic = store.stream<Hit>('traffic');
const checkpoint = browserCache('dashboard');

interface Props<Request> {
  readonly chunk: Chunk<RunningRow<Request, Hit>> | undefined;
  readonly status: ValueStatus;
}

/** Returns `'running'` only if the result of `run` covers the last five minutes. */
function getStatus(run: Live<Pick<Chunk, 'behind'>>, isDisconnected: boolean): ValueStatus {
  if (!run.value) return 'pending';
  if (isDisconnected || run.stale || run.status !== 'running') return 'stale';
  return run.value.behind ? 'catching up' : 'running';
}

/** The note of a panel, which a badge replaces while its data is not current. */
const renderNote = (status: ValueStatus, note: ReactNode): ReactNode =>
  status === 'running' ? note : <Badge status={status} />;

function Tiles({ chunk, status }: Props<typeof totalsRequest>): ReactNode {
  const row = chunk?.rows[0];
  const tiles = [
    { label: 'Requests', value: row && formatInteger(row.n), isExact: true },
    { label: 'p95 latency', value: row && formatValue(row.p95, formatMilliseconds), isExact: false },
    { label: 'Error rate', value: row && formatValue(row.errors / row.n || 0, formatPercent), isExact: true },
    { label: 'Visitors', value: row && formatInteger(row.visitors), isExact: false },
  ];
  return (
    <div className="tiles">
      {tiles.map(({ label, value, isExact }) => (
        <div key={label} className="card tile">
          <Statistic label={label} value={value} statuses={isExact ? [status] : [status, 'approximate']} />
        </div>
      ))}
    </div>
  );
}

function Charts({ chunk, status }: Props<typeof seriesRequest>): ReactNode {
  // The newest step is still filling, and would draw a false dip.
  const rows = chunk?.rows.slice(0, -1) ?? [];
  const times = rows.map(({ time }) => time!);
  const latencies = (['p95', 'p50'] as const).map((name) => ({ name, values: rows.map((row) => row[name]) }));
  const rates = (['n', 'errors'] as const).map((key) => ({
    name: key === 'n' ? 'Requests' : 'Errors',
    values: rows.map((row) => (row[key] * 1000) / STEP_MS),
  }));
  return (
    <div className="pair">
      <Panel title="Latency" note={renderNote(status, 'Milliseconds')}>
        <TimeChart
          label="p95 and median latency over time"
          axis="clock"
          times={times}
          lines={latencies}
          format={formatMilliseconds}
        />
      </Panel>
      <Panel title="Traffic" note={renderNote(status, 'Per second')}>
        <TimeChart
          label="Requests and errors over time"
          axis="clock"
          times={times}
          lines={rates}
          format={formatInteger}
        />
      </Panel>
    </div>
  );
}

function Routes({ chunk, status }: Props<typeof routesRequest>): ReactNode {
  const rows = chunk?.rows ?? [];
  const total = rows.reduce((sum, { n }) => sum + n, 0);
  return (
    <Panel
      title="Routes"
      note={renderNote(status, rows.length === 0 && 'No requests in the last five minutes')}
    >
      <div className="scroller" tabIndex={0} role="group" aria-label="Table of routes">
        <table>
          <thead>
            <tr>
              <th>Route</th>
              <th className="wide extra">Share</th>
              {['Requests', 'p50', 'p95', 'Errors'].map((label) => (
                <th key={label} className={label === 'p50' ? 'number extra' : 'number'}>
                  {label}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(({ route, n, p50, p95, errors }) => (
              <tr key={route}>
                <th scope="row">{route}</th>
                <td className="wide extra">
                  <Bar fraction={n / total} />
                </td>
                <td>{formatInteger(n)}</td>
                <td className="extra">{formatValue(p50, formatMilliseconds)}</td>
                <td>{formatValue(p95, formatMilliseconds)}</td>
                <td>{formatPercent(errors / n)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Panel>
  );
}

export function MetricsView(): ReactNode {
  const [retryCount, setRetryCount] = useState(0);
  // In this tab. After a reload it shows the saved result at once, and reads only what is new.
  const totals = useLive(
    () => traffic.values().pipe(processStream(totalsRequest, { checkpoint, every: 250 })),
    [retryCount],
  );
  // On the server, in one scan for all clients.
  const series = useLive(() => processRemote(traffic, seriesRequest), [retryCount]);
  const routes = useLive(() => processRemote(traffic, routesRequest), [retryCount]);
  const isDisconnected = useLive(() => store.connection, []).value === 'reconnecting';
  const runs = [totals, series, routes];
  const failedRun = runs.find(({ status }) => status === 'error');
  const statuses = runs.map((run) => getStatus(run, isDisconnected));
  const title = statuses.includes('stale')
    ? 'Stale metrics'
    : statuses.every((status) => status === 'running')
      ? 'The last five minutes'
      : 'Catching up…';
  const { components, lastOffset } = totals.value ?? {};

  return (
    <div className="stack">
      <Heading title={title} generated="Generated traffic">
        A window over a stream on the server&apos;s disk. Reload the page or restart the server, and it
        resumes.
      </Heading>
      {failedRun && (
        <Notice
          tone="error"
          title="The aggregates have stopped"
          actions={{ 'Start again': () => setRetryCount(retryCount + 1) }}
        >
          {getErrorMessage(failedRun.error)}
        </Notice>
      )}
      <Tiles chunk={totals.value} status={getStatus(totals, isDisconnected)} />
      <Charts chunk={series.value} status={getStatus(series, isDisconnected)} />
      <Routes chunk={routes.value} status={getStatus(routes, isDisconnected)} />
      <p className="muted small" id="position">
        {components &&
          `${formatInteger(components.run.total)} records read, up to offset ${formatInteger(lastOffset!)}. `}
        The four aggregates run in this tab, from a checkpoint. The charts and the table run on the server.
      </p>
    </div>
  );
}
