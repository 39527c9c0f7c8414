import { useEffect, useState, useSyncExternalStore, type ReactNode } from 'react';
import { useLive } from 'rx-tide/react';
import { AnswerView } from './answer/answer-view';
import { FileView } from './file/file-view';
import { MetricsView } from './metrics/metrics-view';
import { OrdersView } from './orders/orders-view';
import { Notice } from './components/notice';
import { retainFocus } from './components/retain-focus';
import { store } from './store';
import { switchTheme } from './theme';

const VIEWS: Record<string, string> = {
  orders: 'Orders',
  file: 'A file',
  metrics: 'Live metrics',
  answer: 'Token stream',
};

function subscribeToHash(notify: () => void): () => void {
  addEventListener('hashchange', notify);
  return () => removeEventListener('hashchange', notify);
}

export function App(): ReactNode {
  const [path = '', query] = useSyncExternalStore(subscribeToHash, () => location.hash).split('?');
  const [, requestedView = '', id] = path.split('/');
  const view = Object.hasOwn(VIEWS, requestedView) ? requestedView : 'orders';
  const { value: connection = 'idle' } = useLive(() => store.connection, []);
  // The link to a view keeps its last query, such as the number of orders.
  const [queries, setQueries] = useState<Record<string, string | undefined>>({});
  if (queries[view] !== query) setQueries({ ...queries, [view]: query });
  useEffect(() => {
    document.title = `${VIEWS[view]} · rx-tide`;
  }, [view]);

  return (
    <>
      <header className="top">
        <span className="brand">
          <img src="/logo.svg" alt="" width="26" height="26" />
          rx-tide
        </span>
        <nav aria-label="Views">
          {Object.entries(VIEWS).map(([name, label]) => (
            <a
              key={name}
              href={queries[name] ? `#/${name}?${queries[name]}` : `#/${name}`}
              aria-current={name === view ? 'page' : undefined}
            >
              {label}
            </a>
          ))}
        </nav>
        <span className="connection" data-state={connection} role="status">
          {connection !== 'idle' && connection}
        </span>
        <button className="icon" onClick={switchTheme} aria-label="Switch between light and dark">
          <svg viewBox="0 0 20 20" width="18" height="18" aria-hidden="true">
            <circle cx="10" cy="10" r="7.25" fill="none" stroke="currentColor" strokeWidth="1.5" />
            <path d="M10 3a7 7 0 0 1 0 14z" fill="currentColor" />
          </svg>
        </button>
      </header>
      <main ref={retainFocus}>
        {connection === 'reconnecting' && (
          <Notice tone="warning" title="The server cannot be reached">
            What you see is the last that it sent. The page goes on from there when the server is back.
          </Notice>
        )}
        {/* It stays mounted, since a file that was dropped cannot be opened again. */}
        <div hidden={view !== 'file'}>
          <FileView />
        </div>
        {view === 'orders' && <OrdersView rows={new URLSearchParams(query).get('rows')} />}
        {view === 'metrics' && <MetricsView />}
        {view === 'answer' && <AnswerView id={id || undefined} />}
      </main>
    </>
  );
}
