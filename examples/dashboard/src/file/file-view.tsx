import { useEffect, useEffectEvent, useState, type ReactNode } from 'react';
import { EMPTY, fromEvent, merge } from 'rxjs';
import { useLive } from 'rx-tide/react';
import { Notice } from '../components/notice';
import { Heading } from '../components/panel';
import { readSchema } from './engine';
import { Explorer } from './explorer';
import { ReadError } from './read-error';
import { resolveError, type Source } from './source';
import { FilePicker, TableSelect } from './source-controls';

const SAMPLE: Source = { input: new URL('/orders.csv', location.href), name: 'orders.csv', read: {} };

/** Calls `onFile` for a file that is dropped anywhere on the page. Returns whether a file is being dragged over it. */
function useFileDrop(onFile: (file: File) => void): boolean {
  const [isDragging, setDragging] = useState(false);
  const handleDrag = useEffectEvent((event: DragEvent) => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    setDragging(event.type === 'dragover');
    const [file] = event.type === 'drop' ? event.dataTransfer.files : [];
    if (file) onFile(file);
  });
  useEffect(() => {
    const events = ['dragover', 'dragleave', 'drop'].map((type) => fromEvent<DragEvent>(window, type));
    const subscription = merge(...events).subscribe((event) => handleDrag(event));
    return () => subscription.unsubscribe();
  }, []);
  return isDragging;
}

export function FileView(): ReactNode {
  const [source, setSource] = useState<Source>();
  const openFile = (file: File): void => {
    setSource({ input: file, name: file.name, read: {} });
    location.hash = '#/file';
  };
  const isDragging = useFileDrop(openFile);
  const schema = useLive(() => (source ? readSchema(source) : EMPTY), [source]);
  const resolvedSource = source && resolveError(schema.error, source);
  if (resolvedSource) setSource(resolvedSource);

  // The previous columns stay while the same file is read with other options, so the explorer keeps its state.
  const columns = schema.value?.input === source?.input ? schema.value?.columns : undefined;
  if (source && columns?.length) {
    return (
      <Explorer
        source={source}
        columns={columns}
        hasStaleColumns={schema.stale}
        schemaError={schema.error}
        isSample={source.input === SAMPLE.input}
        onSource={setSource}
      >
        <FilePicker onFile={openFile}>Open another file</FilePicker>
      </Explorer>
    );
  }
  return (
    <div className="stack">
      <Heading title="Aggregates while the file is still being read">
        A worker scans the file and sends back the running result. Each aggregate says whether it is safe to
        show yet.
      </Heading>
      {source && <TableSelect source={source} onSource={setSource} />}
      {source && schema.status === 'error' && (
        <ReadError error={schema.error} source={source} onSource={setSource} />
      )}
      {source && columns && schema.status === 'stopped' && (
        <Notice tone="warning" title={`${source.name} has no rows`}>
          Choose a table with a row below its header, or JSON whose records are objects.
        </Notice>
      )}
      <div className="drop" data-dragging={isDragging}>
        <svg viewBox="0 0 120 56" width="150" height="70" aria-hidden="true">
          {[18, 28, 24, 38, 46, 40, 52].map((height, index) => (
            <rect
              key={index}
              x={4 + index * 17}
              y={56 - height}
              width="11"
              height={height}
              rx="3"
              opacity={index < 4 ? 1 : 0.22}
            />
          ))}
        </svg>
        <h2>{source && schema.status === 'loading' ? `Opening ${source.name}…` : 'Drop a file here'}</h2>
        <p className="muted">CSV, JSON, NDJSON, Parquet, Arrow or Excel (.xlsx). It never leaves this tab.</p>
        <div className="buttons">
          <button className="primary" onClick={() => setSource({ ...SAMPLE })}>
            Use the sample
          </button>
          <FilePicker onFile={openFile}>Choose a file</FilePicker>
        </div>
        <p className="muted small">The sample is two years of generated orders.</p>
      </div>
    </div>
  );
}
