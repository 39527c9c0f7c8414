import { useRef, type ReactNode } from 'react';
import { selectTable, type Source } from './source';

interface FilePickerProps {
  readonly onFile: (file: File) => void;
  readonly children: string;
}

export function FilePicker({ onFile, children }: FilePickerProps): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <button onClick={() => input.current!.click()}>{children}</button>
      <input
        ref={input}
        type="file"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) onFile(target.files[0]);
          // Otherwise choosing the same file again would raise no event.
          target.value = '';
        }}
      />
    </>
  );
}

interface TableSelectProps {
  readonly source: Source;
  readonly onSource: (source: Source) => void;
}

/** Switches between the sheets of a workbook, or the arrays of a JSON object. */
export function TableSelect({ source, onSource }: TableSelectProps): ReactNode {
  const { tables, read } = source;
  if (!tables) return null;
  return (
    <label className="table-select">
      {tables.option === 'sheet' ? 'Sheet' : 'Array'}
      <select
        value={read[tables.option]}
        onChange={({ target }) => onSource(selectTable(source, tables, target.value))}
      >
        {tables.names.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}
